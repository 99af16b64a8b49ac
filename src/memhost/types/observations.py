"""Observations of turns, their receipts, and the one-call forms for callers without a Worker."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from memhost.types.base import (
    Count,
    FailFast,
    ForPerson,
    FreeText,
    Moment,
    Name,
    Text,
    Trusted,
    Value,
    WorkspaceId,
    Write,
)
from memhost.types.diagnostics import Diagnostic, MemhostError

MAX_BATCH = 256
_EPOCH = datetime.fromtimestamp(0, UTC)

Role = Literal["user", "assistant", "tool"]
Trigger = Literal["turn_end", "session_end", "compaction", "manual"]


class Excerpt(Value):
    """One message of a turn, or part of one."""

    role: Role
    text: Text
    author: Name | None = None


class ToolSummary(Value):
    """One tool call of a turn, with its result."""

    name: Name
    call: Text = ""
    result: Text = ""
    ok: bool | None = None
    """None when the reporter does not know."""


class Segment(Value):
    """The turn's position in the reporter's own log."""

    segment_id: Name
    range: tuple[Count, Count]


class ModelName(Value):
    provider: Name
    name: Name


class Privacy(Value):
    """Whether a turn may be extracted from, and whether searches may return it."""

    extract: bool = True
    searchable: bool = True


class MemoryObservation(Value):
    """A Worker's report of one turn."""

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
    trusted: Trusted = True
    """If false, it gives only proposals. The backend sets that for an untrusted caller."""

    @model_validator(mode="after")
    def _reports_something(self) -> Self:
        if not self.excerpts and not self.tools:
            raise ValueError("an observation needs an excerpt or a tool summary")
        return self

    def content(self) -> str:
        """Return the JSON to store and compare. It omits the time, which a retry may change."""
        return self.model_dump_json(exclude={"observed_at"}, exclude_defaults=True)

    def author_of(self, role: Role, quote: str) -> str | None:
        """Return who said the quote, or for an agent's words, the first user that it worked for."""
        said = (e.author for e in self.excerpts if e.author and e.role == role and quote in e.text)
        users = (e.author for e in self.excerpts if e.author and e.role == "user")
        return next(said, None) or (None if role == "user" else next(users, None))

    def characters(self) -> int:
        """Return the length of the text in its excerpts and tool summaries."""
        said = sum([len(excerpt.text) for excerpt in self.excerpts])
        return said + sum([len(tool.call) + len(tool.result) for tool in self.tools])

    def size(self) -> int:
        """Return the size of `content()` in bytes."""
        return len(self.content().encode())


class StoredObservation(MemoryObservation):
    """A turn as it was stored, after redaction."""

    observation_id: str
    received_at: AwareDatetime

    @property
    def claimed_at(self) -> datetime:
        """When it was said. Capped at `received_at`, so a fast clock cannot outrank later turns."""
        return max(min(self.observed_at, self.received_at), _EPOCH)


def seq_in(observation_id: str | None) -> int:
    """Return the id's sequence number, which orders turns of equal time, or 0 if it has none."""
    number = (observation_id or "").partition("_")[2].partition("_")[0]
    return int(number) if number.isdecimal() else 0


class ObservationName(ForPerson):
    observation_id: Name
    from_workspace: WorkspaceId | None = None


class Receipt(Value):
    """The reply to a push: stored and due for extraction, only stored, or rejected."""

    status: Literal["queued", "accepted", "rejected"]
    observation_id: str | None = None
    correlation_id: str
    redactions: int = 0
    diagnostic: Diagnostic | None = None

    @classmethod
    def rejecting(cls, error: MemhostError, correlation_id: str) -> Self:
        """Return a receipt that rejects a turn because of `error`."""
        return cls(status="rejected", correlation_id=correlation_id, diagnostic=error.diagnostic)

    def plus_redactions(self, count: int) -> Self:
        """Return a copy that also counts redactions made before the backend saw the turn."""
        return self.model_copy(update={"redactions": self.redactions + count}) if count else self

    def raise_if_rejected(self) -> Self:
        """Raise the diagnostic as a `MemhostError` if rejected. Otherwise return self."""
        if self.status == "rejected" and self.diagnostic:
            raise MemhostError.of(self.diagnostic)
        return self


Fingerprint = Annotated[str, Field(pattern="^[0-9a-f]{1,64}$")]


class BookmarkRequest(Value):
    transcript_id: Name
    fingerprints: Annotated[FailFast[list[Fingerprint]], Field(max_length=32_768)]
    """Each is a digest of the transcript up to some point, in the transcript's order."""


class Bookmark(BookmarkRequest):
    """Points up to which a transcript has been read. Retention packs them, and forgets none."""

    label: Annotated[str, Field(pattern="^[0-9a-f]{0,64}$")] = ""
    """State that the transcript's reader needs in order to resume there."""


class ObservationBatch(Value):
    observations: Annotated[list[MemoryObservation], Field(max_length=MAX_BATCH)]
    bookmark: Bookmark | None = None
    """Saved in the same transaction, unless an observation is rejected."""


_NotBlank = Annotated[Text, Field(pattern=r"\S")]


class InteractionRequest(Write):
    """A turn, reported in one call. Text that is too long keeps its start and end."""

    user: FreeText[Text] = ""
    assistant: FreeText[Text] = ""
    tools: FreeText[Annotated[FailFast[list[ToolSummary]], Field(max_length=1000)]] = Field(
        default_factory=list
    )
    author: FreeText[Name | None] = None
    """The user's name."""
    observed_at: Moment | None = None
    tickets: FreeText[FailFast[list[Name]]] = Field(default_factory=list)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.user.strip() or self.assistant.strip() or self.tools):
            raise ValueError("an interaction needs `user`, `assistant` or `tools`")
        return self


class Action(ToolSummary):
    at: Moment | None = None


class EpisodeRequest(Write):
    task: FreeText[_NotBlank]
    actions: FreeText[Annotated[FailFast[list[Action | _NotBlank]], Field(max_length=1000)]] = (
        Field(default_factory=list)
    )
    """In order. An action without a time is stored without one."""
    outcome: FreeText[Text] = ""
    ok: bool | None = None
    tags: FreeText[Annotated[list[Name], Field(max_length=32)]] = Field(default_factory=list)
    observed_at: Moment | None = None
    """By default the time of the last action that has one, or else now."""
