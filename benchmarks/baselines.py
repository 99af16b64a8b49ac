"""Baselines: other ways to store a turn and an audit entry durably. Each returns turns a second.

Each uses the number of writers that suits it best: under one lock, more would only wait.
"""

import fcntl
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psycopg
from servers import scratch_schema

from memhost.bench.load import TurnText

MEM0 = "mem0ai==2.2.1"
MEM0_ENVIRONMENT = Path(os.environ.get("MEM0_VENV") or Path(__file__).parents[1] / ".venv-mem0")
_CONNECTIONS = 2


def lock_file_rate(folder: Path, turns: Sequence[TurnText]) -> float:
    """Write a file and an audit line for each turn, under `flock`. Nothing is indexed."""
    (entries := folder / "entries").mkdir()
    directory = os.open(entries, os.O_RDONLY)
    with (folder / "audit").open("ab", buffering=0) as audit:
        started = time.perf_counter()
        for number, turn in enumerate(turns):
            fcntl.flock(audit, fcntl.LOCK_EX)
            with (entries / f"{number}.txt").open("xb", buffering=0) as entry:
                entry.write("\n".join(turn).encode())
                audit.write(b"push %d\n" % number)
                for descriptor in (entry.fileno(), directory, audit.fileno()):
                    os.fsync(descriptor)
            fcntl.flock(audit, fcntl.LOCK_UN)
        seconds = time.perf_counter() - started
    os.close(directory)
    return len(turns) / seconds


def advisory_lock_rate(database_url: str, turns: Sequence[TurnText]) -> float:
    """Write a row, an audit row and a GIN entry for each turn, in one round trip."""
    tables = """CREATE TABLE observations (id serial PRIMARY KEY, body text, terms tsvector);
                CREATE INDEX ON observations USING gin (terms);
                CREATE TABLE audit (id serial PRIMARY KEY, action text)"""
    push = """WITH turn AS MATERIALIZED (SELECT to_tsvector('english', %(body)s) AS terms),
              locked AS (SELECT terms, pg_advisory_xact_lock(1) FROM turn),
              kept AS (INSERT INTO observations (body, terms) SELECT %(body)s, terms FROM locked
                       RETURNING id)
              INSERT INTO audit (action) SELECT 'push' FROM kept"""

    def write(connection: psycopg.Connection, share: Sequence[TurnText]) -> None:
        for turn in share:
            connection.execute(push, {"body": "\n".join(turn)}, prepare=True)

    with scratch_schema(database_url, tables) as connect, ExitStack() as stack:
        connections = [stack.enter_context(connect()) for _ in range(_CONNECTIONS)]
        shares = [turns[n::_CONNECTIONS] for n in range(_CONNECTIONS)]
        started = time.perf_counter()
        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            list(pool.map(write, connections, shares))
        return len(turns) / (time.perf_counter() - started)


def mem0_rate(folder: Path, turns: Sequence[TurnText]) -> float:
    """Run mem0 in its own virtual environment, which is created on first use."""
    python = MEM0_ENVIRONMENT / "bin" / "python"
    if not (MEM0_ENVIRONMENT / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", MEM0_ENVIRONMENT], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", MEM0], check=True)
        (MEM0_ENVIRONMENT / "installed").touch()
    printed = subprocess.check_output(
        [python, Path(__file__).with_name("with_mem0.py"), folder],
        input=json.dumps(["\n".join(turn) for turn in turns]).encode(),
        env=os.environ | {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder / "mem0")},
    )
    return float(printed)
