"""Sends one workspace's records to another, as the work of whoever holds the token there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from memhost.client.workspace_client import WorkspaceClient
from memhost.interop.formats.importer import in_batches
from memhost.notes import authority
from memhost.notes.front_matter import parse_note
from memhost.notes.lint import status_of
from memhost.types.base import Value
from memhost.types.import_export import ExportedRecord, Merged
from memhost.types.records import Person, Source


class Pushed(Value):
    workspace_id: str
    dry_run: bool
    items: list[Merged]
    kept_back: int
    """Replaced records and proposals, which are not in force."""


@dataclass(frozen=True)
class Renaming:
    """Turns the names that a person has in their own store into those of their token."""

    here: Person
    there: Person

    def person(self, named: Person) -> Person:
        if named.runtime_id not in ("", self.here.runtime_id):
            return named
        is_own = self.there.author and named.author in ("", self.here.author)
        return self.there if is_own else Person(self.there.runtime_id, named.author)

    def source(self, source: Source) -> Source:
        runtime_id, author = self.person(source.person)
        return source.model_copy(update={"runtime_id": runtime_id, "author": author or None})

    def record(self, record: ExportedRecord) -> ExportedRecord:
        note = parse_note(record.content)
        owner = authority.owner_of(note)
        content = (
            authority.with_owner(note, self.person(owner)).render() if owner else record.content
        )
        sources = [*map(self.source, record.sources)]
        return record.model_copy(update={"content": content, "sources": sources})


async def push_records(
    records: Sequence[ExportedRecord],
    team: WorkspaceClient,
    here: Person,
    *,
    dry_run: bool,
    progress: Callable[[float], None],
) -> Pushed:
    described = await team.describe()
    renaming = Renaming(here, Person(described.runtime_id, described.author or ""))
    notes = [(record, parse_note(record.content)) for record in records]
    written = [(r, note) for r, note in notes if r.kind != "summary" or note.body.strip()]
    wanted = [renaming.record(r) for r, note in written if status_of(note) in ("open", "resolved")]
    items: list[Merged] = []
    for batch in in_batches((None, record) for record in wanted):
        merged = await team.merge_records([record for _, record in batch], dry_run=dry_run)
        items += merged.items
        progress(len(items) / len(wanted))
    kept_back = len(written) - len(wanted)
    return Pushed(workspace_id=team.workspace_id, dry_run=dry_run, items=items, kept_back=kept_back)
