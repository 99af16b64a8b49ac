"""Heavy turns and similar statements cost in proportion, and hold up no other workspace."""

import math
import random

import pytest

import memhost
from memhost.engines.rules import consolidator, extractor
from memhost.engines.rules.language import statements
from memhost.service.ingest import observations
from memhost.service.records.reader import RecordReader
from memhost.service.staging import extraction
from memhost.store import claim_search, search, slices
from memhost.store.executor import StoreExecutor
from memhost.text.terms import query_phrases
from tests.builders import PAUSED, learn, observation, records

BEGINS_ALIKE = "Always run the integration benchmarks before merging payment changes to branch{0}."


def count_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or function(*given))
    return calls


def decisions(count):
    return " ".join(f"We decided to use tool{n} for job{n}." for n in range(count))


async def learn_each(client, sentence, numbers):
    await client.push_batch([observation(sentence.format(number)) for number in numbers])
    return await client.run_pipeline()


async def test_a_turn_is_learned_in_slices_that_count_against_its_workspace(client, monkeypatch):
    monkeypatch.setattr(slices, "SLICE_SECONDS", 0)
    costly = [
        count_calls(monkeypatch, extractor, "find_statements"),
        count_calls(monkeypatch, extraction, "ground"),
        count_calls(monkeypatch, consolidator, "_file_statement"),
        count_calls(monkeypatch, extractor.remarks, "rows_of"),
    ]
    compute, steps = StoreExecutor.compute, set()

    async def noting(threads, work, owner=""):
        before = sum(map(len, costly))
        result = await compute(threads, work, owner)
        steps.add((owner, sum(map(len, costly)) - before))
        return result

    monkeypatch.setattr(StoreExecutor, "compute", noting)
    excerpts = [{"role": "user", "text": decisions(5)}] * 3
    await learn(client, observation(excerpts=excerpts), observation(excerpts=excerpts))
    assert all(costly)
    assert steps == {("acme", 0), ("acme", 1)}
    assert [record.support for record in await records(client, "decision")] == [2] * 5


async def test_a_run_takes_fewer_turns_if_they_are_large(client, monkeypatch):
    monkeypatch.setattr(extraction, "_BATCH_BYTES", 10_000)
    staged = count_calls(monkeypatch, extraction, "_remove_pending")
    await learn_each(client, "word " * 1200, range(5))
    assert [len(batch) for _, _, batch in staged] == [2, 2, 1]


async def test_a_sentence_that_a_message_repeats_is_judged_and_staged_once(client, monkeypatch):
    judged = count_calls(monkeypatch, statements, "_judge")
    report = await learn_each(client, "We decided to keep sessions in Redis. " * 200, [0])
    assert (len(judged), report.consumed, report.created) == (1, 1, 1)


async def test_a_turns_statements_are_not_all_compared_in_full(client, monkeypatch):
    monkeypatch.setattr(consolidator, "_LATEST_QUOTES", 4)
    compared = count_calls(monkeypatch, consolidator, "is_restated")
    excerpts = [{"role": "user", "text": decisions(count)} for count in (40, 1)]
    await learn(client, observation(excerpts=excerpts))
    assert len(compared) <= 4 * 41
    assert len(await records(client, "decision")) == 40


async def test_tool_output_is_loaded_once_for_all_of_an_assistants_decisions(client, monkeypatch):
    loads = count_calls(monkeypatch, observations, "load")
    result = "We decided to use tool7 for job7."
    tool = {"name": "Read", "call": "notes.txt", "result": result, "ok": True}
    await learn(client, observation(tools=[tool]), observation(decisions(30), role="assistant"))
    assert len(loads) < 10
    learned = [record.title for record in await records(client, "decision")]
    assert result.rstrip(".") not in learned
    assert len(learned) == 29


@pytest.mark.parametrize(
    "sentence",
    [
        "Always run the suite{0} tests before merging the part{0} service.",
        BEGINS_ALIKE,
        "We decided to use port 1{0} for the api.",
        "Lesson learned: the part{0} build fails when the cache is stale.",
    ],
)
async def test_similar_statements_do_not_each_read_all_others(client, monkeypatch, sentence):
    monkeypatch.setattr(slices, "SLICE_SECONDS", math.inf)
    await learn_each(client, sentence, range(100))
    searches = count_calls(monkeypatch, search, "match_claims")
    finds = count_calls(monkeypatch, RecordReader, "find")
    score, scored = claim_search._scores, []
    monkeypatch.setattr(claim_search, "_scores", lambda *a: scored.append(score(*a)) or scored[-1])
    assert (await learn_each(client, sentence, range(100, 140))).created == 40
    assert len(searches) < 3
    assert sum(map(len, scored)) <= 10 * 100
    assert len(finds) < (200 if "port" in sentence else 100)  # a replacement is looked up too


async def test_slugs_that_begin_alike_are_numbered_in_order(client):
    await learn_each(client, BEGINS_ALIKE, range(9))
    first, *others = sorted(record.slug for record in await records(client, "request"))
    assert others == [f"{first}-{number}" for number in range(2, 10)]


async def test_many_searches_rank_as_one_does(place):
    rng, words = random.Random(0), [f"word{number}" for number in range(40)]
    weights = [1 / rank for rank in range(1, 41)]
    texts = [" ".join(rng.choices(words, weights, k=rng.randint(2, 6))) for _ in range(200)]
    async with memhost.open_host(**place.options, config=PAUSED) as host:
        await learn(host.client("acme"), "Hello.")
        with place.tampering() as tx:
            tx.full_text.add(search.STATEMENTS, list(enumerate(texts, start=1)))
            claims = claim_search.ClaimSearch()
            for phrases in map(query_phrases, texts[:60]):
                scores = claim_search._scores(tx, phrases)
                found, wanted = claims.best(tx, phrases, 8), search.match_claims(tx, phrases, 8)
                assert [*map(scores.get, found)] == pytest.approx([*map(scores.get, wanted)])
