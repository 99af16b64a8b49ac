import asyncio
import threading
import time

import anyio
import pytest
import trio

import memhost
from memhost.store import executor
from memhost.store.executor import StoreExecutor
from memhost.store.waits import waiting
from tests.builders import PAUSED, observation


@pytest.mark.parametrize("backend", ["trio", "asyncio"])
def test_work_that_has_started_is_finished_and_its_error_comes_back(backend):
    async def main():
        threads, go, done = StoreExecutor(), threading.Event(), []
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(threads.write, lambda: done.append(go.wait(10)))
            await anyio.wait_all_tasks_blocked()
            tasks.cancel_scope.cancel()
            threading.Timer(0.02, go.set).start()
        assert done == [True]
        with pytest.raises(ZeroDivisionError):
            await threads.read(lambda: 1 / 0)

    anyio.run(main, backend=backend)


def test_an_asyncio_task_waits_for_its_thread_however_often_it_is_cancelled():
    async def main():
        go = threading.Event()
        task = asyncio.create_task(StoreExecutor().write(lambda: go.wait(10)))
        for _ in range(3):
            await anyio.wait_all_tasks_blocked()
            task.cancel()
        await anyio.wait_all_tasks_blocked()
        left_early = task.done()
        go.set()
        await asyncio.wait([task])
        assert (left_early, task.cancelled()) == (False, True)

    asyncio.run(main())


async def compute_until(condition):
    """Keep the loop busy, as a user's task would."""
    while not condition():
        end = time.thread_time() + 0.002
        while time.thread_time() < end:
            pass
        await anyio.lowlevel.checkpoint()


async def compute_for(seconds):
    end = time.thread_time() + seconds
    await compute_until(lambda: time.thread_time() > end)


@pytest.fixture
def busy_loop(monkeypatch):
    """Count any loop that has work as busy, however little of a core this process gets."""
    monkeypatch.setattr(executor, "_BUSY_SHARE", 0)


@pytest.mark.parametrize("backend", ["trio", "asyncio"])
def test_the_loop_pauses_for_a_thread_except_while_it_waits(backend, busy_loop):
    unlocked, finish = threading.Event(), threading.Event()

    def work():
        with waiting:
            unlocked.wait(60)
        finish.wait(60)

    async def main():
        threads = StoreExecutor()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(threads.prevent_gil_starvation, 0.02)
            for _ in range(40):  # some of them wait for a slot
                tasks.start_soon(threads.write, work)
            await anyio.wait_all_tasks_blocked()
            await compute_until(lambda: threads._blocked_since() < time.perf_counter())
            before = threads.pauses
            await compute_for(0.1)
            while_waiting = threads.pauses - before
            unlocked.set()
            with anyio.move_on_after(60):
                await compute_until(lambda: threads.pauses > before)
            finish.set()
            tasks.cancel_scope.cancel()
        assert while_waiting == 0
        assert threads.pauses > before
        assert threads.paused_seconds > 0

    anyio.run(main, backend=backend)


async def test_a_write_that_waits_for_the_stores_lock_pauses_nothing(place, busy_loop):
    config = PAUSED | {"store": {"lock_seconds": 60}}
    async with memhost.open_host(**place.options, config=config) as host:
        client, threads = host.client("acme"), host.directory.resources.threads
        await client.push(observation("First"))
        async with trio.open_nursery() as tasks:
            with place.tampering():
                tasks.start_soon(client.push, observation("Blocked"))
                with trio.fail_after(50):
                    while True:  # other store work, such as a sweep, may spoil an attempt
                        before = threads.pauses
                        await compute_for(0.1)
                        if threads._in_flight and threads.pauses == before:
                            break
        assert (await client.status()).observations == 2


@pytest.mark.parametrize("seconds", [0, 0.02])
async def test_the_setting_turns_the_pauses_off(data, busy_loop, seconds):
    config = PAUSED | {"host": {"loop_pause_seconds": seconds}}
    async with memhost.open_host(data, config=config) as host, trio.open_nursery() as tasks:
        threads, finish = host.directory.resources.threads, threading.Event()
        tasks.start_soon(threads.write, lambda: finish.wait(60))
        await compute_for(0.1)
        with trio.move_on_after(50):
            await compute_until(lambda: threads.pauses or not seconds)
        finish.set()
        assert bool(threads.pauses) == bool(seconds)
