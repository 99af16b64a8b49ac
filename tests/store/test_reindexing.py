"""An index that an earlier version wrote is brought up to date."""

import pytest

import memhost
from memhost.service.admin import integrity
from memhost.service.learning import remarks
from memhost.store import search, versions
from memhost.store.sqlite.database import Database
from memhost.types.diagnostics import Code, MemhostError
from tests.builders import PAUSED, Clock, learn
from tests.stores import KINDS, Place

SAID = "I prefer the Straße server for ทดสอบระบบใหม่ because it is quicker."


async def written_before_the_terms_changed(options, monkeypatch, backup):
    known = versions.scripts

    def scripts(package, folder):
        return known(package, folder)[: 6 if "postgres" in package else 7]

    with monkeypatch.context() as patch:
        patch.setattr(versions, "scripts", scripts)
        patch.setattr(integrity, "is_index_outdated", lambda _: False)
        patch.setattr(search, "indexable", str)
        patch.setattr(remarks, "search_words", str.split)
        patch.setattr("memhost.notes.front_matter.Note.aliases", [])
        async with memhost.open_host(**options, config=PAUSED) as host:
            client = host.client("acme")
            await client.write("knowledge", "office", "---\naliases: [HQ]\n---\nIn Wrocław.")
            await client.write("skill", "visit", "Go to [[hq]].")
            await learn(client, SAID, "The kettle is broken.")
            assert (await client.query("wroclaw")).items == []
            await host.backups.save("acme", backup)


@pytest.mark.parametrize("first", ["read", "write", "restore"])
@pytest.mark.parametrize("kind", KINDS)
async def test_old_text_is_found_by_the_new_rules(kind, first, request, data, monkeypatch):
    options = {"data_dir": data}
    if kind == "postgres":
        options = {"database_url": request.getfixturevalue("database_url")}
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


async def test_a_host_that_cannot_write_searches_the_old_index(data, monkeypatch):
    await written_before_the_terms_changed({"data_dir": data}, monkeypatch, data.parent / "old.gz")
    with Place.in_folder(data).store() as store:
        store.has("acme")  # migrates, and does not reindex

    def refuse(*_, **__):
        raise MemhostError(Code.STORE_UNAVAILABLE, "read-only")

    monkeypatch.setattr(Database, "writing", refuse)
    async with memhost.open_host(data_dir=data, config=PAUSED) as host:
        assert (await host.client("acme").query("kettle")).items
        [finding] = (await host.client("acme").check()).findings
        assert "earlier version" in finding.message
