import anyio

from tests.builders import body, learn, made_up_key, observation, records
from tests.contract.settings import contract
from tests.failures import fails

HASHES = {"kind": "decision", "text": "Files are hashed with FNV-1a.", "quote": "use fnv1a hashes"}
TIER = {"kind": "knowledge", "text": "The account is on the free tier.", "quote": "the free tier"}


@contract
async def test_a_reflection_turns_quoted_words_into_records_and_reads_its_turns_once(world):
    client = world.client
    assert (await client.next_reflection()).reflection_id is None
    await learn(client, "use fnv1a hashes")
    await client.push(observation("we're on the free tier"))  # not extracted yet
    reflection = await client.next_reflection()
    assert reflection == await client.next_reflection()
    assert ("fnv1a" in reflection.prompt, "free tier" in reflection.prompt) == (True, True)
    invented = HASHES | {"quote": "use sha256 hashes"}
    done = await client.submit_reflection(reflection.reflection_id, [HASHES, invented, TIER])
    assert (done.accepted, [no.index for no in done.rejected]) == (2, [1])
    await client.run_pipeline()
    found = {body(record): record.sources[0].quote for record in await records(client)}
    assert found == {one["text"]: one["quote"] for one in (HASHES, TIER)}
    status = await client.status()
    assert (status.unread, status.remarks) == (0, 0)
    assert (await client.next_reflection()).reflection_id is None
    with fails("not_found", "reflection.next"):
        await client.submit_reflection(reflection.reflection_id + "0")


@contract
async def test_agents_that_reflect_at_once_double_nothing_and_lose_nothing(world):
    await learn(world.client, "use fnv1a hashes", "we're on the free tier")
    reflection, accepted = await world.client.next_reflection(), []

    async def reflect(number):
        reworded = HASHES | {"text": f"Hashes are made by routine{number}."}
        answer = [[], [reworded], [reworded, TIER]][number % 3]
        agent = world.host.client("acme", worker_id=f"agent{number}")
        accepted.append((await agent.submit_reflection(reflection.reflection_id, answer)).accepted)

    async with anyio.create_task_group() as tasks:
        for number in range(9):
            tasks.start_soon(reflect, number)
    await world.client.run_pipeline()
    assert sum(accepted) == 2
    assert sorted((r.kind, r.support) for r in await records(world.client)) == [
        ("decision", 1),
        ("knowledge", 1),
    ]


@contract
async def test_what_is_remembered_waits_for_its_turn_and_no_secret_is_kept(world):
    client, key = world.client, made_up_key()
    assert (await client.remember(**HASHES)).status == "waiting"
    await client.remember("request", f"Deploy with {key}.", f"deploy with {key}")
    await learn(client, observation("use fnv1a hashes", role="assistant"))
    assert await records(client) == []
    await learn(client, "no, use fnv1a hashes")
    [record] = await records(client)
    assert (body(record), record.sources[0].role) == (HASHES["text"], "user")
    assert (await client.status()).unconfirmed == 1
    assert key.encode() not in world.place.everything()


@contract
async def test_a_context_leaves_out_what_the_session_was_given(world):
    client = world.client
    await learn(client, "Never push to main.", "we're on the free tier, so no paid features")
    start = await client.context("", given=[])
    assert [item.kind for item in start.items] == ["request", "observation"]
    given = [item.key for item in start.items]
    assert (await client.context("push the paid features", given=given)).text == ""
    await client.write("request", start.items[0].slug, "Never push to main or to stable.")
    assert "stable" in (await client.context("push the paid features", given=given)).text
