import anyio

from memhost.client.paging import every
from memhost.types.observations import Bookmark
from tests.builders import PAUSED, made_up_key, observation
from tests.contract.settings import contract
from tests.failures import fails


@contract
async def test_an_observation_comes_back_as_it_was_pushed(world):
    pushed = observation(
        excerpts=[{"role": "user", "author": "maintainer", "text": "Hello"}],
        tools=[{"name": "pytest", "call": "pytest -q", "result": "2 failed", "ok": False}],
        segments=[{"segment_id": "s1", "range": [12, 15]}],
        tickets=["T-1"],
        objectives=[],
        model={"provider": "local", "name": "small"},
        trigger="session_end",
        privacy={"extract": True, "searchable": True},
    )
    receipt = await world.client.push(pushed)
    [stored] = (await world.client.observations()).items
    assert (receipt.status, receipt.diagnostic) == ("queued", None)
    assert stored.observation_id == receipt.observation_id
    assert stored.model_dump(mode="json", include=set(pushed)) == pushed
    [entry] = (await world.client.audit()).items
    assert (entry.correlation_id, entry.subject) == (receipt.correlation_id, stored.observation_id)


@contract
async def test_a_retry_gets_the_first_id_even_with_another_time(world):
    first = await world.client.push(pushed := observation("Hello"))
    again = await world.client.push(pushed | {"observed_at": "2026-03-02T00:00:00Z"})
    assert (again.status, again.diagnostic.code) == ("accepted", "duplicate_observation")
    assert again.observation_id == first.observation_id
    assert (await world.client.status()).observations == 1


@contract
async def test_a_key_is_bound_to_its_content_within_one_worker(world):
    await world.client.push(observation("One", idempotency_key="k"))
    with fails("idempotency_conflict"):
        await world.client.push(observation("Two", idempotency_key="k"))
    other = await world.client.push(observation("Two", idempotency_key="k", worker_id="other"))
    assert other.status == "queued"


@contract
async def test_content_is_compared_after_redaction(world):
    pushed = observation(f"key {made_up_key('Aa1')}")
    first = await world.client.push(pushed)
    excerpts = [{"role": "user", "text": f"key {made_up_key('Bb2')}"}]
    again = await world.client.push(pushed | {"excerpts": excerpts})
    assert (first.redactions, again.diagnostic.code) == (1, "duplicate_observation")


@contract
async def test_one_bad_observation_fails_alone_in_its_batch(world):
    batch = [good := observation("Good"), observation("x" * 8001), good, observation("Also good")]
    receipts = (await world.client.push_batch(batch)).items
    assert [(r.status, r.diagnostic and r.diagnostic.code) for r in receipts] == [
        ("queued", None),
        ("rejected", "oversized_observation"),
        ("accepted", "duplicate_observation"),
        ("queued", None),
    ]


@contract
async def test_each_limit_is_enforced_and_audited(world):
    long = {"role": "user", "text": "word " * 1600}
    assert (await world.client.push(observation(excerpts=[long] * 8))).status == "queued"
    for oversized in [
        observation(excerpts=[{"role": "user", "text": "a"}] * 33),
        observation(tools=[{"name": "a"}] * 65),
        observation(excerpts=[long] * 9),
        observation(excerpts=[{"role": "user", "text": "語" * 8000}] * 3),
    ]:
        with fails("oversized_observation"):
            await world.client.push(oversized)
    reasons = [entry.reason for entry in (await world.client.audit()).items]
    assert reasons == [None] + ["oversized_observation"] * 4


@contract
async def test_a_malformed_observation_is_refused_with_the_field_at_fault(world):
    for fields, named in [
        ({"colour": "red"}, "colour: unknown field"),
        ({"observed_at": "2026-03-01T09:30:00"}, "observed_at.*timezone"),
        ({"excerpts": []}, "needs an excerpt or a tool summary"),
        ({"excerpts": [{"role": "system", "text": "x"}]}, "excerpts.0.role"),
        ({"workspace_id": "../x"}, "workspace_id"),
    ]:
        with fails("invalid_request", named):
            await world.client.push(observation("Hello", **fields))


@contract
async def test_a_client_reports_only_for_its_own_worker_and_workspace(world):
    client = world.host.client("acme", worker_id="coder")
    for claim in [{"worker_id": "boss"}, {"runtime_id": "elsewhere"}, {"workspace_id": "other"}]:
        with fails("unauthorized_binding"):
            await client.push(observation("Hello", **claim))
    assert (await client.push(observation("Hello"))).status == "queued"


@contract(config=PAUSED | {"limits": {"pending_observations": 2}})
async def test_a_full_backlog_refuses_before_the_acknowledgement_until_it_drains(world):
    await world.client.push(first := observation("One"))
    await world.client.push(observation("Two"))
    for _ in range(3):
        with fails("backlog_full") as refusal:
            await world.client.push(third := observation("Three"))
    assert (refusal.value.retryable, refusal.value.retry_after_seconds) == (True, 1)
    assert (await world.client.push(first)).status == "accepted"
    assert [e.reason for e in (await world.client.audit()).items].count("backlog_full") == 1
    await world.client.run_pipeline()
    assert (await world.client.push(third)).status == "queued"


@contract
async def test_privacy_keeps_a_turn_from_extraction_or_from_every_reader(world):
    client = world.client
    quiet = await client.push(observation("We chose heron.", privacy={"extract": False}))
    hidden = await client.push(observation("We chose plover.", privacy={"searchable": False}))
    await client.run_pipeline()
    assert (quiet.status, hidden.status) == ("accepted", "accepted")
    assert (await client.list()).items == []
    for query in ["heron plover", "", "."]:
        assert [hit.slug for hit in (await client.query(query)).items] == [quiet.observation_id]
    assert [o.observation_id for o in (await client.observations()).items] == [quiet.observation_id]
    assert "plover" not in (await client.context("plover")).text


@contract
async def test_nul_is_replaced_and_spoils_nothing_around_it(world):
    tools = [{"name": "l\0s", "result": "a.txt\0b.txt\0"}]
    batch = [observation("first"), observation(tools=tools), observation("third")]
    assert {r.status for r in (await world.client.push_batch(batch)).items} == {"queued"}
    tool = (await world.client.observations()).items[1].tools[0]
    assert (tool.name, tool.result) == ("l\ufffds", "a.txt\ufffdb.txt\ufffd")
    assert len((await world.client.query("first b.txt third")).items) == 3


@contract
async def test_half_an_emoji_becomes_the_replacement_character(world):
    await world.client.push(observation("build green \ud83d <|endoftext|>"))
    [hit] = (await world.client.query("build green \ud83d")).items
    assert hit.excerpt == "build green \ufffd <|endoftext|>"
    assert "|endoftext|>" in (await world.client.context("<|endoftext|>")).text
    written = await world.client.write("knowledge", "half", "green \ud83d\0")
    edited = await world.client.edit("knowledge", "half", metadata={"mood": ["\ud83d"]})
    assert (written.content, edited.metadata) == ("green \ufffd", {"mood": ["\ufffd"]})


@contract
async def test_no_field_of_an_observation_can_carry_a_secret_to_the_disk(world):
    key = made_up_key()
    await world.client.push(
        observation(
            excerpts=[{"role": "user", "author": key, "text": key}],
            tools=[{"name": key, "call": key, "result": key}],
            segments=[{"segment_id": key, "range": [1, 2]}],
            model={"provider": key, "name": key},
            **dict.fromkeys(["idempotency_key", "session_id", "turn_id"], key),
            **dict.fromkeys(["tickets", "objectives"], (key,)),
        )
    )
    await world.client.run_pipeline()
    assert len((await world.client.observations()).items) == 1
    assert b"Zq7Zq7" not in world.place.everything()


@contract
async def test_concurrent_pushes_are_all_kept_and_page_in_order(world):
    client = world.client
    async with anyio.create_task_group() as tasks:
        for number in range(120):
            tasks.start_soon(client.push, observation(str(number)))
    first = await client.observations(limit=50)
    rest = await every(client.observations, cursor=first.next_cursor)
    assert len(first.items) == 50
    assert sorted(int(o.excerpts[0].text) for o in first.items + rest) == list(range(120))
    assert (await client.observations(limit=120)).next_cursor is None


@contract
async def test_a_bookmark_is_saved_only_with_a_whole_batch(world):
    async def furthest_after(fingerprint, *batch):
        mark = Bookmark(transcript_id="log", fingerprints=[fingerprint], label="1")
        await world.client.push_batch(batch, bookmark=mark)
        return (await world.client.bookmark("log", ["aa", "bb", "cc"])).fingerprints

    assert await furthest_after("cc", observation("x " * 9000)) == []
    assert await furthest_after("bb", observation("a")) == ["bb"]
    assert await furthest_after("aa", observation("b")) == ["bb"]
