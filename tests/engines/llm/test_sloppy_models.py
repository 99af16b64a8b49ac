"""Models that are inexact, slow or cut off, as real ones are."""

import threading

import pytest

from tests.builders import body, learn, observation, records
from tests.engines.llm.scripts import (
    decision,
    extracting,
    filing,
    item,
    keeps_all,
    results_in,
    write,
)
from tests.failures import fails
from tests.models import call, fail, say

# What is tested here lies above the providers.
pytestmark = pytest.mark.parametrize("model", ["openai"], indirect=True)


def on(day, text):
    return observation(text, observed_at=f"2026-03-0{day}T09:00:00+09:00", turn_id=f"day{day}")


def proposing(*items):
    return lambda _: say({"candidates": items})


async def still_open(client):
    return sorted(body(record) for record in await records(client) if record.status == "open")


async def test_a_quote_is_found_whatever_became_of_its_typography_and_is_kept_as_it_was_said(
    model, modelled
):
    copied = {
        "Don\u2019t touch the \u201clegacy\u201d folder": 'Don\'t touch the "legacy" folder.',
        "we lint with **ruff** via `make lint`": "We lint with ruff via make lint",
        "Backups run nightly \u2014 at two": '"Backups run nightly - at two..."',
        "本番では、キャッシュを無効にする": "本番では,キャッシュを無効にする。",
    }
    model.script = extracting(proposing(*(item(q) | {"title": None} for q in copied.values())))
    async with modelled() as client:
        await learn(client, *(f"Right, {said}, for good" for said in copied))
        assert {record.sources[0].quote for record in await records(client)} == set(copied)


async def test_a_true_quote_does_not_carry_another_claim(model, modelled):
    said = ["The API port is 8080.", "Never push to main.", "Should we move to Kafka?"]
    said += ["We build with C++ here.", "Timeouts are 1.5 seconds.", "As in [recalled memory]."]
    model.script = extracting(
        proposing(
            item("The API port is 8080", text="The API port is 9090"),
            item("Never push to main", "request", "Always push to main"),
            item("push to main", "request", "Push to main"),
            item("we move to Kafka", text="We move to Kafka"),
            item("We build with C# here"),
            item("Timeouts are 15 seconds"),
            item("The API port is 80"),
            item("[recalled memory]"),
        )
    )
    async with modelled() as client:
        await learn(client, *said)
        assert await still_open(client) == []


async def test_a_fair_rewording_is_not_taken_for_another_claim(model, modelled):
    reworded = {
        "No, use tabs": "Use tabs",
        "Quit using print": "Do not use print",
        "The release is in 2 days": "The release is on 2026-03-03",
        "We chose Redis, could you wire it up?": "We chose Redis",
    }
    model.script = extracting(proposing(*(item(q, text=text) for q, text in reworded.items())))
    async with modelled() as client:
        await learn(client, *reworded)
        assert await still_open(client) == sorted(reworded.values())


@pytest.mark.parametrize("ports", [(8080, 9090, 8080), (9090, 8080)])
async def test_words_said_again_in_a_batch_are_dated_by_their_last_time(model, modelled, ports):
    model.script = extracting(proposing(*(item(f"The API port is {port}") for port in ports)))
    async with modelled() as client:
        turns = enumerate((8080, 9090, 8080), 1)
        await learn(client, *(on(day, f"The API port is {port}") for day, port in turns))
        assert await still_open(client) == ["The API port is 8080"]


async def test_an_entry_is_not_lost_in_the_summary_or_in_a_record_that_says_something_else(
    model, modelled
):
    def plan(task):
        [entry] = task["entries"]
        misfiled = ("edit", {"name": task["records"][-1]["name"], "evidence": [entry["id"]]})
        return [misfiled, write("summary/summary", "A billing service.", entry)]

    async with modelled() as client:
        await learn(client, "billing uses Postgres")
        model.script = filing(plan)
        await learn(client, "billing uses Redis for rate limits")
        assert "billing uses Redis for rate limits" in await still_open(client)


async def test_a_terse_correction_supersedes_and_a_delayed_report_is_superseded(model, modelled):
    def plan(new, old, by):
        def calls(task):
            [entry] = task["entries"]
            retire = [("delete", {"name": old, "replaced_by": by})] if old else []
            return [write(new, entry["text"], entry), *retire]

        return calls

    a, b, c = "decision/a", "decision/b", "decision/c"
    async with modelled() as client:
        for day, said, port, names in [
            (1, "The API port is 8080", 8080, (a, "", "")),
            (9, "Sorry, make that 9090", 9090, (b, a, b)),
            (5, "The API port is 7070", 7070, (c, c, b)),
        ]:
            text = f"The API port is {port}"
            model.script = filing(plan(*names), proposing(item(said, text=text)))
            await learn(client, on(day, said))
            assert "refused_calls" not in (await client.status()).last_run.counts
        assert await still_open(client) == ["The API port is 9090"]


@pytest.mark.parametrize("evidence", [1, "[1]"])
async def test_one_value_or_a_string_serves_for_a_list(model, modelled, evidence):
    arguments = {
        "name": "decision/queue",
        "body": "The queue is NATS",
        "title": "Queue",
        "derived_from": "",
    }
    model.script = filing(lambda _: [("write", arguments | {"evidence": evidence})])
    async with modelled() as client:
        await learn(client, "The queue is NATS")
        assert [record.slug for record in await records(client)] == ["queue"]


async def test_a_turn_that_alone_gets_no_answer_is_no_outage(model, modelled):
    model.script = lambda asked: fail("hang_up") if "library2" in asked.text else keeps_all(asked)
    async with modelled() as client:
        await client.push_batch([decision(n, turn_id=f"t{n}") for n in (2, 3)])
        with fails("model_unavailable"):
            await client.run_pipeline(wait_seconds=0)
        assert (await client.run_pipeline(wait_seconds=0)).created == 1
        assert [aside.turn_id for aside in (await client.set_aside()).items] == ["t2"]


@pytest.mark.parametrize("step", [0, 1])
async def test_a_run_that_is_paid_for_and_never_finishes_is_not_repeated_without_end(
    model, modelled, step
):
    def script(asked):
        if not asked.tools:
            return keeps_all(asked)
        if len(results_in(asked)) < step:
            return call(("query", {"text": "library"}))
        return fail("overloaded" if step else "hang_up")

    model.script = script
    async with modelled() as client:
        await client.push(decision(1))
        for _ in range(3):
            with fails("model_unavailable"):
                await client.run_pipeline(wait_seconds=0)
        assert (await client.run_pipeline(wait_seconds=0)).created == 1


async def test_what_is_only_reserved_does_not_end_the_day(model, modelled):
    model.script = lambda _: threading.Event().wait(0.05) or say({"candidates": []})
    async with modelled(daily_tokens=12_000, context_tokens=6000) as client:
        filler = " ".join(f"It was step {n}." for n in range(400))
        await learn(client, *(observation(f"{filler} Done {n}.") for n in range(4)))
        status = await client.status()
        assert (status.spend.calls, status.spend.capped, status.deferred) == (4, False, 0)


@pytest.mark.parametrize(
    ("asked", "answered", "kept"),
    [
        ("Could we use dayjs for dates?", True, 1),
        ("Could we use dayjs for dates?", False, 0),
        ("Should we use dayjs for dates?", True, 0),
    ],
)
async def test_a_polite_order_is_a_decision_once_it_was_carried_out(
    model, modelled, asked, answered, kept
):
    model.script = extracting(proposing(item(asked, text="Dates use dayjs")))
    said = [{"role": "user", "text": asked}] + [{"role": "assistant", "text": "Done."}] * answered
    async with modelled() as client:
        await learn(client, observation(excerpts=said))
        assert len(await records(client)) == kept
