"""`memhost bench`."""

from functools import partial
from pathlib import Path

from memhost.bench.ingest import IngestFigures, Rate, bench_ingest
from memhost.bench.remote import bench_remote
from memhost.cli.invocation import Invocation
from memhost.cli.terminal import counted, say, table


async def ingest(
    run: Invocation, workers: int, observations: int, runs: int, scratch: Path | None
) -> None:
    run.report(
        await bench_ingest(workers, observations, runs, scratch),
        partial(_print, "bare SQL, 64 a transaction"),
    )


async def remote(
    run: Invocation, workers: int, observations: int, runs: int, scratch: Path | None
) -> None:
    figures = await bench_remote(workers, observations, runs, scratch)
    run.report(figures, partial(_print, "an empty route, called for each"))


def _print(baseline: str, figures: IngestFigures) -> None:
    say(
        f"{counted(figures.workers, 'Worker')}, {figures.observations:,} observations of "
        f"{figures.observation_bytes:,} bytes, median of {counted(figures.runs, 'run')}"
    )
    table(
        ["", "a second", "share", "ack p50", "ack p99"],
        [
            (baseline, f"{figures.limit_per_second:,.0f}", "100%", "", ""),
            ("client.push()", *_cells(figures.push)),
            ("ctx.turn(), with recording", *_cells(figures.turn)),
        ],
    )


def _cells(rate: Rate) -> list[str]:
    waits = (rate.acknowledgement_p50_ms, rate.acknowledgement_p99_ms)
    return [
        f"{rate.per_second:,.0f}",
        f"{rate.share_of_limit:.0%}",
        *(f"{w:.1f} ms" for w in waits),
    ]
