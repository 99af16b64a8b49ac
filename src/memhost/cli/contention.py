"""`memhost bench contention`."""

import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import trio

from memhost.bench.contention import Contention
from memhost.bench.sweep import host_for, loads, sweep
from memhost.cli.invocation import Invocation
from memhost.cli.progress import progress_bar
from memhost.cli.terminal import complain, table
from memhost.host.extras import require_extra
from memhost.types.base import Page
from memhost.types.diagnostics import Code, MemhostError


async def contention(
    run: Invocation,
    via: Sequence[str],
    seconds: float,
    runs: int,
    plot: Path | None,
    **given: Sequence[Any],
) -> int:
    """Only flags aim it at a deployment. The environment's may be one that is in use."""
    if run.url and "embedded" in via:
        raise click.UsageError("--url is a gateway, so it cannot be measured --via embedded")
    if run.token and not run.url:
        raise click.UsageError("--token needs --url; this command does not read MEMHOST_URL")
    if plot:
        require_extra("plot", "--plot", "matplotlib")
    asked, rows = loads(given), list[Contention]()
    ways = ["gateway"] if run.url else via or ["embedded", "gateway"]
    with TemporaryDirectory(prefix="memhost-bench-") as scratch, progress_bar() as show:
        shares = (number / len(asked) / len(ways) for number in count(1))
        for way in ways:
            folder = Path(run.data or scratch)
            async with (
                _ended_as_by_ctrl_c(),
                run.host(paused=True)
                if run.url
                else host_for(way, folder, run.database_url) as host,
            ):
                rows += await sweep(
                    host, way, asked, seconds, runs, lambda: show("Measuring", next(shares))
                )
    run.report(Page(items=rows), lambda _: _print(rows))
    if plot:
        _plot(rows, plot)
    if overlaps := sum(row.overlaps for row in rows):
        complain(f"two held the lease at once, {overlaps} times")
    return int(overlaps > 0)


@asynccontextmanager
async def _ended_as_by_ctrl_c() -> AsyncIterator[None]:
    """Ending at once would leave workspaces, a live token and a gateway behind."""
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


def _plot(rows: Sequence[Contention], path: Path) -> None:
    from memhost.bench.plot import plot

    try:
        plot(rows, path)
    except (OSError, ValueError) as error:
        raise MemhostError(Code.INVALID_REQUEST, f"{path} cannot be written: {error}") from None


def _print(rows: Sequence[Contention]) -> None:
    def cells(r: Contention) -> list[object]:
        load = [r.via, r.contenders, r.workspaces, f"{r.hold_ms:g}", f"{r.ingest_share:.0%}"]
        waits = [f"{wait:,.1f}" for wait in (r.wait_p50_ms, r.wait_p99_ms, r.wait_max_ms)]
        acks = [f"{wait:,.1f}" for wait in (r.ack_p50_ms, r.ack_p99_ms)]
        grants = [f"{r.grants_per_second:,.0f}", r.conflicts]
        return [*load, *grants, *waits, f"{r.fairness:.2f}", *acks, r.overlaps]

    load = ["via", "contenders", "workspaces", "hold ms", "ingest"]
    lease = ["grants/s", "conflicts", "wait ms p50", "p99", "max", "fairness"]
    table([*load, *lease, "ack ms p50", "p99", "overlaps"], [*map(cells, rows)])
