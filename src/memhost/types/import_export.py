"""Imports, exports and backups."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from memhost.types.base import Count, Moment, Name, SectionedText, Text, Value, WorkspaceId, Write
from memhost.types.records import Content, Kind, Origin, RecordName, Source

MAX_IMPORT_BATCH = 100
MAX_SOURCES = 1000
BACKUP_TYPE = "application/gzip"


class ExportedRecord(RecordName):
    content: Content
    created_at: Moment | None = None
    updated_at: Moment | None = None
    claimed_at: Moment | None = None
    origin: Origin = "direct"
    sources: Annotated[list[Source], Field(max_length=MAX_SOURCES)] = Field(default_factory=list)


class ExportedEntry(Value):
    key: Name
    """An entry with the same key is imported only once."""
    entry: Annotated[Text, Field(max_length=200_000)]
    """A staging entry's JSON. Anything else is kept as an invalid entry."""


class ImportRequest(Write):
    records: SectionedText[Annotated[list[ExportedRecord], Field(max_length=MAX_IMPORT_BATCH)]] = (
        Field(default_factory=list)
    )
    entries: SectionedText[Annotated[list[ExportedEntry], Field(max_length=MAX_IMPORT_BATCH)]] = (
        Field(default_factory=list)
    )
    replace: bool = False
    """Overwrite records that were changed or deleted here, or that no import wrote."""


Outcome = Literal["created", "updated", "unchanged", "refused"]


class Imported(Value):
    """What an import did with one record."""

    kind: Kind
    slug: str
    outcome: Outcome
    remarks: list[str] = Field(default_factory=list)
    """Why it was refused, or warnings."""


class ImportReport(Value):
    items: list[Imported]
    staged: int


class BackupLabel(Value):
    """A backup's first line, which describes its contents."""

    memhost_backup: Literal["workspace", "control"]
    """`control` is a backup of the tokens."""
    version: Count
    """The schema version of its tables."""
    made_at: AwareDatetime
    workspace_id: WorkspaceId | None = None
    counts: dict[str, Count]


class RestoreBackup(Write):
    replace: bool = False
    """Whether to replace the workspace if it exists."""
