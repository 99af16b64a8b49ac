"""`memhost bench ingest`: Workers that wait for each receipt, beside bare SQL in the same run."""

import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import anyio.to_thread

from memhost.bench.limit import bare_sql_rate
from memhost.bench.load import TurnText, turn_texts
from memhost.host.host import open_host
from memhost.model.diagnostics import Code, MemhostError
from memhost.model.values import Value
from memhost.worker.context import WorkerContext

TURN_BYTES = 1600
WORKSPACE = "bench"


class IngestFigures(Value):
    """Medians over the runs. Rates are observations a second."""

    workers: int
    observations: int
    observation_bytes: int
    runs: int
    memhost_rate: float
    limit_rate: float
    share_of_limit: float
    acknowledgement_p50_ms: float
    acknowledgement_p99_ms: float


async def bench_ingest(
    workers: int, observations: int, runs: int, under: Path | None
) -> IngestFigures:
    turns = turn_texts(observations, TURN_BYTES)
    limits, rates, waits = [], [], list[float]()
    for _ in range(runs):
        with TemporaryDirectory(prefix="memhost-bench-", dir=under) as scratch:
            limits.append(await anyio.to_thread.run_sync(bare_sql_rate, Path(scratch), turns))
            rates.append(await _memhost_rate(Path(scratch), turns, workers, waits))
    percentiles = quantiles(waits, n=100, method="inclusive")
    return IngestFigures(
        workers=workers,
        observations=observations,
        observation_bytes=TURN_BYTES,
        runs=runs,
        memhost_rate=median(rates),
        limit_rate=median(limits),
        share_of_limit=median(rate / limit for rate, limit in zip(rates, limits, strict=True)),
        acknowledgement_p50_ms=percentiles[49] * 1000,
        acknowledgement_p99_ms=percentiles[98] * 1000,
    )


async def report_turns(ctx: WorkerContext, turns: Sequence[TurnText], waits: list[float]) -> None:
    for text in turns:
        async with ctx.turn() as turn:
            turn.user(text.user)
            turn.tool("pytest", call="pytest -q", result=text.tool_result, ok=True)
            turn.assistant(text.assistant)
            handed_over = time.perf_counter()
        await turn.receipt()
        waits.append(time.perf_counter() - handed_over)


async def _memhost_rate(
    folder: Path, turns: Sequence[TurnText], workers: int, waits: list[float]
) -> float:
    config = {"pipeline": {"paused": True}, "limits": {"pending_observations": len(turns)}}
    async with open_host(folder, config=config) as host:
        started = time.perf_counter()
        team = [
            await host.spawn(
                report_turns, turns[n::workers], waits, workspace_id=WORKSPACE, restart="temporary"
            )
            for n in range(workers)
        ]
        for worker in team:
            await worker.wait()
        elapsed = time.perf_counter() - started
        if (stored := (await host.client(WORKSPACE).status()).observations) != len(turns):
            raise MemhostError(Code.INTERNAL_ERROR, f"{stored} of {len(turns)} turns were stored")
    return len(turns) / elapsed
