"""Check that cost and memory stay flat as a store's contents grow. Linux only.

A small and a large workspace are filled, and then measured alternately.
"""

import argparse
import random
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from itertools import count, cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import trio

import memhost
from memhost.bench import load
from memhost.types.observations import Privacy

CONFIG = {"pipeline": {"paused": True}, "retention": {"observation_bytes": 2**40}}
RUNS, WORKERS = 5, 64
TEXTS = load.turn_texts(4096)
KEYS = map(str, count())

Measure = Callable[[memhost.WorkspaceClient], Awaitable[float]]


def status(field: str) -> float:
    """Return a field of /proc/self/status, in MB."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def open_files() -> int:
    return len(list(Path("/proc/self/fd").iterdir()))


def turns(
    client: memhost.WorkspaceClient, texts: Sequence[load.TurnText], *, extract: bool = True
) -> list[memhost.MemoryObservation]:
    names = {"workspace_id": client.workspace_id, "runtime_id": "local", "worker_id": "w"}
    made = load.observations(texts, **names, privacy=Privacy(extract=extract))
    return [
        turn.model_copy(update={"idempotency_key": key, "turn_id": key})
        for turn, key in zip(made, KEYS, strict=False)
    ]


def worth_keeping() -> Iterator[load.TurnText]:
    """Yield turns that each make a new record, alternately an episode and a decision."""
    rng = random.Random(0)
    words = sorted({word for text in TEXTS for word in text.user.split()[:-1] if len(word) > 4})
    for text in cycle(TEXTS):
        yield text._replace(user=" ".join(rng.sample(words, 12)))
        decision = "We decided to use {} {} for the {} {}.".format(*rng.sample(words, 4))
        yield load.TurnText(decision, text.assistant, "")


LESSONS = worth_keeping()


async def ingest(client: memhost.WorkspaceClient) -> float:
    waiting = turns(client, TEXTS, extract=False)

    async def push_some() -> None:
        while waiting:
            await client.push(waiting.pop())

    started = time.perf_counter()
    async with trio.open_nursery() as nursery:
        for _ in range(WORKERS):
            nursery.start_soon(push_some)
    return (time.perf_counter() - started) / len(TEXTS)


async def learn(client: memhost.WorkspaceClient, number: int = 250) -> float:
    """Return seconds a turn, less an idle run: `pipeline.run` also tidies, normally hourly."""
    await client.push_batch(turns(client, [*islice(LESSONS, number)]))
    started = time.perf_counter()
    report = await client.run_pipeline()
    seconds = time.perf_counter() - started
    assert report.created > 0.9 * number, report
    return (seconds - await tidy(client)) / number


async def tidy(client: memhost.WorkspaceClient) -> float:
    started = time.perf_counter()
    await client.run_pipeline()
    return time.perf_counter() - started


async def compare(
    name: str, measure: Measure, small: memhost.WorkspaceClient, large: memhost.WorkspaceClient
) -> None:
    runs = [(await measure(small), await measure(large)) for _ in range(RUNS)]
    few, many = (median(side) * 1e6 for side in zip(*runs, strict=True))
    ratio = median(many / few for few, many in runs)
    print(f"  {name:30} {few:7,.0f} and {many:7,.0f} µs each, {ratio:.2f} times")


async def observations(host: memhost.Host, largest: int) -> None:
    for name, size in {"small": largest // 10, "large": largest}.items():
        client, texts = host.client(name), cycle(TEXTS)
        for _ in range(size // 250):
            await client.push_batch(turns(client, [*islice(texts, 250)], extract=False))
        print(f"  {(await client.status()).observations:,} observations: {status('VmRSS'):.0f} MB")
    await compare("ingest", ingest, host.client("small"), host.client("large"))
    await compare("extraction and consolidation", learn, host.client("small"), host.client("large"))


async def records(host: memhost.Host, largest: int) -> None:
    """Fill slightly short, so that the middle run has the printed size."""
    for name, size in {"small": largest // 10, "large": largest}.items():
        for _ in range(size // 250 - RUNS // 2):
            await learn(host.client(name))
        print(f"  about {size:,} records: {status('VmRSS'):.0f} MB")
    await compare("extraction and consolidation", learn, host.client("small"), host.client("large"))
    await compare("tidying all records", tidy, host.client("small"), host.client("large"))
    await compare("ingest", ingest, host.client("small"), host.client("large"))


async def workspaces(host: memhost.Host, largest: int) -> None:
    """Give each workspace a turn, which the pipeline processes, and a query."""
    files, started = 0, time.perf_counter()
    for number, text in zip(range(largest), LESSONS, strict=False):
        client = host.client(f"team-{number}")
        await client.push(*turns(client, [text]))
        assert (await client.query(text.user)).items
        files = max(files, open_files())
    each = (time.perf_counter() - started) / largest * 1000
    print(
        f"  {largest:,} in turn, {each:.0f} ms each: {status('VmHWM'):.0f} MB, {files} open files"
    )


async def comments(host: memhost.Host, largest: int) -> None:
    """Fill a ticket each time, under keys as a Runtime does. 600 comments nearly fill one."""

    def stored_bytes(workspace_id: str) -> int:
        columns = {"records": "content", "revisions": "content", "replies": "reply"}
        with host.directory.resources.store.snapshot(workspace_id) as tx:
            sizes = (f"SELECT sum(octet_length({c})) FROM {table}" for table, c in columns.items())
            return sum(map(tx.value, sizes))

    async def costs(number: int) -> tuple[float, float, int]:
        client = host.client(f"team-{next(KEYS)}")
        await client.create_ticket("Long work", id="t")
        cpu, started = time.process_time(), time.perf_counter()
        for text in islice(cycle(TEXTS), number):
            said = f"{next(KEYS)}: {text.assistant}"[:170]
            await client.comment_on_ticket("t", said, idempotency_key=next(KEYS))
        spent = (time.process_time() - cpu, time.perf_counter() - started)
        return *spent, stored_bytes(client.workspace_id)

    runs = [(await costs(largest // 10), await costs(largest)) for _ in range(3)]
    print(f"  {largest // 10} and {largest} comments")
    for at, name in enumerate(["this process's CPU, s", "time, s", "stored text, bytes"]):
        few, many = (median(run[side][at] for run in runs) for side in (0, 1))
        print(f"  {name:30} {few:9,.2f} and {many:9,.2f}, {many / few:.1f} times")


SIMILAR = {
    "requests": "Always run the suite{0} tests before merging the part{0} service.",
    "requests of one slug": "Always run the integration benchmarks before merging to branch{0}.",
    "decisions that replace each other": "We decided to use port {0} for the api.",
    "lessons": "Lesson learned: the part{0} build fails when the cache is stale.",
}


async def similar(host: memhost.Host, largest: int) -> None:
    """Learn statements that share most of their words. The first size only warms up."""
    for name, sentence in SIMILAR.items():
        seconds = []
        for size in (10, largest // 10, largest):
            client = host.client(f"similar-{next(KEYS)}")
            said = [load.TurnText(sentence.format(next(KEYS)), "", "") for _ in range(size)]
            for start in range(0, size, 250):
                await client.push_batch(turns(client, said[start : start + 250]))
            started = time.process_time()
            assert (await client.run_pipeline()).created >= size
            seconds.append(time.process_time() - started)
        _, few, many = seconds
        print(f"  {name:34} {few:5.1f} and {many:5.1f} s of CPU, {many / few:.1f} times")


SIZES = {observations: 1_000_000, records: 10_000, workspaces: 10_000, comments: 600, similar: 5000}


async def main(name: str, share: float, database_url: str | None) -> None:
    [measure] = (one for one in SIZES if one.__name__ == name)
    config = {} if measure is workspaces else CONFIG
    with TemporaryDirectory(prefix="memhost-bench-") as data:
        folder = None if database_url else data
        async with memhost.open_host(folder, database_url=database_url, config=config) as host:
            print(name)
            await measure(host, int(SIZES[measure] * share))


if __name__ == "__main__":
    names = [measure.__name__ for measure in SIZES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=names)
    parser.add_argument("--share", type=float, default=1, help="Of the full sizes.")
    parser.add_argument("--database-url", help="An empty PostgreSQL database, for one measure.")
    arguments = parser.parse_args()
    if arguments.only:
        trio.run(main, arguments.only, arguments.share, arguments.database_url)
    for name in () if arguments.only else names:  # a process each, for the memory figures
        subprocess.run([sys.executable, *sys.argv, "--only", name], check=True)
