"""What many tests make: observations, a clock, made-up secrets."""

import itertools
from datetime import UTC, datetime

import anyio

from memhost.client.paging import every
from tests.failures import fails

PAUSED = {"pipeline": {"paused": True}}
STAGE_ONLY = {"pipeline": {"min_entries": 10**6, "min_bytes": 10**9, "max_age_seconds": 10**6}}
"""Extraction and tidying run in the background. To get entries without that, use `stage`."""
DAY = 86_400

_numbers = itertools.count(1)


class Clock:
    """The store's time, which moves only when told to."""

    def __init__(self):
        self.now = datetime(2026, 4, 1, tzinfo=UTC).timestamp()

    def __call__(self):
        return self.now

    def advance(self, seconds):
        self.now += seconds


def observation(text=None, *, role="user", **fields):
    number = next(_numbers)
    return {
        "idempotency_key": f"key-{number}",
        "workspace_id": "acme",
        "runtime_id": "local",
        "worker_id": "coder",
        "session_id": "s1",
        "turn_id": f"t{number}",
        "observed_at": "2026-03-01T09:30:00+09:00",
        "excerpts": [] if text is None else [{"role": role, "text": text}],
    } | fields


async def learn(client, *observations):
    """Push each, given as a user's words or whole, and run the pipeline."""
    for one in observations:
        whole = observation(one) if isinstance(one, str) else one
        await client.push(whole | {"workspace_id": client.workspace_id})
    await client.run_pipeline()


async def stage(client, *observations):
    """Push each and extract it, on a paused host. Holding the lease stops the run there."""
    held = await client.acquire(60)
    await client.push_batch(observations)
    with fails("consolidation_lock_conflict"):
        await client.run_pipeline(wait_seconds=0)
    await client.release(held.lease_id)


async def records(client, *kinds):
    """Whole records, without the summary."""
    heads = await every(client.list, kinds=kinds)
    return [await client.read(head.kind, head.slug) for head in heads if head.kind != "summary"]


def body(record):
    return record.content.split("---\n")[-1].strip()


async def until(condition):
    """Poll for what happens in the background. Each poll waits for the store, not for a timer."""
    while not (result := await condition()):
        await anyio.lowlevel.checkpoint()
    return result


async def column(host, select):
    """Read the workspace `acme` behind the host's back."""

    def read():
        with host.directory.resources.store.snapshot("acme") as tx:
            return tx.column(select)

    return await anyio.to_thread.run_sync(read)


async def until_waiting(host, count=1):
    """Poll until this many refused requests for the lease have a place in the store."""
    while len(await column(host, "SELECT since FROM lease_waiters")) != count:
        pass


def made_up_key(filler="Zq7"):
    return "-".join(["sk", "ant", "api03", filler * 16])


def bytes_in(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
