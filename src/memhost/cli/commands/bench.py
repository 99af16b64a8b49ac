"""`memhost bench`."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from memhost.cli.commands.common import (
    LOCAL,
    Declaration,
    choice,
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


def _workspaces(
    _context: click.Context, option: click.Parameter, given: list[str]
) -> list[int | str]:
    number: click.ParamType[Any] = click.IntRange(1, 1000)
    return [one if one == "skewed" else number.convert(one, option, None) for one in given]


def _picture(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    """Checked now, and not after minutes of measuring."""
    if path and path.suffix.lower() not in (".png", ".svg"):
        raise click.BadParameter("the name must end in .png or .svg")
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}")
    return path


class _Between(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):  # it passes every bound
            self.fail(f"{value} is not a number.", param, ctx)
        return number


@bench.command("contention")
@click.option("--contenders", type=click.IntRange(0, 2000), multiple=True)
@click.option("--workspaces", multiple=True, callback=_workspaces, metavar="N|skewed")
@click.option("--hold-ms", type=_Between(0, 1000), multiple=True)
@click.option("--ingest-share", type=_Between(0, 1, max_open=True), multiple=True)
@click.option("--via", type=choice(["embedded", "gateway"]), multiple=True, help="[default: both]")
@click.option("--seconds", type=_Between(0.01, 600), default=2, show_default=True)
@click.option("--runs", type=click.IntRange(1, 100), default=1, show_default=True)
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_picture,
    help="A PNG or SVG file.",
)
@runs("contention.contention")
def bench_contention() -> None:
    """Contention for the staging lease, in scratch workspaces that it removes.

    The first five options are repeatable, and every combination is measured. --data, --database-url
    or --url aims it at your own deployment; otherwise it uses a temporary folder.
    """
