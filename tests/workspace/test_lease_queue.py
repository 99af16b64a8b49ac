"""Who gets the lease next, within one host and between two."""

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

import memhost
from memhost.workspace import lease_queue
from tests.builders import PAUSED, until_waiting
from tests.failures import fails


@pytest.fixture
async def hosts(place):
    options = place.options | {"config": PAUSED, "clock": place.clock}
    async with memhost.open_host(**options) as one, memhost.open_host(**options) as other:
        yield one, other


async def wait_for_lease(host):
    return await host.client("acme").acquire(600, wait_seconds=60)


async def test_a_release_and_the_next_grant_are_one_transaction(hosts, mock_clock):
    host, _ = hosts
    client, sizes = host.client("acme"), host.directory.resources.counters.batch_sizes
    held = await client.acquire(30)
    async with trio.open_nursery() as tasks:
        tasks.start_soon(wait_for_lease, host)
        await wait_all_tasks_blocked()
        sizes.clear()
        await client.release(held.lease_id)
    assert sizes == {2: 1}


async def test_a_host_gives_way_to_an_earlier_waiter_of_another(hosts, place, monkeypatch):
    monkeypatch.setattr(lease_queue, "_PLACE_SECONDS", 60)
    (one, other), served = hosts, []

    async def take_turn(host, name):
        lease = await wait_for_lease(host)
        served.append(name)
        await host.client("acme").release(lease.lease_id)

    held = await wait_for_lease(one)
    async with trio.open_nursery() as tasks:
        tasks.start_soon(take_turn, one, "first")
        await until_waiting(one, 1)
        place.clock.advance(1)
        tasks.start_soon(take_turn, other, "elsewhere")
        await until_waiting(one, 2)
        place.clock.advance(30)
        for _ in range(3):
            tasks.start_soon(take_turn, one, "later")
        await one.client("acme").renew(held.lease_id)
        await one.client("acme").release(held.lease_id)
    assert served == ["first", "elsewhere", "later", "later", "later"]


@pytest.mark.parametrize("ending", ["dead", "cancelled"])
async def test_a_waiters_place_ends_with_it(hosts, place, mock_clock, ending):
    """The hosts' clock stands still, so the waiter never polls, as if its process had died."""
    one, other = hosts
    client = one.client("acme")
    held = await client.acquire(30)
    async with trio.open_nursery() as tasks:
        tasks.start_soon(wait_for_lease, other)
        await until_waiting(one)
        await client.release(held.lease_id)
        place.clock.advance(0.5)
        with fails("consolidation_lock_conflict"):
            await client.acquire(30)
        if ending == "dead":
            place.clock.advance(0.5)
            assert (await client.acquire(30)).fencing_token == 2
        tasks.cancel_scope.cancel()
    if ending == "cancelled":
        await until_waiting(one, 0)
        assert (await client.acquire(30)).fencing_token == 2
