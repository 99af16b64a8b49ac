"""memhost against a real model, for `make test-model`. Its name keeps it out of `make test`.

The model may be tiny and wrong, so nothing here depends on its judgement.
"""

import time
from collections import Counter
from contextlib import aclosing
from dataclasses import replace

import pytest
import trio

import memhost
from memhost.client.paging import every
from memhost.engines.llm.chat import ContextOverflowError, Message, Prompt, Tool, ToolCall
from memhost.engines.llm.json_reply import json_object_in
from memhost.engines.llm.providers import open_chat
from memhost.engines.llm.providers.openai import OpenAIChat
from memhost.types.settings import ModelSettings
from tests.builders import STAGE_ONLY, observation, records
from tests.models import PROVIDERS
from tests.real_model.llama import llama_server

CONTEXT_TOKENS = 4096
SMALL_TALK = [
    ("Did you have a good weekend? Mine was mostly rain.", "I hope the week is drier for you."),
    ("The coffee machine upstairs is making that noise again.", "That sounds distracting."),
    ("I am off to lunch now, back in about an hour.", "Enjoy your lunch."),
    ("My cat just walked across the keyboard, sorry about that.", "No harm done."),
]
DECISIONS = [
    ("We decided to use NATS for the job queue.", "Understood."),
    ("Decision: pin numpy below 2, because the plugin ABI breaks.", "I will pin it."),
    ("From now on, releases are cut from the stable branch.", "Noted."),
    ("We agreed to keep the audit logs for ninety days.", "I will set that."),
]
WORK = [
    ("Why does the login test fail?", "The clock in auth/clock.py gave a naive datetime."),
    ("Should lists page by offset or by cursor?", "I chose cursors, since orders keep arriving."),
    ("Get staging working again. The API port is 9090.", "Staging is healthy on the new port."),
    ("Never push to main without a review.", "I will open a pull request."),
]
TURNS = {"small-talk": SMALL_TALK, "decision": DECISIONS, "work": WORK}
QUESTION = Prompt("Be brief.", [Message("user", "Which colour is the sky?")], 60)


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama") / "server.log", CONTEXT_TOKENS) as url:
        yield {
            "base_url": url,
            "name": "local",
            "context_tokens": CONTEXT_TOKENS,
            "reply_tokens": 192,
            "concurrent_calls": 1,
            "steps": 2,
        }


@pytest.fixture(params=PROVIDERS)
async def chat(request, settings):
    """llama.cpp serves both protocols."""
    async with aclosing(open_chat(ModelSettings(provider=request.param, **settings))) as chat:
        yield chat


def closed(**properties):
    names = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **names}


@pytest.mark.parametrize("chat", ["openai"], indirect=True)  # the other ignores a schema here
@pytest.mark.parametrize(("items", "characters"), [(100, 1000), (5000, 5000)])
async def test_a_reply_follows_its_schema_or_is_marked_as_cut(chat, items, characters):
    item = closed(text={"type": "string", "maxLength": characters})
    schema = closed(colours={"type": "array", "items": item, "maxItems": items})
    completion = await chat.complete(replace(QUESTION, schema=schema))
    assert completion.truncated or list(json_object_in(completion.message.text)) == ["colours"]
    assert (await chat.complete(replace(QUESTION, schema=schema, max_tokens=4))).truncated


async def test_a_reply_stops_at_its_limit_and_a_cached_prompt_still_counts(chat):
    first, again = [await chat.complete(replace(QUESTION, max_tokens=1)) for _ in range(2)]
    assert first.truncated
    assert first.tokens == again.tokens > 10


async def test_a_history_with_a_broken_call_is_accepted(chat):
    history = [
        *QUESTION.messages,
        Message("assistant", calls=[ToolCall("call00001", "look", '{"at": ')]),
        Message("tool", "The arguments are not JSON.", answers="call00001", failed=True),
    ]
    look = Tool("look", "Look.", {"type": "object", "properties": {"at": {"type": "string"}}})
    completion = await chat.complete(replace(QUESTION, messages=history, tools=[look]))
    assert completion.tokens > 10


async def test_an_overflow_is_recognised(chat):
    with pytest.raises(ContextOverflowError):
        await chat.complete(replace(QUESTION, system="one two three " * CONTEXT_TOKENS))


def turn(session_id, user, assistant):
    excerpts = [{"role": "user", "text": user}, {"role": "assistant", "text": assistant}]
    return observation(excerpts=excerpts, session_id=session_id)


def texts_of(seen):
    return [excerpt.text for excerpt in seen.excerpts]


@pytest.fixture
def answered(monkeypatch):
    """Each prompt that got a reply, with that reply, to check the host's own counts against."""
    pairs, complete = [], OpenAIChat.complete

    async def noting(chat, prompt):
        pairs.append((prompt, completion := await complete(chat, prompt)))
        return completion

    monkeypatch.setattr(OpenAIChat, "complete", noting)
    return pairs


def config(model):
    """One attempt, since a tiny model that loops until it is cut off is slow to ask again."""
    return {"pipeline": {"paused": True, "attempts": 1}, "model": model}


def letters(text):
    """Grounding overlooks typography, so a quote is invented only if its letters are."""
    return "".join(filter(str.isalnum, text.casefold()))


async def test_a_turn_too_long_for_the_server_is_cut_until_it_fits(data, tmp_path, answered):
    story = " ".join(f"The quick brown fox jumps over dog {n}." for n in range(190))
    with llama_server(tmp_path / "server.log", 2048) as url:
        model = {"base_url": url, "name": "local", "context_tokens": 16_384, "reply_tokens": 64}
        async with memhost.open_host(data, config=config(model)) as host:
            client = host.client("acme")
            await client.push(turn("long", story, story))
            await client.run_pipeline()
            status = await client.status()
            audit = await every(client.audit, actions=["extraction"])
    assert "context_overflow" in [entry.reason for entry in audit]
    assert answered
    assert (status.pending, status.staged) == (0, 0)


async def test_a_tool_call_is_answered_and_the_loop_goes_on(data, tmp_path, answered):
    """A tiny model ends a call only under a penalty that ruins its quotes, so the rules extract."""
    async with memhost.open_host(data, config=STAGE_ONLY) as host:
        client = host.client("acme")
        await client.push(turn("queue", *DECISIONS[0]))
        with trio.fail_after(30):
            while not (await client.status()).staged:  # noqa: ASYNC110
                await trio.sleep(0.05)
    with llama_server(tmp_path / "server.log", CONTEXT_TOKENS, "--repeat-penalty", "1.2") as url:
        model = {"base_url": url, "name": "local", "reply_tokens": 192, "steps": 2}
        async with memhost.open_host(data, config=config(model)) as host:
            client = host.client("acme")
            await client.run_pipeline()
            status, kept = await client.status(), await records(client)
    assert status.staged == 0
    assert DECISIONS[0][0] in [source.quote for record in kept for source in record.sources]
    (_, first), *later = answered
    if first.truncated or not first.message.calls:
        pytest.skip("the model finished no tool call")
    if not later:  # the call filed the entry, which ends the run
        return
    results = [message.answers for message in later[0][0].messages if message.role == "tool"]
    assert results == [call.id for call in first.message.calls]


async def test_the_backlog_drains_into_records_that_stand_on_their_quotes(
    settings, data, answered, capsys
):
    started = time.monotonic()
    async with memhost.open_host(data, config=config(settings)) as host:
        client = host.client("acme")
        for name, turns in TURNS.items():
            for number, said in enumerate(turns):
                await client.push(turn(f"{name}-{number}", *said))
        await client.run_pipeline()
        status, kept = await client.status(), await records(client)
        log = {seen.observation_id: seen for seen in await every(client.observations)}
        extractions = await every(client.audit, actions=["extraction"])
        runs = await every(client.audit, actions=["consolidation"])

    replies = [reply for prompt, reply in answered if prompt.schema]
    whole = [json_object_in(reply.message.text) for reply in replies if not reply.truncated]
    quotes = [letters(item["quote"]) for reply in whole for item in reply["candidates"]]
    texts = [letters(text) for seen in log.values() for text in texts_of(seen)]
    invented = sum(not (quote and any(quote in text for text in texts)) for quote in quotes)
    staged = sum(entry.counts.get("staged", 0) for entry in extractions)
    rejected = sum(entry.invalid for entry in extractions)
    steps = [reply for prompt, reply in answered if prompt.tools]
    counts = sum((Counter(run.counts) for run in runs), Counter())
    sessions = [{source.session_id for source in record.sources} for record in kept]
    figures = {
        "observations": len(log),
        "observations set aside": status.set_aside,
        "extraction replies": len(replies),
        "extraction replies cut off": len(replies) - len(whole),
        "candidates proposed": len(quotes),
        "rejected by grounding": rejected,
        "rejected, quote in no turn": invented,
        "rejected, other reasons": rejected - invented,
        "consolidation replies": len(steps),
        "consolidation replies cut off": sum(reply.truncated for reply in steps),
        "tool calls answered": sum(len(r.message.calls) for r in steps if not r.truncated),
        "tool calls refused": counts["refused_calls"],
        "entries left to the rules": counts["by_rules"],
        "records": len(kept),
        "records from small talk": sum(any("small-talk" in s for s in of) for of in sessions),
        "calls": status.spend.calls,
        "tokens": status.spend.tokens,
        "seconds": round(time.monotonic() - started),
    }
    with capsys.disabled():
        print("", *(f"{name:>30}: {figure}" for name, figure in figures.items()), sep="\n")

    assert (status.pending, status.staged, status.deferred) == (0, 0, 0)
    # A call that fails is counted too, by an estimate.
    assert status.spend.calls >= len(answered)
    reported = sum(reply.tokens for _, reply in answered)
    failed = status.spend.calls > len(answered)
    assert status.spend.tokens >= reported if failed else status.spend.tokens == reported
    assert staged + rejected == len(quotes)
    assert rejected >= invented
    assert staged, "no candidate passed grounding, so consolidation went untested"
    assert steps
    assert kept
    for record in kept:
        assert record.sources, record.slug
        for source in record.sources:
            assert any(source.quote in text for text in texts_of(log[source.observation_id]))
