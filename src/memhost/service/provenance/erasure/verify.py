"""Search every text column after an erase. It follows the schema, to find what erasing missed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import get_args

from memhost.notes.front_matter import Note, parse_note
from memhost.service.provenance.erasure import fields, progress
from memhost.service.provenance.erasure.by_text import OBSERVATION_ID
from memhost.service.provenance.erasure.removal import scan
from memhost.service.provenance.erasure.target import Target
from memhost.store import backup_file, search
from memhost.store.transaction import Transaction
from memhost.text.loose_match import LooseMatcher
from memhost.types.records import Kind

_GENERATED = fields.GENERATED | {
    "status",
    "state",
    "reason",
    "counts",
    "engine",
    "parent",
    "vector_epoch",
}


@dataclass
class Residue:
    rows: Counter[str] = field(default_factory=Counter)
    """The number of matching rows, by table."""
    by_chance: bool = False
    """Whether text that rightly stays would match in the file, as an id may for "9090"."""


def search_for(target: Target, tx: Transaction) -> Residue:
    if target.matcher:
        return of_text(tx, target.matcher)
    # An author's name rightly stays in the turns of a namesake in another Runtime.
    residue = _search(
        tx,
        lambda _table, _column, value: target.holds(value),
        lambda value: bool(target.pattern.search(value)),
    )
    theirs = " AND ".join(f"{name} = ?" for name in target.names)
    for table, columns in backup_file.layout("workspace").items():
        if columns.keys() >= target.names.keys():
            select = f"SELECT count(*) FROM {table} WHERE {theirs}"
            residue.rows[table] += tx.value(select, *target.names.values())
    return residue


def of_text(tx: Transaction, matcher: LooseMatcher) -> Residue:
    def written(table: str, column: str, value: str) -> bool:
        if column in _GENERATED or OBSERVATION_ID.fullmatch(value):
            return False
        # These are derived from content and quotes, which are searched directly.
        if table in ("facets", "links") or (table, column) == ("remarks", "words"):
            return False
        if column == "content" and table not in ("observations", "messages"):
            note = parse_note(value)
            return fields.note_without(matcher, note) != note or _in_a_link(matcher, note)
        return fields.holds(matcher, value)

    return _search(tx, written, matcher.could_show_in_a_file)


def _in_a_link(matcher: LooseMatcher, note: Note) -> bool:
    kind, _, slug = (note.text("replaced_by") or "").rpartition(":")
    return matcher.is_in(slug if kind in get_args(Kind) else f"{kind}{slug}")


def _search(
    tx: Transaction, written: Callable[[str, str, str], object], occurs: Callable[[str], bool]
) -> Residue:
    residue = Residue()
    for table, types in backup_file.layout("workspace").items():
        columns = [name for name, kind in types.items() if kind == "TEXT"]
        if not columns or table == progress.TABLE:
            continue
        for row in scan(tx, f"SELECT {', '.join(columns)} FROM {table}"):
            values = [(name, value) for name, value in zip(columns, row, strict=True) if value]
            if any(written(table, name, value) for name, value in values):
                residue.rows[table] += 1
            elif not residue.by_chance:
                residue.by_chance = any(occurs(value) for _, value in values)
    # The index holds stems and not text, so it is checked for documents that should be gone.
    residue.rows[search.EVERYTHING.table] = tx.value(
        f"""SELECT count(*) FROM {search.EVERYTHING.table} AS indexed
            WHERE NOT EXISTS (SELECT 1 FROM observations WHERE seq = indexed.rowid)
            AND NOT EXISTS (SELECT 1 FROM records
                            WHERE id = {search.record_of("indexed.rowid")} AND deleted = 0)"""
    )
    return residue
