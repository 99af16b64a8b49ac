"""The batcher's order, back-off and shutdown, on a virtual clock."""

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from memhost import MemhostError, MemoryObservation, Receipt
from memhost.actors.supervisor import open_supervisor
from memhost.client.batcher import Batcher, QueuedTurn, rejection
from memhost.types.diagnostics import Code
from tests.builders import observation


class Destination:
    """Takes a second for a batch, or 100 for workspace `s`, and refuses those that are `full`."""

    def __init__(self):
        self.batches, self.stored, self.receipts, self.full = [], [], {}, set()

    async def send(self, observations):
        self.batches.append([one.turn_id for one in observations])
        await trio.sleep(100 if observations[0].workspace_id == "s" else 1)
        return [self._store(one) for one in observations]

    def _store(self, one):
        if one.workspace_id in self.full:
            return rejection(MemhostError(Code.BACKLOG_FULL, "full", 10))
        self.stored.append(one.turn_id)
        return Receipt(status="accepted", correlation_id=one.turn_id)

    def turn(self, name, worker_id="coder"):
        """`a1` is a turn of workspace `a`."""
        names = {"workspace_id": name[0], "turn_id": name, "worker_id": worker_id}
        one = MemoryObservation(**observation("Hello.", **names))
        return QueuedTurn(one, lambda receipt: self.receipts.update({name: receipt}))


@pytest.fixture
def to():
    return Destination()


@pytest.fixture
async def batcher(to):
    async with open_supervisor() as supervisor:
        yield Batcher(supervisor, to.send, batch_size=3)


async def test_a_lone_turn_leaves_at_once_and_later_ones_share_a_batch(batcher, to, autojump_clock):
    batcher.post(to.turn("a1"))
    await wait_all_tasks_blocked()
    assert to.batches == [["a1"]]
    for name in ("a2", "a3", "a4", "a5", "b1"):
        batcher.post(to.turn(name))
    await trio.sleep(5)
    assert to.batches[1:] == [["b1", "a2", "a3"], ["a4", "a5"]]
    assert {name: r.correlation_id for name, r in to.receipts.items()} == {n: n for n in to.stored}
    assert len(to.stored) == 6


async def test_a_workspace_that_backs_off_keeps_its_order_and_delays_no_other(
    batcher, to, autojump_clock
):
    to.full = {"a"}
    batcher.post(to.turn("a1"))
    await trio.sleep(2)
    to.full = set()
    batcher.post(to.turn("a2"))
    batcher.post(to.turn("b1"))
    await trio.sleep(2)
    assert to.stored == ["b1"]
    await trio.sleep(20)
    assert to.stored == ["b1", "a1", "a2"]


async def test_a_request_that_hangs_leaves_the_other_sender_to_everyone_else(to, autojump_clock):
    async with open_supervisor() as supervisor:
        batcher = Batcher(supervisor, to.send, batch_size=100, senders=2)
        batcher.post(to.turn("s1"))
        await wait_all_tasks_blocked()
        batcher.post(to.turn("s2"))
        for number in range(20):
            batcher.post(to.turn(f"b{number}", worker_id=f"worker {number}"))
        await trio.sleep(3)
        assert len(to.stored) == 20
        await trio.sleep(200)
        assert to.stored[20:] == ["s1", "s2"]


async def test_a_push_is_sent_once_and_a_turn_until_its_deadline(batcher, to, autojump_clock):
    to.full = {"a"}
    batcher.post(turn := to.turn("a1"))
    [receipt] = await batcher.push([to.turn("a2").observation])
    assert (receipt.diagnostic.code, to.receipts) == ("backlog_full", {})
    turn.set_deadline(30)
    await trio.sleep(100)
    sent = [name for batch in to.batches for name in batch]
    assert sent.count("a2") == 1
    assert 3 <= sent.count("a1") <= 5
    assert to.receipts["a1"].diagnostic.code == "backlog_full"


async def test_shutdown_answers_the_turns_in_flight_and_those_behind_them(
    batcher, to, autojump_clock
):
    for name in ("a1", "a2", "a3", "a4"):
        batcher.post(to.turn(name))
    batcher.stop_at(trio.current_time() + 0.5)
    await trio.sleep(1)
    assert [r.diagnostic.code for r in to.receipts.values()] == ["host_closed"] * 4
