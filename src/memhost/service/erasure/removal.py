"""The steps that erasing by text and by reporter share."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

from memhost.notes.front_matter import Note, parse_note
from memhost.notes.lint import replacement_of, title_of
from memhost.service import revisions
from memhost.service.shelf import Shelf, Shelved, body_digest
from memhost.store import search
from memhost.store.transaction import Transaction
from memhost.text.wording import ERASED


@dataclass
class Erased:
    counts: Counter[str] = field(default_factory=Counter)
    records: dict[int, str] = field(default_factory=dict)
    """The names that they had."""
    kept: list[str] = field(default_factory=list)


def bar(tx: Transaction, seq: int, *fingerprints: bytes) -> None:
    rows = [(fingerprint, seq) for fingerprint in fingerprints]
    tx.insert("erased (fingerprint, seq)", rows, "ON CONFLICT DO NOTHING")


def rewrite_history(tx: Transaction, record_id: int, change: Callable[[Note], Note]) -> int:
    """Every revision in place, the current one too. Returns how many changed."""
    changed = 0
    select = "SELECT revision, content FROM revisions WHERE record_id = ?"
    for revision, content in tx.rows(select, record_id):
        if (note := change(before := parse_note(content))) != before:
            update = "UPDATE revisions SET content = ? WHERE record_id = ? AND revision = ?"
            tx.execute(update, note.render(), record_id, revision)
            changed += 1
    [record] = Shelf(tx).by_ids([record_id])
    if (note := change(record.note)) != record.note:
        _overwrite(tx, record, note)
    return changed


def _overwrite(tx: Transaction, record: Shelved, note: Note) -> None:
    record = replace(
        record,
        content=note.render(),
        title=title_of(note, record.slug),
        replaced_by=replacement_of(note),
        digest=body_digest(note.body),
    )
    tx.execute(
        """UPDATE records SET slug = ?, content = ?, title = ?, replaced_by = ?, digest = ?
           WHERE id = ?""",
        *(record.slug, record.content, record.title, record.replaced_by, record.digest, record.id),
    )
    search.unindex_record(tx, record.id)
    if not record.deleted:
        search.index_records(tx, [revisions.index_row(record, note)])


def blank(tx: Transaction, record_id: int) -> int:
    """An empty, deleted record stays, so that what it replaced still leads somewhere."""
    tx.execute("DELETE FROM sources WHERE record_id = ?", record_id)
    tx.execute("UPDATE records SET deleted = 1, support = 0 WHERE id = ?", record_id)
    tx.execute(
        """UPDATE revisions SET deleted = 1
           WHERE record_id = ? AND revision = (SELECT revision FROM records WHERE id = ?)""",
        record_id,
        record_id,
    )
    changed = rewrite_history(tx, record_id, emptied)
    rename(tx, record_id)
    return changed


def emptied(note: Note) -> Note:
    links = {key: note.front_matter.get(key) for key in ("status", "replaced_by")}
    return Note({}, f"{ERASED}\n").with_values(links if replacement_of(note) else {})


def rename(tx: Transaction, record_id: int) -> None:
    """For a slug that gives the text away, wherever the slug stands."""
    shelf = Shelf(tx)
    [old] = shelf.by_ids([record_id])
    slugs = (f"erased-{record_id}{'-' * n}" for n in count())
    new = replace(old, slug=next(s for s in slugs if s == old.slug or not shelf.find(old.kind, s)))
    _overwrite(tx, new, old.note)
    tx.execute("UPDATE audit SET subject = ? WHERE subject = ?", new.name, old.name)
    pointers = tx.rows(
        """SELECT DISTINCT id, kind FROM records JOIN revisions ON record_id = id
           WHERE instr(revisions.content, 'replaced_by') > 0 AND instr(revisions.content, ?) > 0""",
        old.slug,
    )
    for pointer_id, kind in pointers:
        names = {f"{old.kind}:{old.slug}": f"{old.kind}:{new.slug}"}
        names |= {old.slug: new.slug} if kind == old.kind else {}
        rewrite_history(tx, pointer_id, partial(_pointing_anew, names))


def _pointing_anew(names: dict[str, str], note: Note) -> Note:
    name = names.get(note.text("replaced_by") or "")
    return note.with_values({"replaced_by": name}) if name else note


def blank_replies(tx: Transaction, erased: Erased, holds: Callable[[str], bool]) -> None:
    """Their keys stay, so that a retry still has no second effect."""
    slugs = [f'"{name.partition("/")[2]}"' for name in erased.records.values()]
    rows = tx.stream("SELECT key, reply FROM replies WHERE reply <> ''")
    for key in [key for key, reply in rows if holds(reply) or any(s in reply for s in slugs)]:
        tx.execute("UPDATE replies SET reply = '' WHERE key = ?", key)
