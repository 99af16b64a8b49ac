import memhost
from tests.builders import DAY, PAUSED, learn, observation, records


def retaining(data, clock, **retention):
    return memhost.open_host(data, config=PAUSED | {"retention": retention}, clock=clock)


async def texts(client):
    return [o.excerpts[0].text for o in (await client.observations()).items]


async def test_age_removes_old_turns_but_not_unextracted_ones_or_evidence(data, clock):
    async with retaining(data, clock, observation_days=10) as host:
        client = host.client("acme")
        await learn(client, "We decided to keep sessions in Redis.")
        await client.push(observation("Still waiting"))
        clock.advance(11 * DAY)
        await client.push(observation("New"))
        assert await texts(client) == ["Still waiting", "New"]
        assert [hit.kind for hit in (await client.query("redis")).items] == ["decision"]
        assert (await records(client))[0].sources[0].quote.startswith("We decided")


async def test_size_removes_the_oldest_first_once_they_are_extracted(data, clock):
    async with retaining(data, clock, observation_bytes=2500) as host:
        client = host.client("acme")
        for number in range(6):
            await client.push(observation(f"{number} " + "word " * 180))
            clock.advance(5)
        assert len(await texts(client)) == 6
        await client.run_pipeline()
        assert [text[0] for text in await texts(client)] == ["4", "5"]
        assert (await client.status()).observations == 2


async def test_a_recent_key_outlives_its_observation(data, clock):
    async with retaining(data, clock, observation_bytes=1, idempotency_days=5) as host:
        client = host.client("acme")
        first = await client.push(pushed := observation("Hello"))
        await client.run_pipeline()
        assert await texts(client) == []
        assert (await client.push(pushed)).observation_id == first.observation_id
        clock.advance(6 * DAY)
        again = await client.push(pushed)
        assert (again.status, again.observation_id == first.observation_id) == ("queued", False)


async def test_the_audit_log_is_bounded_by_count_and_age_and_its_ids_only_rise(data, clock):
    async with retaining(data, clock, audit_entries=3, audit_days=1) as host:
        client = host.client("acme")
        await learn(client, *["Hello"] * 8)
        assert [entry.id for entry in (await client.audit()).items] == [7, 8, 9]
        clock.advance(2 * DAY)
        await learn(client, "Hello")
        assert [entry.id for entry in (await client.audit()).items] == [10]
