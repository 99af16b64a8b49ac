"""Writers wait while a SQLite file is rewritten, so an erase does that only if it must."""

from contextlib import closing

import apsw
import pytest

import memhost
from tests.builders import PAUSED, learn
from tests.service.provenance.stories import MAIN, said
from tests.stores import Place


def run_sql(data, sql):
    """As another program would, without `secure_delete`."""
    with closing(apsw.Connection(str(data / "workspaces" / "acme.db"))) as connection:
        return connection.execute(sql).fetchall()


async def erase_rewrites(data, **target):
    before = run_sql(data, "PRAGMA schema_version")  # VACUUM raises it
    async with memhost.open_host(data, config=PAUSED) as host:
        assert (await host.client("acme").erase(**target)).verified
        assert b"heron" not in Place.in_folder(data).everything().lower()
    return run_sql(data, "PRAGMA schema_version") != before


@pytest.fixture
async def story(data):
    async with memhost.open_host(data, config=PAUSED) as host:
        await learn(host.client("acme"), said("ann", MAIN))


@pytest.mark.parametrize("target", [{"text": "heron"}, {"worker_id": "marlow"}])
async def test_erased_bytes_are_gone_without_a_rewrite(data, story, target):
    async with memhost.open_host(data, config=PAUSED) as host:
        await learn(host.client("acme"), said("marlow", "We chose Heron for logs.", 2))
        for lines in (3000, 10, 900):
            await host.client("acme", worker_id="marlow").write("skill", "a", "Heron\n" * lines)
    assert not await erase_rewrites(data, **target)


def deleted_row(repeats):
    return f"""CREATE TABLE old (text); INSERT INTO old VALUES ('a'), ('{"heron " * repeats}');
               DELETE FROM old WHERE rowid = 2"""


@pytest.mark.parametrize(
    ("sql", "target"),
    [
        (f"{deleted_row(5000)}; DROP TABLE old; PRAGMA application_id = 0", {"worker_id": "bob"}),
        (deleted_row(5), {"worker_id": "bob"}),
        (f"{deleted_row(5000)}; PRAGMA secure_delete = ON; DROP TABLE old", {"text": "heron"}),
    ],
    ids=["a file from an older release", "a row in a page's gap", "text in a free page"],
)
async def test_a_file_with_leftovers_is_rewritten_once(data, story, sql, target):
    run_sql(data, sql)
    assert b"heron" in Place.in_folder(data).everything()
    assert await erase_rewrites(data, **target)
    assert not await erase_rewrites(data, **target)
