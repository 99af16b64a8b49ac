"""Migrations, on both stores."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import pytest

import memhost
from memhost.store import backup_file, versions
from memhost.store.sqlite.database import migrations
from tests import postgres
from tests.builders import PAUSED, Clock, learn, records
from tests.failures import fails
from tests.stores import KINDS, Place


@pytest.fixture(params=KINDS)
def unused(request, data):
    """A store that nothing has opened yet."""
    if request.param == "sqlite":
        return Place.in_folder(data)
    return Place({"database_url": request.getfixturevalue("database_url")}, Clock())


def add_a_migration(patch, sql=""):
    known = versions.scripts

    def scripts(package, folder):
        table = "all_records" if "postgres" in package else "records"
        added = f"ALTER TABLE {table} ADD COLUMN colour text NOT NULL DEFAULT 'red'; {sql}"
        return known(package, folder) + ([] if "control" in folder else [added])

    patch.setattr(versions, "scripts", scripts)


def together(place, function, times=6):
    start = threading.Barrier(times)

    def run(_):
        with place.store() as store, closing(store.writer("acme")) as writer:
            start.wait()
            with writer.writing() as tx:
                return function(tx)

    with ThreadPoolExecutor(times) as threads:
        return list(threads.map(run, range(times)))


def test_hosts_that_start_together_make_one_store_and_upgrade_it_once(unused, monkeypatch):
    count = "UPDATE state SET last_seq = last_seq + 1 RETURNING last_seq"
    assert sorted(together(unused, lambda tx: tx.value(count))) == [1, 2, 3, 4, 5, 6]
    add_a_migration(monkeypatch)
    assert together(unused, lambda tx: tx.value("SELECT count(colour) FROM records")) == [0] * 6


def test_a_migration_that_fails_leaves_the_store_as_it_was(unused, monkeypatch):
    with memhost.connect("acme", **unused.options) as memory:
        memory.write("skill", "a", "Kept.")
    with monkeypatch.context() as patch:
        add_a_migration(patch, "SELECT nothing FROM nowhere")
        with (
            memhost.connect("acme", **unused.options) as memory,
            pytest.raises(memhost.MemhostError),
        ):
            memory.status()
    with memhost.connect("acme", **unused.options) as memory:
        assert memory.read("skill", "a").content == "Kept."


async def test_an_upgraded_store_is_refused_untouched_even_by_a_host_that_is_running(
    unused, monkeypatch
):
    async with memhost.open_host(**unused.options, config=PAUSED) as running:
        await running.client("acme").write("skill", "a", "Kept.")
        with monkeypatch.context() as patch:
            add_a_migration(patch)
            with unused.tampering() as tx:
                assert tx.rows("SELECT slug, colour FROM records") == [("a", "red")]
        async with memhost.open_host(**unused.options, config=PAUSED) as starting:
            for client in (running.client("acme"), starting.client("acme")):
                for attempt in (
                    client.write("skill", "b", "x"),
                    client.list(),
                    client.delete_workspace(),
                ):
                    with fails("store_unreadable", "newer memhost"):
                        await attempt
    add_a_migration(monkeypatch)
    with unused.tampering() as tx:
        assert tx.column("SELECT slug FROM records") == ["a"]


async def test_a_first_version_file_opens_and_gives_no_entry_id_twice(data, host):
    (data / "workspaces").mkdir(parents=True)
    with closing(apsw.Connection(str(data / "workspaces" / "acme.db"))) as first:
        first.pragma("journal_mode", "wal")
        first.execute(migrations("workspace")[0])
        first.execute("INSERT INTO staging VALUES (41, 0, 0, 0, ''); DELETE FROM staging")
        first.pragma("user_version", 1)
    assert (await host.client("acme").status()).staged == 0
    await learn(host.client("acme"), "We chose NATS.")
    assert len(await records(host.client("acme"))) == 1
    with Place.in_folder(data).tampering() as tx:
        assert tx.value("SELECT last_entry_id FROM state") == 42


def test_both_stores_have_the_same_tables_and_columns(database_url):
    Place.in_database(database_url)
    theirs = dict(
        postgres.sql(
            database_url,
            """SELECT table_name, array_agg(column_name::text) FROM information_schema.columns
               WHERE table_schema = 'memhost' AND table_name NOT LIKE 'all%' GROUP BY 1""",
        )
    )
    ours = backup_file.layout("workspace") | backup_file.layout("control")
    assert {t: set(theirs.pop(t)) for t in ours} == {t: set(columns) for t, columns in ours.items()}
    own = {"workspaces", "version", "search_index", "claim_index", "index_totals"}
    assert theirs.keys() - set(backup_file.TRANSIENT_TABLES) == own
