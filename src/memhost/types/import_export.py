"""Records on their way into a workspace or out of one, with their times and sources."""

from typing import Annotated, Literal

from pydantic import Field

from memhost.types.base import Name, SectionedText, Text, Value, Write
from memhost.types.recall import Moment
from memhost.types.records import Content, Kind, Origin, RecordName, Source

MOST_AT_ONCE = 100
MOST_SOURCES = 1000


class ExportedRecord(RecordName):
    content: Content
    created_at: Moment | None = None
    updated_at: Moment | None = None
    claimed_at: Moment | None = None
    origin: Origin = "direct"
    sources: Annotated[list[Source], Field(max_length=MOST_SOURCES)] = Field(default_factory=list)


class ExportedEntry(Value):
    key: Name
    """Under which it is taken only once."""
    entry: Annotated[Text, Field(max_length=200_000)]
    """A staging entry's JSON. Anything else is kept as an invalid entry."""


class ImportRequest(Write):
    records: SectionedText[Annotated[list[ExportedRecord], Field(max_length=MOST_AT_ONCE)]] = Field(
        default_factory=list
    )
    entries: SectionedText[Annotated[list[ExportedEntry], Field(max_length=MOST_AT_ONCE)]] = Field(
        default_factory=list
    )
    replace: bool = False
    """Overwrite records that were changed or deleted here, or that no import wrote."""


Outcome = Literal["created", "updated", "unchanged", "refused"]


class Imported(Value):
    kind: Kind
    slug: str
    outcome: Outcome
    remarks: list[str] = Field(default_factory=list)
    """Why it was refused, or warnings."""


class ImportReport(Value):
    items: list[Imported]
    staged: int
