from functools import partial

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from memhost.actors.supervisor import ChildSpec, Restart, RestartPolicy, open_supervisor

POLICY = RestartPolicy(max_restarts=3, within_seconds=100, first_delay=1, max_delay=3)


@pytest.mark.parametrize(
    ("restart", "crashes", "starts"),
    [
        (Restart.PERMANENT, False, [0, 1, 3, 6]),
        (Restart.PERMANENT, True, [0, 1, 3, 6]),
        (Restart.TRANSIENT, False, [0]),
        (Restart.TRANSIENT, True, [0, 1, 3, 6]),
        (Restart.TEMPORARY, False, [0]),
        (Restart.TEMPORARY, True, [0]),
    ],
)
async def test_restarts_follow_the_type_and_back_off(restart, crashes, starts, autojump_clock):
    started = []

    async def run():
        started.append(trio.current_time())
        if crashes:
            raise KeyError

    async with open_supervisor() as supervisor:
        sibling = supervisor.start(ChildSpec("sibling", trio.sleep_forever))
        child = supervisor.start(ChildSpec("child", run, restart, POLICY))
        await child.wait()
        assert sibling.running
    assert started == starts
    assert (child.error is not None) == (crashes or restart == Restart.PERMANENT)


async def test_old_restarts_do_not_count_towards_the_intensity(autojump_clock):
    async def rarely_crashing():
        await trio.sleep(60)
        raise KeyError

    async with open_supervisor() as supervisor:
        child = supervisor.start(ChildSpec("child", rarely_crashing, policy=POLICY))
        await trio.sleep(1000)
        assert (child.running, child.restarts) == (True, 16)


async def slow_to_stop(name, log):
    try:
        await trio.sleep_forever()
    finally:
        log.append(f"{name} stopping")
        with trio.CancelScope(shield=True):
            await trio.sleep(1)
        log.append(f"{name} stopped")


@pytest.mark.parametrize("cancelled", [False, True])
async def test_children_stop_one_by_one_in_reverse_order(cancelled, autojump_clock):
    log = []
    with trio.move_on_after(5):
        async with open_supervisor() as supervisor:
            for name in "ab":
                supervisor.start(ChildSpec(name, partial(slow_to_stop, name, log)))
            await trio.sleep(10 if cancelled else 1)
    assert log == ["b stopping", "b stopped", "a stopping", "a stopped"]


async def test_a_child_that_drains_is_asked_and_not_cancelled(autojump_clock):
    asked, finished = trio.Event(), []

    async def run():
        await asked.wait()
        await trio.sleep(3)
        finished.append(trio.current_time())

    async with open_supervisor() as supervisor:
        supervisor.start(ChildSpec("child", run, drain=asked.set))
    assert finished == [3]


async def test_stopping_interrupts_the_back_off(autojump_clock):
    async def crash():
        raise KeyError

    async with open_supervisor() as supervisor:
        child = supervisor.start(ChildSpec("child", crash, policy=POLICY))
        await wait_all_tasks_blocked()
    assert (trio.current_time(), child.restarts) == (0, 0)


async def test_the_blocks_own_exception_comes_out_bare():
    with pytest.raises(KeyError):
        async with open_supervisor():
            raise KeyError
