"""Keep what users said was dropped, and the files that tools moved or deleted.

They are kept whether or not a record names them, because that record may not be consolidated yet.
They outlive their turns, up to a limit.
"""

import posixpath
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from memhost.store.transaction import Transaction, batches, placeholders
from memhost.text.file_moves import is_at, is_generated, moves_by
from memhost.types.observations import ToolSummary
from memhost.types.records import Source

MAX_REMOVALS = 2000
"""Of each sort, so that files, which are many, do not push out what users said."""

_FILES_A_TURN = 100
_COLUMNS = "name, seq, scope, successor, is_file, at, source"


class Removal(NamedTuple):
    name: str
    """What was dropped, or the last part of a file's path."""
    seq: int
    """The turn's, or the negated id of an episode that was recorded directly."""
    scope: str
    """What it was dropped for, or the file's folder."""
    successor: str
    is_file: bool
    at: float
    source: Source
    """Its quote holds the other texts, so that an erase need only look there."""

    @property
    def path(self) -> str:
        return posixpath.join(self.scope, self.name)


class Written(NamedTuple):
    """A file that was written, and so exists even if it was removed before."""

    path: str
    seq: int
    at: float


def by_tools(
    tools: Iterable[ToolSummary], seq: int, at: float, source_of: Callable[[str], Source]
) -> list[Removal | Written]:
    """Return what one turn's calls did to files, without the removals that it took back."""
    gone, written = dict[str, Removal](), dict[str, Written]()
    for move in (move for tool in tools for move in moves_by(tool)):
        if move.new:
            gone = {path: one for path, one in gone.items() if not _is_back(one, move.new)}
            written[move.new] = Written(move.new, seq, at)
        if move.old and not is_generated(move.old) and len(gone) < _FILES_A_TURN:
            folder, name = posixpath.split(move.old)
            gone[move.old] = Removal(name, seq, folder, move.new, True, at, source_of(str(move)))
    return [*gone.values(), *written.values()]


def _is_back(removal: Removal, path: str) -> bool:
    if removal.name not in path or not is_at(path, removal.path):
        return False
    # A path without its folder may as well be the file in its new place.
    return not (removal.successor and is_at(path, removal.successor))


def add(tx: Transaction, found: Sequence[Removal | Written]) -> None:
    """Store the removals, and forget those of files that were written later."""
    new = [one for one in found if isinstance(one, Removal)]
    rows = [(*one[:4], int(one.is_file), one.at, one.source.model_dump_json()) for one in new]
    tx.insert(f"removals ({_COLUMNS})", rows, "ON CONFLICT DO NOTHING")
    _forget_rewritten(tx, [one for one in found if isinstance(one, Written)])
    for is_file in {int(one.is_file) for one in new}:
        oldest = """SELECT at, seq FROM removals WHERE is_file = ?
                    ORDER BY at DESC, seq DESC LIMIT 1 OFFSET ?"""
        delete = f"DELETE FROM removals WHERE is_file = ? AND (at, seq) <= ({oldest})"
        tx.execute(delete, is_file, is_file, MAX_REMOVALS)


def _forget_rewritten(tx: Transaction, written: Sequence[Written]) -> None:
    by_name: dict[str, list[Written]] = {}
    for one in written:
        for name in one.path.split("/"):
            by_name.setdefault(name, []).append(one)
    for names in batches(by_name):
        for old in _select(tx, f"is_file = 1 AND name IN ({placeholders(names)})", *names):
            later = (w for w in by_name[old.name] if (w.at, abs(w.seq)) > (old.at, abs(old.seq)))
            if any(_is_back(old, one.path) for one in later):
                delete = "DELETE FROM removals WHERE name = ? AND seq = ? AND scope = ?"
                tx.execute(delete, *old[:3])


def standing(tx: Transaction) -> list[Removal]:
    """Return the removals, without those of undone Workers and of deleted episodes."""
    return _select(
        tx,
        """CASE WHEN seq < 0 THEN EXISTS (
               SELECT 1 FROM records WHERE id = -seq AND deleted = 0 AND status <> 'proposed')
           ELSE NOT EXISTS (
               SELECT 1 FROM muted WHERE last_seq >= seq
               AND worker_id = source ->> 'worker_id' AND runtime_id = source ->> 'runtime_id')
           END""",
    )


def _select(tx: Transaction, condition: str, *values: object) -> list[Removal]:
    rows = tx.rows(f"SELECT {_COLUMNS} FROM removals WHERE {condition}", *values)
    return [
        Removal(name, seq, scope, successor, bool(is_file), at, Source.model_validate_json(source))
        for name, seq, scope, successor, is_file, at, source in rows
    ]
