"""What was recalled is not learned again."""

import pytest

from tests.builders import learn, observation, records

DECISION = "We decided to keep sessions in Redis."


@pytest.fixture
async def known(client):
    await learn(client, DECISION, "Never push directly to main.")
    await client.write("knowledge", "queue", "Long ago. We chose NATS for background jobs.")
    return await records(client)


async def test_pasted_context_and_its_echo_add_nothing_in_thirty_turns(client, known):
    for number in range(30):
        text = (await client.context("sessions and jobs")).text
        echo = [text.splitlines()[2], DECISION, "We chose NATS for background jobs."][number % 3]
        excerpts = [
            {"role": "user", "text": f"{text}\nGo on."},
            {"role": "assistant", "text": echo},
        ]
        await learn(client, observation(excerpts=excerpts, session_id=f"s{number}"))
    assert await records(client) == known
    last = (await client.observations()).items[-1]
    assert [e.text for e in last.excerpts] == ["[recalled memory]\nGo on.", "[recalled memory]"]


async def test_a_block_that_lost_its_end_is_still_recognised(client, known):
    await learn(client, (await client.context("sessions")).text.removesuffix("</memhost-context>"))
    assert await records(client) == known


@pytest.mark.parametrize(
    "tool",
    [
        {"name": "MemoryQuery"},
        {"name": "mcp__memhost__read"},
        {"name": "Bash", "call": "memhost query a"},
    ],
)
async def test_a_memory_tools_result_and_a_later_paraphrase_add_nothing(client, known, tool):
    await learn(client, observation("What about sessions?", tools=[tool | {"result": DECISION}]))
    await learn(client, observation("We agreed to keep the sessions in Redis.", role="assistant"))
    assert await records(client) == known


async def test_a_worker_that_recalls_out_of_sight_does_not_echo_either(host, client, known):
    async def parrot(ctx):
        await ctx.workspace_client.context("sessions")
        async with ctx.turn() as turn:
            turn.assistant(f"{DECISION} We decided to use cursor pagination.")

    await (await host.spawn(parrot, workspace_id="acme")).wait()
    await client.run_pipeline()
    *old, new = await records(client)
    assert (old, new.title) == (known, "We decided to use cursor pagination")


async def test_a_person_who_says_it_again_still_counts(client, known):
    await learn(client, f"{(await client.context('sessions')).text}\n{DECISION}")
    assert (await client.read("decision", "keep-sessions-redis")).support == 2
