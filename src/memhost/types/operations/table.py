"""What clients and gateways know of an operation, and the table of all operations."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Literal, TypedDict, TypeVar, Unpack

from pydantic import ValidationError

from memhost.types.base import Value
from memhost.types.diagnostics import Code, MemhostError, explain
from memhost.types.grants import Grant, Permission

Request = TypeVar("Request", bound=Value)
Reply = TypeVar("Reply", bound=Value)
Restriction = Literal["untrusted", "bound"]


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
    for_all_workers: bool = False
    """A Runtime sends it for all its Workers, so its request names none."""
    alternative: Permission | None = None
    """A narrower permission that is enough too."""
    open_to: tuple[Restriction, ...] = ()
    """The restricted callers that may use it, although it needs `maintain` or `admin`. The rest of
    those operations can put text in force under any name, or read anyone's."""

    @cached_property
    def any_of(self) -> list[Permission]:
        """The permissions that each allow it."""
        return [one for one in (self.permission, self.alternative) if one]

    def allows(self, permissions: frozenset[Permission]) -> bool:
        return self.permission is None or not permissions.isdisjoint(self.any_of)

    def require(self, permissions: frozenset[Permission]) -> None:
        if not self.allows(permissions):
            needed = " or ".join(f"'{name}'" for name in self.any_of)
            message = f"{self.name} needs the {needed} permission"
            raise MemhostError(Code.PERMISSION_DENIED, message)

    def is_granted(self, grant: Grant) -> bool:
        return self.allows(grant.permissions) and not self._closed_to(grant)

    def require_grant(self, grant: Grant) -> None:
        self.require(grant.permissions)
        if caller := self._closed_to(grant):
            raise MemhostError(Code.PERMISSION_DENIED, f"{self.name} is not open to {caller}")

    def _closed_to(self, grant: Grant) -> str | None:
        if self.permission not in (Permission.MAINTAIN, Permission.ADMIN):
            return None
        if not grant.trusted and "untrusted" not in self.open_to:
            return "an untrusted caller"
        if grant.author and "bound" not in self.open_to:
            return "a caller that is bound to an author"
        return None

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
    for_all_workers: bool
    alternative: Permission
    open_to: tuple[Restriction, ...]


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
