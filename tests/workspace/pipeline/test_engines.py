"""What the backend does with whatever an engine proposes, however slowly or wrongly."""

from contextlib import asynccontextmanager
from dataclasses import replace
from types import SimpleNamespace

import apsw
import pytest
import trio

import memhost
from memhost import RULE_ENGINES, Candidate, Change, Code, MemhostError, Proposal
from tests.builders import PAUSED, body, learn, made_up_key, observation, records
from tests.failures import fails


@pytest.fixture
def with_engine(data):
    @asynccontextmanager
    async def open_client(config=PAUSED, **methods):
        clock = trio.lowlevel.current_clock().current_time
        stage = "extractor" if "extract" in methods else "consolidator"
        engines = replace(RULE_ENGINES, **{stage: SimpleNamespace(**methods)})
        async with memhost.open_host(data, config=config, engines=engines, clock=clock) as host:
            yield host.client("acme")

    return open_client


def decisions(count):
    return [f"We decided to use library{n} for task{n}." for n in range(count)]


async def test_no_quote_no_record_and_an_engines_own_words_are_cleaned(with_engine):
    async def extract(batch, memory):
        text = f"green \ud83d {made_up_key()}"
        return [
            Proposal(Candidate(kind=kind, title="Build", text=text, quote=quote))
            for kind, quote in [
                ("pattern", "build"),
                ("decision", "invented"),
                ("request", "build"),
            ]
        ]

    async with with_engine(extract=extract) as client:
        await learn(
            client, "Hello", observation("the build is green", role="assistant", worker_id="b")
        )
        [record] = await records(client)
        assert (body(record), record.sources[0].worker_id) == ("green \ufffd <redacted>", "b")
        [entry] = (await client.audit(actions=["extraction"])).items
        assert (entry.reason, entry.invalid) == ("invalid_extracted_payload", 2)


async def test_an_observation_that_breaks_the_engine_is_set_aside_alone(with_engine, caplog):
    poison = ["library6"]

    async def extract(batch, memory):
        if any(word in p.observation.excerpts[0].text for p in batch for word in poison):
            raise ValueError(batch[0].observation.excerpts[0].text)
        return await RULE_ENGINES.extractor.extract(batch, memory)

    async with with_engine(extract=extract) as client:
        await learn(client, *decisions(10))
        assert (len(await records(client)), (await client.status()).set_aside) == (9, 1)
        poison.clear()
        assert (await client.run_pipeline(retry_set_aside=True)).created == 1
    assert "ValueError" in caplog.text
    assert "library6" not in caplog.text


async def test_an_outage_is_waited_out_and_sets_nothing_aside(with_engine, autojump_clock):
    async def extract(batch, memory):
        if trio.current_time() < 20:
            raise MemhostError(Code.STORE_UNAVAILABLE, "down")
        return await RULE_ENGINES.extractor.extract(batch, memory)

    async with with_engine({}, extract=extract) as client:
        await client.push(observation(decisions(1)[0]))
        await trio.sleep(45)
        assert len(await records(client)) == 1


async def test_a_slow_plan_blocks_no_write_keeps_its_lease_and_is_made_again_if_stale(
    with_engine, autojump_clock, nursery
):
    plans = []

    async def consolidate(entries, memory):
        record = await memory.look(lambda reader: reader.get("skill", "deploy"))
        plans.append(record.revision)
        await trio.sleep(100)
        content = f"{record.content} planned"
        return [
            Change(kind="skill", slug="deploy", content=content, expected_revision=record.revision)
        ]

    async with with_engine(consolidate=consolidate) as client, trio.open_nursery() as tasks:
        await client.write("skill", "deploy", "one")
        tasks.start_soon(learn, client, *decisions(1))
        await trio.sleep(50)
        await client.write("skill", "deploy", "two")
        with fails("consolidation_lock_conflict"):
            await client.acquire(1)
        assert trio.current_time() < 100
        await trio.sleep(200)
        assert (plans, (await client.read("skill", "deploy")).content) == ([1, 2], "two planned")


async def test_a_failed_run_frees_the_lease_keeps_its_entries_and_says_so(with_engine):
    async def consolidate(entries, memory):
        raise KeyError

    async with with_engine(consolidate=consolidate) as client:
        with fails("internal_error"):
            await learn(client, *decisions(2))
        status = await client.status()
        assert (status.staged, status.lease_expires_at, status.last_run.status) == (
            2,
            None,
            "failed",
        )


async def test_an_entry_that_makes_no_valid_record_blocks_no_other(with_engine):
    async def consolidate(entries, memory):
        changes = await RULE_ENGINES.consolidator.consolidate(entries, memory)
        return [c.model_copy(update={"slug": c.slug.replace("library2", "BAD")}) for c in changes]

    async with with_engine(consolidate=consolidate) as client:
        await learn(client, *decisions(5))
        assert (len(await records(client)), (await client.status()).invalid) == (4, 1)


async def test_a_staging_entry_that_does_not_parse_is_counted_and_left(client, data):
    await learn(client, "Hello")
    other = apsw.Connection(str(data / "workspaces" / "acme.db"))
    other.execute("INSERT INTO staging (staged_at, size, entry) VALUES (0, 1, '{\"old\": 1')")
    other.close()
    await learn(client, *decisions(2))
    status = await client.status()
    assert (status.records["decision"], status.staged, status.invalid) == (2, 0, 1)


async def test_a_cancelled_run_gives_the_lease_back(with_engine):
    async def consolidate(entries, memory):
        scope.cancel()
        await trio.sleep_forever()

    async with with_engine(consolidate=consolidate) as client:
        with trio.CancelScope() as scope:
            await learn(client, *decisions(1))
        assert len((await client.acquire(1)).entries) == 1
