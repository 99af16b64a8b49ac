"""The cap, the slots and outages: waiting loses nothing, and nothing is paid for twice."""

import threading

import pytest
import trio

import memhost
from tests.builders import DAY, PAUSED, body, learn, observation, records, until
from tests.engines.llm.scripts import (
    decision,
    extracting,
    extractions,
    item,
    keeps_all,
    said_in,
)
from tests.failures import fails
from tests.models import Raw, fail, say

RUNNING = {"paused": False, "max_age_seconds": 0}


async def drained(client):
    async def is_drained():
        status = await client.status()
        return not (status.pending or status.staged or status.lease_expires_at) and status

    return await until(is_drained)


async def test_the_cap_is_checked_before_each_call_and_outlasts_a_restart(model, modelled):
    text = " ".join(f"Look at output {n} once more." for n in range(40))
    model.script = lambda _: say({"candidates": []})
    for _ in range(2):
        async with modelled(daily_tokens=50_000) as client:
            for _ in range(4):
                turns = [observation(text) for _ in range(50)]
                receipts = (await client.push_batch(turns)).items
                assert {receipt.status for receipt in receipts} == {"queued"}
            await client.run_pipeline()
            status, events = await client.status(), (await client.poll_events(0)).items
    assert 25_000 < status.spend.tokens == sum(asked.tokens for asked in model.requests) <= 50_000
    assert (status.spend.calls, status.spend.capped) == (len(model.requests), True)
    assert status.deferred == 400 - sum(len(said_in(asked)) for asked in model.requests)
    assert [e.reason for e in events if e.action == "model"] == ["daily_tokens_reached"]


async def test_the_rules_stand_in_and_the_model_later_replaces_their_work(model, modelled, place):
    def reworded(asked):
        kept = [text for text in said_in(asked) if "library2" not in text]
        return say(
            {"candidates": [item(text, text=text.replace("We decided to u", "U")) for text in kept]}
        )

    async def supported():
        return sorted((body(r), len(r.sources)) for r in await records(client))

    model.script = extracting(reworded)
    async with modelled(place.options | {"clock": place.clock}, daily_tokens=20_000) as client:
        model.script = lambda _: say({"candidates": []}, tokens=19_000)
        await learn(client, "What is for lunch?")
        await learn(client, decision(1), decision(1, worker_id="other"), decision(2))
        assert [count for _, count in await supported()] == [2, 1]
        assert (len(model.requests), (await client.status()).deferred) == (1, 3)

        place.clock.advance(DAY)
        model.script = extracting(reworded)
        await client.run_pipeline()
        assert await supported() == [("Use library1 for task1.", 2)]
        assert (await client.status()).deferred == 0
        calls = len(model.requests)
        await client.run_pipeline()
        assert len(model.requests) == calls


@pytest.mark.parametrize("model", ["openai"], indirect=True)
async def test_catching_up_brings_back_nothing_that_was_undone_or_deleted(model, modelled, place):
    async with modelled(place.options | {"clock": place.clock}, daily_tokens=0) as client:
        await learn(client, decision(1))
        await client.undo(run_id=(await client.status()).last_run.run_id)
        await learn(client, decision(2), decision(3))
        await client.delete("decision", "library2-task2")
        await client.configure(daily_tokens=100_000)
        assert (await client.run_pipeline()).extracted == 3
        assert [*map(body, await records(client))] == ["We decided to use library3 for task3."]


@pytest.mark.parametrize("model", ["openai"], indirect=True)
async def test_a_turn_outlasts_retention_for_the_model_and_its_record_keeps_its_slug(
    model, modelled, place
):
    def same_title(asked):
        return say(
            {"candidates": [item(said) | {"title": before.title} for said in said_in(asked)]}
        )

    model.script = extracting(same_title)
    async with modelled(place.options | {"clock": place.clock}, daily_tokens=0) as client:
        await learn(client, decision(1))
        [before] = await records(client)
        place.clock.advance(200 * DAY)
        await client.configure(daily_tokens=100_000)
        await client.push(observation("Hello"))
        assert (await client.status()).deferred == 1
        await client.run_pipeline()
        [after] = await records(client)
        assert (after.slug, after.support, after.revision) == (before.slug, 1, 3)


BROKEN = Raw(500, {"error": {"message": "Internal error"}})


@pytest.mark.parametrize("model", ["openai"], indirect=True)
async def test_an_http_500_for_one_prompt_blocks_nothing(model, modelled):
    def script(asked):
        return (
            BROKEN
            if ("library3" if asked.tools else "library2") in asked.text
            else keeps_all(asked)
        )

    model.script = script
    async with modelled() as client:
        await client.push_batch([decision(n, turn_id=f"t{n}") for n in (2, 3)])
        assert (await client.run_pipeline(wait_seconds=0)).created == 1
        assert [aside.turn_id for aside in (await client.set_aside()).items] == ["t2"]


@pytest.mark.parametrize("model", ["openai"], indirect=True)
async def test_an_http_500_for_any_prompt_is_an_outage_even_if_some_get_through(model, modelled):
    model.script = lambda asked: (
        BROKEN if "library" in asked.text or len(model.requests) % 2 else say({"candidates": []})
    )
    async with modelled() as client:
        await client.push(decision(1))
        for _ in range(5):
            with fails("model_unavailable"):
                await client.run_pipeline(wait_seconds=0)
        status = await client.status()
        assert (status.pending, status.set_aside) == (1, 0)


async def test_a_higher_cap_lets_the_model_catch_up_unasked(model, modelled):
    async with modelled(pipeline=RUNNING, daily_tokens=0) as client:
        await client.push(decision(1))
        assert ((await drained(client)).deferred, model.requests) == (1, [])
        await client.configure(daily_tokens=100_000)

        async def caught_up():
            return len(model.requests) >= 2

        await until(caught_up)
        await drained(client)
        assert [len(record.sources) for record in await records(client)] == [1]
        assert len(model.requests) == 2


async def test_a_process_without_the_model_only_ingests(model, modelled, data):
    async with modelled() as client:
        await learn(client, decision(1))
    async with memhost.open_host(data) as host:
        await host.client("acme").push(decision(2))
        with fails("model_required"):
            await host.client("acme").run_pipeline()
    async with memhost.open_host(data, config=PAUSED) as host:
        status = await host.client("acme").status()
        assert (status.engine, status.pending, status.records["decision"]) == ("model", 1, 1)
    async with modelled(pipeline=RUNNING) as client:
        assert (await drained(client)).records["decision"] == 2


@pytest.mark.slow
async def test_a_hundred_workers_share_two_slots_and_waiting_is_no_attempt(model, hosting):
    busy, overlapped = threading.Event(), threading.Event()

    def script(_):
        if model.most_at_once > 1:
            overlapped.set()
        assert busy.wait(60)
        overlapped.wait(1)  # a quick answer could be over before the next call begins
        return say({"candidates": []})

    async def work(ctx):
        for number in range(5):
            async with ctx.turn() as turn:
                turn.user(f"Turn {number} of {ctx.worker_id} is over.")

    model.script = script
    async with hosting(pipeline=RUNNING | {"attempts": 1}, concurrent_calls=2) as host:
        for worker in [await host.spawn(work, workspace_id="acme") for _ in range(100)]:
            await worker.wait()
        status = await host.client("acme").status()
        assert (status.pending, status.backlog_age_seconds is None) == (500, False)
        busy.set()
        await host.client("acme").run_pipeline()
        assert (await drained(host.client("acme"))).set_aside == 0
    said = [text for asked in model.requests for text in said_in(asked)]
    assert (len(said), len(set(said)), model.most_at_once) == (500, 500, 2)


async def test_a_quiet_workspace_does_not_wait_behind_a_flooded_ones_backlog(model, hosting):
    first_call, both_wait = threading.Event(), threading.Event()

    def script(asked):
        first_call.set()
        assert both_wait.wait(60)
        return say({"candidates": []})

    model.script = script
    async with hosting(pipeline=RUNNING, concurrent_calls=1) as host:
        flooded, quiet = host.client("acme"), host.client("quiet")
        await flooded.push_batch([decision(n, session_id=f"s{n}") for n in range(30)])
        await trio.to_thread.run_sync(first_call.wait)
        await quiet.push(observation("The quiet one is here.", workspace_id="quiet"))
        both_wait.set()
        await drained(quiet)
        await drained(flooded)
    assert ["quiet one" in asked.text for asked in model.requests].index(True) < 10


@pytest.mark.parametrize("kind", ["overloaded", "rate_limit", "unauthorized", "hang_up"])
async def test_an_outage_sets_nothing_aside_and_is_reported_once(model, modelled, kind):
    model.script = lambda _: fail(kind)
    async with modelled() as client:
        await client.push_batch([decision(1), decision(2)])
        for _ in range(5):
            with fails("model_unavailable") as caught:
                await client.run_pipeline(wait_seconds=0)
        status = await client.status()
        assert (status.pending, status.set_aside) == (2, 0)
        assert (caught.value.retryable, status.model_trouble) == (True, caught.value.message)
        assert (status.spend.tokens > 0) == (kind == "hang_up")

        model.script = keeps_all
        assert (await client.run_pipeline()).created == 2
        events = (await client.poll_events(0)).items
        assert [e.status for e in events if e.action == "model"] == ["failed", "recovered"]


async def test_an_outage_during_consolidation_keeps_the_entries_for_the_model(model, modelled):
    model.script = lambda asked: fail("overloaded") if asked.tools else keeps_all(asked)
    async with modelled() as client:
        await client.push(decision(1))
        for _ in range(5):
            with fails("model_unavailable"):
                await client.run_pipeline(wait_seconds=0)
        model.script = keeps_all
        await client.run_pipeline()
        runs = [e for e in (await client.poll_events(0)).items if e.action == "consolidation"]
        assert [(e.status, e.subject) for e in runs] == [
            ("started", "model"),
            ("failed", None),
            ("started", "model"),
            ("completed", None),
        ]
    assert len(extractions(model)) == 1


async def test_the_pipeline_comes_back_by_itself_after_an_outage(model, modelled):
    model.script = lambda asked: keeps_all(asked) if model.requests[1:] else fail("overloaded")
    async with modelled(pipeline=RUNNING) as client:
        await client.push(decision(1))
        assert (await drained(client)).records["decision"] == 1
