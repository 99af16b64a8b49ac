"""What `status` and `doctor` say of a model that fails, and which failures cost an attempt."""

import pytest

from tests.engines.llm.scripts import decision, filing, keeps_all, write
from tests.engines.llm.test_provider_dialects import NO_TOOLS_HERE, refusal
from tests.failures import fails
from tests.models import call, fail, say

pytestmark = pytest.mark.parametrize("model", ["openai"], indirect=True)

FILES_ALL = filing(
    lambda task: [write(f"decision/d{e['id']}", e["text"], e) for e in task["entries"]]
)
UNEXPLAINED = refusal("Ask your administrator.")


async def learn(client, *numbers):
    await client.push_batch([*map(decision, numbers)])
    await client.run_pipeline(wait_seconds=0)


async def reported(client):
    trouble = (await client.status()).model_trouble
    findings = [finding.message for finding in (await client.check()).findings]
    assert [message for message in findings if "set aside" not in message] == [trouble] * bool(
        trouble
    )
    return trouble


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (UNEXPLAINED, "HTTP 400"),
        (fail("refusal"), "refused to answer"),
        (fail("overflow"), "context_overflow"),
        (say("", truncated=True), "`reply_tokens`"),
    ],
)
async def test_failing_consolidation_is_reported_until_it_works(model, modelled, reply, cause):
    model.script = lambda asked: reply if asked.tools else keeps_all(asked)
    async with modelled() as client:
        await learn(client, 1)
        model.script = lambda _: say({"candidates": []})
        await learn(client, 2)  # extraction that works says nothing about consolidation
        trouble = await reported(client)
        assert ("consolidation" in trouble, cause in trouble) == (True, True)
        assert (await client.status()).records["decision"] == 1
        model.script = FILES_ALL
        await learn(client, 3)
        assert await reported(client) is None


async def test_a_model_that_never_calls_a_tool_is_reported_at_its_third_run(model, modelled):
    async with modelled() as client:
        for number in (1, 2):
            await learn(client, number)
            assert await reported(client) is None
        await learn(client, 3)
        assert "can call tools" in await reported(client)
        await client.call("pipeline.configure", engine="rules")
        assert await reported(client) is None


@pytest.mark.parametrize(
    ("reply", "cause"), [(say("Sorry"), "JSON"), (say("", truncated=True), "`reply_tokens`")]
)
async def test_failing_extraction_is_reported_until_it_works(model, modelled, reply, cause):
    model.script = lambda _: reply
    async with modelled() as client:
        await learn(client, 1)
        trouble = await reported(client)
        assert ("extraction" in trouble, cause in trouble) == (True, True)
        model.script = FILES_ALL
        await learn(client, 2)
        assert await reported(client) is None


async def test_one_refused_turn_is_set_aside_and_the_model_is_not_blamed(model, modelled):
    model.script = lambda asked: UNEXPLAINED if "library2" in asked.text else FILES_ALL(asked)
    async with modelled() as client:
        await learn(client, 1, 2, 3)
        status = await client.status()
        assert (status.set_aside, status.records["decision"], status.model_trouble) == (1, 2, None)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (refusal("This organization has been disabled."), "disabled"),
        (UNEXPLAINED, "even harmless text"),
        (refusal("The response was filtered.", "content_filter"), "content filter"),
    ],
)
async def test_a_400_that_every_prompt_gets_is_an_outage(model, modelled, reply, cause):
    model.script = lambda _: reply
    async with modelled() as client:
        await client.push(decision(1))
        for _ in range(4):
            with fails("model_unavailable", cause):
                await client.run_pipeline(wait_seconds=0)
        status = await client.status()
        assert (status.pending, status.set_aside, status.spend.tokens) == (1, 0, 0)
        assert cause in await reported(client)
        model.script = FILES_ALL
        assert (await client.run_pipeline()).created == 1
        assert await reported(client) is None


async def test_a_model_whose_tools_need_the_responses_api_consolidates(model, modelled):
    def script(asked):
        if asked.tools and "messages" in asked.body:
            return NO_TOOLS_HERE
        if asked.tools and len(asked.messages) == 1:
            return call(("query", {"text": "library"}))
        asked.messages = asked.messages[:1]
        return FILES_ALL(asked)

    model.script = script
    model.serve("/v1/responses", "openai-responses")
    async with modelled() as client:
        await learn(client, 1)
        counts = (await client.status()).last_run.counts
        assert (counts["calls"], counts["created"], counts.get("by_rules", 0)) == (2, 1, 0)
        assert await reported(client) is None


@pytest.mark.parametrize(
    "reply", [refusal("It was filtered.", "content_filter"), refusal("Oops.", status=500)]
)
async def test_rejections_are_reported_only_for_three_turns_in_a_row(model, modelled, reply):
    model.script = lambda asked: reply if "library7" in asked.text else FILES_ALL(asked)
    async with modelled() as client:
        await learn(client, 71)
        for _ in range(2):
            await client.call("pipeline.run", retry_set_aside=True, wait_seconds=0)
        assert ((await client.status()).set_aside, await reported(client)) == (1, None)
        for number in (72, 1, 73, 74):
            await learn(client, number)
            assert await reported(client) is None
        await learn(client, 75)
        assert "fails at extraction" in await reported(client)
        await learn(client, 2)
        assert await reported(client) is None
