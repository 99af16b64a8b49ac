"""Contention figures as a picture: the `plot` extra."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from memhost.bench.contention import Contention

_PANELS = {
    "grants_per_second": "Grants a second",
    "wait_p99_ms": "Wait for the lease, p99 (ms)",
    "ack_p99_ms": "Acknowledgement, p99 (ms)",
}


def _name(row: Contention) -> str:
    unusual = row.model_dump(
        include={"workspaces", "hold_ms", "ingest_share"}, exclude_defaults=True
    )
    return ", ".join([row.via, *(f"{name} {value}" for name, value in unusual.items())])


def plot(rows: Sequence[Contention], path: Path) -> None:
    """Against the number of contenders. Loads that have only one are left to the table."""
    lines = defaultdict[str, list[Contention]](list)
    for row in sorted(rows, key=lambda row: row.contenders):
        if row.contenders:
            lines[_name(row)].append(row)
    drawn = {name: points for name, points in lines.items() if points[1:]} or lines
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    for axes, (field, title) in zip(figure.subplots(1, 3), _PANELS.items(), strict=True):
        for name, points in drawn.items():
            values = [getattr(point, field) for point in points]
            axes.plot([point.contenders for point in points], values, "o-", label=name)
        axes.set(title=title, xlabel="Contenders", xscale="log")
        axes.set_yscale("log") if field == "wait_p99_ms" else axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
    if drawn:
        figure.axes[0].legend(fontsize="small")
    figure.savefig(path, dpi=90)
