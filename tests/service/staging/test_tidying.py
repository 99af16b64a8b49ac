"""Hints come from dates, counts and names. Acting on them can be undone."""

import pytest

import memhost
from tests.builders import DAY, PAUSED, body, learn, observation, records, stage
from tests.cli.commands import memhost as command
from tests.engines.llm.scripts import filing, task_of, write
from tests.models import PROVIDERS, ScriptedModel

STEPS = "To release, tag the commit and push the tag."


async def consolidated(client, name, text):
    """A record of the pipeline's, with one source. It leaves the workspace untidied."""
    kind, slug = name.split("/")
    await stage(client, observation("We decided to use Redis for sessions."))
    change = {"kind": kind, "slug": slug, "content": text}
    await client.commit((await client.acquire(60)).lease_id, changes=[change])


@pytest.fixture
async def client(data, clock):
    config = PAUSED | {"tidy": {"noisy_characters": 500}}
    async with memhost.open_host(data, config=config, clock=clock) as host:
        yield host.client("acme")


async def hinted(client):
    return [(h.slug, h.reason, h.protected or h.action) for h in (await client.hints()).items]


async def slugs(client):
    return [record.slug for record in await records(client)]


async def test_a_superseded_record_is_archived_after_a_month_and_an_undo_lasts(client, clock):
    later = observation("Remember: the API port is 9090", observed_at="2026-03-09T00:00:00Z")
    await learn(client, "Remember: the API port is 8080", later)
    old, new = await slugs(client)
    clock.advance(29 * DAY)
    assert await hinted(client) == []
    clock.advance(2 * DAY)
    assert await hinted(client) == [(old, "superseded", "archive")]
    assert (await client.run_pipeline()).archived == 1
    assert await slugs(client) == [new]

    await client.undo(run_id=(await client.status()).last_run.run_id)
    clock.advance(40 * DAY)
    await client.run_pipeline()
    assert await slugs(client) == [old, new]


async def test_an_old_episode_goes_unless_it_was_written_directly_or_pinned(client, clock):
    for slug in ("plain", "pinned"):
        await consolidated(client, f"episode/{slug}", f"Fixed the {slug} test.")
    await client.edit("episode", "pinned", metadata={"pinned": True})
    await client.write("episode", "direct", "Moved the office.")
    clock.advance(181 * DAY)
    assert await hinted(client) == [
        ("plain", "outdated", "archive"),
        ("pinned", "outdated", "written directly"),
        ("direct", "outdated", "written directly"),
    ]
    await client.run_pipeline()
    assert await slugs(client) == ["pinned", "direct"]


async def test_unused_goes_by_recorded_reads_and_no_engine_removes_a_decision(data, clock):
    async def reading(*slugs):
        async with memhost.open_host(data, config=PAUSED, clock=clock) as host:
            for slug in slugs:
                await host.client("acme").read("skill", slug)

    async with memhost.open_host(data, config=PAUSED, clock=clock) as host:
        for name in ("skill/loved", "skill/read", "skill/unread", "decision/quiet"):
            await consolidated(host.client("acme"), name, f"All about {name}.")
    await reading(*["loved"] * 20)
    clock.advance(91 * DAY)
    await reading("read")
    async with memhost.open_host(data, config=PAUSED, clock=clock) as host:
        client = host.client("acme")
        assert await hinted(client) == [
            ("loved", "unused", "much used"),
            ("unread", "unused", "archive"),
            ("quiet", "unused", "review"),
        ]
        await client.run_pipeline()
        assert await slugs(client) == ["loved", "read", "quiet"]


async def test_the_rules_trim_repeats_and_merge_only_what_says_the_same(client):
    await consolidated(client, "episode/loop", "Ran the tests.\n" + "- pytest -q: failed\n" * 40)
    await consolidated(client, "skill/release-steps", STEPS)
    await consolidated(client, "skill/steps-release", STEPS.upper())
    await consolidated(client, "skill/release-step", "Ask the owner of the rota first.")
    assert [reason for _, reason, _ in await hinted(client)] == ["noisy", *["similar_slug"] * 2]
    await client.run_pipeline()
    loop, kept, merged, other = await records(client)
    assert body(loop) == "Ran the tests.\n- pytest -q: failed"
    assert (merged.replaced_by, len(kept.sources), other.status) == (kept.slug, 2, "open")
    assert (await client.run_pipeline()).model_dump(exclude_defaults=True) == {}


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_model_merges_what_takes_judgement_and_is_asked_once(data, clock, provider):
    both = f"{STEPS} Then publish the release notes."

    def merge(task):
        if "publish" not in str(task["records"]):
            return []
        names = ["skill/release-steps", "skill/steps-release"]
        retire = {"name": names[1], "replaced_by": names[0]}
        return [write(names[0], both, derived_from=names), ("delete", retire)]

    async with memhost.open_host(data, config=PAUSED, clock=clock) as host:
        for name, text in [
            ("skill/release-steps", STEPS),
            ("skill/steps-release", "Then publish the release notes."),
            ("pattern/flaky-tests", "Tests that share a port are flaky."),
            ("pattern/flaky-test", "A test that sleeps is flaky."),
        ]:
            await consolidated(host.client("acme"), name, text)
    with ScriptedModel(provider, filing(merge)) as model:
        config = PAUSED | {"model": model.settings}
        async with memhost.open_host(data, config=config, clock=clock) as host:
            client = host.client("acme")
            for _ in range(3):
                await client.run_pipeline()
            kept, merged, *left = await records(client)
    assert (body(kept), len(kept.sources), merged.replaced_by) == (both, 2, kept.slug)
    assert [record.status for record in left] == ["open", "open"]
    assert [len(task_of(asked)["hints"]) for asked in model.requests] == [2]


def test_the_command_lists_hints_with_what_protects_a_record():
    assert "nothing to tidy" in command("hints").stdout
    for slug in ("a-b", "b-a"):
        command("call", "memory.write", f'{{"kind": "skill", "slug": "{slug}", "content": "x"}}')
    assert "written directly" in command("hints").stdout
