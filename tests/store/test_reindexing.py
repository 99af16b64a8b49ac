"""An index that an earlier version wrote is brought up to date."""

import anyio
import pytest

import memhost
from memhost.service.admin import integrity
from memhost.service.learning import remarks
from memhost.service.records import revisions
from memhost.store import search, versions
from memhost.store.postgres import statements
from memhost.store.sqlite.store import SqliteStore
from memhost.workspace import reindexing
from tests.builders import PAUSED, Clock, learn, observation
from tests.stores import KINDS, Place

SAID = "I prefer the Straße server for ทดสอบระบบใหม่ because it is quicker."
MARKS_OUTDATED = "SET outdated_seq = last_seq"


@pytest.fixture(autouse=True)
def _terms_change_last(monkeypatch):
    """Reorder the migrations, so that today's code can write a store that lacks only that one."""
    known = versions.scripts

    def scripts(package, folder):
        return sorted(known(package, folder), key=lambda script: MARKS_OUTDATED in script)

    monkeypatch.setattr(versions, "scripts", scripts)


def options_for(kind, request):
    if kind == "postgres":
        return {"database_url": request.getfixturevalue("database_url")}
    return {"data_dir": request.getfixturevalue("data")}


async def turns_with(client, query):
    return len((await client.query(query, kinds=["observation"], limit=50)).items)


async def written_before_the_terms_changed(options, monkeypatch, backup, turns=()):
    known = versions.scripts

    def scripts(package, folder):
        return [script for script in known(package, folder) if MARKS_OUTDATED not in script]

    with monkeypatch.context() as patch:
        patch.setattr(versions, "scripts", scripts)
        patch.setattr(search, "is_outdated", lambda _: False)
        for module in (search, revisions, statements):
            patch.setattr(module, "indexable", str)
        patch.setattr(remarks, "search_words", str.split)
        patch.setattr("memhost.notes.front_matter.Note.aliases", [])
        async with memhost.open_host(**options, config=PAUSED) as host:
            client = host.client("acme")
            await client.write("knowledge", "office", "---\naliases: [HQ]\n---\nIn Wrocław.")
            await client.write("skill", "visit", "Go to [[hq]].")
            await learn(client, SAID, "The kettle is broken.")
            for text in turns:
                await client.push(observation(text, session_id=text))
            assert (await client.query("wroclaw")).items == []
            await host.backups.save("acme", backup)


@pytest.mark.parametrize("first", ["read", "write", "restore"])
@pytest.mark.parametrize("kind", KINDS)
async def test_old_text_is_found_by_the_new_rules(kind, first, request, data, monkeypatch):
    options = options_for(kind, request)
    backup = data.parent / "old.gz"
    await written_before_the_terms_changed(options, monkeypatch, backup)
    async with memhost.open_host(**options, config=PAUSED) as host:
        client = host.client("acme")
        if first == "write":
            await client.write("skill", "new", "Anything.")
        elif first == "restore":
            await host.backups.restore(backup, replace=True)
        for query in ("wroclaw", "hq"):
            assert "office" in [hit.slug for hit in (await client.query(query)).items]
        for query in ("strasse", "ระบบ", "kettle"):
            assert len((await client.query(query, kinds=["observation"])).items) == 1
        [link] = (await client.links("skill", "visit")).items
        assert link.resolved.slug == "office"
        with Place(options, Clock()).tampering() as tx:
            assert " strasse " in "".join(tx.column("SELECT words FROM remarks"))
        assert (await client.check()).findings == []
        assert (await client.erase(text="wroclaw")).verified
        assert (await client.query("wroclaw")).items == []


async def test_a_host_that_cannot_write_searches_the_old_spellings(data, monkeypatch):
    words = ["Łódź", "Größe", "Отчёт", "مَكْتَبَة", "รหัสผ่าน"]
    await written_before_the_terms_changed(
        {"data_dir": data}, monkeypatch, data.parent / "b", words
    )
    with Place.in_folder(data).store() as store:
        store.has("acme")  # migrates, and does not reindex
    monkeypatch.setattr(SqliteStore, "is_read_only", lambda _: True)
    async with memhost.open_host(data_dir=data, config=PAUSED) as host:
        client = host.client("acme")
        for word in [*words, "kettle"]:
            assert await turns_with(client, word) == 1, word
        assert [hit.slug for hit in (await client.query("Wrocław")).items] == ["office"]
        [finding] = (await client.check()).findings
        assert "earlier version" in finding.message


@pytest.mark.slow
@pytest.mark.parametrize("finisher", ["host", "pipeline", "repair"])
@pytest.mark.parametrize("kind", KINDS)
async def test_a_large_index_is_updated_in_steps_that_last(
    kind, finisher, request, data, monkeypatch
):
    options = options_for(kind, request)
    turns = ["Call Michał.", *(f"Łódź n{number}" for number in range(12))]
    await written_before_the_terms_changed(options, monkeypatch, data.parent / "old.gz", turns)
    monkeypatch.setattr(integrity, "STEP_BYTES", 1)
    monkeypatch.setattr(reindexing, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(reindexing, "_CHECK_SECONDS", 0.01)
    done = []
    for _ in range(3):
        async with memhost.open_host(**options, config=PAUSED, brief=True) as host:
            client = host.client("acme")
            done.append(await turns_with(client, "lodz"))
            assert await turns_with(client, "Łódź") == 12
    assert done == sorted(done)
    assert done[1] < done[2] < 12
    async with memhost.open_host(**options, config=PAUSED, brief=True) as host:
        client = host.client("acme")
        assert await turns_with(client, "Michał") == 1
        assert (await client.erase(text="michal")).verified
        assert await turns_with(client, "Michał") == 0
        assert (await client.check()).findings
    monkeypatch.setattr(reindexing, "_FIRST_STEPS", 0)
    async with memhost.open_host(**options, config=PAUSED, brief=finisher != "host") as host:
        client = host.client("acme")
        if finisher != "host":
            await client.call("pipeline.run" if finisher == "pipeline" else "workspace.repair")
        while finisher == "host" and (await client.check()).findings:
            await anyio.lowlevel.checkpoint()
        assert (await client.check()).findings == []
        assert await turns_with(client, "lodz") == 12
        assert await turns_with(client, "strasse") == 1
        assert await turns_with(client, "Michał") == 0
