"""What a drained turn costs in statements, and how the pipeline gives way to pushes."""

import math
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest
import trio

import memhost
from memhost import RULE_ENGINES
from memhost.client.paging import every
from memhost.store import slices
from memhost.store.postgres.transaction import PostgresTransaction
from memhost.store.sqlite.transaction import SqliteTransaction
from memhost.workspace.pipeline import consolidation, pacing
from memhost.workspace.pipeline.pacing import SMALL_COMMIT
from tests.builders import PAUSED, observation, records, until
from tests.engines.llm.scripts import keeps_all
from tests.models import ScriptedModel

AT_ONCE = {"pipeline": {"min_entries": 1}}


@pytest.fixture
def pushes_go_on(monkeypatch):
    """After one push, the pipeline takes it that more are coming, however slow the machine."""
    monkeypatch.setattr(pacing, "_QUIET_SECONDS", 10**9)


def task(number, **fields):
    tool = {"name": "Edit", "call": f'{{"path": "src/part{number}.py"}}', "result": "", "ok": True}
    text = f"Repair the parser of format{number} invoices"
    return observation(text, **{"session_id": f"s{number}", "tools": [tool]} | fields)


async def drained(client):
    async def is_idle():
        status = await client.status()
        return not status.pending and not status.staged

    await until(is_idle)


async def commit_sizes(client):
    """How many turns each commit of extraction took, and how many entries each run consumed."""
    log = await every(client.audit, actions=["extraction", "consolidation"])
    return [
        [entry.counts[name] for entry in log if name in entry.counts]
        for name in ("observations", "consumed")
    ]


async def test_draining_takes_less_than_a_statement_for_each_turn(place, monkeypatch):
    monkeypatch.setattr(slices, "SLICE_SECONDS", math.inf)  # their number depends on the machine
    statements = []

    def counted(rows):
        return lambda tx, sql, *values: statements.append(sql) or rows(tx, sql, *values)

    for transaction in (SqliteTransaction, PostgresTransaction):
        monkeypatch.setattr(transaction, "rows", counted(transaction.rows))
    async with memhost.open_host(**place.options, config=PAUSED) as host:
        client, costs = host.client("acme"), []

        async def drain(turns):
            await client.push_batch(turns)
            statements.clear()
            report = await client.run_pipeline()
            costs.append(len(statements))
            return report

        await drain([task(1000)])
        assert (await drain([task(n) for n in range(20)])).created == 20
        assert (await drain([task(n) for n in range(20, 220)])).created == 200
        more = [task(n + 500, session_id=f"s{n}") for n in range(200)]
        go_on = [{"role": "user", "text": "continue"}]
        assert (await drain([turn | {"excerpts": go_on} for turn in more])).updated == 200
    _, few, many, updates = costs
    assert many <= few + 30  # for 180 more turns; a periodic sweep may fall within them
    assert max(many, updates) < 200


@pytest.mark.usefixtures("pushes_go_on")
async def test_commits_are_small_while_pushes_arrive(place):
    async with memhost.open_host(**place.options, config=AT_ONCE) as host:
        client = host.client("acme")
        await client.push_batch([task(n) for n in range(100)])
        await drained(client)
        for sizes in await commit_sizes(client):
            assert (max(sizes), sum(sizes)) == (SMALL_COMMIT, 100)


async def test_commits_are_large_but_bounded_once_pushes_have_stopped(client):
    for start in (0, 150):
        await client.push_batch([task(n) for n in range(start, start + 150)])
    await client.run_pipeline()
    assert await commit_sizes(client) == [[256, 44], [256, 44]]


@pytest.mark.usefixtures("pushes_go_on")
@pytest.mark.parametrize(("limit", "largest"), [(1000, SMALL_COMMIT), (150, 100)])
async def test_the_pipeline_stops_giving_way_before_pushes_are_refused(
    data, monkeypatch, limit, largest
):
    monkeypatch.setattr(pacing.Pacer, "forget_pushes", lambda _: None)
    config = PAUSED | {"limits": {"pending_observations": limit}}
    async with memhost.open_host(data, config=config) as host:
        client = host.client("acme")
        await client.push_batch([task(n) for n in range(100)])
        await client.run_pipeline()
        assert [*map(max, await commit_sizes(client))] == [largest, largest]


async def test_a_backlog_drains_under_endless_pushes(data):
    async def keep_pushing():
        while True:
            await client.push(observation("Hello", session_id="chat"))

    async def all_are_filed():
        return (await client.status()).records.get("episode") == 80

    async with memhost.open_host(data, config=AT_ONCE) as host, trio.open_nursery() as pushers:
        client = host.client("acme")
        await client.push_batch([task(n) for n in range(80)])
        for _ in range(4):
            pushers.start_soon(keep_pushing)
        with trio.fail_after(120):
            await until(all_are_filed)
        pushers.cancel_scope.cancel()


def mixed_turns(seed):
    """Repeats and reversals, a task of many parts, and a refusal that falls across two commits."""
    rng = random.Random(seed)
    turns = [task(n, session_id="long", turn_id="long") for n in range(70)]
    for number in range(60):
        rule = f"{rng.choice(['Always', 'Never'])} use {rng.choice(['tabs', 'mocks', 'rebase'])}"
        at = f"2026-03-01T10:{number:02}:00Z"
        said = observation(f"{rule} in the backend.", session_id=f"r{number}", observed_at=at)
        turns.append(said)
    rng.shuffle(turns)
    turns[SMALL_COMMIT - 1 : SMALL_COMMIT - 1] = [
        observation("We decided to use Redis for the sessions.", role="assistant"),
        observation("No, that's wrong."),
    ]
    return turns


@pytest.mark.usefixtures("pushes_go_on")
@pytest.mark.parametrize("seed", range(3))
async def test_small_commits_make_the_same_records(tmp_path, seed):
    turns, results = mixed_turns(seed), []
    for name, config in (("whole", PAUSED), ("small", AT_ONCE)):
        async with memhost.open_host(tmp_path / name, config=config) as host:
            client = host.client("acme")
            await client.push_batch(turns)
            await (client.run_pipeline() if name == "whole" else drained(client))
            assert (len((await commit_sizes(client))[1]) == 1) == (name == "whole")
            assert not (await client.list(deleted=True)).items
            found = await records(client)
            results.append({(r.kind, r.slug): (r.content, r.support, r.sources) for r in found})
    assert results[0] == results[1]
    assert {kind for kind, _ in results[0]} == {"request", "episode"}


@pytest.mark.usefixtures("pushes_go_on")
async def test_pushes_do_not_shrink_a_plug_in_engines_batches(data):
    sizes = []

    def noting(method):
        async def call(batch, memory):
            sizes.append(len(batch))
            return await method(batch, memory)

        return call

    engines = replace(
        RULE_ENGINES,
        extractor=SimpleNamespace(extract=noting(RULE_ENGINES.extractor.extract)),
        consolidator=SimpleNamespace(consolidate=noting(RULE_ENGINES.consolidator.consolidate)),
    )
    async with memhost.open_host(data, config=AT_ONCE, engines=engines) as host:
        await host.client("acme").push_batch([task(n) for n in range(100)])
        await drained(host.client("acme"))
    assert sizes == [100, 100]


@pytest.mark.usefixtures("pushes_go_on")
async def test_pushes_add_no_calls_to_an_llm(tmp_path, monkeypatch):
    monkeypatch.setattr(consolidation, "SMALL_COMMIT", 4)  # fewer than an LLM is ever given
    turns = [observation(f"We decided to use library{n} for task{n}.") for n in range(20)]
    results = []
    for name, config in (("paused", PAUSED), ("pushed", AT_ONCE)):
        with ScriptedModel("openai", keeps_all) as model:
            config = config | {"model": model.settings}
            async with memhost.open_host(tmp_path / name, config=config) as host:
                client = host.client("acme")
                await client.push_batch(turns)
                await (client.run_pipeline() if name == "paused" else drained(client))
                results.append((len(model.requests), await commit_sizes(client)))
    assert results[0] == results[1]
    assert results[1][1] == [[20], [20]]


async def test_each_run_of_the_rules_is_audited_as_started_once_before_it_ends(place):
    async with memhost.open_host(**place.options, config=AT_ONCE) as host:
        client = host.client("acme")
        await client.push_batch([task(n) for n in range(100)])
        await drained(client)
        log = await every(client.audit, actions=["consolidation"])
    runs = {entry.run_id for entry in log if entry.run_id}
    assert runs
    for run_id in runs:
        start, end = (entry for entry in log if entry.run_id == run_id)
        assert (start.status, start.counts["entries"]) == ("started", end.counts["consumed"])
