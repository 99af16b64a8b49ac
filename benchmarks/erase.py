"""Measure an erase's CPU time at two sizes, and the longest that a push waits for it.

Pushes come from the erasing process and from a second one. The CPU time is this process's in an
erase without pushes, so on PostgreSQL it leaves out the server's.
"""

import argparse
import multiprocessing
import time
from collections.abc import Callable
from itertools import count, islice
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import trio
from scale import CONFIG, LESSONS, turns
from servers import temporary_postgres

import memhost

NAME = "Marlowe"
TARGETS = {"text": {"text": NAME}, "worker": {"worker_id": "w"}}
PUSH_PAUSE = 0.02


async def fill(client: memhost.WorkspaceClient, records: int) -> None:
    """Learn about this many records, each from a turn of Worker `w` that has the name."""
    for start in range(0, records, 250):
        texts = islice(LESSONS, min(250, records - start))
        named = [text._replace(user=f"{text.user.rstrip('.')} at {NAME}.") for text in texts]
        await client.push_batch(turns(client, named))
        await client.run_pipeline()


async def longest_push(client: memhost.WorkspaceClient, stop: Callable[[], object]) -> float:
    longest, worker_id = 0.0, multiprocessing.current_process().name
    while not stop():
        [turn] = turns(client, [next(LESSONS)], extract=False)
        started = time.perf_counter()
        await client.push(turn.model_copy(update={"worker_id": worker_id}))
        longest = max(longest, time.perf_counter() - started)
        await trio.sleep(PUSH_PAUSE)
    return longest


def push_from_outside(store: dict[str, Any], workspace_id: str, pipe: Connection) -> None:
    async def push() -> None:
        async with memhost.open_host(**store, config=CONFIG) as host:
            pipe.send("ready")
            pipe.send(await longest_push(host.client(workspace_id), pipe.poll))

    trio.run(push)


async def waits(
    store: dict[str, Any], client: memhost.WorkspaceClient, target: dict[str, Any]
) -> tuple[float, float]:
    """Preview and erase, and return the longest push of this process and of another."""
    processes, done = multiprocessing.get_context("spawn"), trio.Event()
    ours, theirs = processes.Pipe()
    other = processes.Process(target=push_from_outside, args=(store, client.workspace_id, theirs))

    async def erase() -> None:
        await client.erase(**target, dry_run=True)
        assert (await client.erase(**target)).verified
        done.set()

    other.start()
    try:
        ours.recv()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(erase)
            inside = await longest_push(client, done.is_set)
    finally:
        ours.send("stop")
        other.join()
    return inside, ours.recv()


async def measure(store: dict[str, Any], scratch: Path, records: int, targets: list[str]) -> None:
    numbers = count()
    async with memhost.open_host(**store, config=CONFIG) as host:

        async def copy_of(size: int) -> memhost.WorkspaceClient:
            await host.backups.restore(scratch / f"{size}.gz", name := f"copy-{next(numbers)}")
            return host.client(name)

        for target in targets:
            costs = []
            for size in (records // 10, records):
                client = await copy_of(size)
                cpu, wall = time.process_time(), time.perf_counter()
                report = await client.erase(**TARGETS[target])
                costs.append(time.process_time() - cpu)
                print(
                    f"  by {target}: {len(report.records):,} records, {costs[-1]:.2f} s of CPU"
                    f" in {time.perf_counter() - wall:.1f} s"
                )
            print(f"  by {target}: {costs[1] / costs[0]:.1f} times the CPU", flush=True)
            inside, outside = await waits(store, await copy_of(records), TARGETS[target])
            print(f"  by {target}: longest push {inside:.2f} s, or {outside:.2f} s from outside")


async def main(scratch: Path, records: int, stores: list[str], targets: list[str]) -> None:
    async with memhost.open_host(scratch / "data", config=CONFIG) as host:
        for size in (records // 10, records):
            await fill(host.client(f"of-{size}"), size)
            await host.backups.save(f"of-{size}", scratch / f"{size}.gz")
    if "sqlite" in stores:
        print("SQLite")
        await measure({"data_dir": scratch / "data"}, scratch, records, targets)
    if "postgres" in stores:
        with temporary_postgres() as url:
            print("PostgreSQL" if url else "PostgreSQL is not installed")
            if url:
                await measure({"database_url": url}, scratch, records, targets)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=5000)
    kinds = ["sqlite", "postgres"]
    parser.add_argument("--stores", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--targets", nargs="+", choices=list(TARGETS), default=list(TARGETS))
    with TemporaryDirectory(prefix="memhost-bench-") as folder:
        trio.run(lambda: main(Path(folder), **vars(parser.parse_args())))
