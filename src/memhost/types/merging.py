"""What one workspace sends to another that merges it: records, their history, and turns."""

from typing import Annotated, Literal

from pydantic import Field

from memhost.types.base import FailFast, FreeText, Moment, Name, SectionedText, Text, Value
from memhost.types.import_export import MAX_IMPORT_BATCH, ExportedRecord
from memhost.types.observations import MemoryObservation
from memhost.types.records import Content, Kind

MAX_EARLIER = 100


class EarlierRevision(Value):
    content: Content
    at: Moment


class RecordToMerge(ExportedRecord):
    earlier: Annotated[FailFast[list[EarlierRevision]], Field(max_length=MAX_EARLIER)] = Field(
        default_factory=list
    )
    """Oldest first. They become its history, unless it is known or becomes a proposal."""
    archived: bool = False
    """Store it as deleted, so that all it does is keep its turns out of contexts."""


class MergeRequest(Value):
    """It needs no idempotency key, as it is safe to repeat."""

    records: SectionedText[Annotated[list[RecordToMerge], Field(max_length=MAX_IMPORT_BATCH)]] = (
        Field(default_factory=list)
    )


class Merged(Value):
    """What a merge did with one record."""

    kind: Kind
    slug: str
    outcome: Literal["created", "proposed", "known", "archived", "refused"]
    """A replaced record is `archived` if it could only be proposed."""
    stored_as: str | None = None
    """The `kind/slug` of the record here that says the same, if there is one."""
    remarks: list[str] = Field(default_factory=list)
    """Why it was refused or proposed, or what was left out."""


class ScoredQuote(Value):
    quote: Text
    score: Annotated[float, Field(gt=0, le=1)]


class ExportedTurn(Value):
    """A turn, and how far a workspace has learned from it."""

    observation_id: Name
    """Its id in that workspace."""
    observation: MemoryObservation
    state: Literal["pending", "unread", "read"]
    """It still awaits extraction, or only the rules have read it, or an LLM has."""
    remarks: Annotated[FailFast[list[ScoredQuote]], Field(max_length=1000)] = Field(
        default_factory=list
    )
    is_whole: bool = True
    """If false, it holds only the sentences of its remarks."""


class MergeTurnsRequest(Value):
    """It needs no idempotency key, as it is safe to repeat."""

    turns: FreeText[Annotated[list[ExportedTurn], Field(max_length=MAX_IMPORT_BATCH)]] = Field(
        default_factory=list
    )


class MergedTurn(Value):
    """What a merge did with one turn."""

    outcome: Literal["created", "known", "refused"]
    observation_id: str | None = None
    """Its id here, unless it was refused, or has been erased or pruned."""
    reason: str | None = None
    """Why it was refused."""
