"""Provide the steps that erasing by text and erasing by Worker share."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

from memhost.notes.front_matter import Note, parse_note
from memhost.notes.lint import replacement_of, title_of
from memhost.service.records import revisions
from memhost.service.records.reader import RecordReader, StoredRecord, body_digest
from memhost.store import search
from memhost.store.transaction import Row, Transaction, batches, placeholders
from memhost.text.loose_match import ERASED

_KEEP_ALIVE_CHARACTERS = 32 * 1024
_SLUG_IN_REPLY = re.compile(r'"(?:slug|id|replaced_by)":"(?:\w+:)?([^"]+)"')


@dataclass
class Erased:
    counts: Counter[str] = field(default_factory=Counter)
    records: dict[int, str] = field(default_factory=dict)
    """The affected records' names before the erase, by id."""
    kept: list[str] = field(default_factory=list)
    to_rename: list[int] = field(default_factory=list)
    """Records whose slugs reveal the erased text."""


def history(tx: Transaction, record_id: int) -> Iterator[Row]:
    """Yield rows of revision, content and origin, oldest first."""
    select = "SELECT revision, content, origin FROM revisions WHERE record_id = ? ORDER BY revision"
    return keep_alive(tx, tx.rows(select, record_id))


def rewrite_history(tx: Transaction, record_id: int, change: Callable[[str], str]) -> int:
    """Apply `change` in place to every revision, even the current. Return how many changed."""
    changed = 0
    for revision, content, _ in history(tx, record_id):
        if (after := change(content)) != content:
            update = "UPDATE revisions SET content = ? WHERE record_id = ? AND revision = ?"
            tx.execute(update, after, record_id, revision)
            changed += 1
    [record] = RecordReader(tx).by_ids([record_id])
    if (after := change(record.content)) != record.content:
        _overwrite(tx, replace(record, content=after))
    return changed


def _overwrite(tx: Transaction, record: StoredRecord) -> None:
    note = record.note
    record = replace(record, title=title_of(note, record.slug))
    tx.execute(
        """UPDATE records SET slug = ?, content = ?, title = ?, replaced_by = ?, digest = ?
           WHERE id = ?""",
        *(record.slug, record.content, record.title, replacement_of(note), body_digest(note.body)),
        record.id,
    )
    search.unindex_records(tx, [record.id])
    if not record.deleted:
        search.index_records(tx, [revisions.index_row(record, note)])


def blank(tx: Transaction, record_id: int, erased: Erased) -> None:
    """Empty and delete a record. Its row stays, so that records it replaced still link to it."""
    for table in ("sources", "ticket_claims"):
        tx.execute(f"DELETE FROM {table} WHERE record_id = ?", record_id)
    tx.execute("UPDATE records SET deleted = 1, support = 0 WHERE id = ?", record_id)
    # Mark every revision, or an undo could bring the empty record back.
    tx.execute("UPDATE revisions SET deleted = 1 WHERE record_id = ?", record_id)
    erased.counts.update(records_removed=1, revisions=rewrite_history(tx, record_id, emptied))
    erased.to_rename.append(record_id)


def emptied(content: str) -> str:
    note = parse_note(content)
    links = {key: note.front_matter.get(key) for key in ("status", "replaced_by")}
    return Note(links if replacement_of(note) else {}, f"{ERASED}\n").render()


def rename(tx: Transaction, erased: Erased) -> None:
    """Rename slugs everywhere, in one pass, since the places that hold them have no index."""
    reader, renamed = RecordReader(tx), dict[str, str]()
    for record_id in erased.to_rename:
        [old] = reader.by_ids([record_id])
        slugs = (f"erased-{record_id}{'-' * n}" for n in count())
        slug = next(s for s in slugs if s == old.slug or not reader.find(old.kind, s))
        _overwrite(tx, replace(old, slug=slug))
        renamed[old.name] = slug
    if not renamed:
        return
    subjects = scan(tx, "SELECT id, subject FROM audit WHERE instr(subject, '/') > 0")
    for entry_id, name in [row for row in subjects if row[1] in renamed]:
        subject = f"{name.partition('/')[0]}/{renamed[name]}"
        tx.execute("UPDATE audit SET subject = ? WHERE id = ?", subject, entry_id)
    pointers = scan(
        tx,
        """SELECT id, kind, revisions.content FROM records JOIN revisions ON record_id = id
           WHERE instr(revisions.content, 'replaced_by') > 0""",
    )
    stale = {(n, kind) for n, kind, text in pointers if _relinked(renamed, kind, text) != text}
    for pointer_id, kind in stale:
        rewrite_history(tx, pointer_id, partial(_relinked, renamed, kind))


def _relinked(renamed: Mapping[str, str], own_kind: str, content: str) -> str:
    note = parse_note(content)
    kind, colon, slug = (note.text("replaced_by") or "").rpartition(":")
    new = renamed.get(f"{kind or own_kind}/{slug}")
    return note.with_values({"replaced_by": f"{kind}{colon}{new}"}).render() if new else content


def blank_replies(tx: Transaction, erased: Erased, holds: Callable[[str], object]) -> None:
    """Empty the affected stored replies. Their keys stay, so a retry still has no effect."""
    slugs = {name.partition("/")[2] for name in erased.records.values()}
    keys = [
        key
        for key, reply in scan(tx, "SELECT key, reply FROM replies WHERE reply <> ''")
        if slugs.intersection(_SLUG_IN_REPLY.findall(reply)) or holds(reply)
    ]
    for some in batches(keys):
        tx.execute(f"UPDATE replies SET reply = '' WHERE key IN ({placeholders(some)})", *some)
    erased.counts["replies"] = len(keys)


def drop_remarks(tx: Transaction, erased: Erased, holds: Callable[[str], object]) -> None:
    """Delete each remark whose source, as JSON, passes the test."""
    rows = scan(tx, "SELECT seq, ordinal, source FROM remarks")
    for key in [(seq, ordinal) for seq, ordinal, source in rows if holds(source)]:
        tx.execute("DELETE FROM remarks WHERE seq = ? AND ordinal = ?", *key)
        erased.counts["remarks"] += 1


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
