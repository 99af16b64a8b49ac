import asyncio
import threading

import anyio
import pytest

from memhost.store.executor import StoreExecutor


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
