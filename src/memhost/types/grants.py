"""Who is calling, and what they may do."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from memhost.types.base import Name, Value, WorkspaceId, WorkspacePattern, covers
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import MemoryObservation


class Permission(StrEnum):
    """No permission implies another."""

    OBSERVE = "observe"
    READ = "read"
    WRITE = "write"
    MAINTAIN = "maintain"
    ADMIN = "admin"
    METRICS = "metrics"


WORKER_PERMISSIONS = frozenset({Permission.OBSERVE, Permission.READ, Permission.WRITE})


def parse_permissions(names: Iterable[str]) -> frozenset[Permission]:
    try:
        return frozenset(map(Permission, names))
    except ValueError:
        raise MemhostError(
            Code.INVALID_REQUEST, f"permissions are a list drawn from: {', '.join(Permission)}"
        ) from None


class Grant(Value):
    """What the backend knows of a caller. The caller cannot change it."""

    workspace_id: WorkspaceId
    permissions: frozenset[Permission]
    runtime_id: Name
    worker_id: Name | None = None
    """The Worker that is calling, if one is. It may report only for itself."""
    session_id: Name | None = None
    workers: tuple[Name, ...] = ()
    """If any are named, only they and their children may be reported for."""
    any_runtime: bool = False
    """For the host's owner, who has the store anyway."""
    reach: tuple[WorkspacePattern, ...] = ()
    """Every workspace that it may read, if it may read."""

    def may_read(self, workspace_id: str) -> bool:
        return Permission.READ in self.permissions and covers(self.reach, workspace_id)

    def speaks_for_worker(self, worker_id: str) -> bool:
        return self.worker_id in (None, worker_id) and (
            not self.workers or any(f"{worker_id}/".startswith(f"{own}/") for own in self.workers)
        )

    def refusal_of(self, claimed: MemoryObservation) -> MemhostError | None:
        if (
            claimed.workspace_id == self.workspace_id
            and (self.any_runtime or claimed.runtime_id == self.runtime_id)
            and self.speaks_for_worker(claimed.worker_id)
            and self.session_id in (None, claimed.session_id)
        ):
            return None
        return unauthorized_binding()


def unauthorized_binding() -> MemhostError:
    message = "the workspace, Runtime, Worker or session that is claimed is not the caller's"
    return MemhostError(Code.UNAUTHORIZED_BINDING, message)


@dataclass(frozen=True, slots=True)
class Caller:
    grant: Grant
    correlation_id: str
    session_id: str | None = None
    """What its reads and interactions are filed under. Unlike the grant's, it binds nothing."""
