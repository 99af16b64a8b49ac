"""Records, their evidence, and the requests that read and change them."""

import unicodedata
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    Field,
    JsonValue,
    model_validator,
)

from memhost.types.base import (
    Author,
    BodyText,
    Count,
    FailFast,
    ForPerson,
    FreeText,
    FrontMatter,
    PageRequest,
    SearchText,
    Text,
    Trusted,
    Value,
    WorkspaceId,
    Write,
)
from memhost.types.observations import Role, Segment, StoredObservation

Kind = Literal[
    "summary", "decision", "request", "pattern", "skill", "episode", "knowledge", "schema",
    "ticket", "objective", "workflow", "document",
]  # fmt: skip
Status = Literal["open", "resolved", "replaced", "proposed"]
Origin = Literal["direct", "pipeline"]

STATEMENT_KINDS: tuple[Kind, ...] = ("decision", "request", "pattern")
"""The kinds that hold one statement, which another can repeat or contradict."""

PROJECT_KINDS: tuple[Kind, ...] = ("ticket", "objective", "workflow", "document")
"""The team's own records, which the pipeline never changes."""

LEARNED_KINDS: tuple[Kind, ...] = (*STATEMENT_KINDS, "skill", "episode", "knowledge")
"""The kinds that can be proposed, or be personal."""

SUMMARY_SLUG = "summary"
FRONT_MATTER_CHARACTERS = 32_000


def _without_nul(value: Any) -> Any:
    return value.replace("\0", "") if isinstance(value, str) else value


Content = Annotated[Text, BeforeValidator(_without_nul)]
"""A note or a part of one. NUL is dropped here, while other text replaces it with U+FFFD."""


class Person(NamedTuple):
    """A Runtime and an author. Turns that name no author count as one person's."""

    runtime_id: str
    author: str


class Submitter(Value):
    runtime_id: str
    worker_id: str | None = None
    session_id: str | None = None
    author: Author = None
    trusted: Trusted = True


class Source(Value):
    """Evidence for a record: a quote, and the turn that it came from."""

    observation_id: str | None = None
    runtime_id: str | None = None
    worker_id: str | None = None
    session_id: str | None = None
    turn_id: str | None = None
    segments: tuple[Segment, ...] = ()
    observed_at: AwareDatetime | None = None
    role: Role | None = None
    quote: str | None = None
    workspace_id: str | None = None
    """Where it was said, if the record was promoted from there."""
    submitted_by: Submitter | None = Field(default=None, exclude_if=lambda who: who is None)
    """The agent that drew the statement from this quote, by reflection or `memory.remember`."""
    author: Author = None
    """Who said it, or whom the agent worked for. With `runtime_id`, it names a person."""
    trusted: Trusted = True
    """False if the turn, or the agent that submitted it, was untrusted."""

    @property
    def person(self) -> Person:
        """Who said it, with empty names for what is unknown."""
        return Person(self.runtime_id or "", self.author or "")

    @classmethod
    def of(cls, observation: StoredObservation, role: Role, quote: str) -> "Source":
        """Return a source that cites a stored turn."""
        return cls(
            observation_id=observation.observation_id,
            runtime_id=observation.runtime_id,
            worker_id=observation.worker_id,
            session_id=observation.session_id,
            turn_id=observation.turn_id,
            segments=observation.segments,
            observed_at=observation.observed_at,
            role=role,
            quote=quote,
            author=observation.author_of(role, quote),
            trusted=observation.trusted,
        )


class Fact(Value):
    """A `- [category] content` line of a note."""

    category: str
    content: str
    tags: list[str] = Field(default_factory=list)
    context: str | None = None


class Relation(Value):
    type: str
    target: str
    context: str | None = None


class RecordHead(Value):
    """A record without its content."""

    kind: Kind
    slug: str
    title: str
    status: Status
    replaced_by: str | None
    revision: int
    deleted: bool
    origin: Origin
    """Who last wrote the content. The rule engine leaves `direct` content alone."""
    support: int
    """How many observations are its evidence."""
    created_at: AwareDatetime
    updated_at: AwareDatetime
    claimed_at: AwareDatetime
    """When it was last said or directly written. This time orders contradictions."""
    personal: bool = False
    """Whether it is one person's, and not the team's."""
    author: str | None = None
    """Whose it is, if it is personal."""


class Record(RecordHead):
    """A Markdown note in a workspace, with its parsed parts and its evidence."""

    type: str
    tags: list[str]
    metadata: dict[str, Any]
    content: str
    sources: list[Source]
    """The latest hundred, oldest first."""
    facts: list[Fact]
    relations: list[Relation]


class WrittenRecord(Record):
    """A record after a write, with any warnings."""

    warnings: list[str]


class Revision(Value):
    revision: int
    at: AwareDatetime
    action: str
    deleted: bool
    content: str
    runtime_id: str
    worker_id: str | None
    run_id: str | None
    pruned: bool = False
    """Whether `memory.prune` dropped its content, which is then empty."""
    author: str | None = None
    """The author that its writer was bound to."""


def _composed(slug: str) -> str:
    return unicodedata.normalize("NFC", slug)


_Slug = Annotated[Text, Field(max_length=1000), AfterValidator(_composed)]


class RecordName(Value):
    kind: Kind
    slug: _Slug


class ReadRequest(RecordName, ForPerson):
    revision: Count | None = None
    from_workspace: WorkspaceId | None = None
    """For a record that a search found in another workspace."""


class HistoryRequest(RecordName, PageRequest):
    pass


class ListRequest(PageRequest, ForPerson):
    kinds: FailFast[list[Kind]] | None = None
    deleted: bool = False
    """List the deleted records instead."""


class RecordWrite(RecordName, Write):
    expected_revision: Count | None = None
    """Refuse unless the record is at this revision; 0 means that it must be new."""


class WriteRequest(RecordWrite):
    content: BodyText[Content]


class AddRequest(Write):
    kind: Literal["request", "decision", "pattern", "knowledge", "skill"]
    text: BodyText[Annotated[Content, Field(min_length=1)]]
    title: FreeText[Annotated[Text, Field(max_length=300)] | None] = None
    """By default, the start of the text."""
    pinned: bool = False
    remark: SearchText[Annotated[Text, Field(max_length=10_000)] | None] = None
    """The quote of a remark, which becomes the record's evidence and is a remark no longer."""


class EditRequest(RecordWrite):
    old: SearchText[Annotated[Content, Field(min_length=1)] | None] = None
    new: BodyText[Content | None] = None
    metadata: FrontMatter[dict[str, JsonValue] | None] = None
    """Top-level front-matter keys to replace whole; null removes one."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if (self.old is None) != (self.new is None) or (self.old is None and not self.metadata):
            raise ValueError("an edit needs `old` and `new`, or `metadata`")
        return self


class RestoreRequest(RecordWrite):
    revision: Count | None = None
    """The revision whose content comes back; by default the last."""


class PromoteRequest(RecordName, Write):
    from_workspace: WorkspaceId
    replace: bool = False
    """Overwrite a record of that name that says something else."""


class PruneRequest(Value):
    """It needs no idempotency key, as it is safe to repeat."""

    keep: Annotated[Count, Field(ge=1)] = 10
    """How many of each record's latest revisions stay, the current one included."""
    older_than_days: Annotated[float, Field(ge=0, le=100_000)] = 0
    """Spare what was still current within this many days."""
    deleted: bool = False
    """Also prune deleted and archived records whole. They can then not be restored."""
    kind: Kind | None = None
    slug: _Slug | None = None
    dry_run: bool = False

    @model_validator(mode="after")
    def _names_a_kind(self) -> Self:
        if self.slug is not None and not (self.slug and self.kind):
            raise ValueError("give one record's `kind` and `slug`, a `kind` alone, or neither")
        return self


class PrunedRecord(Value):
    kind: Kind
    slug: str
    revisions: int
    bytes: int


class PruneReport(Value):
    """What a prune freed, or in a dry run would free."""

    dry_run: bool
    records: int
    revisions: int
    freed_bytes: int
    largest: list[PrunedRecord]
    """The 100 records that free the most."""
    record_bytes: int
    """What records and their history take afterwards."""
    quota_bytes: int
