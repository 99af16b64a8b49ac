"""One poller serves a workspace's subscribers. The tests count its reads."""

from contextlib import contextmanager
from itertools import count

import anyio
import pytest
import trio

import memhost
from memhost.types.grants import Caller, Grant
from memhost.types.status import EventsRequest
from memhost.workspace import events
from tests.builders import PAUSED, learn, observation, until
from tests.failures import fails

_numbers = count()


@contextmanager
def counted_reads():
    reads, read = [], events._read
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(events, "_read", lambda *given: reads.append(given) or read(*given))
        yield reads


async def consolidate(client):
    """Commit two events: a consolidation starts, and completes."""
    await learn(client, f"We chose broker{next(_numbers)} for the queue.")


async def hand_off(client):
    lease = await client.acquire(60)
    await client.release(lease.lease_id)


async def follow(client, after, seen):
    async for event in client.events(after):
        seen.append(event.id)


async def ids_after(client, after):
    return [event.id for event in (await client.poll_events(after)).items]


async def test_reads_do_not_grow_with_subscribers_and_end_with_them(data, autojump_clock):
    async with memhost.open_host(data, config=PAUSED) as host:
        client = host.client("acme")
        await client.push(observation("Hello"))
        last = (await client.poll_events()).last_id
        with counted_reads() as reads:
            async with trio.open_nursery() as tasks:
                for _ in range(100):
                    tasks.start_soon(follow, client, last, [])
                    await trio.sleep(0.01)
                reads.clear()
                await trio.sleep(4)
                tasks.cancel_scope.cancel()
            assert 0 < len(reads) <= 4 / events.POLL_SECONDS + 1
            await trio.sleep(60)
            reads.clear()
            await trio.sleep(60)
            assert (reads, host.directory.resources.event_wakers) == ([], {})


@pytest.mark.parametrize("backend", ["trio", "asyncio"])
@pytest.mark.parametrize("action", ["consolidation", "erase"])
def test_a_local_commit_wakes_the_subscribers(data, monkeypatch, backend, action):
    """No scheduled read comes, and the subscriber's wait does not end, within the test."""
    monkeypatch.setattr(events, "POLL_SECONDS", 3600)
    found = []

    async def main():
        async with memhost.open_host(data, config=PAUSED) as host:
            client = host.client("acme")
            await client.push(observation("A plover"))
            last = (await client.poll_events()).last_id
            caller = Caller(Grant(workspace_id="acme", permissions=[], runtime_id="local"), "test")
            request = EventsRequest.model_construct(after=last, wait_seconds=7200)

            async def subscribe():
                found.extend((await host.directory.events.serve(caller, request)).items)

            with anyio.fail_after(30):
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(subscribe)
                    await anyio.wait_all_tasks_blocked()
                    await client.poll_events(last, wait_seconds=0.001)  # outlasts the first read
                    await (
                        consolidate(client)
                        if action == "consolidation"
                        else client.erase(text="plover")
                    )

    anyio.run(main, backend=backend)
    assert found[0].action == action


async def test_each_subscriber_gets_another_hosts_events_from_its_own_cursor(place):
    async with (
        memhost.open_host(**place.options, config=PAUSED) as here,
        memhost.open_host(**place.options, config=PAUSED) as there,
    ):
        client, other = here.client("acme"), there.client("acme")
        for _ in range(3):
            await consolidate(other)
        seen = {after: [] for after in [0, *await ids_after(client, 0)]}
        async with trio.open_nursery() as tasks:
            for after, ids in seen.items():
                tasks.start_soon(follow, client, after, ids)
            with trio.move_on_after(0.03):  # one that leaves takes nothing from the others
                await follow(client, 0, [])
            await consolidate(other)
            expected = {after: await ids_after(other, after) for after in seen}

            async def all_have_the_last():
                await client.status()
                return all(ids[-1:] == expected[0][-1:] for ids in seen.values())

            await until(all_have_the_last)
            tasks.cancel_scope.cancel()
        assert seen == expected


async def test_a_flood_of_commits_is_no_flood_of_reads(data, autojump_clock):
    async with memhost.open_host(data, config=PAUSED) as host, trio.open_nursery() as tasks:
        client = host.client("acme")
        for _ in range(10):
            tasks.start_soon(follow, client, 0, [])
        await trio.sleep(1)
        for write, rest in [
            (lambda: client.push(observation("Hello")), events.POLL_SECONDS),
            (lambda: hand_off(client), events.MIN_POLL_SECONDS),
        ]:
            with counted_reads() as reads:
                started = trio.current_time()
                for _ in range(30):
                    await write()
                # A subscriber that renews its wait, once a second, may cause a read as well.
                assert len(reads) <= (trio.current_time() - started) * (1 / rest + 2) + 2
        tasks.cancel_scope.cancel()


async def test_a_subscriber_follows_a_workspace_through_its_deletion(data, autojump_clock):
    async with memhost.open_host(data, config=PAUSED) as host:
        client = host.client("acme")
        for _ in range(3):
            await consolidate(client)
        stream = client.events((await client.poll_events()).last_id)
        await client.delete_workspace()
        await consolidate(client)
        assert (await anext(stream)).id == (await ids_after(client, 0))[0]


async def test_an_unreadable_entry_fails_only_the_subscribers_before_it(place):
    async with memhost.open_host(**place.options, config=PAUSED) as host:
        client = host.client("acme")
        await consolidate(client)
        [first, *_] = await ids_after(client, 0)
        last = (await client.poll_events()).last_id
        with place.tampering() as tx:
            tx.execute('UPDATE audit SET counts = \'{"a": "b"}\' WHERE id = ?', first)

        async def refused():
            with fails("internal_error"):
                await client.poll_events(0, wait_seconds=0.01)

        async with trio.open_nursery() as tasks:
            for _ in range(3):
                tasks.start_soon(refused)
            assert (await client.poll_events(last, wait_seconds=0.01)).last_id == last


async def test_a_damaged_file_fails_every_subscriber(host, client, data):
    (data / "workspaces").mkdir(parents=True)
    (data / "workspaces" / "acme.db").write_bytes(b"not a database" * 100)

    async def refused():
        with fails("store_unreadable"):
            await client.poll_events(0, wait_seconds=1)

    async with trio.open_nursery() as tasks:
        for _ in range(3):
            tasks.start_soon(refused)


async def test_closing_the_host_ends_the_wait(data, autojump_clock):
    async def refused(client):
        with fails("host_closed"):
            while True:
                await client.poll_events(0, wait_seconds=1)

    async with trio.open_nursery() as tasks, memhost.open_host(data, config=PAUSED) as host:
        tasks.start_soon(refused, host.client("acme"))
        await trio.sleep(0.5)
