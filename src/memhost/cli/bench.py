"""`memhost bench`."""

from pathlib import Path

from memhost.bench.ingest import IngestFigures, bench_ingest
from memhost.cli.invocation import Invocation
from memhost.cli.terminal import say, table


async def ingest(
    run: Invocation, workers: int, observations: int, runs: int, scratch: Path | None
) -> None:
    run.report(await bench_ingest(workers, observations, runs, scratch), _print_ingest)


def _print_ingest(f: IngestFigures) -> None:
    say(
        f"{f.observations:,} observations of {f.observation_bytes:,} bytes; median of {f.runs} runs"
    )
    table(
        ["", "a second", "share"],
        [
            ("bare SQL, 64 a transaction", f"{f.limit_rate:,.0f}", "100%"),
            (
                f"memhost, {f.workers:,} Workers",
                f"{f.memhost_rate:,.0f}",
                f"{f.share_of_limit:.0%}",
            ),
        ],
    )
    say(
        f"acknowledged in {f.acknowledgement_p50_ms:.1f} ms (p99 {f.acknowledgement_p99_ms:.1f} ms)"
    )
