"""What a Worker reports of one turn, and what it is told in return."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from memhost.types.base import Count, FailFast, Name, Text, Value, WorkspaceId
from memhost.types.diagnostics import Diagnostic, MemhostError

MAX_BATCH = 256
_EPOCH = datetime.fromtimestamp(0, UTC)

Role = Literal["user", "assistant", "tool"]
Trigger = Literal["turn_end", "session_end", "compaction", "manual"]


class Excerpt(Value):
    role: Role
    text: Text
    author: Name | None = None


class ToolSummary(Value):
    name: Name
    call: Text = ""
    result: Text = ""
    ok: bool | None = None
    """None when the reporter does not know."""


class Segment(Value):
    """Where the turn stands in the reporter's own log."""

    segment_id: Name
    range: tuple[Count, Count]


class ModelName(Value):
    provider: Name
    name: Name


class Privacy(Value):
    extract: bool = True
    searchable: bool = True


class MemoryObservation(Value):
    idempotency_key: Name
    workspace_id: WorkspaceId
    runtime_id: Name
    worker_id: Name
    session_id: Name
    turn_id: Name
    observed_at: AwareDatetime
    excerpts: FailFast[tuple[Excerpt, ...]] = ()
    tools: FailFast[tuple[ToolSummary, ...]] = ()
    segments: FailFast[tuple[Segment, ...]] = ()
    tickets: FailFast[tuple[Name, ...]] = ()
    objectives: FailFast[tuple[Name, ...]] = ()
    model: ModelName | None = None
    trigger: Trigger = "turn_end"
    privacy: Privacy = Privacy()
    omitted: Count = 0
    """How many excerpts and tool summaries the reporter left out to stay within the limits."""

    @model_validator(mode="after")
    def _reports_something(self) -> Self:
        if not self.excerpts and not self.tools:
            raise ValueError("an observation needs an excerpt or a tool summary")
        return self

    def content(self) -> str:
        """The JSON that is stored, measured and compared. A retry may differ in its time."""
        return self.model_dump_json(exclude={"observed_at"}, exclude_defaults=True)

    def characters(self) -> int:
        said = sum([len(excerpt.text) for excerpt in self.excerpts])
        return said + sum([len(tool.call) + len(tool.result) for tool in self.tools])

    def size(self) -> int:
        return len(self.content().encode())


class StoredObservation(MemoryObservation):
    observation_id: str
    received_at: AwareDatetime

    @property
    def claimed_at(self) -> datetime:
        """When its claims were made. A clock that runs ahead cannot outrank later ones."""
        return max(min(self.observed_at, self.received_at), _EPOCH)


def seq_in(observation_id: str | None) -> int:
    """Its place in the log, which orders turns that bear the same time; 0 if it is no such id."""
    number = (observation_id or "").partition("_")[2].partition("_")[0]
    return int(number) if number.isdecimal() else 0


class ObservationName(Value):
    observation_id: Name
    from_workspace: WorkspaceId | None = None


class Receipt(Value):
    status: Literal["queued", "accepted", "rejected"]
    observation_id: str | None = None
    correlation_id: str
    redactions: int = 0
    diagnostic: Diagnostic | None = None

    @classmethod
    def rejecting(cls, error: MemhostError, correlation_id: str) -> Self:
        return cls(status="rejected", correlation_id=correlation_id, diagnostic=error.diagnostic)

    def plus_redactions(self, count: int) -> Self:
        """The backend counts only what was left for it to find."""
        return self.model_copy(update={"redactions": self.redactions + count}) if count else self

    def raise_if_rejected(self) -> Self:
        if self.status == "rejected" and self.diagnostic:
            raise MemhostError.of(self.diagnostic)
        return self


Fingerprint = Annotated[str, Field(pattern="^[0-9a-f]{1,64}$")]


class BookmarkRequest(Value):
    transcript_id: Name
    fingerprints: Annotated[FailFast[list[Fingerprint]], Field(max_length=32_768)]
    """Each is a digest of the transcript up to some point, in the transcript's order."""


class Bookmark(BookmarkRequest):
    """Points up to which a transcript has been read. Retention never removes them."""

    label: Annotated[str, Field(pattern="^[0-9a-f]{0,64}$")] = ""
    """Whatever the reader needs back in order to go on from there."""


class ObservationBatch(Value):
    observations: Annotated[list[MemoryObservation], Field(max_length=MAX_BATCH)]
    bookmark: Bookmark | None = None
    """Saved in the same transaction, unless an observation is rejected."""
