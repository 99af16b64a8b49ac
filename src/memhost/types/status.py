"""What a workspace says of itself: its description, status and audit log."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from memhost.types.base import Count, Name, PageRequest, Value
from memhost.types.grants import Permission
from memhost.types.pipeline_admin import Engine, Spend

API_VERSION = 1
EVENT_WAIT_SECONDS = 1
"""Short, because a grant is checked anew with each wait."""


class Description(Value):
    workspace_id: str
    runtime_id: str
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


class EventsRequest(Value):
    after: Count | None = None
    """An event's id, or a reply's `last_id`. By default, only what happens from now on."""
    wait_seconds: Annotated[float, Field(ge=0, le=EVENT_WAIT_SECONDS)] = 0


class Events(Value):
    items: list[AuditEntry]
    last_id: int
    """Where to go on from."""


class WorkerActivity(Value):
    runtime_id: str
    worker_id: str
    last_contact: AwareDatetime
    """Its last write, whether taken or refused."""
    observations: int
    records_supported: int
    writes: int
    rejections: int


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
    deferred: int
    """Observations that the rules extracted at the cap, and that the model will do again."""
    backlog_age_seconds: float | None
    lease_expires_at: AwareDatetime | None
    paused: bool
    last_run: AuditEntry | None
    engine: Engine
    spend: Spend
    model_trouble: str | None
    """Why the last call failed, for as long as an outage lasts."""
    unread: int = 0
    """Turns that no model has read, which `reflection.next` hands out."""
    remarks: int = 0
    unconfirmed: int = 0
    """Statements of `memory.remember` whose quote has not arrived."""


class Finding(Value):
    check: Literal["configuration", "integrity", "index", "work"]
    severity: Literal["error", "warning"] = "error"
    message: str
    advice: str
    """What to do about it."""
    workspace_id: str | None = None


class CheckReport(Value):
    findings: list[Finding]


class Examination(CheckReport):
    store: str | None = None
    """What it is, if it could be reached."""
    workspaces: list[str] = Field(default_factory=list)
    repaired: list[str] = Field(default_factory=list)
