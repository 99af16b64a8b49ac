"""Reads a workspace's records as statements, and says which of them belong in the block."""

from dataclasses import dataclass
from functools import cached_property

from memhost.client.paging import every
from memhost.client.workspace_client import WorkspaceClient
from memhost.engines.rules.naming import title_for
from memhost.interop.sync.block import HEADINGS
from memhost.interop.sync.lines import Tag, fingerprint, with_line_breaks
from memhost.notes import authority
from memhost.notes.front_matter import Note, parse_note
from memhost.text.truncate import single_spaced
from memhost.types.base import digest
from memhost.types.records import Kind, RecordHead

_STATEMENT_CHARACTERS = 1000
_FACT_CHARACTERS = 400
_EXPORTED_FOR_A_REQUEST = 20
"""About how many records an export gives in the time that one request takes."""


def id_of(workspace_id: str, kind: Kind, slug: str) -> str:
    return digest(workspace_id, kind, slug)[:4].hex()


def text_of(note: Note) -> str:
    return single_spaced(note.body.strip() or note.text("title") or "")


def new_note(text: str) -> Note:
    return Note({"title": title_for(text)}, f"{text}\n")


@dataclass(frozen=True)
class Statement:
    """A record as the block sees it. A deleted one's note is empty unless it was asked for."""

    id: str
    head: RecordHead
    note: Note

    @property
    def name(self) -> str:
        return f"{self.head.kind}:{self.head.slug}"

    @cached_property
    def text(self) -> str:
        return text_of(self.note)

    @cached_property
    def tag(self) -> Tag:
        return Tag(self.id, self.head.revision, fingerprint(self.text))

    @property
    def in_force(self) -> bool:
        """Whether it holds for the whole team."""
        is_open = self.head.status == "open" and not self.head.deleted
        return is_open and bool(self.text) and not self.head.personal

    @property
    def is_retired(self) -> bool:
        return self.head.deleted or self.head.status in ("replaced", "resolved")

    @property
    def is_proposed(self) -> bool:
        return self.head.status == "proposed" and not self.head.deleted

    @property
    def would_revise(self) -> str | None:
        return authority.would_revise(self.note) if self.is_proposed else None

    @property
    def is_locked(self) -> bool:
        return authority.is_set(self.note, "locked")

    @property
    def fits_a_line(self) -> bool:
        if self.head.kind != "knowledge":
            return len(self.text) <= _STATEMENT_CHARACTERS
        # A written note with a title of its own, such as a person's page, does not stand alone.
        stands_alone = self.head.support > 0 or not self._has_own_title
        is_one_line = self.note.body.strip() == self.text and not self.note.text("type")
        return stands_alone and is_one_line and len(self.text) <= _FACT_CHARACTERS

    def reworded(self, text: str) -> Note:
        """Return its note with this text. A title that a person gave it stays."""
        note = Note(self.note.front_matter, f"{with_line_breaks(text, self.note.body)}\n")
        if self._has_own_title and self.head.origin == "direct":
            return note
        return note.with_values(new_note(text).front_matter)

    @property
    def _has_own_title(self) -> bool:
        return not self.text.startswith((self.note.text("title") or "").rstrip("…"))


async def read_statements(client: WorkspaceClient, *, deleted_too: bool) -> dict[str, Statement]:
    """Return every record of the block's kinds by id. `deleted_too` also reads those notes.

    It avoids `read`, which would count as a use of each record, and so write to the store.
    """
    kinds = [*HEADINGS]
    heads = await every(client.list, kinds=kinds)
    # An export saves a request for each record, but it also brings all the episodes and tickets.
    total = sum((await client.status()).records.values())
    is_quicker = total < _EXPORTED_FOR_A_REQUEST * len(heads)
    exported = await every(client.export_records) if is_quicker else []
    heads += await every(client.list, kinds=kinds, deleted=True)
    contents = {(one.kind, one.slug, one.updated_at): one.content for one in exported}
    statements = {}
    for head in heads:
        content = contents.get((head.kind, head.slug, head.updated_at))
        if content is None and (deleted_too or not head.deleted):
            before = str(head.revision - 1)
            page = await client.history(head.kind, head.slug, limit=1, cursor=before)
            content = "".join(revision.content for revision in page.items)
        id_ = id_of(client.workspace_id, head.kind, head.slug)
        statements[id_] = Statement(id_, head, parse_note(content or ""))
    return statements


async def fingerprints_since(client: WorkspaceClient, record: Statement, tag: Tag) -> list[str]:
    """Return what the record has said from the tag's revision on, or [] if the tag is not its."""
    if record.tag == tag:
        return [tag.fingerprint]
    name = {"kind": record.head.kind, "slug": record.head.slug}
    revisions = await every(client.history, cursor=str(max(tag.revision - 1, 0)), **name)
    said = [fingerprint(text_of(parse_note(revision.content))) for revision in revisions]
    if revisions and (revisions[0].pruned or said[0] == tag.fingerprint):
        return [tag.fingerprint, *said[1:]]
    return []
