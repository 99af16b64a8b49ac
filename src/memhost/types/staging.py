"""Staged candidates, the changes that consolidate them, and the lease that guards them."""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from memhost.types.base import BodyText, Count, FailFast, Name, Text, Value, Write
from memhost.types.records import Content, Kind, Person, RecordName, Source

Seconds = Annotated[float, Field(ge=0, le=3600)]
Lifetime = Annotated[float, Field(gt=0, le=3600)]


class Candidate(Value):
    """What an engine proposes. It has no source: the backend derives that from the quote."""

    kind: Literal["decision", "request", "pattern", "skill", "episode", "knowledge"]
    title: Annotated[Text, Field(min_length=1, max_length=200)]
    text: Annotated[Text, Field(min_length=1, max_length=8000)]
    quote: Annotated[Text, Field(min_length=1, max_length=2000)]
    slug: Name | None = None
    """Set when a later candidate is a fuller version of this one, as with a growing episode."""
    replaces: Annotated[Text, Field(max_length=8000)] | None = None
    """A record's `kind:slug`, or the text of a statement that may not be a record yet."""
    personal: bool = False
    """Whether it is about the speaker, and not about the project."""


class StagingEntry(Value):
    """A candidate with its source, waiting for consolidation."""

    entry_id: int
    candidate: Candidate
    source: Source
    claimed_at: AwareDatetime
    may_be_echo: bool = False
    """An assistant said it after memory was recalled into its session."""

    @property
    def owner(self) -> Person | None:
        """Whose personal record it gives, or None if it is for the team."""
        return self.source.person if self.candidate.personal and self.source.runtime_id else None


class Lease(Value):
    """The exclusive, expiring right to consolidate a workspace's staging entries."""

    lease_id: str
    fencing_token: int
    expires_at: AwareDatetime


class AcquiredLease(Lease):
    entries: list[StagingEntry]
    """A snapshot of the oldest entries. Those staged later wait for the next lease."""
    invalid: int
    """Entries that do not parse. They are left where they are."""


class AcquireRequest(Write):
    ttl_seconds: Lifetime
    wait_seconds: Seconds = 0


class PipelineAcquireRequest(AcquireRequest):
    """Asks for a lease without `entries`. The pipeline reads them outside the transaction."""


class LeaseRequest(Write):
    lease_id: Name


class NextHolder(Value):
    """A Runtime's request for the lease."""

    request_id: Name
    """Repeat it in a retry, to get a lease that was already granted."""
    worker_id: Name | None = None
    ttl_seconds: Lifetime
    wait_seconds: Seconds = 0
    """Ignored beside a release, whose reply must not wait."""
    waited_seconds: Annotated[float, Field(ge=0, le=10**6)] = 0
    """How long it has queued in its Runtime. The longest wait is served first."""


class HandOffRequest(Value):
    """A release, an acquire, or both in one transaction. No reply is stored for it."""

    release: Name | None = None
    """The id of the lease to end."""
    acquire: NextHolder | None = None


class HandOff(Value):
    lease: AcquiredLease | None
    """The new lease. After a release, None means that someone else is next."""


class RenewRequest(LeaseRequest):
    ttl_seconds: Lifetime | None = None
    """By default, the lease's original lifetime."""


class Change(RecordName):
    """New content for a record, more evidence for it, or its archiving."""

    content: Content | None = None
    archive: bool = False
    expected_revision: Count | None = None
    evidence: FailFast[list[Count]] | None = None
    """Ids of the consumed entries that become its sources; by default, all of them."""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if self.archive and self.content is not None:
            raise ValueError("a change has `content` or `archive`, not both")
        return self


class DerivedChange(Change):
    """A change that merges, trims or distils records. Only an engine's plan can hold one."""

    derived_from: list[tuple[Kind, str]] = Field(default_factory=list)
    """Records whose sources become its own too."""
    may_replace: list[tuple[Kind, str]] = Field(default_factory=list)
    """Records that it claims to replace, but that validation doubts. Each becomes a hint."""


class CommitRequest(LeaseRequest):
    consumed: FailFast[list[Count]] | None = None
    changes: BodyText[Annotated[list[Change], Field(max_length=2000)]] = Field(default_factory=list)


class ChangeCounts(Value):
    consumed: int = 0
    created: int = 0
    updated: int = 0
    supported: int = 0
    superseded: int = 0
    archived: int = 0
    proposed: int = 0


class Committed(ChangeCounts):
    """What one consolidation changed."""

    run_id: str


class RunRequest(Write):
    wait_seconds: Seconds = 15
    """How long to wait for another holder of the lease."""
    retry_set_aside: bool = False


class RunReport(ChangeCounts):
    """What one pipeline run did, without earlier work in the background."""

    extracted: int = 0
    set_aside: int = 0
