"""Text that the pipeline forms or is handed is redacted before staging and before a record."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

import memhost
from memhost import RULE_ENGINES, Candidate, Change, Proposal
from memhost.redaction.redactor import Redactor
from tests.builders import PAUSED, body, bytes_in, learn, made_up_key, observation, records, stage
from tests.failures import fails

DECISION = "We decided to use the bluebird cluster for billing."


def hiding(*patterns):
    return PAUSED | {"redaction": {"patterns": patterns}}


def engines(stage, **methods):
    return replace(RULE_ENGINES, **{stage: SimpleNamespace(**methods)})


@pytest.mark.parametrize(
    ("pattern", "turn"),
    [
        pytest.param(
            "bluebird cluster", observation(DECISION.replace("d c", "d   c")), id="spaces joined"
        ),
        pytest.param(
            "bluebird cluster",
            observation(DECISION.replace("bluebird", "**bluebird**")),
            id="emphasis removed",
        ),
        pytest.param(
            "bluebird…",
            observation(DECISION.replace("use", "use " + "big " * 16).replace("cl", "clcl" * 3)),
            id="title cut",
        ),
    ],
)
async def test_a_secret_that_the_rules_form_is_not_staged(data, pattern, turn):
    async with memhost.open_host(data, config=hiding(pattern)) as host:
        await stage(host.client("acme"), turn)
        [listed] = (await host.client("acme").staging()).items
        assert "<redacted>" in listed.entry.candidate.title
        await host.client("acme").run_pipeline()
        [record] = await records(host.client("acme"))
    assert pattern not in listed.entry.candidate.model_dump_json() + record.content


async def test_a_secret_that_forms_only_in_the_rendered_record_is_redacted(data):
    async def extract(batch, memory):
        return [Proposal(Candidate(kind="decision", title="bluebird", text="Use it.", quote="We"))]

    plugged = engines("extractor", extract=extract)
    async with memhost.open_host(data, config=hiding("title: blue.*"), engines=plugged) as host:
        await learn(host.client("acme"), DECISION)
    assert b"title: bluebird" not in bytes_in(data)


@pytest.mark.parametrize("already_staged", [False, True])
async def test_a_pattern_added_after_the_turn_was_stored_applies_to_its_record(
    data, already_staged
):
    async with memhost.open_host(data, config=PAUSED) as host:
        client, turn = host.client("acme"), observation(DECISION)
        await (stage(client, turn) if already_staged else client.push(turn))
    async with memhost.open_host(data, config=hiding("bluebird cluster")) as host:
        await host.client("acme").run_pipeline()
        [record] = await records(host.client("acme"))
    assert body(record) == "We decided to use the <redacted> for billing."
    assert "bluebird cluster" not in record.content


@pytest.mark.parametrize("by", ["an engine", "a caller"])
async def test_a_plans_own_text_is_redacted_and_its_slug_checked(data, by):
    plan = [Change(kind="decision", slug=made_up_key("zq7"), content="Fine.")]

    async def consolidate(entries, memory):
        return plan

    plugged = engines("consolidator", consolidate=consolidate)
    async with memhost.open_host(data, config=PAUSED, engines=plugged) as host:
        client = host.client("acme")
        await stage(client, observation(DECISION))
        if by == "a caller":
            lease = await client.acquire(60)
            with fails("lint_failed"):
                await client.commit(lease.lease_id, changes=plan)
        else:
            assert not (await client.run_pipeline()).created
        plan[:] = [Change(kind="decision", slug="key", content=f"Use {made_up_key()}")]
        if by == "a caller":
            await client.commit(lease.lease_id, changes=plan)
        else:
            await client.run_pipeline(retry_set_aside=True)
        assert [body(record) for record in await records(client)] == ["Use <redacted>"]
    assert b"zq7zq7" not in bytes_in(data).lower()


async def test_a_records_text_is_redacted_once(client, monkeypatch):
    await client.push(observation(DECISION))
    redacted, redact = [], Redactor.redact
    monkeypatch.setattr(
        Redactor, "redact", lambda r, text: redacted.append(text) or redact(r, text)
    )
    await client.run_pipeline()
    [record] = await records(client)
    assert [text for text in redacted if "bluebird" in text] == [record.content]
