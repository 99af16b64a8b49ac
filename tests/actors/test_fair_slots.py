import pytest
import trio

from memhost.actors.fair_slots import FairSlots


async def keep_busy(slots, owner, seconds, used):
    while True:
        async with slots.held_by(owner):
            await trio.sleep(seconds)
        used[owner] = used.get(owner, 0) + seconds


@pytest.mark.parametrize("busy", [2, 50])
async def test_a_short_job_waits_for_one_slice_however_many_are_busy(autojump_clock, busy):
    slots = FairSlots(2)
    async with trio.open_nursery() as tasks:
        for number in range(busy):
            tasks.start_soon(keep_busy, slots, f"busy-{number}", 0.02, {})
        await trio.sleep(5)
        for _ in range(10):
            asked = trio.current_time()
            async with slots.held_by("quiet"):
                assert trio.current_time() - asked < 0.021
                await trio.sleep(0.001)
        tasks.cancel_scope.cancel()


async def test_longer_jobs_more_tasks_and_a_late_start_win_no_more_time(autojump_clock):
    slots, used = FairSlots(1), {}
    async with trio.open_nursery() as tasks:
        for owner, seconds in [("long", 0.5)] * 2 + [("many", 0.1)] * 8:
            tasks.start_soon(keep_busy, slots, owner, seconds, used)
        await trio.sleep(30)
        for _ in range(2):
            tasks.start_soon(keep_busy, slots, "late", 0.1, used)
        await trio.sleep(10)
        used.clear()
        await trio.sleep(30)
        tasks.cancel_scope.cancel()
    assert used == pytest.approx({"long": 10, "many": 10, "late": 10}, rel=0.15)


async def test_a_cancelled_waiter_takes_no_slot_and_lets_in_no_extra_one(autojump_clock):
    slots = FairSlots(1)
    async with slots.held_by("first"):
        for _ in range(2):
            with pytest.raises(trio.TooSlowError), trio.fail_after(1):
                await slots.held_by("second").__aenter__()
    with trio.fail_after(1):
        async with slots.held_by("third"):
            pass
