from contextlib import suppress

import anyio

from memhost import MemhostError
from tests.builders import STAGE_ONLY, observation, records, stage, until
from tests.contract.settings import contract
from tests.failures import fails


async def push_and_await_extraction(client, text):
    before = (await client.status()).staged
    await client.push(observation(text))

    async def staged():
        return (await client.status()).staged > before

    await until(staged)


@contract
async def test_one_holder_at_a_time_with_rising_tokens(world):
    first = await world.client.acquire(30)
    with fails("consolidation_lock_conflict") as conflict:
        await world.client.acquire(30)
    await world.client.release(first.lease_id)
    second = await world.client.acquire(30)
    assert (conflict.value.retryable, first.entries) == (True, [])
    assert second.fencing_token > first.fencing_token


@contract
async def test_an_expired_holder_can_do_nothing_more(world):
    client = world.client
    old = await client.acquire(30)
    world.clock.advance(29)
    await client.renew(old.lease_id)
    world.clock.advance(29)
    assert (await client.status()).lease_expires_at is not None
    world.clock.advance(1)
    for _ in ["before a successor", "after one"]:
        for attempt in (client.renew, client.release, client.commit):
            with fails("stale_lease"):
                await attempt(old.lease_id)
        with suppress(MemhostError):
            await client.acquire(30)


@contract
async def test_a_waiter_gives_up_after_its_time(world):
    await world.client.acquire(30)
    with fails("consolidation_lock_conflict"):
        await world.client.acquire(30, wait_seconds=0.01)


@contract
async def test_contenders_never_overlap(world):
    client, holders, tokens = world.client, [], []

    async def contend():
        lease = await client.acquire(30, wait_seconds=60)
        holders.append(lease)
        await client.status()
        assert holders == [lease]
        tokens.append(holders.pop().fencing_token)
        await client.release(lease.lease_id)

    async with anyio.create_task_group() as tasks:
        for _ in range(15):
            tasks.start_soon(contend)
    assert tokens == list(range(1, 16))


@contract
async def test_waiters_are_served_in_order_and_a_cancelled_one_only_loses_its_place(world):
    client, served = world.client, []
    scopes = [anyio.CancelScope() for _ in range(5)]

    async def wait_in_line(number):
        with scopes[number]:
            lease = await client.acquire(30, wait_seconds=60)
            served.append(number)
            await client.release(lease.lease_id)

    held = await client.acquire(30)
    async with anyio.create_task_group() as tasks:
        for number in range(5):
            tasks.start_soon(wait_in_line, number)
            await client.status()
        scopes[2].cancel()
        await client.release(held.lease_id)
    assert served == [0, 1, 3, 4]


@contract(config=STAGE_ONLY)
async def test_a_commit_consumes_its_snapshot_and_leaves_later_entries(world):
    client = world.client
    await push_and_await_extraction(client, "We decided to keep sessions in Redis.")
    lease = await client.acquire(30)
    await push_and_await_extraction(client, "Never push directly to main.")
    change = {"kind": "decision", "slug": "sessions", "content": "Sessions are in Redis."}
    done = await client.commit(lease.lease_id, changes=[change])
    [record] = await records(client)
    assert (done.consumed, done.created) == (1, 1)
    assert [source.quote for source in record.sources] == ["We decided to keep sessions in Redis."]
    assert [entry.candidate.kind for entry in (await client.acquire(30)).entries] == ["request"]


@contract
async def test_a_refused_commit_changes_nothing_and_keeps_the_lease(world):
    client = world.client
    await stage(client, observation("We decided to use cursor pagination.", role="assistant"))
    lease = await client.acquire(30)
    await client.write("knowledge", "edited", "meanwhile")
    [entry] = lease.entries
    good = {"kind": "decision", "slug": "paging", "content": "Cursors."}
    refusals = [
        (
            "revision_conflict",
            {"kind": "knowledge", "slug": "edited", "content": "x", "expected_revision": 0},
        ),
        ("lint_failed", good | {"slug": "Bad Slug"}),
        ("lint_failed", good | {"slug": "unsourced", "evidence": []}),
        ("lint_failed", good | {"kind": "request"}),
        ("invalid_request", good | {"evidence": [entry.entry_id + 1]}),
        ("invalid_request", good | {"sources": [{"quote": "forged"}]}),
    ]
    for code, bad in refusals:
        with fails(code):
            await client.commit(lease.lease_id, changes=[good, bad])
    with fails("invalid_request", "outside the lease"):
        await client.commit(lease.lease_id, consumed=[entry.entry_id + 1])
    assert [record.slug for record in await records(client)] == ["edited"]

    archive = {"kind": "knowledge", "slug": "edited", "archive": True}
    assert (await client.commit(lease.lease_id, changes=[good, archive])).archived == 1
    assert (await client.restore("knowledge", "edited")).content == "meanwhile"


@contract
async def test_the_pipeline_reports_a_lease_that_someone_else_holds(world):
    await world.client.push(observation("We decided to keep sessions in Redis."))
    await world.client.acquire(30)
    with fails("consolidation_lock_conflict"):
        await world.client.run_pipeline(wait_seconds=0)
    world.clock.advance(30)
    assert (await world.client.run_pipeline()).created == 1


@contract
async def test_a_record_that_one_commit_changes_twice_is_indexed_as_it_ends(world):
    client = world.client
    await stage(client, observation("We decided to keep sessions in Redis."))

    def change(slug, content=None):
        return {"kind": "decision", "slug": slug, "content": content, "archive": not content}

    for slug in ("old", "gone", "back"):
        await client.write("decision", slug, "Use walruses.")
    changes = [
        *(change("old", "Use badgers."), change("old", "Use otters.")),
        *(change("new", "Use badgers."), change("new", "Use otters.")),
        *(change("gone", "Use badgers."), change("gone")),
        *(change("brief", "Use badgers."), change("brief")),
        *(change("back"), change("back", "Use otters.")),
    ]
    await client.commit((await client.acquire(30)).lease_id, changes=changes)
    for word, slugs in {
        "walruses": set(),
        "badgers": set(),
        "otters": {"old", "new", "back"},
    }.items():
        assert {hit.slug for hit in (await client.query(word, kinds=["decision"])).items} == slugs
    assert (await client.check()).findings == []


@contract
async def test_a_release_that_fails_lets_no_waiter_in_and_expiry_does(world):
    client, granted = world.client, []

    async def wait_in_line():
        granted.append(await client.acquire(30, wait_seconds=60))

    stale = await client.acquire(30)
    await client.release(stale.lease_id)
    held = await client.acquire(30)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(wait_in_line)
        await client.status()
        with fails("stale_lease"):
            await client.release(stale.lease_id)
        await client.renew(held.lease_id)
        assert not granted
        world.clock.advance(31)
    assert granted[0].fencing_token == held.fencing_token + 1
