"""`memhost bench`."""

from functools import partial
from pathlib import Path

from memhost.bench.ingest import IngestFigures, Rate, bench_ingest
from memhost.bench.recall import RecallFigures, bench_recall
from memhost.bench.remote import bench_remote
from memhost.cli.invocation import Invocation
from memhost.cli.terminal import counted, say, table
from memhost.host.configuration import load_config
from memhost.host.store_location import StoreLocation
from memhost.types.settings import EmbeddingSettings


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


async def recall(run: Invocation, path: Path, embeddings: bool, scale: int) -> None:
    settings = (load_config(run.config).embeddings or EmbeddingSettings()) if embeddings else None
    database_url = StoreLocation.of(run.data, run.database_url).database_url
    run.report(await bench_recall(path, database_url, settings, scale), _print_recall)


def _print_recall(figures: RecallFigures) -> None:
    say(f"{figures.store}, {'with' if figures.embeddings else 'without'} embeddings")
    table(
        ["", "turns", "questions", "recall@10", "in 1,000 tokens", "query p50", "p95"],
        [
            (
                *(r.name, f"{r.turns:,}", r.questions, f"{r.recall_at_10:.3f}"),
                *(
                    f"{r.recall_in_context:.3f}",
                    f"{r.query_p50_ms:.2f} ms",
                    f"{r.query_p95_ms:.2f} ms",
                ),
            )
            for r in [*figures.conversations, figures.overall]
        ],
    )
    if large := figures.at_scale:
        say(
            f"On {large.observations:,} observations, p95 is {large.query_p95_ms:.1f} ms, and bare "
            f"FTS5's {large.bare_p95_ms:.1f} ms: {large.ratio:.2f} times"
        )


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
