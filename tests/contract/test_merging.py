"""`memory.merge` adds another store's records, and takes nothing from the team."""

from datetime import UTC, datetime

import pytest

import memhost
from memhost.client.paging import every
from tests.builders import learn, observation
from tests.contract.settings import contract
from tests.gateways import running_gateway

THEN = datetime(2025, 3, 1, tzinfo=UTC)
MEMBER = ["observe", "read", "write"]


def record(slug, content, kind="request", *sources):
    return {"kind": kind, "slug": slug, "content": content, "claimed_at": THEN, "sources": sources}


def said(author, **more):
    return {"quote": f"So says {author}", "author": author, "role": "user"} | more


async def outcomes(client, *records, **options):
    merged = await client.merge_records(records, **options)
    return [
        (one.outcome, one.stored_as if one.stored_as != f"{one.kind}/{one.slug}" else None)
        for one in merged.items
    ]


@contract
async def test_a_merge_rewrites_nothing_and_a_second_adds_nothing(world):
    team, ann = world.client, world.host.client("acme", permissions=MEMBER, author="Ann")
    await team.write("request", "fridays", "Never deploy on Fridays.")
    await team.write("request", "lint", "Always run the linter.")
    await team.write("knowledge", "setup", "Run make.")
    await team.write("summary", "summary", "A shop.")
    await team.write("skill", "gone", "Use the old script.")
    await team.delete("skill", "gone")
    before = await every(team.export_records)
    pushed = [
        record("deploy", "Always deploy on Fridays."),
        record("linter", "Always run the linter.", "request", said("Ann")),
        record("setup", "Run just.", "knowledge"),
        record("summary", "My shop.", "summary"),
        record("gone", "Use the old script.", "skill"),
        record("tabs", "Indent with tabs."),
    ]
    expected = [("proposed", None), ("known", "request/lint"), ("created", "knowledge/setup-2")]
    expected += [("created", "knowledge/summary-2"), ("known", None), ("created", None)]
    assert await outcomes(ann, *pushed, dry_run=True) == expected
    assert await every(team.export_records) == before
    assert await outcomes(ann, *pushed) == expected
    after = await every(team.export_records)
    assert [r.content for r in after[: len(before)]] == [r.content for r in before]
    assert [(i.slug, i.other) for i in (await team.inbox()).items] == [
        ("deploy", "request:fridays")
    ]
    assert (await team.read("request", "lint")).support == 1

    await team.reject("request", "deploy")
    await team.edit("request", "tabs", "tabs", "two tabs")
    curated = await every(team.export_records)
    assert {outcome for outcome, _ in await outcomes(ann, *pushed)} == {"known"}
    assert await every(team.export_records) == curated


@pytest.fixture
async def team_and_ann(place):
    """A gateway applies the permissions of the token, and not those of a narrowed client."""
    async with running_gateway(**place.options) as gateway:
        token = await gateway.token(MEMBER, author="Ann")
        async with memhost.open_host(url=gateway.url, token=token) as laptop:
            yield gateway.host.client("acme"), laptop.client("acme")


async def test_only_a_caller_that_may_import_speaks_for_others(team_and_ann):
    team, ann = team_and_ann
    await learn(team, observation("Hello"))
    [turn] = (await team.observations()).items
    sources = (
        said("Ann", observation_id=turn.observation_id),
        said("Bo"),
        said(None, runtime_id="x"),
    )
    others = [
        record("mine", "---\npersonal: true\nauthor: Bo\nruntime: local\n---\nI like tea."),
        record("chat", "Bo asked for help.", "episode", said("Bo")),
    ]
    locked = record("a", "---\nlocked: true\n---\nUse tabs.", "request", *sources)
    assert await outcomes(ann, locked, *others) == [("created", None), *[("refused", None)] * 2]
    own = await team.read("request", "a")
    assert (own.claimed_at, "locked" in own.metadata) == (THEN, False)
    [source] = own.sources
    assert (source.person, source.quote) == (("local", "Ann"), "So says Ann")
    assert source.observation_id != turn.observation_id

    await outcomes(team, record("b", "---\nlocked: true\n---\nWrite tests.", "request", *sources))
    whole = await team.read("request", "b")
    assert (whole.support, "locked" in whole.metadata) == (3, True)

    await team.erase(person="Ann")
    assert "Ann" not in str(await every(team.export_records))
    assert await outcomes(ann, locked) == [("known", None)]
    assert "Ann" not in str(await every(team.export_records))


@contract
async def test_a_merge_gives_no_more_authority_than_a_write(world):
    untrusted = world.host.client("acme", trusted=False)
    rule = record("a", "Use tabs.", "request", said("Ann"))
    pushed = [rule, record("d", "A plan.", "document")]
    assert await outcomes(untrusted, *pushed) == [("proposed", None), ("refused", None)]
    assert not (await world.client.read("request", "a")).sources[0].trusted
    assert await outcomes(world.client, rule | {"slug": "b"}) == [("created", None)]
