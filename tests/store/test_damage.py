"""What counts as damage to a file, and what happens to the file once it has been seen."""

import shutil
from contextlib import closing

import apsw
import pytest

import memhost
from memhost.types.observations import Bookmark
from tests import postgres
from tests.builders import PAUSED, learn, observation, records
from tests.failures import fails

NOISE = b"not a database " * 500


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    with memhost.connect("acme", data_dir=folder / "data", config=PAUSED) as memory:
        bookmark = Bookmark(transcript_id="t", fingerprints=["a"])
        memory.push_batch([observation("We chose NATS.")], bookmark=bookmark)
        memory.run_pipeline()
        memory.push(observation("Leaves a backlog"))
    return folder / "data"


@pytest.fixture
def file(sample, data):
    shutil.copytree(sample, data)
    return data / "workspaces" / "acme.db"


@pytest.fixture
async def backup(file, tmp_path):
    async with opened(file) as host:
        await host.backups.save("acme", tmp_path / "acme.gz")
    return tmp_path / "acme.gz"


def opened(file):
    return memhost.open_host(file.parents[1], config=PAUSED)


def sql(file, statement):
    with closing(apsw.Connection(str(file))) as connection:
        return connection.execute(statement).fetchall()


def overwrite(file, offset, content):
    with file.open("r+b") as spoiled:
        spoiled.seek(offset)
        spoiled.write(content)


def spoil_table(file, table):
    [(page,)] = sql(file, f"SELECT rootpage FROM sqlite_schema WHERE name = '{table}'")
    overwrite(file, (page - 1) * 4096, NOISE[:4096])


def add_a_stray_page(file):
    [(pages,)] = sql(file, "PRAGMA page_count")
    overwrite(file, pages * 4096, bytes(4096))
    overwrite(file, 28, (pages + 1).to_bytes(4))


async def test_a_restore_spares_a_sound_workspace_when_the_control_file_is_damaged(file, backup):
    async with opened(file) as host:
        await host.client("acme").write("skill", "later", "Kept.")
    (file.parents[1] / "control.db").write_bytes(NOISE)
    async with opened(file) as host:
        with fails("store_unreadable", r"control\.db is damaged"):
            await host.backups.restore(backup, replace=True)
        assert (await host.client("acme").read("skill", "later")).content == "Kept."


async def test_a_restore_spares_a_workspace_when_postgres_reports_damage(backup, database_url):
    async with memhost.open_host(database_url=database_url, config=PAUSED) as host:
        await host.client("acme").write("skill", "later", "Kept.")
        postgres.sql(
            database_url,
            """CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN RAISE data_corrupted; END';
               CREATE TRIGGER spoil BEFORE INSERT ON memhost.all_sources
               EXECUTE FUNCTION spoil()""",
        )
        with fails("store_unreadable", "PostgreSQL reports"):
            await host.backups.restore(backup, replace=True)
        assert (await host.client("acme").read("skill", "later")).content == "Kept."


@pytest.mark.parametrize("length", [0, 1])
async def test_a_file_cut_to_nothing_is_damaged_and_keeps_its_log(file, length):
    file.write_bytes(b"S" * length)
    (log := file.with_name("acme.db-wal")).write_bytes(NOISE)
    async with opened(file) as host:
        client = host.client("acme")
        for attempt in (client.status(), client.push(observation("Hello")), client.check()):
            with fails("store_unreadable", r"workspaces/acme\.db is damaged"):
                await attempt
        assert await host.workspaces() == ["acme"]
    assert (file.stat().st_size, log.read_bytes()) == (length, NOISE)


async def test_a_file_cut_to_nothing_while_in_use_is_restored_for_every_host(file, backup):
    async with opened(file) as one, opened(file) as idle:
        for host in (one, idle):
            await host.client("acme").push(observation("Before"))
            await host.client("acme").status()
        file.write_bytes(b"")
        with fails("store_unreadable"):
            await one.client("acme").push(observation("Refused"))
        await one.backups.restore(backup, replace=True)
        await idle.client("acme").push(observation("After"))
        assert (await one.client("acme").status()).observations == 3
    assert sql(file, "PRAGMA integrity_check; PRAGMA journal_mode") == [("ok",), ("wal",)]


async def test_a_new_file_takes_nothing_from_the_log_of_one_that_was_moved_away(file, tmp_path):
    async with opened(file) as host:
        await host.client("acme").write("skill", "old", "Moved away.")
        log = file.with_name("acme.db-wal").read_bytes()
    file.unlink()
    file.with_name("acme.db-wal").write_bytes(log)
    async with opened(file) as host:
        await host.client("acme").write("skill", "new", "A fresh start.")
        assert [record.slug for record in await records(host.client("acme"))] == ["new"]


@pytest.mark.parametrize("seen_by", ["a read", "a check"])
async def test_once_damage_is_seen_no_host_writes_to_the_file_until_it_is_replaced(file, seen_by):
    sound = file.read_bytes()
    add_a_stray_page(file) if seen_by == "a check" else spoil_table(file, "sources")
    before = file.read_bytes()
    async with opened(file) as one, opened(file) as other:
        await other.client("acme").push(observation("Nobody knows yet"))
        if seen_by == "a check":
            assert (await one.client("acme").check()).findings[0].check == "integrity"
        else:
            with fails("store_unreadable"):
                await records(one.client("acme"))
        for host in (one, other):
            with fails("store_unreadable", "left as it is"):
                await host.client("acme").push(observation("Refused"))
        assert (await other.client("acme").status()).observations == 3
    assert file.read_bytes() == before

    file.touch()
    async with opened(file) as host:
        with fails("store_unreadable"):
            await host.client("acme").push(observation("Still refused"))
    file.with_name("acme.db-wal").unlink()
    file.write_bytes(sound)
    async with opened(file) as host:
        await host.client("acme").push(observation("Taken"))
    assert list(file.parent.iterdir()) == [file]


async def test_no_write_goes_to_a_file_that_another_has_replaced(file, sample, tmp_path):
    async with opened(file) as host:
        await host.client("acme").write("skill", "a", "Before.")
        for part in file.parent.iterdir():
            part.rename(tmp_path / part.name)
        shutil.copy(sample / "workspaces" / "acme.db", file)
        with fails("store_unavailable", "replaced"):
            await host.client("acme").write("skill", "b", "After.")
        await host.client("acme").write("skill", "b", "After.")
    assert sql(file, "SELECT slug FROM records WHERE kind = 'skill'") == [("b",)]


async def test_a_damaged_search_index_can_still_be_repaired(file):
    sql(file, "UPDATE search_index_data SET block = x'ffffffffffffffff' WHERE id > 10")
    async with opened(file) as host:
        client = host.client("acme")
        with fails("store_unreadable"):
            await client.query("nats")
        assert [finding.check for finding in (await client.check()).findings] == ["index"]
        await client.repair()
        assert len((await client.query("nats")).items) == 2


@pytest.mark.parametrize(
    "column", ["audit.action", "revisions.content", "sources.source", "bookmarks.label"]
)
async def test_text_that_is_not_utf8_is_damage(file, tmp_path, column):
    sql(file, "UPDATE {} SET {} = CAST(x'41ff' AS TEXT)".format(*column.split(".")))
    async with opened(file) as host:
        [finding] = (await host.client("acme").check()).findings
        assert (finding.check, finding.message) == ("integrity", "its file is damaged")
        with fails("store_unreadable", "damaged"):
            await host.backups.save("acme", tmp_path / "acme.gz")


async def test_a_check_reads_what_the_audit_log_and_the_sources_hold(place):
    async with memhost.open_host(**place.options, config=PAUSED) as host:
        await learn(client := host.client("acme"), "We chose NATS.")
        with place.tampering() as tx:
            tx.execute("UPDATE audit SET counts = '{' WHERE id = 1")
            tx.execute("UPDATE sources SET source = '{'")
        assert [finding.message for finding in (await client.check()).findings] == [
            "rows of `audit` that cannot be read: 1",
            "rows of `sources` that cannot be read: 1",
        ]


@pytest.mark.parametrize("version", [b"junk", b"\xff\xff\xff\xff"])
async def test_a_version_that_no_memhost_wrote_is_damage(file, backup, version):
    overwrite(file, 60, version)
    async with opened(file) as host:
        with fails("store_unreadable", "is damaged"):
            await host.client("acme").status()
        await host.backups.restore(backup, replace=True)


@pytest.mark.parametrize("name", [b"pending_count", b"porter"])
async def test_a_garbled_name_in_the_schema_is_damage(file, backup, name):
    file.write_bytes(file.read_bytes().replace(name, name[::-1]))
    async with opened(file) as host:
        with fails("store_unreadable", "is damaged"):
            await host.client("acme").check()
        await host.backups.restore(backup, replace=True)


async def test_a_restore_mends_damage_that_it_would_not_have_met(file, backup):
    add_a_stray_page(file)
    async with opened(file) as host:
        await host.backups.restore(backup, replace=True)
        assert (await host.client("acme").check()).findings == []


async def test_fencing_tokens_go_on_rising_after_a_restore_over_damage(file, backup):
    async with opened(file) as host:
        lease = await host.client("acme").acquire(600)
    file.write_bytes(NOISE)
    async with opened(file) as host:
        await host.backups.restore(backup, replace=True)
        assert (await host.client("acme").acquire(1)).fencing_token > lease.fencing_token
