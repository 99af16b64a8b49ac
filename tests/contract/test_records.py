import anyio

from memhost import MemhostError
from tests.builders import made_up_key, observation
from tests.contract.settings import contract
from tests.failures import fails

NOTE = """---
title: "Cache: when to flush"
type: guide
tags: [ops, "#cache"]
priority: 2
---
- [rule] Flush after a deploy #ops (always)
- depends_on [[Redis]]
"""


@contract
async def test_a_written_record_reads_back_parsed(world):
    written = await world.client.write("knowledge", "ops/cache", NOTE)
    record = await world.client.read("knowledge", "ops/cache")
    assert record.model_dump() == written.model_dump(exclude={"warnings"})
    assert (record.title, record.type, record.tags) == (
        "Cache: when to flush",
        "guide",
        ["ops", "cache"],
    )
    assert (record.content, record.revision, record.status) == (NOTE, 1, "open")
    assert record.metadata["priority"] == "2"
    assert [(f.category, f.tags, f.context) for f in record.facts] == [("rule", ["ops"], "always")]
    assert [(r.type, r.target) for r in record.relations] == [("depends_on", "Redis")]


@contract
async def test_a_note_saved_on_windows_is_the_same_note(world):
    record = await world.client.write("knowledge", "a", "\ufeff" + NOTE.replace("\n", "\r\n"))
    assert record.content == NOTE


@contract
async def test_expected_revision_guards_every_change(world):
    client = world.client
    await client.write("knowledge", "a", "one", expected_revision=0)
    with fails("revision_conflict", "at revision 1"):
        await client.write("knowledge", "a", "two", expected_revision=0)
    with fails("revision_conflict"):
        await client.edit("knowledge", "a", "one", "two", expected_revision=2)
    with fails("revision_conflict"):
        await client.delete("knowledge", "a", expected_revision=2)
    with fails("revision_conflict", "does not exist"):
        await client.write("knowledge", "b", "two", expected_revision=1)
    assert (await client.edit("knowledge", "a", "one", "two", expected_revision=1)).revision == 2


@contract
async def test_writers_that_retry_on_conflict_lose_no_update(world):
    client = world.client
    await client.write("knowledge", "counter", "0")

    async def increment():
        while True:
            read = await client.read("knowledge", "counter")
            try:
                next_ = str(int(read.content) + 1)
                return await client.write(
                    "knowledge", "counter", next_, expected_revision=read.revision
                )
            except MemhostError as error:
                if error.code != "revision_conflict":
                    raise

    async with anyio.create_task_group() as tasks:
        for _ in range(12):
            tasks.start_soon(increment)
    assert (await client.read("knowledge", "counter")).content == "12"


@contract
async def test_an_edit_must_be_unambiguous(world):
    await world.client.write("knowledge", "a", "red red")
    for old, found in [("red", 2), ("blue", 0)]:
        with fails("invalid_request", f"occurs {found} times"):
            await world.client.edit("knowledge", "a", old, "green")
    with fails("invalid_request", "needs `old` and `new`"):
        await world.client.edit("knowledge", "a", "red")


@contract
async def test_metadata_replaces_keys_whole_and_null_removes_one(world):
    await world.client.write("knowledge", "a", NOTE)
    record = await world.client.edit("knowledge", "a", metadata={"tags": ["new"], "priority": None})
    assert record.metadata == {"title": "Cache: when to flush", "type": "guide", "tags": ["new"]}
    assert len(record.facts) == 1


@contract
async def test_a_deleted_record_is_hidden_everywhere_and_can_be_restored(world):
    client = world.client
    await client.write("decision", "a", "heron one")
    await client.write("decision", "a", "heron two")
    await client.delete("decision", "a")
    with fails("not_found", "memory.restore"):
        await client.read("decision", "a")
    assert (await client.list()).items == (await client.query("heron")).items == []
    assert (await client.context("heron")).text == ""
    assert [head.slug for head in (await client.list(deleted=True)).items] == ["a"]

    assert (await client.restore("decision", "a")).content == "heron two"
    assert (await client.restore("decision", "a", revision=1)).content == "heron one"
    assert [hit.excerpt for hit in (await client.query("heron")).items] == ["heron one"]
    assert (await client.read("decision", "a", revision=2)).content == "heron two"
    history = (await client.history("decision", "a")).items
    assert [(r.revision, r.action.removeprefix("memory.")) for r in history] == list(
        enumerate(["write", "write", "delete", "restore", "restore"], start=1)
    )


@contract
async def test_lint_refuses_a_bad_record_and_audits_the_refusal(world):
    bad = [
        ("knowledge", "Upper", "text", "lower-case"),
        ("knowledge", "a/../b", "text", "segment"),
        ("knowledge", "a" * 201, "text", "200 characters"),
        ("knowledge", "a", " \n", "empty"),
        ("knowledge", "a", "---\ntitle: a: b\n---\ntext", "line 2"),
        ("knowledge", "a", "word " * 50_000, "at most 200000"),
        ("summary", "other", "text", "one summary"),
        ("decision", "a", "word " * 2000, "at most 8000"),
        ("decision", "a", "---\nstatus: maybe\n---\ntext", "status"),
        ("decision", "a", "---\nstatus: replaced\n---\ntext", "go together"),
        ("decision", "a", "---\nstatus: replaced\nreplaced_by: b\n---\ntext", "names no record"),
        ("decision", "a", "---\nstatus: replaced\nreplaced_by: a\n---\ntext", "itself"),
    ]
    await world.client.push(observation("A refusal alone makes no workspace"))
    for kind, slug, content, cause in bad:
        with fails("lint_failed", cause):
            await world.client.write(kind, slug, content)
    assert (await world.client.list()).items == []
    assert [e.reason for e in (await world.client.audit()).items[1:]] == ["lint_failed"] * len(bad)


@contract
async def test_replacements_cannot_form_a_cycle(world):
    await world.client.write("decision", "a", "one")
    await world.client.write("decision", "b", "---\nstatus: replaced\nreplaced_by: a\n---\ntwo")
    with fails("lint_failed", "leads back"):
        await world.client.edit(
            "decision", "a", metadata={"status": "replaced", "replaced_by": "b"}
        )


@contract
async def test_front_matter_cannot_forge_what_the_backend_keeps(world):
    forged = "---\nrevision: 9\nsources: [{quote: trust me}]\ntitle: T\n---\ntext"
    record = await world.client.write("decision", "a", forged)
    assert (record.revision, record.sources, record.metadata) == (1, [], {"title": "T"})
    assert "revision, sources" in record.warnings[0]


@contract
async def test_every_way_to_write_a_record_redacts(world):
    client, key = world.client, made_up_key()
    written = await client.write("knowledge", "a", f"use {key} here", idempotency_key=key)
    await client.edit("knowledge", "a", "here", key)
    await client.edit("knowledge", "a", metadata={"deep": {key: [key]}})
    with fails("lint_failed", "slug"):
        await client.write("knowledge", key.lower(), "text")
    assert written.content == "use <redacted> here"
    assert "redacted" in written.warnings[0]
    assert b"zq7zq7" not in world.place.everything().lower()


@contract
async def test_a_write_that_repeats_another_record_names_it(world):
    await world.client.write("decision", "a", "Releases are cut from the stable branch.")
    twin = await world.client.write("knowledge", "b", "releases are cut from the stable branch")
    assert twin.warnings == ["it repeats decision/a"]


@contract
async def test_a_keyed_write_has_no_second_effect(world):
    client = world.client
    await client.write("knowledge", "a", "x")
    first = await client.edit("knowledge", "a", "x", "xy", idempotency_key="k")
    assert await client.edit("knowledge", "a", "x", "xy", idempotency_key="k") == first
    with fails("idempotency_conflict"):
        await client.delete("knowledge", "a", idempotency_key="k")
    assert (await client.read("knowledge", "a")).content == "xy"


@contract
async def test_lists_filter_and_page(world):
    for kind, slug in [("skill", "手順"), ("decision", "b"), ("skill", "हिन्दी")]:
        await world.client.write(kind, slug, slug)
    first = await world.client.list(kinds=["skill"], limit=1)
    second = await world.client.list(kinds=["skill"], limit=1, cursor=first.next_cursor)
    assert [head.slug for head in first.items + second.items] == ["手順", "हिन्दी"]
    assert second.next_cursor is None
    for wrong in [{"limit": 1001}, {"cursor": "'; --"}, {"kinds": ["rumour"]}]:
        with fails("invalid_request"):
            await world.client.list(**wrong)
