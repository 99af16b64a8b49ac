"""Take a figure from any commit's source, in a process of its own.

The measures use only names that every release has.
"""

import io
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import trio

import memhost
from memhost.bench import contention, load, remote
from memhost.bench.ingest import WORKSPACE, Series

ROOT = Path(__file__).parents[1]


def unpack(commit: str, folder: Path) -> Path:
    """Write the commit's source into the folder, and return its import path."""
    archive = subprocess.run(
        ["git", "-C", ROOT, "archive", "--end-of-options", commit, "src"],
        stdout=subprocess.PIPE,
        check=False,
    )
    if archive.returncode:
        sys.exit(f"{commit} is not a commit of this repository")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder / "src"


async def figure(source: Path, measure: str, folder: Path, size: float) -> float:
    command = [sys.executable, __file__, measure, folder, str(size)]
    environment = os.environ | {"PYTHONPATH": str(source)}
    return float((await trio.run_process(command, env=environment, capture_stdout=True)).stdout)


async def grants(folder: Path, seconds: float) -> float:
    """Return the grants a second to 8 contenders, through a gateway."""
    async with remote.gateway(folder, None, "pipeline.paused = true", "bench-*") as runtime:
        eight = contention.Load(contenders=8)
        found = await contention.measure(runtime, "gateway", eight, seconds, probes_a_second=2)
    assert not found.overlaps
    return found.grants_per_second


async def drain(folder: Path, count: float) -> float:
    """Return the turns a second that the rules extract and consolidate from a stored backlog."""
    async with memhost.open_host(folder, config=remote.PAUSED) as host:
        await Series(recorded=False).measure(host, load.turn_texts(int(count)), 64)
    started = time.perf_counter()
    async with memhost.open_host(folder, config={}) as host:
        await host.client(WORKSPACE).run_pipeline()
        seconds, status = time.perf_counter() - started, await host.client(WORKSPACE).status()
    assert not status.pending + status.staged
    return count / seconds


async def crowd(folder: Path, count: float) -> float:
    """Return the turns a second from 1,000 Workers, from the first spawn to the last one's end."""
    series = Series(recorded=False)
    async with memhost.open_host(folder, config=remote.PAUSED) as host:
        await series.measure(host, load.turn_texts(int(count)), min(1000, int(count)))
    return series.rates[0]


if __name__ == "__main__":
    name, data, amount = sys.argv[1:]
    print(
        trio.run(
            {"grants": grants, "drain": drain, "crowd": crowd}[name], Path(data), float(amount)
        )
    )
