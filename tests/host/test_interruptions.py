"""Cancellations that no shield stops."""

import asyncio
import subprocess
import sys

import pytest

import memhost
from tests.failures import fails

ABANDONED_UNDER_ASYNCIO = """
import asyncio, memhost

async def chatty(ctx):
    for number in range(10**6):
        async with ctx.turn() as turn:
            turn.user("Hello")
        if number == 300:
            busy.set()

async def hosting():
    async with memhost.open_host() as host:
        await (await host.spawn(chatty, workspace_id="acme")).wait()

async def main():
    task = asyncio.create_task(hosting())
    await busy.wait()

busy = asyncio.Event()
asyncio.run(main())
"""

INTERRUPTED_WHILE_STOPPING = """
import signal, trio, memhost

async def stubborn(ctx):
    try:
        await trio.sleep_forever()
    finally:
        signal.raise_signal(signal.SIGINT)
        with trio.CancelScope(shield=True):
            await trio.sleep(0.01)

async def main():
    async with memhost.open_host() as host:
        await host.client("acme").write("skill", "a", "text")
        await host.spawn(stubborn)
        await trio.lowlevel.checkpoint()

try:
    trio.run(main, restrict_keyboard_interrupt_to_checkpoints=True)
except* KeyboardInterrupt:
    pass
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "script", [ABANDONED_UNDER_ASYNCIO, INTERRUPTED_WHILE_STOPPING], ids=["asyncio", "trio"]
)
def test_the_process_still_exits(script):
    ended = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, timeout=60, check=True
    )
    assert b"crashed" not in ended.stderr


def test_awaiting_a_cancelled_asyncio_task_is_the_workers_own_crash():
    async def careless(ctx):
        task = asyncio.create_task(asyncio.Event().wait())
        task.cancel()
        await task

    async def main():
        async with memhost.open_host() as host:
            with fails("worker_failed", "CancelledError"):
                await (await host.spawn(careless, restart="temporary")).wait()
            return (await host.client("acme").write("skill", "a", "text")).revision

    assert asyncio.run(main()) == 1


def test_a_cancelled_asyncio_task_does_not_keep_the_lease():
    async def main():
        async with memhost.open_host() as host:
            task = asyncio.create_task(host.client("acme").acquire(600))
            await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            return (await host.client("acme").acquire(1)).fencing_token

    assert asyncio.run(main()) == 2
