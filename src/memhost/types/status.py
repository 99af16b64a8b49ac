"""A workspace's description, status, audit log, statistics and parent."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from memhost.types.base import Count, Limit, Name, Page, PageRequest, Value, WorkspaceId, Write
from memhost.types.grants import Permission
from memhost.types.pipeline_admin import Engine, Spend
from memhost.types.recall import SearchKind

API_VERSION = 1
EVENT_WAIT_SECONDS = 1
"""Short, because the grant is checked again for each wait."""


class Description(Value):
    """A workspace's id, and what the caller may do in it."""

    workspace_id: str
    runtime_id: str
    api_version: int
    permissions: list[Permission]
    capabilities: list[str]
    """The operations that this caller may use."""
    record_characters: int | None = None
    """This limit and the next are those of the host that stores the workspace."""
    observation_bytes: int | None = None
    trusted: bool = True
    author: str | None = None
    """The author that the caller is bound to."""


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
    undone_by: Annotated[str | None, Field(exclude_if=lambda run: run is None)] = None
    """In `audit.list`: the later run that undid this one, unless that was taken back."""


class AuditRequest(PageRequest):
    actions: Annotated[list[Name], Field(max_length=50)] | None = None
    newest_first: bool = False
    status: Name | None = None
    worker_id: Name | None = None
    state: Name | None = None
    """Keeps the entries about records that are now in this state, such as tickets that are done."""
    author: Name | None = None
    """Keeps the entries about their turns, and about the records that they stated or wrote."""


class EventsRequest(Value):
    after: Count | None = None
    """An event's id, or a reply's `last_id`. By default, only what happens from now on."""
    wait_seconds: Annotated[float, Field(ge=0, le=EVENT_WAIT_SECONDS)] = 0


class Events(Value):
    """New audit entries, oldest first."""

    items: list[AuditEntry]
    last_id: int
    """Pass it as `after` to get the next events."""


class WorkerActivity(Value):
    runtime_id: str
    worker_id: str
    last_contact: AwareDatetime
    """Its last write, whether accepted or rejected."""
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
    """The cause of an outage, or of failing extraction or consolidation, until it works again."""
    unread: int = 0
    """Turns that no model has read, which `reflection.next` hands out."""
    remarks: int = 0
    unconfirmed: int = 0
    """Statements of `memory.remember` whose quote has not arrived."""
    record_bytes: int = 0
    """What records and their history take. At `quota_bytes`, consolidation waits."""
    quota_bytes: int | None = None
    proposals: int = 0
    """Records that wait in the inbox, and are not in force."""
    review: bool = False
    """Whether all that is learned waits for approval."""
    extracting: bool = False
    """Whether a host is working on a batch of turns."""
    last_audit_id: int | None = None
    """It changes with every write. It is 0 if the workspace does not exist."""


class Finding(Value):
    """A problem that a check found."""

    check: Literal["configuration", "integrity", "index", "work", "hooks"]
    severity: Literal["error", "warning"] = "error"
    message: str
    advice: str
    """What to do about it."""
    workspace_id: str | None = None


class CheckReport(Value):
    findings: list[Finding]


class HookRun(Value):
    """When an agent last ran memhost's hook for an event."""

    agent: str
    event: str
    at: AwareDatetime
    last_error: str | None = None
    last_error_at: AwareDatetime | None = None


class Examination(CheckReport):
    """The report of `memhost doctor`."""

    store: str | None = None
    """The store's description, if it could be reached."""
    workspaces: list[str] = Field(default_factory=list)
    repaired: list[str] = Field(default_factory=list)
    hooks: list[HookRun] = Field(default_factory=list)
    """Those of the repository that `doctor` was run in."""


Layer = Literal["episodic", "semantic", "procedural"]


class ContentTotals(Value):
    """What a workspace holds. Deleted records and private turns are not counted."""

    layers: dict[Layer, int]
    total: int


class TokenUsage(Value):
    calls: int = 0
    discovery_tokens: int = 0
    """Spent on queries, the index, the timeline and suggestions."""
    read_tokens: int = 0
    """Spent on records and contexts."""
    saved_tokens: int = 0
    """Compared with reading everything once in each session."""


class SessionTokenUsage(TokenUsage):
    runtime_id: str
    worker_id: str | None
    session_id: str | None
    last_at: AwareDatetime


class StatsRequest(Value):
    session_id: Name | None = None
    limit: Limit = 20


class Stats(ContentTotals):
    """What a workspace holds, and how many tokens reading it has cost."""

    kinds: dict[SearchKind, int]
    everything_tokens: int
    spending: TokenUsage
    sessions: list[SessionTokenUsage]
    """The latest first."""


class ListedWorkspace(ContentTotals):
    workspace_id: str
    parent: str | None = None
    problem: str | None = None
    """Why it could not be counted."""


class Workspaces(Page[ListedWorkspace]):
    totals: ContentTotals
    """Summed over this page."""


class ParentRequest(Write):
    parent: WorkspaceId | None
    """Null removes the parent."""


class Ancestors(Value):
    workspace_ids: list[str]
    """The list ends before the first that the caller may not read."""


class Parent(Value):
    parent: str | None
