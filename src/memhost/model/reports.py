"""What a workspace says of itself: its description, status and audit log."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from memhost.model.grants import Permission
from memhost.model.values import Name, PageRequest, Value

API_VERSION = 1


class Description(Value):
    workspace_id: str
    api_version: int
    permissions: list[Permission]
    capabilities: list[str]
    """The operations that this caller may use."""


class AuditEntry(Value):
    """Says who did what to which thing. It never holds content."""

    id: int
    at: AwareDatetime
    action: str
    status: str
    reason: str | None
    subject: str | None
    """An observation id, or a record as `kind/slug`."""
    runtime_id: str | None
    worker_id: str | None
    correlation_id: str
    run_id: str | None
    invalid: int
    counts: dict[str, int]


class AuditRequest(PageRequest):
    actions: Annotated[list[Name], Field(max_length=50)] | None = None
    newest_first: bool = False


class WorkspaceStatus(Value):
    workspace_id: str
    records: dict[str, int]
    """Counts by kind, without the deleted."""
    observations: int
    pending: int
    """Observations that wait for extraction."""
    set_aside: int
    staged: int
    invalid: int
    backlog_age_seconds: float | None
    lease_expires_at: AwareDatetime | None
    paused: bool
    last_run: AuditEntry | None
