"""What clients and gateways know of an operation, and the table of all operations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypedDict, TypeVar, Unpack

from pydantic import ValidationError

from memhost.types.base import Value
from memhost.types.diagnostics import Code, MemhostError, explain
from memhost.types.grants import Permission

Request = TypeVar("Request", bound=Value)
Reply = TypeVar("Reply", bound=Value)


@dataclass(frozen=True, eq=False)
class Operation(Generic[Request, Reply]):
    name: str
    permission: Permission | None
    """None if any caller may use it."""
    request: type[Request]
    reply: type[Reply]
    writes: bool = False
    slow: bool = False
    """Its time grows with the workspace, so it gets a long timeout and a computing thread."""
    host_wide: bool = False
    """It concerns no single workspace, so its route names none."""
    pushes: bool = False
    """It carries observations, each of which names its own Worker and gets its own receipt."""
    long_poll: bool = False
    """It mostly waits, so it does not count towards a token's concurrent reads."""

    def allows(self, permissions: frozenset[Permission]) -> bool:
        return self.permission is None or self.permission in permissions

    def require(self, permissions: frozenset[Permission]) -> None:
        if not self.allows(permissions):
            message = f"{self.name} needs the '{self.permission}' permission"
            raise MemhostError(Code.PERMISSION_DENIED, message)

    def parse(self, fields: Mapping[str, Any]) -> Request:
        try:
            return self.request.model_validate(fields)
        except ValidationError as error:
            raise MemhostError(Code.INVALID_REQUEST, f"{self.name}: {explain(error)}") from None


OPERATIONS: dict[str, Operation[Any, Any]] = {}


def find_operation(name: str) -> Operation[Any, Any]:
    if name not in OPERATIONS:
        raise MemhostError(Code.NOT_FOUND, f"no such operation; there are: {', '.join(OPERATIONS)}")
    return OPERATIONS[name]


class Traits(TypedDict, total=False):
    slow: bool
    host_wide: bool
    pushes: bool
    long_poll: bool


def reads(
    name: str,
    needs: str | None,
    request: type[Request],
    reply: type[Reply],
    **traits: Unpack[Traits],
) -> Operation[Request, Reply]:
    """Declare an operation that changes nothing."""
    permission = Permission(needs) if needs else None
    OPERATIONS[name] = Operation(name, permission, request, reply, **traits)
    return OPERATIONS[name]


def writes(
    name: str, needs: str, request: type[Request], reply: type[Reply], **traits: Unpack[Traits]
) -> Operation[Request, Reply]:
    """Declare an operation that changes its workspace."""
    OPERATIONS[name] = Operation(name, Permission(needs), request, reply, writes=True, **traits)
    return OPERATIONS[name]
