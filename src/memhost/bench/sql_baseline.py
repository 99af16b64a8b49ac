"""The limit for ingest: the least SQL that keeps and indexes a turn, with nothing around it."""

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import apsw

from memhost.bench.load import TurnText
from memhost.store.sqlite.database import SETTINGS

BATCH = 64

_SCHEMA = f"""
    PRAGMA journal_mode = WAL; {SETTINGS};
    CREATE TABLE observations (id INTEGER PRIMARY KEY, body TEXT);
    CREATE TABLE audit (id INTEGER PRIMARY KEY, action TEXT);
    CREATE VIRTUAL TABLE search USING fts5 (body, content = '', tokenize = 'porter unicode61');
"""


def bare_sql_rate(folder: Path, turns: Sequence[TurnText], size: int = BATCH) -> float:
    """Turns a second."""
    return len(turns) / sum(bare_transactions(folder, turns, size))


def bare_transactions(folder: Path, turns: Sequence[TurnText], size: int) -> list[float]:
    """The seconds that each took, with a row, an audit row and an FTS5 entry for `size` turns."""
    rows = [(number, "\n".join(turn)) for number, turn in enumerate(turns, start=1)]
    seconds = []
    with closing(apsw.Connection(str(folder / f"limit-{size}.db"))) as db:
        db.execute(_SCHEMA).fetchall()
        for start in range(0, len(rows), size):
            batch, started = rows[start : start + size], time.perf_counter()
            with db:
                db.executemany("INSERT INTO observations VALUES (?, ?)", batch)
                db.executemany("INSERT INTO audit VALUES (?, 'push')", [row[:1] for row in batch])
                db.executemany("INSERT INTO search (rowid, body) VALUES (?, ?)", batch)
            seconds.append(time.perf_counter() - started)
    return seconds
