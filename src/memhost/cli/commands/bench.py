"""`memhost bench`: runs the benchmarks, and prints their figures."""

from __future__ import annotations

import math
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from memhost.cli.options import LOCAL, Callback, UserPath, async_command, choice, combine
from memhost.cli.output import echo, echo_error, plural, progress_bar, table, warn
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.bench.capacity import Capacity
    from memhost.bench.contention import Contention
    from memhost.bench.ingest import IngestFigures, Rate
    from memhost.bench.recall import RecallFigures
    from memhost.bench.trials import Trial
    from memhost.cli.invocation import Invocation

_BAR_WIDTH = 24


@main.group()
def bench() -> None:
    """Measure capacity, contention and speed, in scratch workspaces."""


def _load_options(default: int) -> Callable[[Callback], Callback]:
    return combine(
        click.option("--workers", type=click.IntRange(1, 10_000), default=64, show_default=True),
        click.option(
            "--observations", type=click.IntRange(64, 10**6), default=default, show_default=True
        ),
        click.option("--runs", type=click.IntRange(1, 100), default=5, show_default=True),
        click.option(
            "--scratch",
            type=UserPath(exists=True, file_okay=False, writable=True, path_type=Path),
            help="A folder on the disk to measure.  [default: the temporary folder]",
        ),
    )


@bench.command("ingest")
@_load_options(12_800)
@async_command(LOCAL)
async def ingest(
    cmd: Invocation, workers: int, observations: int, runs: int, scratch: Path | None
) -> None:
    """Ingest rate with extraction paused, beside bare batched SQL."""
    from memhost.bench.ingest import bench_ingest

    figures = await bench_ingest(workers, observations, runs, scratch)
    cmd.report(figures, partial(_print_rates, "bare SQL, 64 a transaction"))


@bench.command("remote")
@_load_options(6400)
@async_command(LOCAL)
async def remote(
    cmd: Invocation, workers: int, observations: int, runs: int, scratch: Path | None
) -> None:
    """Ingest rate through a gateway on loopback, beside an empty route."""
    from memhost.bench.remote import bench_remote

    figures = await bench_remote(workers, observations, runs, scratch)
    cmd.report(figures, partial(_print_rates, "an empty route, called for each"))


def _print_rates(baseline: str, figures: IngestFigures) -> None:
    echo(
        f"{plural(figures.workers, 'Worker')}, {figures.observations:,} observations of "
        f"{figures.observation_bytes:,} bytes, median of {plural(figures.runs, 'run')}"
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
    waits = [f"{ms:.1f} ms" for ms in (rate.acknowledgement_p50_ms, rate.acknowledgement_p99_ms)]
    return [f"{rate.per_second:,.0f}", f"{rate.share_of_limit:.0%}", *waits]


@bench.command("recall")
@click.argument("path", type=UserPath(exists=True, path_type=Path))
@click.option("--embeddings", is_flag=True, help="Also use the configured embeddings.")
@click.option(
    "--scale",
    type=click.IntRange(0, 10**6),
    default=0,
    metavar="N",
    help="Also time the questions on N observations, beside bare FTS5.",
)
@async_command(LOCAL)
async def recall(cmd: Invocation, path: Path, embeddings: bool, scale: int) -> None:
    """Evidence recall and query time, on conversations with questions.

    PATH is a JSON file, or a folder of them. With --database-url, it uses scratch workspaces there.
    """
    from memhost.bench.recall import bench_recall
    from memhost.host.configuration import load_config
    from memhost.types.settings import EmbeddingSettings

    settings = (load_config(cmd.config).embeddings or EmbeddingSettings()) if embeddings else None
    cmd.report(await bench_recall(path, cmd.store.database_url, settings, scale), _print_recall)


def _print_recall(figures: RecallFigures) -> None:
    echo(f"{figures.store}, {'with' if figures.embeddings else 'without'} embeddings")
    rows = []
    for r in [*figures.conversations, figures.overall]:
        recalls = [f"{share:.3f}" for share in (r.recall_at_10, r.recall_in_context)]
        times = [f"{ms:.2f} ms" for ms in (r.query_p50_ms, r.query_p95_ms)]
        rows.append([r.name, f"{r.turns:,}", r.questions, *recalls, *times])
    table(["", "turns", "questions", "recall@10", "in 1,000 tokens", "query p50", "p95"], rows)
    if large := figures.at_scale:
        echo(
            f"On {large.observations:,} observations, p95 is {large.query_p95_ms:.1f} ms, and bare "
            f"FTS5's {large.bare_p95_ms:.1f} ms: {large.ratio:.2f} times"
        )


def _workspaces(
    _context: click.Context, option: click.Parameter, given: list[str]
) -> list[int | str]:
    number: click.ParamType[Any] = click.IntRange(1, 1000)
    return [one if one == "skewed" else number.convert(one, option, None) for one in given]


def _plot_file(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    """Check the file name now, and not after minutes of measuring."""
    if path and path.suffix.lower() not in (".png", ".svg"):
        raise click.BadParameter("the name must end in .png or .svg")
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}")
    return path


class _FloatRange(click.FloatRange):
    """Also rejects NaN, which passes every bound."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


_PLOT = click.option(
    "--plot",
    type=UserPath(dir_okay=False, path_type=Path),
    callback=_plot_file,
    help="A PNG or SVG file.",
)


def _check_flags(cmd: Invocation, via: Sequence[str | None], plot: Path | None) -> None:
    from memhost.host.configuration import require_extra

    # Only flags select a deployment, because the environment may name one that is in use.
    if cmd.url and "embedded" in via:
        raise click.UsageError("--url is a gateway, so it cannot be measured --via embedded")
    if cmd.token and not cmd.url:
        raise click.UsageError("--token needs --url; this command does not read MEMHOST_URL")
    if plot:
        require_extra("plot", "--plot", "matplotlib")


@bench.command("capacity")
@click.option(
    "--target-ms",
    type=_FloatRange(0, 60_000, min_open=True),
    default=500,
    show_default=True,
    help="The p99 allowed for a recall and a report together.",
)
@click.option(
    "--think-seconds",
    type=_FloatRange(0.001, 3600),
    default=5,
    show_default=True,
    help="The mean time from one of an agent's turns to its next.",
)
@click.option(
    "--max-agents",
    type=click.IntRange(1, 10**6),
    default=100_000,
    show_default=True,
    help="Where the search stops.",
)
@click.option(
    "--memory-turns",
    type=click.IntRange(1, 10**6),
    default=1000,
    show_default=True,
    help="Turns that each workspace holds beforehand.",
)
@click.option(
    "--workspaces",
    type=click.IntRange(1, 100),
    default=1,
    show_default=True,
    help="How many the agents are spread over.",
)
@click.option("--via", type=choice(["embedded", "gateway"]), help="[default: embedded]")
@click.option(
    "--seconds",
    type=_FloatRange(0.01, 600),
    default=4,
    show_default=True,
    help="For one trial. The answer's trial takes three to eight times as long.",
)
@_PLOT
@async_command()
async def capacity(cmd: Invocation, via: str | None, plot: Path | None, **given: Any) -> None:
    """How many agents stay within a latency target, and what limits them.

    Simulated agents recall a context and report a turn, with the pipeline on, in scratch workspaces
    that it removes. No LLM is called. --data, --database-url or --url aims it at your own
    deployment, which it will overload briefly; otherwise it uses a temporary folder.
    """
    from tempfile import TemporaryDirectory

    from memhost.bench.agents import Workload
    from memhost.bench.capacity import find_capacity, save_plot
    from memhost.bench.deployment import own_deployment, users_gateway
    from memhost.host.configuration import load_config

    _check_flags(cmd, [via], plot)
    with TemporaryDirectory(prefix="memhost-bench-") as scratch, progress_bar() as show:
        if cmd.url:
            opener = users_gateway(cmd.host(paused=True))
        else:
            config = load_config(cmd.config or {})
            opener = own_deployment(
                via or "embedded", cmd.data or scratch, cmd.database_url, config
            )

        def on_step(step: str, share: float) -> None:
            show(step, share)
            if not sys.stderr.isatty() and not cmd.as_json:
                echo(step, err=True)

        async with _signals_as_ctrl_c(), opener as deployment:
            found = await find_capacity(deployment, Workload(**given), on_step)
    cmd.report(found, _print_capacity)
    if plot:
        _save_plot(partial(save_plot, found), plot)


def _print_capacity(found: Capacity) -> None:
    echo(found.headline, bold=True)
    echo(f"Limit: {found.limit.summary}")
    for line in found.limit.evidence:
        echo(f"  {line}")
    echo()
    echo(
        f"An agent recalls a context and reports a turn every {found.think_seconds:g} s on average."
    )
    echo(
        f"Measured {found.placement}, in {plural(found.workspaces, 'workspace')} filled with "
        f"{plural(found.memory_turns, 'turn')}{' each' if found.workspaces > 1 else ''}."
    )
    echo()

    def cells(trial: Trial) -> list[object]:
        times = ["-" if ms is None else f"{ms:,.0f}" for ms in (trial.p50_ms, trial.p99_ms)]
        load = [f"{trial.agents:,}", f"{trial.turns_per_second:,.1f}", f"{trial.turns:,}"]
        result = "confirmed" if trial.long and trial.result == "ok" else trial.result
        return [*load, *times, trial.errors, result, _bar(trial.p99_ms, found.target_ms)]

    headings = ["agents", "turns/s", "turns", "p50 ms", "p99 ms", "errors", "result"]
    rows = [cells(trial) for trial in sorted(found.trials, key=lambda trial: trial.agents)]
    table([*headings, "p99, with the target at |"], rows)
    warn(found.warnings)


def _bar(p99_ms: float | None, target_ms: float) -> str:
    """Draw a bar with the target in its middle. `>` marks one that is cut off."""
    half = _BAR_WIDTH // 2
    length = _BAR_WIDTH + 1 if p99_ms is None else math.ceil(p99_ms / target_ms * half)
    bar = ("#" * min(length, _BAR_WIDTH)).ljust(half, ".")
    return f"{bar[:half]}|{bar[half:]}{'>' if length > _BAR_WIDTH else ''}"


@bench.command("contention")
@click.option("--contenders", type=click.IntRange(0, 2000), multiple=True)
@click.option("--workspaces", multiple=True, callback=_workspaces, metavar="N|skewed")
@click.option("--hold-ms", type=_FloatRange(0, 1000), multiple=True)
@click.option("--ingest-share", type=_FloatRange(0, 1, max_open=True), multiple=True)
@click.option("--via", type=choice(["embedded", "gateway"]), multiple=True, help="[default: both]")
@click.option("--seconds", type=_FloatRange(0.01, 600), default=2, show_default=True)
@click.option("--runs", type=click.IntRange(1, 100), default=1, show_default=True)
@_PLOT
@async_command()
async def contention(
    cmd: Invocation,
    via: Sequence[str],
    seconds: float,
    runs: int,
    plot: Path | None,
    **given: Sequence[Any],
) -> int:
    """Waits for the staging lease, among callers that all want it at once.

    Contenders take and release the lock on consolidation without a pause. They are not agents: one
    that only reports and recalls never waits for the lease. For agents, see `bench capacity`.

    The first five options are repeatable, and every combination is measured, in scratch workspaces
    that it removes. --data, --database-url or --url aims it at your own deployment; otherwise it
    uses a temporary folder.
    """
    from tempfile import TemporaryDirectory

    from memhost.bench.contention import host_for, loads_for, save_plot, sweep

    _check_flags(cmd, via, plot)
    loads = loads_for(given)
    rows: list[Contention] = []
    ways = ["gateway"] if cmd.url else via or ["embedded", "gateway"]
    with TemporaryDirectory(prefix="memhost-bench-") as scratch, progress_bar() as show:
        shares = (number / len(loads) / len(ways) for number in count(1))
        for way in ways:
            folder = Path(cmd.data or scratch)
            opener = cmd.host(paused=True) if cmd.url else host_for(way, folder, cmd.database_url)
            async with _signals_as_ctrl_c(), opener as host:
                rows += await sweep(
                    host, way, loads, seconds, runs, lambda: show("Measuring", next(shares))
                )
    cmd.report_list(rows, _print_contention)
    if plot:
        _save_plot(partial(save_plot, rows), plot)
    if overlaps := sum(row.overlaps for row in rows):
        echo_error(f"two held the lease at once, {overlaps} times")
    return int(overlaps > 0)


@asynccontextmanager
async def _signals_as_ctrl_c() -> AsyncIterator[None]:
    """Treat SIGTERM and SIGHUP like Ctrl-C, so that workspaces, token and gateway are removed."""
    import signal

    import trio

    endings = [
        one
        for one in signal.Signals
        if one.name in ("SIGTERM", "SIGHUP") and signal.getsignal(one) == signal.SIG_DFL
    ]

    async def interrupt(signals: AsyncIterator[int]) -> None:
        await anext(signals)
        raise KeyboardInterrupt

    with trio.open_signal_receiver(*endings or [signal.SIGTERM]) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(interrupt, signals)
            yield
            nursery.cancel_scope.cancel()


def _save_plot(save: Callable[[Path], None], path: Path) -> None:
    from memhost.types.diagnostics import Code, MemhostError

    try:
        save(path)
    except (OSError, ValueError) as error:
        raise MemhostError(Code.INVALID_REQUEST, f"{path} cannot be written: {error}") from None


def _print_contention(rows: Sequence[Contention]) -> None:
    def cells(r: Contention) -> list[object]:
        load = [r.via, r.contenders, r.workspaces, f"{r.hold_ms:g}", f"{r.ingest_share:.0%}"]
        waits = [f"{wait:,.1f}" for wait in (r.wait_p50_ms, r.wait_p99_ms, r.wait_max_ms)]
        acks = [f"{wait:,.1f}" for wait in (r.ack_p50_ms, r.ack_p99_ms)]
        grants = [f"{r.grants_per_second:,.0f}", r.conflicts]
        return [*load, *grants, *waits, f"{r.fairness:.2f}", *acks, r.overlaps]

    load = ["via", "contenders", "workspaces", "hold ms", "ingest"]
    lease = ["grants/s", "conflicts", "wait ms p50", "p99", "max", "fairness"]
    table([*load, *lease, "ack ms p50", "p99", "overlaps"], [*map(cells, rows)])
    echo()
    echo("`wait` is for the staging lease, which each contender asks for again without a pause.")
    echo("Agents that only report and recall never wait for it; `ack` is their time to report.")
    echo("To find how many agents a deployment serves, run `memhost bench capacity`.")
