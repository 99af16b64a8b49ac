"""Compare the staging lease with other locks, each with a durable fencing token and audit.

A contender is a thread with a descriptor or connection of its own. None of these has an expiry.
"""

import argparse
import fcntl
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import apsw
import psycopg
import trio
from servers import scratch_schema, temporary_postgres

from memhost import Host, WorkspaceClient
from memhost.bench.contention import Load, host_for, jain, measure
from memhost.bench.harness import milliseconds, scratch_workspace
from memhost.store.sqlite.database import SETTINGS

Contender = AbstractContextManager[tuple[Callable[[], object], Callable[[], object]]]
"""A context manager that yields an acquire function and a release function."""
TABLES = """CREATE TABLE lease (token integer, held integer); INSERT INTO lease VALUES (0, 0);
            CREATE TABLE audit (action text, token integer)"""


@contextmanager
def lock_file(path: Path) -> Iterator[tuple]:
    """Lock a file. The audit's length serves as the fencing token."""
    with path.open("ab", buffering=0) as audit:

        def record(action: bytes) -> None:
            audit.write(action)
            os.fdatasync(audit)

        def acquire() -> None:
            fcntl.flock(audit, fcntl.LOCK_EX)
            record(b"acquire\n")

        def release() -> None:
            record(b"release\n")
            fcntl.flock(audit, fcntl.LOCK_UN)

        yield acquire, release


@contextmanager
def sqlite_row(path: Path) -> Iterator[tuple]:
    """Lock a row. SQLite cannot wait for one, so a waiter polls, with reads while it is held."""
    with closing(apsw.Connection(str(path))) as db:
        db.set_busy_timeout(60_000)
        db.execute(SETTINGS).fetchall()

        def change(update: str, action: str) -> bool:
            audit = f"INSERT INTO audit SELECT '{action}', token FROM lease WHERE changes()"
            script = f"BEGIN IMMEDIATE; {update}; {audit} RETURNING 1; COMMIT"
            return bool(db.execute(script).fetchall())

        def acquire() -> None:
            take = "UPDATE lease SET token = token + 1, held = 1 WHERE NOT held"
            while db.execute("SELECT held FROM lease").get or not change(take, "acquire"):
                time.sleep(0.01)

        yield acquire, partial(change, "UPDATE lease SET held = 0", "release")


@contextmanager
def advisory_lock(connect: Callable[[], psycopg.Connection]) -> Iterator[tuple]:
    acquire = """SELECT pg_advisory_lock(1); UPDATE lease SET token = token + 1;
                 INSERT INTO audit SELECT 'acquire', token FROM lease"""
    release = """BEGIN; INSERT INTO audit SELECT 'release', token FROM lease; COMMIT;
                 SELECT pg_advisory_unlock(1)"""
    with connect() as connection:
        yield partial(connection.execute, acquire), partial(connection.execute, release)


def contend(contender: Callable[[], Contender], count: int, seconds: float) -> list[float]:
    """Return grants a second, the longest wait in milliseconds, and fairness."""
    ready = threading.Barrier(count, timeout=60)  # one may fail to connect

    def waits_of_one(_: int) -> list[float]:
        waits = []
        with contender() as (acquire, release):
            ready.wait()
            end = time.perf_counter() + seconds
            while (started := time.perf_counter()) < end:
                acquire()
                waits.append(time.perf_counter() - started)
                release()
        return waits

    with ThreadPoolExecutor(count) as pool:
        waits = list(pool.map(waits_of_one, range(count)))
    in_time = [len(one) - 1 for one in waits]
    return [sum(in_time) / seconds, milliseconds(map(max, waits), 1), jain(in_time)]


async def memhost_lease(folder: Path, url: str | None, count: int, seconds: float) -> list[float]:
    async with host_for("embedded", folder, url) as host:
        found = await measure(host, "embedded", Load(contenders=count), seconds, probes_a_second=2)
    assert not found.overlaps
    return [found.grants_per_second, found.wait_max_ms, found.fairness]


async def grants_to_each(hosts: Sequence[Host], seconds: float) -> list[int]:
    """Let one contender on each of the hosts take the same lease, and count each one's grants."""
    grants = [0] * len(hosts)

    async def take_turns(number: int, client: WorkspaceClient) -> None:
        while trio.current_time() < end:
            lease = await client.acquire(120, wait_seconds=120)
            grants[number] += trio.current_time() < end
            await client.release(lease.lease_id)

    async with scratch_workspace(hosts[0]) as first:
        await first.release((await first.acquire(120)).lease_id)  # creates the workspace
        end = trio.current_time() + seconds
        async with trio.open_nursery() as nursery:
            for number, host in enumerate(hosts):
                nursery.start_soon(take_turns, number, host.client(first.workspace_id))
    return grants


def one_run(url: str | None, count: int, seconds: float) -> dict[str, list[float]]:
    with TemporaryDirectory(prefix="memhost-bench-") as scratch:
        folder, load = Path(scratch), (count, seconds)
        with closing(apsw.Connection(str(folder / "lease.db"))) as db:
            db.execute(f"PRAGMA journal_mode = WAL; {TABLES}").fetchall()
        found = {
            "memhost, SQLite": trio.run(memhost_lease, folder, None, *load),
            "lock file": contend(partial(lock_file, folder / "lock"), *load),
            "SQLite row": contend(partial(sqlite_row, folder / "lease.db"), *load),
        }
        if url:
            found["memhost, PostgreSQL"] = trio.run(memhost_lease, folder, url, *load)
            with scratch_schema(url, TABLES) as connect:
                found["advisory lock"] = contend(partial(advisory_lock, connect), *load)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--contenders", type=int, nargs="+", default=[1, 8, 64])
    arguments = parser.parse_args()
    print(f"{'':20} contenders  grants/s  longest wait ms  fairness")
    with temporary_postgres() as url:
        for count in arguments.contenders:
            runs = [one_run(url, count, arguments.seconds) for _ in range(arguments.runs)]
            for name in runs[0]:
                rate, wait, fairness = map(median, zip(*(run[name] for run in runs), strict=True))
                print(f"{name:20} {count:10} {rate:9,.0f} {wait:16,.1f} {fairness:9.2f}")


if __name__ == "__main__":
    main()
