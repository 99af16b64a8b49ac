"""`memhost bench ingest`: Workers that wait for each receipt, beside bare SQL in the same run."""

import gc
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import anyio.to_thread

from memhost.bench import load
from memhost.bench.sql_baseline import bare_sql_rate
from memhost.host.host import Host, open_host
from memhost.types.base import Value
from memhost.types.diagnostics import Code, MemhostError

WORKSPACE = "bench"


class Rate(Value):
    """Medians over the runs."""

    per_second: float
    share_of_limit: float
    acknowledgement_p50_ms: float
    acknowledgement_p99_ms: float


class IngestFigures(Value):
    workers: int
    observations: int
    observation_bytes: int
    runs: int
    limit_per_second: float
    """Of the baseline."""
    push: Rate
    """Of observations made beforehand, as the limit's rows are."""
    turn: Rate
    """With the recording of each turn timed as well."""

    @classmethod
    def of(
        cls, workers: int, observations: int, limits: list[float], push: "Series", turn: "Series"
    ) -> "IngestFigures":
        return cls(
            workers=workers,
            observations=observations,
            observation_bytes=load.TURN_BYTES,
            runs=len(limits),
            limit_per_second=median(limits),
            push=push.beside(limits),
            turn=turn.beside(limits),
        )


@dataclass
class Series:
    """One way of reporting, measured once in each run."""

    recorded: bool
    rates: list[float] = field(default_factory=list)
    waits: list[float] = field(default_factory=list)

    async def measure(
        self, host: Host, turns: Sequence[load.TurnText], workers: int, *, drained: bool = False
    ) -> None:
        """If `drained`, the clock runs until all is extracted and consolidated."""
        shares = {f"w{n}": turns[n::workers] for n in range(workers)}
        identity = {"workspace_id": WORKSPACE, "runtime_id": host.runtime_id}
        work = {
            name: share if self.recorded else load.observations(share, worker_id=name, **identity)
            for name, share in shares.items()
        }
        function = load.record_each if self.recorded else load.push_each
        # Not timed, here or in a baseline: making the store, and collecting after the load.
        await host.client(WORKSPACE).push(
            load.observations(turns[:1], worker_id="first", **identity)[0]
        )
        gc.collect()
        started = time.perf_counter()
        team = [
            await host.spawn(
                function,
                share,
                self.waits,
                worker_id=name,
                workspace_id=WORKSPACE,
                restart="temporary",
            )
            for name, share in work.items()
        ]
        for worker in team:
            await worker.wait()
        if drained:
            await host.client(WORKSPACE).run_pipeline()
        self.rates.append(len(turns) / (time.perf_counter() - started))
        if (stored := (await host.client(WORKSPACE).status()).observations - 1) != len(turns):
            raise MemhostError(Code.INTERNAL_ERROR, f"{stored} of {len(turns)} turns were stored")

    def beside(self, limits: Sequence[float]) -> Rate:
        percentiles = quantiles(self.waits, n=100, method="inclusive")
        return Rate(
            per_second=median(self.rates),
            share_of_limit=median(r / limit for r, limit in zip(self.rates, limits, strict=True)),
            acknowledgement_p50_ms=percentiles[49] * 1000,
            acknowledgement_p99_ms=percentiles[98] * 1000,
        )


async def bench_ingest(
    workers: int, observations: int, runs: int, under: Path | None
) -> IngestFigures:
    turns = load.turn_texts(observations)
    config = {"pipeline": {"paused": True}, "limits": {"pending_observations": observations + 1}}
    limits, push, turn = [], Series(recorded=False), Series(recorded=True)
    for _ in range(runs):
        with TemporaryDirectory(prefix="memhost-bench-", dir=under) as scratch:
            # The limit runs between the two, so that both are compared with the same moment.
            async with open_host(Path(scratch, "push"), config=config) as host:
                await push.measure(host, turns, workers)
            limits.append(await anyio.to_thread.run_sync(bare_sql_rate, Path(scratch), turns))
            async with open_host(Path(scratch, "turn"), config=config) as host:
                await turn.measure(host, turns, workers)
    return IngestFigures.of(workers, observations, limits, push, turn)
