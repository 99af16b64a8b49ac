"""Measure memhost under load, each figure beside a baseline from the same run."""

import argparse
import gc
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp

import baselines
import commits
import locks
import trio
from servers import temporary_postgres

import memhost
from memhost.bench import contention, load, remote
from memhost.bench.contention import host_for
from memhost.bench.harness import milliseconds, on_a_schedule
from memhost.bench.ingest import WORKSPACE, Series, bare_sql_rate, bare_transactions

Figures = AsyncIterator[tuple[str, float, float]]
"""A name, memhost's figure, and the baseline's."""
Turns = Sequence[load.TurnText]


@dataclass
class Bench:
    turns: Turns
    scratch: Path
    database_url: str | None
    seconds: float
    crowd: int = 1000
    other_source: Path | None = None
    """The import path of the commit to compare with."""

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def some(self, part: int) -> Turns:
        return self.turns[: len(self.turns) // part]

    async def pushed(self, turns: Turns, workers: int, *, drained: bool = False) -> Series:
        series = Series(recorded=False)
        async with memhost.open_host(
            self.folder(), config={} if drained else remote.PAUSED
        ) as host:
            await series.measure(host, turns, workers, drained=drained)
        return series

    async def rate(self, turns: Turns, workers: int = 64, *, drained: bool = False) -> float:
        return (await self.pushed(turns, workers, drained=drained)).rates[0]


async def ingest(bench: Bench) -> Figures:
    """Turns a second from 64 Workers, with extraction paused."""
    limit = bare_sql_rate(bench.folder(), bench.turns)
    ours = await bench.rate(bench.turns)
    yield "against bare batched SQL", ours, limit
    yield "against a transaction per call", ours, bare_sql_rate(bench.folder(), bench.some(4), 1)
    yield "against a lock file", ours, baselines.lock_file_rate(bench.folder(), bench.some(8))


async def mem0(bench: Bench) -> Figures:
    """Turns a second from 64 Workers, beside mem0."""
    theirs = baselines.mem0_rate(bench.folder(), bench.some(32))
    yield "against mem0", await bench.rate(bench.turns), theirs


async def postgres(bench: Bench) -> Figures:
    """Turns a second from 64 Workers, on PostgreSQL."""
    if url := bench.database_url:
        series, turns = Series(recorded=False), bench.some(4)
        async with host_for("embedded", bench.folder(), url) as host:
            await series.measure(host, turns, 64)
            await host.client(WORKSPACE).delete_workspace()
        yield "against advisory locks", series.rates[0], baselines.advisory_lock_rate(url, turns)


async def drained(bench: Bench) -> Figures:
    """Turns a second until the rules have extracted and consolidated them, and bare SQL's."""
    turns = bench.some(2)
    limit = bare_sql_rate(bench.folder(), turns)
    yield "an episode from each turn", await bench.rate(turns, drained=True), limit
    talk = [turn if n % 10 == 0 else turn.without_tools() for n, turn in enumerate(turns)]
    yield "from one turn in ten", await bench.rate(talk, drained=True), limit


async def running(bench: Bench) -> Figures:
    """64 Workers while the rules run: turns a second, and the acknowledgement's p99 in ms."""
    turns, series = bench.some(2), Series(recorded=False)
    async with memhost.open_host(bench.folder(), config={}) as host:
        await series.measure(host, turns, 64)
    yield "against bare batched SQL", series.rates[0], bare_sql_rate(bench.folder(), turns)
    paused = await bench.pushed(turns, 64)
    yield "p99, against paused", milliseconds(series.waits, 0.99), milliseconds(paused.waits, 0.99)


async def crowd(bench: Bench) -> Figures:
    """Turns a second."""
    yield (
        "1,000 Workers, 64",
        await bench.rate(bench.turns, bench.crowd),
        await bench.rate(bench.turns),
    )


async def alone(bench: Bench) -> Figures:
    """One Worker's median acknowledgement, in milliseconds."""
    ours, bare = await bench.pushed(bench.some(8), 1), bench.folder()
    limit = milliseconds(bare_transactions(bare, bench.some(8), 1), 0.5)
    yield "against a bare transaction", milliseconds(ours.waits, 0.5), limit


async def busy(bench: Bench) -> Figures:
    """Turns a second beside a task that computes in slices of 2 ms."""

    async def compute() -> None:
        while True:
            end = time.perf_counter() + 0.002
            while time.perf_counter() < end:
                pass
            await trio.lowlevel.checkpoint()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(compute)
        disturbed = await bench.rate(bench.some(2))
        nursery.cancel_scope.cancel()
    yield "against undisturbed", disturbed, await bench.rate(bench.some(2))


async def gateway(bench: Bench) -> Figures:
    """Turns a second from 64 Workers of a remote Runtime."""
    series = Series(recorded=False)
    await remote.through_a_gateway(series, bench.some(2), 64, bench.scratch)
    yield (
        "against an empty route",
        series.rates[0],
        await remote.empty_route_rate(bench.some(4), 64),
    )


async def ask(bench: Bench) -> Figures:
    """The median round trip between two Runtimes through a gateway, in milliseconds."""
    folder, turns = bench.folder(), bench.some(40) or bench.turns
    asks, pushes = list[float](), list[float]()

    async def echo(ctx: memhost.WorkerContext) -> None:
        while True:
            message = await ctx.receive()
            message.reply(message.body)

    async def alternate(ctx: memhost.WorkerContext) -> None:
        """Take turns, so that both figures meet the same noise."""
        names = {name: getattr(ctx, name) for name in ("workspace_id", "runtime_id", "worker_id")}
        for number, turn in enumerate(load.observations(turns, **names)):
            await timed(asks, ctx.ask("echo", number))
            await timed(
                pushes,
                ctx.workspace_client.push(turn.model_copy(update={"session_id": ctx.session_id})),
            )

    async def timed(seconds: list[float], call: Awaitable[object]) -> None:
        await trio.sleep(0.005)  # lets the last call's background work end
        started = time.perf_counter()
        await call
        seconds.append(time.perf_counter() - started)

    async with (
        remote.gateway_url(folder, None, "pipeline.paused = true") as (url, owner),
        AsyncExitStack() as stack,
    ):
        one, other = [
            await stack.enter_async_context(memhost.open_host(url=url, token=token, config={}))
            for token in [(await owner.tokens.create(name, [WORKSPACE]))[0] for name in "ab"]
        ]
        await other.spawn(echo, worker_id="echo", workspace_id=WORKSPACE)
        await anext(owner.client(WORKSPACE).events(after=0))  # its start
        await (await one.spawn(alternate, workspace_id=WORKSPACE, restart="temporary")).wait()
    yield "an ask, against a push", milliseconds(asks, 0.5), milliseconds(pushes, 0.5)


async def lease(bench: Bench) -> Figures:
    """Contenders for one lease, with a hold time of 0."""
    async with host_for("embedded", bench.folder(), None) as host:
        none, few, many = [
            await contention.measure(host, "embedded", contention.Load(contenders=n), bench.seconds)
            for n in (0, 8, bench.crowd)
        ]
    assert not few.overlaps + many.overlaps
    yield "grants a second, 1,000 and 8", many.grants_per_second, few.grants_per_second
    yield "fairness, 1,000 and 8", many.fairness, few.fairness
    yield "ingest p99 in ms, 1,000 and none", many.ack_p99_ms, none.ack_p99_ms


async def other_locks(bench: Bench) -> Figures:
    """Grants a second to 64 contenders, and their fairness."""
    found = await trio.to_thread.run_sync(locks.one_run, bench.database_url, 64, bench.seconds)
    for store, other in {"SQLite": "lock file", "PostgreSQL": "advisory lock"}.items():
        if other in found:
            (rate, _, fairness), (their_rate, _, _) = found[f"memhost, {store}"], found[other]
            yield f"{store}, against the {other}", rate, their_rate
            yield f"{store}, fairness", fairness, 1


async def two_gateways(bench: Bench) -> Figures:
    """Fairness among 64 contenders, who are split between two gateways on PostgreSQL."""
    if url := bench.database_url:
        async with (
            host_for("gateway", bench.folder(), url) as first,
            host_for("gateway", bench.folder(), url) as second,
        ):
            for few in (32, 8):
                hosts = [first] * few + [second] * (64 - few)
                grants = await locks.grants_to_each(hosts, bench.seconds)
                yield f"{few} and {64 - few}", contention.jain(grants), 1


async def commit(bench: Bench) -> Figures:
    """The checkout beside another commit: grants or turns a second."""
    if other := bench.other_source:
        measures = {
            "8 contenders, through a gateway": ("grants", bench.seconds),
            "draining a backlog": ("drain", len(bench.some(4))),
            "ingest from 1,000 Workers": ("crowd", len(bench.turns)),
        }
        for label, (name, size) in measures.items():
            ours = await commits.figure(commits.ROOT / "src", name, bench.folder(), size)
            yield label, ours, await commits.figure(other, name, bench.folder(), size)


async def neighbour(bench: Bench) -> Figures:
    """A quiet workspace's p99 in milliseconds, at 100 turns a second on a schedule."""
    async with memhost.open_host(bench.folder(), config=remote.PAUSED) as host:
        names = {"runtime_id": host.runtime_id, "worker_id": "w"}
        flood = load.observations(bench.turns, workspace_id="flooded", **names)
        [turn] = load.observations(bench.turns[:1], workspace_id="quiet", **names)
        quiet, flooded, keys = host.client("quiet"), host.client("flooded"), map(str, count())

        async def push() -> None:
            await quiet.push(turn.model_copy(update={"idempotency_key": next(keys)}))

        async def push_flood() -> None:
            while flood:
                await flooded.push(flood.pop())

        await push()
        await flooded.push(flood.pop())
        gc.collect()
        async with trio.open_nursery() as nursery:
            for _ in range(64):
                nursery.start_soon(push_flood)
            started = trio.current_time()
            beside = await on_a_schedule(push, 100, lambda: not flood)
        end = 2 * trio.current_time() - started
        by_itself = await on_a_schedule(push, 100, lambda: trio.current_time() > end)
    yield "beside a flood, and alone", milliseconds(beside, 0.99), milliseconds(by_itself, 0.99)


MEASURES = {
    measure.__name__: measure
    for measure in (
        *(ingest, mem0, postgres, running, drained, crowd, alone, busy, gateway, ask),
        *(lease, other_locks, two_gateways, commit, neighbour),
    )
}


async def main(
    arguments: argparse.Namespace, database_url: str | None, other_source: Path | None = None
) -> None:
    turns = load.turn_texts(arguments.observations)
    for measure in map(MEASURES.get, arguments.only):
        runs = defaultdict(list)
        for _ in range(arguments.runs):
            with TemporaryDirectory(prefix="memhost-bench-") as scratch:
                bench = Bench(turns, Path(scratch), database_url, arguments.seconds)
                bench.other_source = other_source
                async for name, ours, baseline in measure(bench):
                    runs[name].append((ours, baseline, ours / baseline))
        print(f"{measure.__name__}: {measure.__doc__}")
        for name, rows in runs.items():
            ours, baseline, ratios = zip(*rows, strict=True)
            print(
                f"  {name:38}{median(ours):10,.2f}{median(baseline):11,.2f}"
                f"{median(ratios):7.2f} times ({min(ratios):.2f} to {max(ratios):.2f})"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--observations", type=int, default=12_800)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--commit", help="also measure this commit, beside the checkout")
    arguments = parser.parse_args()
    with temporary_postgres() as url, TemporaryDirectory(prefix="memhost-bench-") as folder:
        source = commits.unpack(arguments.commit, Path(folder)) if arguments.commit else None
        trio.run(main, arguments, url, source)
