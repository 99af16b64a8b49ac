"""`memhost bench contention`: which loads are measured, and where."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

from memhost.bench.contention import Contention, Load, measure
from memhost.bench.remote import PAUSED, gateway
from memhost.host.host import Host, open_host
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Permission

_USUAL: dict[str, Sequence[Any]] = {
    "contenders": (0, 1, 8, 64, 1000),
    "workspaces": (100, "skewed"),
    "hold_ms": (1, 10),
    "ingest_share": (0.5, 0.9),
}
_NEEDED = {Permission.OBSERVE, Permission.MAINTAIN, Permission.ADMIN}


def loads_for(given: Mapping[str, Sequence[Any]]) -> list[Load]:
    """Every combination of what is given. With nothing given, one thing is varied at a time."""
    if chosen := {name: values for name, values in given.items() if values}:
        chosen.setdefault("contenders", _USUAL["contenders"])
        return [Load(**dict(zip(chosen, row, strict=True))) for row in product(*chosen.values())]
    varied = ({name: value} for name, values in _USUAL.items() for value in values)
    # Fewer contenders than workspaces would leave some unused, and none contended.
    return [
        Load.model_validate({"contenders": 1000 if "workspaces" in one else 64} | one)
        for one in varied
    ]


def host_for(via: str, folder: Path, database_url: str | None) -> AbstractAsyncContextManager[Host]:
    """Paused, so that it takes up no backlog of a store that is in use."""
    if via == "embedded":
        return open_host(folder, database_url=database_url, config=PAUSED)
    return gateway(folder, database_url, "pipeline.paused = true", "bench-*", sheltered=True)


async def _check_permissions(host: Host) -> None:
    try:
        if set((await host.client("bench-check").describe()).permissions) >= _NEEDED:
            return
    except MemhostError as error:
        if error.code != Code.PERMISSION_DENIED:
            raise
    message = "the token needs observe, maintain and admin in the workspaces bench-*"
    raise MemhostError(Code.PERMISSION_DENIED, message)


async def sweep(
    host: Host,
    via: str,
    asked: Sequence[Load],
    seconds: float,
    runs: int,
    done: Callable[[], None],
) -> list[Contention]:
    """Medians over the runs, except that conflicts and overlaps are added up."""
    await _check_permissions(host)
    rows = []
    for one in asked:
        each = [dict(await measure(host, via, one, seconds)) for _ in range(runs)]
        figures = Contention.model_fields.keys() - Load.model_fields.keys() - {"via"}
        middles = {name: median(run[name] for run in each) for name in figures}
        sums = {name: sum(run[name] for run in each) for name in ("conflicts", "overlaps")}
        rows.append(Contention.model_validate(each[0] | middles | sums))
        done()
    return rows
