"""Write and read backups: gzipped JSON Lines, in the same format for both stores.

    {"memhost_backup": "workspace", "version": 2, ...}
    {"table": "observations", "columns": ["seq", "key", ...], "rows": 7}
    [1, "9f2c…", ...]

A backup is loaded into a temporary SQLite database of its own version. That validates all of it
before any store is touched, and lets SQLite's migrations upgrade an old one.
"""

import gzip
import json
import math
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

import apsw

from memhost.store import versions
from memhost.store.sqlite.database import Schema, empty_database, migrations
from memhost.store.transaction import Transaction, batches
from memhost.types.base import clean
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.import_export import BackupLabel

TRANSIENT_TABLES = ("lease", "lease_waiters", "claim", "backlog", "hosts")
_MAX_LINE = 64 * 1024**2
_TYPES = {"INTEGER": (int,), "REAL": (float, int), "TEXT": (str,), "BLOB": (str,)}

Layout = dict[str, dict[str, str]]
"""Each table's columns, and their types."""


def layout(schema: Schema, version: int | None = None) -> Layout:
    """Return the tables that a backup holds. The search index is rebuilt instead."""
    with empty_database(schema, 0, version) as tx:
        tables = tx.column(
            """SELECT name FROM pragma_table_list
               WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name"""
        )
        return {
            table: dict(tx.rows("SELECT name, type FROM pragma_table_info(?)", table))
            for table in tables
            if table not in TRANSIENT_TABLES
        }


def write(file: IO[bytes], tx: Transaction, schema: Schema, **label: Any) -> BackupLabel:
    version = len(migrations(schema))
    made = BackupLabel.model_validate(
        {"memhost_backup": schema, "version": version, "made_at": tx.now, **label}
    )
    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file) as packed:
        packed.write(_line(made.model_dump(mode="json")))
        for table, columns in layout(schema).items():
            count = tx.value(f"SELECT count(*) FROM {table}")
            packed.write(_line({"table": table, "columns": list(columns), "rows": count}))
            for rows in batches(tx.stream(f"SELECT {', '.join(columns)} FROM {table}")):
                packed.write(b"".join(map(_line, rows)))
    return made


def _line(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, default=bytes.hex).encode() + b"\n"


def copy(source: Transaction, target: Transaction, table: str, columns: Iterable[str]) -> None:
    names = ", ".join(columns)
    rows = source.stream(f"SELECT {names} FROM {table}")
    target.insert(f"{table} ({names})", rows, "ON CONFLICT DO NOTHING")


def label_of(file: IO[bytes]) -> BackupLabel:
    """Read a backup's header, and rewind the file."""
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as packed:
            fields = json.loads(packed.readline(4096))
        label = BackupLabel.model_validate(fields, extra="ignore")
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, RecursionError):
        message = "this is not a file that `memhost backup` wrote; if it was unpacked, gzip it"
        raise MemhostError(Code.INVALID_REQUEST, message) from None
    versions.refuse_newer(label.version, len(migrations(label.memhost_backup)), "the backup")
    file.seek(0)
    return label


@contextmanager
def unpacked(file: IO[bytes], schema: Schema, max_bytes: float = math.inf) -> Iterator[Transaction]:
    label = label_of(file)
    if label.memhost_backup != schema:
        raise MemhostError(Code.INVALID_REQUEST, f"this is not a backup of a {schema}")
    with empty_database(schema, label.made_at.timestamp(), label.version) as tx:
        try:
            with gzip.GzipFile(fileobj=file, mode="rb") as packed:
                after_header = islice(_values(packed, max_bytes), 1, None)
                _load(tx, after_header, layout(schema, label.version))
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise _unusable("is cut short or damaged") from None
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
            raise _unusable("has a malformed line") from None
        except (apsw.ConstraintError, apsw.MismatchError):
            raise _unusable("has a row twice, or a row with a value missing") from None
        for script in migrations(schema)[label.version :]:
            tx.execute(script)
        yield tx


def _values(packed: gzip.GzipFile, max_bytes: float) -> Iterator[Any]:
    size = 0
    while line := packed.readline(_MAX_LINE):
        size += len(line)
        if size > max_bytes:
            raise MemhostError(Code.OVERSIZED_REQUEST, f"a backup may unpack to {max_bytes} bytes")
        if line.strip():
            yield json.loads(line)


def _load(tx: Transaction, lines: Iterator[Any], tables: Layout) -> None:
    insert, types, counts = "", list[str](), dict[str, int]()
    for line in lines:
        if isinstance(line, dict):
            columns = tables.pop(line["table"])
            if line["columns"] != list(columns):
                raise ValueError
            counts[line["table"]] = line["rows"]
            tx.execute(f"DELETE FROM {line['table']}")
            insert, types = f"{line['table']} ({', '.join(columns)})", list(columns.values())
        elif insert:
            tx.insert(insert, [tuple(_typed(*pair) for pair in zip(line, types, strict=True))])
        else:
            raise ValueError
    if tables:
        raise EOFError
    for table, count in counts.items():
        if tx.value(f"SELECT count(*) FROM {table}") != count:
            raise _unusable(f"does not hold as many rows of `{table}` as it says")


def _typed(value: Any, kind: str) -> Any:
    if value is None:
        return None
    if type(value) not in _TYPES[kind] or (kind == "REAL" and not math.isfinite(value)):
        raise TypeError
    return bytes.fromhex(value) if kind == "BLOB" else clean(value) if kind == "TEXT" else value


def _unusable(cause: str) -> MemhostError:
    return MemhostError(Code.INVALID_REQUEST, f"the backup {cause}; nothing was changed")
