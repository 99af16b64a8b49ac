"""What a release stored opens whole: its stores, and its backups in either store."""

import gzip
import json
import tarfile
from pathlib import Path

import pytest

import memhost
from tests import postgres
from tests.builders import PAUSED, Clock, body, learn, observation, records
from tests.released.record import answers
from tests.stores import KINDS, Place

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.txt"))
pytestmark = [
    pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name),
    pytest.mark.parametrize("kind", KINDS),
]


def unpacked(path):
    return gzip.decompress(path.read_bytes()).decode()


def as_released(now, then):
    """Without the fields that the release did not have."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {name: as_released(now[name], then[name]) for name in then if name in now}
    if isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        return list(map(as_released, now, then))
    return now


def assert_has_every_row(place, backup):
    """The backup lists the rows as they were. Opening may add to the audit log and the counts."""
    tables = {}
    for line in map(json.loads, unpacked(backup).rstrip("\n").split("\n")[1:]):
        if isinstance(line, dict):
            rows = tables[line["table"], ", ".join(line["columns"])] = []
        else:
            rows.append(line)
    with place.store() as store, store.snapshot("acme") as tx:
        for (table, columns), rows in tables.items():
            assert rows, table
            found = json.dumps(tx.rows(f"SELECT {columns} FROM {table}"), default=bytes.hex)
            if table not in ("state", "usage", "readers"):
                assert [row for row in rows if row not in json.loads(found)] == [], table


async def assert_whole_and_working(place, release, kind):
    then = json.loads(unpacked(release / f"{kind}.answers.json.gz"))
    place.clock.advance(then["now"] - place.clock.now)
    assert_has_every_row(place, release / f"{kind}.backup.gz")
    async with memhost.open_host(**place.options, config=PAUSED, clock=place.clock) as host:
        assert as_released(await answers(host), then["answers"]) == then["answers"]
        client = host.client("acme")
        assert "port is 9090" in (await client.context("which port does the API use?")).text
        assert "キャッシュを無効にする" in (await client.next_reflection()).prompt
        await learn(client, observation("Always sign release tags.", idempotency_key="new"))
        said = {body(record) for record in await records(client, "request")}
        # The last was left in staging.
        assert said == {
            "Always sign release tags.",
            "Never push on Fridays.",
            "Never push to main.",
        }
        assert [one for one in (await client.check()).findings if "set aside" not in str(one)] == []


async def test_a_released_store_opens_whole(release, kind, request, data):
    if kind == "sqlite":
        with tarfile.open(release / "sqlite.store.tar.gz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(data)
        place = Place({"data_dir": data}, Clock())
    else:
        url = request.getfixturevalue("database_url")
        postgres.sql(url, unpacked(release / "postgres.store.sql.gz"))
        place = Place.in_database(url)
    await assert_whole_and_working(place, release, kind)
    async with memhost.open_host(**place.options, config=PAUSED, clock=place.clock) as host:
        assert "port is 9090" in (await host.client("team-a").context("API port")).text


async def test_a_released_backup_is_restored_whole(release, kind, place):
    async with memhost.open_host(**place.options, config=PAUSED, clock=place.clock) as host:
        for name in ("backup", "tokens"):
            await host.backups.restore(release / f"{kind}.{name}.gz")
    await assert_whole_and_working(place, release, kind)
