"""`memhost bench`."""

from pathlib import Path

from memhost.bench.ingest import IngestFigures, Rate, bench_ingest
from memhost.cli.invocation import Invocation
from memhost.cli.terminal import counted, say, table


async def ingest(
    run: Invocation, workers: int, observations: int, runs: int, scratch: Path | None
) -> None:
    run.report(await bench_ingest(workers, observations, runs, scratch), _print_ingest)


def _print_ingest(figures: IngestFigures) -> None:
    say(
        f"{counted(figures.workers, 'Worker')}, {figures.observations:,} observations of "
        f"{figures.observation_bytes:,} bytes, median of {counted(figures.runs, 'run')}"
    )
    table(
        ["", "a second", "share", "ack p50", "ack p99"],
        [
            ("bare SQL, 64 a transaction", f"{figures.limit_per_second:,.0f}", "100%", "", ""),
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
