"""Permissions, grants and tokens: who is calling, and what they may do."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from operator import not_
from typing import Annotated

from pydantic import AwareDatetime, Field

from memhost.types.base import Author, Name, Trusted, Value, WorkspaceId, WorkspacePattern, covers
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import MemoryObservation


class Permission(StrEnum):
    """A kind of access to a workspace. `write` includes `tickets`; no other implies another."""

    OBSERVE = "observe"
    READ = "read"
    WRITE = "write"
    MAINTAIN = "maintain"
    ADMIN = "admin"
    METRICS = "metrics"
    TICKETS = "tickets"


WORKER_PERMISSIONS = frozenset({Permission.OBSERVE, Permission.READ, Permission.WRITE})


def with_included(permissions: frozenset[Permission]) -> frozenset[Permission]:
    return permissions | {Permission.TICKETS} if Permission.WRITE in permissions else permissions


def without_included(permissions: frozenset[Permission]) -> frozenset[Permission]:
    """Leave out what goes without saying, which an older Runtime could not parse."""
    return permissions - {Permission.TICKETS} if Permission.WRITE in permissions else permissions


def parse_permissions(names: Iterable[str]) -> frozenset[Permission]:
    try:
        return frozenset(map(Permission, names))
    except ValueError:
        raise MemhostError(
            Code.INVALID_REQUEST, f"permissions are a list drawn from: {', '.join(Permission)}"
        ) from None


def is_within(name: str, parents: Iterable[str]) -> bool:
    """Return whether the name is one of these, or is under one as `coder/tests` is."""
    return any(f"{name}/".startswith(f"{one}/") for one in parents)


class Grant(Value):
    """What the backend knows of a caller. The caller cannot change it."""

    workspace_id: WorkspaceId
    permissions: frozenset[Permission]
    runtime_id: Name
    worker_id: Name | None = None
    """The Worker that is calling, if one is. It may report only for itself."""
    session_id: Name | None = None
    workers: tuple[Name, ...] = ()
    """If not empty, the caller may report only for these Workers and their children."""
    any_runtime: bool = False
    """Whether it may report for any Runtime. For the host's owner, who can open the store."""
    reach: tuple[WorkspacePattern, ...] = ()
    """The workspaces in which its `read` permission applies."""
    trusted: bool = True
    """If false, all that it says or writes is a proposal, and its turns are marked."""
    author: Name | None = None
    """The only person that it may speak as. It cannot read what is another person's."""

    @property
    def is_restricted(self) -> bool:
        return not self.trusted or self.author is not None

    def unrestricted(self) -> "Grant":
        """Return the grant for work that memhost does itself, at the caller's request."""
        return self.model_copy(update={"trusted": True, "author": None})

    def may_read(self, workspace_id: str) -> bool:
        return Permission.READ in self.permissions and covers(self.reach, workspace_id)

    def speaks_for_worker(self, worker_id: str) -> bool:
        return self.worker_id in (None, worker_id) and (
            not self.workers or is_within(worker_id, self.workers)
        )

    def refusal_of(self, observation: MemoryObservation) -> MemhostError | None:
        if self.author and any(e.author not in (None, self.author) for e in observation.excerpts):
            return another_author()
        if (
            observation.workspace_id == self.workspace_id
            and (self.any_runtime or observation.runtime_id == self.runtime_id)
            and self.speaks_for_worker(observation.worker_id)
            and self.session_id in (None, observation.session_id)
        ):
            return None
        return unauthorized_binding()

    def sign(self, observation: MemoryObservation) -> MemoryObservation:
        """Return the turn with the caller's author on its user's words, marked if untrusted.

        A turn without such words has the author on the rest, so that it is still that person's.
        """
        if not self.is_restricted:
            return observation
        named = {"author": self.author} if self.author else {}
        has_user = any(excerpt.role == "user" for excerpt in observation.excerpts)
        excerpts = [
            excerpt if has_user and excerpt.role != "user" else excerpt.model_copy(update=named)
            for excerpt in observation.excerpts
        ]
        trusted = observation.trusted and self.trusted
        return observation.model_copy(update={"excerpts": tuple(excerpts), "trusted": trusted})


def another_author() -> MemhostError:
    message = "this caller is bound to another author; name that one, or none"
    return MemhostError(Code.UNAUTHORIZED_BINDING, message)


def unauthorized_binding() -> MemhostError:
    message = "the workspace, Runtime, Worker or session that is claimed is not the caller's"
    return MemhostError(Code.UNAUTHORIZED_BINDING, message)


@dataclass(frozen=True, slots=True)
class Caller:
    grant: Grant
    correlation_id: str
    session_id: str | None = None
    """The session that its reads and interactions count towards. It restricts nothing."""
    person: str | None = None
    """The author that it reads for, if its request names one."""


class TokenTerms(Value):
    runtime_id: Name
    workspaces: Annotated[tuple[WorkspacePattern, ...], Field(min_length=1)]
    permissions: Annotated[frozenset[Permission], Field(min_length=1)]
    workers: tuple[Name, ...] = ()
    """If not empty, the token may act only for these Workers and their children."""
    expires_at: AwareDatetime | None = None
    trusted: Trusted = True
    """If false, all that it says or writes is a proposal."""
    author: Author = None
    """The only person that it may speak as. It cannot read what is another person's."""
    manages_tokens: bool = Field(default=False, exclude_if=not_)
    """The `tokens` permission: it may create, list and revoke tokens within its own terms."""

    def covers(self, workspace_id: str) -> bool:
        return covers(self.workspaces, workspace_id)


class Token(TokenTerms):
    """A gateway token's id and terms, without its secret."""

    token_id: str
    created_at: AwareDatetime
    revoked_at: AwareDatetime | None = None
    created_by: str | None = Field(default=None, exclude_if=not_)
    """The id of the token that created it through a gateway."""
    invited_until: AwareDatetime | None = Field(default=None, exclude_if=not_)
    """Set while it is an invitation that nobody has accepted."""
