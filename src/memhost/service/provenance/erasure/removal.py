"""Provide the steps that erasing by text and erasing by Worker share."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from memhost.notes.front_matter import Note, parse_note
from memhost.notes.lint import replacement_of, title_of
from memhost.service.context import OperationContext
from memhost.service.records import revision_text, revisions
from memhost.service.records.reader import RecordReader, StoredRecord, body_digest, owner_columns
from memhost.store import search
from memhost.store.transaction import Row, Transaction
from memhost.text.loose_match import ERASED
from memhost.types.base import digest

_KEEP_ALIVE_CHARACTERS = 32 * 1024

Task = Callable[[OperationContext], bool | None]
"""A small part of an erase, which is never split between steps. It returns True to run again."""


@dataclass
class Erased:
    counts: Counter[str] = field(default_factory=Counter)
    records: dict[int, str] = field(default_factory=dict)
    """The affected records' names before the erase, by id."""
    unsure: list[str] = field(default_factory=list)
    """Records whose pruned history hides what an erased Worker wrote, or what came before."""
    kept: list[str] = field(default_factory=list)
    matched: Counter[str] | None = None
    """The words in which the text was found, if they are to be counted."""
    turns: set[str] = field(default_factory=set)
    """The ids of the observations that had the text."""
    emptied: set[bytes] = field(default_factory=set)
    """The `fingerprint` of each revision that was emptied."""

    def empty(self, content: str) -> str:
        """Return a revision's content without its text."""
        note = parse_note(content)
        links = {key: note.front_matter.get(key) for key in ("status", "replaced_by")}
        after = Note(links if replacement_of(note) else {}, f"{ERASED}\n").render()
        if after != content:
            self.emptied.add(fingerprint(content))
        return after


def history(tx: Transaction, record_id: int) -> Iterator[Row]:
    """Yield rows of revision, content and origin, oldest first, without the pruned."""
    select = "SELECT revision, origin FROM revisions WHERE record_id = ? AND pruned = 0"
    rows, texts = sorted(tx.rows(select, record_id)), revision_text.read(tx, record_id)
    return keep_alive(tx, ((revision, texts[revision], origin) for revision, origin in rows))


def rewrite_history(tx: Transaction, record_id: int, change: Callable[[str], str]) -> int:
    """Apply `change` in place to every revision, even the current. Return how many changed."""
    changed = revision_text.rewrite(tx, record_id, change)
    [record] = RecordReader(tx).by_ids([record_id])
    if (after := change(record.content)) != record.content:
        overwrite(tx, replace(record, content=after))
    return changed


def overwrite(tx: Transaction, record: StoredRecord) -> None:
    note = record.note
    record = replace(record, title=title_of(note, record.slug))
    tx.execute(
        """UPDATE records SET slug = ?, content = ?, title = ?, replaced_by = ?, digest = ?,
           owner_runtime = ?, owner_author = ? WHERE id = ?""",
        *(record.slug, record.content, record.title, replacement_of(note), body_digest(note.body)),
        *owner_columns(note).values(),
        record.id,
    )
    if not record.deleted:
        search.unindex_records(tx, [record.id])
        search.index_records(tx, [revisions.index_row(record, note)])


def blank(tx: Transaction, record_id: int, erased: Erased) -> None:
    """Empty and delete a record. Its row stays, so that records it replaced still link to it."""
    for table in ("sources", "ticket_claims"):
        tx.execute(f"DELETE FROM {table} WHERE record_id = ?", record_id)
    if not tx.value("SELECT deleted FROM records WHERE id = ?", record_id):
        search.unindex_records(tx, [record_id])
    tx.execute("UPDATE records SET deleted = 1, support = 0 WHERE id = ?", record_id)
    # Mark every revision, or an undo could bring the empty record back.
    tx.execute("UPDATE revisions SET deleted = 1 WHERE record_id = ?", record_id)
    erased.counts.update(records_removed=1, revisions=rewrite_history(tx, record_id, erased.empty))


def fingerprint(content: str) -> bytes:
    """Digest a revision without the fields in which a promoted copy may differ from it."""
    unset = dict.fromkeys(("status", "replaced_by", "promoted_from"))
    return digest(parse_note(content).with_values(unset).render())


def statement(erased: Erased, counted: str | None, sql: str, *values: object) -> Task:
    """Return a task that runs one statement, and adds its rows to the count of that name."""

    def run(ctx: OperationContext) -> None:
        rows = ctx.tx.rows(f"{sql} RETURNING 1", *values)
        if counted:
            erased.counts[counted] += len(rows)

    return run


def plan_loose_rows(
    tx: Transaction, erased: Erased, holds: Callable[[str], object]
) -> Iterator[Task]:
    """Delete remarks, removals and messages, and empty replies, whose JSON passes the test."""
    for seq, ordinal, source in scan(tx, "SELECT seq, ordinal, source FROM remarks"):
        if holds(source):
            delete = "DELETE FROM remarks WHERE seq = ? AND ordinal = ?"
            yield statement(erased, "remarks", delete, seq, ordinal)
    for *key, source in scan(tx, "SELECT name, seq, scope, source FROM removals"):
        if holds(source):
            delete = "DELETE FROM removals WHERE name = ? AND seq = ? AND scope = ?"
            yield statement(erased, "quotes", delete, *key)
    for number, content in scan(tx, "SELECT id, content FROM messages"):
        if holds(content):
            yield statement(erased, "messages", "DELETE FROM messages WHERE id = ?", number)
    for key, reply in scan(tx, "SELECT key, reply FROM replies WHERE reply <> ''"):
        if holds(reply):
            yield statement(erased, "replies", "UPDATE replies SET reply = '' WHERE key = ?", key)


def scan(tx: Transaction, select: str) -> Iterator[Row]:
    return keep_alive(tx, tx.stream(select))


def keep_alive(tx: Transaction, rows: Iterable[Row]) -> Iterator[Row]:
    """Yield rows, with a query now and then, as PostgreSQL ends a session that is long idle."""
    seen = 0
    for row in rows:
        seen += sum(len(value) for value in row if isinstance(value, str))
        if seen > _KEEP_ALIVE_CHARACTERS:
            tx.execute("SELECT 1")
            seen = 0
        yield row
