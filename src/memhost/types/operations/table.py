"""What an operation is, and the table that declaring one puts it in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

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
    """None: any caller."""
    request: type[Request]
    reply: type[Reply]
    writes: bool = False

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


def reads(
    name: str, needs: str | None, request: type[Request], reply: type[Reply]
) -> Operation[Request, Reply]:
    OPERATIONS[name] = Operation(name, Permission(needs) if needs else None, request, reply)
    return OPERATIONS[name]


def writes(
    name: str, needs: str, request: type[Request], reply: type[Reply]
) -> Operation[Request, Reply]:
    OPERATIONS[name] = Operation(name, Permission(needs), request, reply, writes=True)
    return OPERATIONS[name]


SLOW: set[Operation[Any, Any]] = set()
"""They take as long as the workspace is large."""
HOST_WIDE: set[Operation[Any, Any]] = set()
"""They are about no one workspace, so their routes name none."""
