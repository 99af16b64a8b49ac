"""Who is calling, and what they may do."""

from collections.abc import Iterable
from enum import StrEnum

from memhost.model.diagnostics import Code, MemhostError
from memhost.model.values import Name, Value, WorkspaceId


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
    """None for the host's owner, who may report for any Runtime and Worker."""

    def speaks_for(self, workspace_id: str, runtime_id: str, worker_id: str) -> bool:
        return workspace_id == self.workspace_id and (
            self.worker_id is None or (runtime_id, worker_id) == (self.runtime_id, self.worker_id)
        )
