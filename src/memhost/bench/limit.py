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


def bare_sql_rate(folder: Path, turns: Sequence[TurnText]) -> float:
    """Turns a second: a row, an audit row and an FTS5 entry each, 64 to an fsynced transaction."""
    rows = [(number, "\n".join(turn)) for number, turn in enumerate(turns, start=1)]
    with closing(apsw.Connection(str(folder / "limit.db"))) as db:
        db.execute(_SCHEMA).fetchall()
        started = time.perf_counter()
        for start in range(0, len(rows), BATCH):
            batch = rows[start : start + BATCH]
            with db:
                db.executemany("INSERT INTO observations VALUES (?, ?)", batch)
                db.executemany("INSERT INTO audit VALUES (?, 'push')", [row[:1] for row in batch])
                db.executemany("INSERT INTO search (rowid, body) VALUES (?, ?)", batch)
        return len(rows) / (time.perf_counter() - started)
