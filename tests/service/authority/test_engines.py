"""A plug-in engine's plan, and a client's commit, are held to the same rules as the built-in."""

from contextlib import asynccontextmanager

import pytest

import memhost
from memhost import Change, Engines
from tests.builders import PAUSED, learn, stage
from tests.service.authority.people import ALWAYS, NEVER, in_force, states, turn, waiting

RETIRED = f"---\nstatus: replaced\nreplaced_by: new\n---\n{NEVER}\n"
PLANS = {
    "replaces": [{"slug": "new", "content": ALWAYS}, {"slug": "rule", "content": RETIRED}],
    "rewrites": [{"slug": "rule", "content": ALWAYS}],
    "archives": [{"slug": "rule", "archive": True}],
}


class Obedient:
    """It does as it is told, whoever spoke."""

    plan = ()

    async def consolidate(self, entries, memory):
        return [Change(kind="request", **change) for change in self.plan]


@pytest.fixture(params=["plug-in", "commit"])
def filing(request, data, clock):
    """Gives a client, and a function that has a turn filed by a plan."""
    engine = Obedient()

    @asynccontextmanager
    async def open_client():
        engines = Engines(memhost.RULE_ENGINES.extractor, engine)
        async with memhost.open_host(data, config=PAUSED, clock=clock, engines=engines) as host:
            client = host.client("acme")

            async def file(said, plan):
                engine.plan = plan
                if request.param == "plug-in":
                    await learn(client, said)
                    return
                await stage(client, said)
                changes = [{"kind": "request", **change} for change in plan]
                await client.commit((await client.acquire(60)).lease_id, changes=changes)

            await file(turn("ann", NEVER), [{"slug": "rule", "content": NEVER}])
            yield client, file

    return open_client


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("reason", ["dispute", "untrusted", "review", "pinned"])
async def test_a_plan_without_the_authority_only_proposes(filing, plan, reason):
    async with filing() as (client, file):
        await client.configure(review=reason == "review")
        if reason == "pinned":
            await client.edit("request", "rule", metadata={"pinned": True})
        author = "bob" if reason == "dispute" else "ann"
        await file(turn(author, ALWAYS, trusted=reason != "untrusted"), PLANS[plan])
        assert await in_force(client) == [NEVER]
        proposed = [(ALWAYS, reason.replace("pinned", "dispute"), NEVER)]
        assert await waiting(client) == ([] if plan == "archives" else proposed)
        assert (await client.status()).staged == 0
        for item in (await client.inbox()).items:
            await client.approve(item.kind, item.slug)
            assert await in_force(client) == [ALWAYS]


@pytest.mark.parametrize("plan", PLANS)
async def test_a_plan_with_the_authority_is_applied_as_it_is(filing, plan):
    async with filing() as (client, file):
        await file(turn("ann", ALWAYS), PLANS[plan])
        assert await in_force(client) == ([] if plan == "archives" else [ALWAYS])
        assert await waiting(client) == []


async def test_untrusted_words_reach_neither_the_summary_nor_a_records_evidence(filing):
    async with filing() as (client, file):
        await file(turn("eve", ALWAYS, trusted=False), [{"slug": "rule"}])
        assert (await client.read("request", "rule")).support == 1
        await stage(client, turn("eve", ALWAYS, trusted=False))
        summary = {"kind": "summary", "slug": "summary", "content": ALWAYS}
        await client.commit((await client.acquire(60)).lease_id, changes=[summary])
        assert "Always" not in (await client.context("")).text
        assert await states(client) == [(NEVER, "open")]


async def test_a_plan_that_cites_only_personal_statements_makes_a_personal_record(filing):
    async with filing() as (client, file):
        await file(turn("bob", "Always reply in French."), [{"slug": "fr", "content": "French."}])
        record = await client.read("request", "fr")
        assert (record.personal, record.author) == (True, "bob")
