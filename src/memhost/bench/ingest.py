"""`memhost bench ingest`: times Workers that wait for each receipt, beside bare SQL."""

import gc
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import anyio.to_thread
import apsw

from memhost.bench import load
from memhost.host.host import Host, open_host
from memhost.store.sqlite.database import SETTINGS
from memhost.types.base import Value
from memhost.types.diagnostics import Code, MemhostError

WORKSPACE = "bench"
_BASELINE_BATCH = 64

_BASELINE_SCHEMA = f"""
    PRAGMA journal_mode = WAL; {SETTINGS};
    CREATE TABLE observations (id INTEGER PRIMARY KEY, body TEXT);
    CREATE TABLE audit (id INTEGER PRIMARY KEY, action TEXT);
    CREATE VIRTUAL TABLE search USING fts5 (body, content = '', tokenize = 'porter unicode61');
"""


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
    """The baseline's rate."""
    push: Rate
    """For observations that were built beforehand, like the baseline's rows."""
    turn: Rate
    """Including the time to record each turn."""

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
            push=push.compared_to(limits),
            turn=turn.compared_to(limits),
        )


@dataclass
class Series:
    """Collects the rates and latencies of one way of reporting turns, over several runs."""

    recorded: bool
    rates: list[float] = field(default_factory=list)
    waits: list[float] = field(default_factory=list)

    async def measure(
        self, host: Host, turns: Sequence[load.TurnText], workers: int, *, drained: bool = False
    ) -> None:
        """Add one run. With `drained`, the time includes extraction and consolidation."""
        shares = {f"w{n}": turns[n::workers] for n in range(workers)}
        identity = {"workspace_id": WORKSPACE, "runtime_id": host.runtime_id}
        work = {
            name: share if self.recorded else load.observations(share, worker_id=name, **identity)
            for name, share in shares.items()
        }
        function = load.record_each if self.recorded else load.push_each
        # As in the baselines, creating the store and collecting the load's garbage are not timed.
        await host.client(WORKSPACE).push(
            load.observations(turns[:1], worker_id="first", **identity)[0]
        )
        gc.collect()
        started = time.perf_counter()
        handles = [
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
        for worker in handles:
            await worker.wait()
        if drained:
            await host.client(WORKSPACE).run_pipeline()
        self.rates.append(len(turns) / (time.perf_counter() - started))
        if (stored := (await host.client(WORKSPACE).status()).observations - 1) != len(turns):
            raise MemhostError(Code.INTERNAL_ERROR, f"{stored} of {len(turns)} turns were stored")

    def compared_to(self, limits: Sequence[float]) -> Rate:
        percentiles = quantiles(self.waits, n=100, method="inclusive")
        return Rate(
            per_second=median(self.rates),
            share_of_limit=median(r / limit for r, limit in zip(self.rates, limits, strict=True)),
            acknowledgement_p50_ms=percentiles[49] * 1000,
            acknowledgement_p99_ms=percentiles[98] * 1000,
        )


async def bench_ingest(
    workers: int, observations: int, runs: int, parent: Path | None
) -> IngestFigures:
    turns = load.turn_texts(observations)
    config = {"pipeline": {"paused": True}, "limits": {"pending_observations": observations + 1}}
    limits, push, turn = [], Series(recorded=False), Series(recorded=True)
    for _ in range(runs):
        with TemporaryDirectory(prefix="memhost-bench-", dir=parent) as scratch:
            # The baseline runs between the two, so that it is close in time to both.
            async with open_host(Path(scratch, "push"), config=config) as host:
                await push.measure(host, turns, workers)
            limits.append(await anyio.to_thread.run_sync(bare_sql_rate, Path(scratch), turns))
            async with open_host(Path(scratch, "turn"), config=config) as host:
                await turn.measure(host, turns, workers)
    return IngestFigures.of(workers, observations, limits, push, turn)


def bare_sql_rate(
    folder: Path, turns: Sequence[load.TurnText], size: int = _BASELINE_BATCH
) -> float:
    """Return turns a second for the baseline: the least SQL that stores and indexes a turn."""
    return len(turns) / sum(bare_transactions(folder, turns, size))


def bare_transactions(folder: Path, turns: Sequence[load.TurnText], size: int) -> list[float]:
    """Time transactions that each write a row, an audit row and an FTS5 entry for `size` turns."""
    rows = [(number, "\n".join(turn)) for number, turn in enumerate(turns, start=1)]
    seconds = []
    with closing(apsw.Connection(str(folder / f"limit-{size}.db"))) as db:
        db.execute(_BASELINE_SCHEMA).fetchall()
        for start in range(0, len(rows), size):
            batch, started = rows[start : start + size], time.perf_counter()
            with db:
                db.executemany("INSERT INTO observations VALUES (?, ?)", batch)
                db.executemany("INSERT INTO audit VALUES (?, 'push')", [row[:1] for row in batch])
                db.executemany("INSERT INTO search (rowid, body) VALUES (?, ?)", batch)
            seconds.append(time.perf_counter() - started)
    return seconds
