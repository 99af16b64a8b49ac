"""`memhost bench`."""

from collections.abc import Callable
from pathlib import Path

import click

from memhost.cli.commands.common import (
    LOCAL,
    Declaration,
    main,
    runs,
    together,
)


@main.group()
def bench() -> None:
    """Measure memhost beside a baseline, in a scratch folder."""


def _load_options(observations: int) -> Callable[[Declaration], Declaration]:
    options = [
        click.option("--workers", type=click.IntRange(1, 10_000), default=64, show_default=True),
        click.option(
            "--observations",
            type=click.IntRange(64, 10**6),
            default=observations,
            show_default=True,
        ),
        click.option("--runs", type=click.IntRange(1, 100), default=5, show_default=True),
        click.option(
            "--scratch",
            type=click.Path(exists=True, file_okay=False, writable=True, path_type=Path),
            help="A folder on the disk to measure.  [default: the temporary folder]",
        ),
    ]
    return together(*options)


@bench.command("ingest")
@_load_options(12_800)
@runs("bench.ingest", LOCAL)
def bench_ingest() -> None:
    """Ingest rate with extraction paused, beside bare batched SQL."""


@bench.command("remote")
@_load_options(6400)
@runs("bench.remote", LOCAL)
def bench_remote() -> None:
    """Ingest rate through a gateway on loopback, beside an empty route."""


@bench.command("recall")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--embeddings", is_flag=True, help="With vectors, as the configuration has them.")
@click.option(
    "--scale",
    type=click.IntRange(0, 10**6),
    default=0,
    metavar="N",
    help="Also time the questions on N observations, beside bare FTS5.",
)
@runs("bench.recall", LOCAL)
def bench_recall() -> None:
    """Evidence recall and query time, on conversations with questions.

    PATH is a JSON file, or a folder of them. With --database-url, it uses scratch workspaces there.
    """
