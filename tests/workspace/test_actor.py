import os
from pathlib import Path

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

import memhost
from memhost import MemhostError
from tests.builders import PAUSED, STAGE_ONLY, Clock, observation, records
from tests.failures import fails
from tests.gateways import running_gateway

DECISION = "We decided to keep sessions in Redis."


class TamperedClock(Clock):
    """Every transaction reads the clock once, which lets a test count, hold or break them."""

    def __init__(self):
        super().__init__()
        self.reads = 0
        self.tampering = []

    def __call__(self):
        self.reads += 1
        return self.tampering.pop()() if self.tampering else self.now

    def crash(self, times):
        self.tampering = [lambda: 1 / 0] * times

    async def hold(self, nursery, client):
        """Returns when a write is stuck inside its transaction; set the event to let it go."""
        entered, go, token = trio.Event(), trio.Event(), trio.lowlevel.current_trio_token()

        def wait():
            trio.from_thread.run_sync(entered.set, trio_token=token)
            trio.from_thread.run(go.wait, trio_token=token)
            return self.now

        self.tampering = [wait]
        nursery.start_soon(client.push, observation("Held"))
        await entered.wait()
        return go


@pytest.fixture
def clock():
    return TamperedClock()


async def outcome(outcomes, function, *args):
    try:
        await function(*args)
        outcomes.append("ok")
    except MemhostError as error:
        outcomes.append(error.code)


async def test_all_that_waits_is_one_transaction_and_a_bad_message_fails_alone(client, clock):
    await client.push(observation("Opens the store"))
    outcomes, clock.reads = [], 0
    async with trio.open_nursery() as tasks:
        go = await clock.hold(tasks, client)
        for number in range(20):
            tasks.start_soon(outcome, outcomes, client.push, observation("Hello"))
            tasks.start_soon(outcome, outcomes, client.write, "skill", f"s{number}", "x" * number)
        await wait_all_tasks_blocked()
        go.set()
    assert (clock.reads, outcomes.count("ok"), outcomes.count("lint_failed")) == (2, 39, 1)


async def test_a_release_and_the_next_grant_share_a_transaction(client, clock):
    async def take_and_give_back():
        await client.release((await client.acquire(30, wait_seconds=60)).lease_id)

    await take_and_give_back()
    clock.reads = 0
    async with trio.open_nursery() as tasks:
        for _ in range(40):
            tasks.start_soon(take_and_give_back)
    assert clock.reads < 75  # for 80 calls, each of which waits for the one before


async def test_reads_do_not_wait_for_a_stuck_write(client, clock):
    await client.write("skill", "a", "text")
    async with trio.open_nursery() as tasks:
        go = await clock.hold(tasks, client)
        assert (await client.read("skill", "a")).content == "text"
        go.set()


async def test_a_full_mailbox_refuses_with_a_time_to_retry(data, clock, mock_clock):
    outcomes = []
    config = PAUSED | {"host": {"mailbox_capacity": 2}}
    async with (
        memhost.open_host(data, config=config, clock=clock) as host,
        trio.open_nursery() as tasks,
    ):
        go = await clock.hold(tasks, client := host.client("acme"))
        for _ in range(3):
            tasks.start_soon(outcome, outcomes, client.push, observation("Hello"))
        await wait_all_tasks_blocked()
        mock_clock.jump(2)
        await wait_all_tasks_blocked()
        go.set()
    assert outcomes == ["backlog_full", "ok", "ok"]


async def test_a_crash_is_retryable_and_touches_no_other_workspace(
    host, client, clock, autojump_clock
):
    other = host.client("other")
    await other.write("skill", "a", "text")
    clock.crash(1)
    with fails("actor_crashed") as crash:
        await client.push(pushed := observation("Hello"))
    assert crash.value.retryable
    assert (await other.write("skill", "a", "more")).revision == 2
    assert (await client.push(pushed)).status == "queued"


async def test_an_actor_that_was_given_up_is_replaced_at_the_next_call(
    client, clock, autojump_clock
):
    clock.crash(6)
    for _ in range(6):
        with fails("actor_crashed"):
            await client.push(observation("Hello"))
    await trio.sleep(1)
    assert (await client.push(observation("Hello"))).status == "queued"


async def test_a_workers_turn_rides_out_a_crash(host, client, clock, autojump_clock):
    async def coder(ctx):
        async with ctx.turn() as turn:
            turn.user("Hello")
            clock.crash(2)

    await (await host.spawn(coder, workspace_id="acme")).wait()
    assert (await client.status()).observations == 1


async def test_shutdown_serves_what_was_admitted_and_refuses_the_rest(data, clock):
    outcomes = []
    async with (
        trio.open_nursery() as tasks,
        memhost.open_host(data, config=PAUSED, clock=clock) as host,
    ):
        go = await clock.hold(tasks, client := host.client("acme"))
        for _ in range(10):
            tasks.start_soon(outcome, outcomes, client.push, observation("Hello"))
        await wait_all_tasks_blocked()

        async def once_shutting_down():
            await wait_all_tasks_blocked()
            await outcome(outcomes, client.push, observation("Late"))
            go.set()

        tasks.start_soon(once_shutting_down)
    assert outcomes == ["host_closed"] + ["ok"] * 10


async def test_waiters_for_the_lease_are_served_in_order_and_a_cancelled_one_only_leaves(client):
    order, scopes = [], [trio.CancelScope() for _ in range(5)]

    async def waiter(number):
        with scopes[number]:
            lease = await client.acquire(30, wait_seconds=60)
            order.append(number)
            await client.release(lease.lease_id)

    held = await client.acquire(30)
    async with trio.open_nursery() as tasks:
        for number in range(5):
            tasks.start_soon(waiter, number)
            await wait_all_tasks_blocked()
        scopes[0].cancel()
        scopes[2].cancel()
        await client.release(held.lease_id)
    assert order == [1, 3, 4]


def open_files(folder):
    links = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    return [link for link in links if link.startswith(str(folder / "workspaces"))]


needs_proc = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="counts files in /proc")


@needs_proc
async def test_an_idle_actor_stops_and_closes_its_files(data, autojump_clock):
    async with memhost.open_host(data, clock=autojump_clock.current_time) as host:
        await host.client("acme").push(observation(DECISION))
        await trio.sleep(55)
        assert host.open_workspaces == 1
        await trio.sleep(10)
        assert (host.open_workspaces, open_files(data)) == (0, [])
        assert (await host.client("acme").push(observation("Again"))).status == "queued"


@pytest.mark.slow
@needs_proc
async def test_many_workspaces_share_few_files_and_each_finishes_its_work(data):
    names, most = [f"w{number}" for number in range(60)], 0
    config = {"host": {"max_open_workspaces": 3, "shutdown_seconds": 120}}
    async with memhost.open_host(data, config=config) as host:
        for name in names:
            await host.client(name).push(observation(DECISION, workspace_id=name))
            most = max(most, len(open_files(data)))
    assert 0 < most < 40
    async with memhost.open_host(data, config=PAUSED) as host:
        assert [len(await records(host.client(name))) for name in names] == [1] * 60
    assert open_files(data) == []


async def test_more_busy_workspaces_than_slots_all_make_progress(data):
    async def busy(name):
        for _ in range(5):
            await host.client(name).push(observation("Hello", workspace_id=name))

    config = PAUSED | {"host": {"max_open_workspaces": 2}}
    async with memhost.open_host(data, config=config) as host:
        async with trio.open_nursery() as tasks:
            for name in "abcde" * 3:
                tasks.start_soon(busy, name)
        assert [(await host.client(name).status()).observations for name in "abcde"] == [15] * 5


async def test_by_default_a_decision_reaches_other_workers_within_five_seconds(
    data, autojump_clock
):
    async def lead(ctx):
        async with ctx.turn() as turn:
            turn.user(DECISION)

    async def colleague(ctx):
        await trio.sleep(5)
        return (await ctx.workspace_client.context("something else entirely")).text

    async with memhost.open_host(data, clock=autojump_clock.current_time) as host:
        await host.spawn(lead, workspace_id="acme")
        assert DECISION in await (await host.spawn(colleague, workspace_id="acme")).wait()


@pytest.mark.parametrize(
    "threshold", [{"min_entries": 2}, {"min_bytes": 800}, {"max_age_seconds": 45}]
)
async def test_each_threshold_starts_consolidation(data, threshold, autojump_clock):
    config = {"pipeline": STAGE_ONLY["pipeline"] | threshold}
    async with memhost.open_host(data, config=config, clock=autojump_clock.current_time) as host:
        client, seen = host.client("acme"), []
        for text in [DECISION, "Never push directly to main."]:
            await client.push(observation(text))
            await trio.sleep(30)
            seen.append(((await client.status()).staged, len(await records(client))))
    assert seen == [(1, 0), (0, 2)]


async def test_a_crash_shows_in_the_metrics(data, clock):
    async with (
        running_gateway(data, PAUSED, clock) as gateway,
        gateway.http(await gateway.token()) as http,
    ):
        client = gateway.host.client("acme")
        await client.push(observation("Hello"))
        clock.crash(1)
        with fails("actor_crashed"):
            await client.push(observation("Again"))
        await client.push(observation("Again"))
        assert "memhost_actor_restarts_total 1.0" in (await http.get("/metrics")).text


async def test_an_operation_of_several_steps_that_meets_the_shutdown_says_so(data):
    outcomes = []
    async with trio.open_nursery() as tasks, memhost.open_host(data, config=PAUSED) as host:
        client = host.client("acme")
        await client.push(observation("Never deploy on Fridays."))
        reflection = await client.next_reflection()
        tasks.start_soon(outcome, outcomes, client.submit_reflection, reflection.reflection_id)
        await trio.lowlevel.checkpoint()
        await trio.lowlevel.checkpoint()
    assert outcomes in (["host_closed"], ["ok"])


@pytest.mark.parametrize(("senders", "sizes"), [(40, [1, 40]), (63, [1, 31, 32])])
async def test_many_senders_are_served_in_two_halves(
    host, client, clock, monkeypatch, senders, sizes
):
    # On a slow machine the loop would count as too busy to split the batch.
    monkeypatch.setattr("memhost.store.executor._BUSY_SHARE", float("inf"))
    async with trio.open_nursery() as nursery:
        go = await clock.hold(nursery, client)
        for _ in range(senders):
            nursery.start_soon(client.push, observation("Hello"))
        await wait_all_tasks_blocked()
        go.set()
    assert sorted(host.directory.resources.counters.batch_sizes.elements()) == sizes
