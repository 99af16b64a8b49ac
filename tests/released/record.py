"""Record a release: its surface, and a store and a backup of each kind.

With the released commit checked out: `python -m tests.released.record tests/released/COMMIT`.
"""

import gzip
import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import trio

import memhost
from memhost.client.paging import every
from tests import postgres
from tests.builders import DAY, PAUSED, learn, observation
from tests.released import surface
from tests.store.test_backups import fill_every_table
from tests.stores import Place

QUERIES = ["redis", "本番", "port", "pytest", "Ada"]
_CLOCK = "SELECT pg_get_functiondef('memhost.clock'::regproc)"


async def fill(place):
    async with memhost.open_host(**place.options, config=PAUSED, clock=place.clock) as host:
        client = host.client("acme")
        await learn(client, "Remember: the API port is 8080.", "Never push on Fridays.")
        place.clock.advance(DAY / 24)
        later = {"observed_at": "2026-03-02T09:30:00+09:00"}
        tools = [{"name": "shell", "call": "pytest -q", "result": "2 failed", "ok": False}]
        await learn(
            client,
            observation("Remember: the API port is 9090.", **later),
            observation("Find out why the session tests fail", tools=tools, **later),
        )
        await client.write("knowledge", "people/ada", "---\ntype: person\n---\n- [role] Ada, ops")
        await client.edit("knowledge", "people/ada", "ops", "ops lead, see [[api]]")
        await host.tokens.create("laptop", ["acme", "team-*"])
        await host.client("team-a").set_parent("acme")
    await fill_every_table(place)


async def answers(host):
    """All that the operations tell of the workspace, as JSON."""
    client = host.client("acme")
    heads = [*await every(client.list), *await every(client.list, deleted=True)]
    live = [head for head in heads if not head.deleted]
    told = {
        "heads": heads,
        "records": [await client.read(head.kind, head.slug) for head in live],
        "why": [await client.why(head.kind, head.slug) for head in live],
        "history": [await client.history(head.kind, head.slug) for head in heads],
        "observations": await every(client.observations),
        "staging": await every(client.staging),
        "tickets": await every(client.tickets),
    }
    found = {q: sorted(hit.slug for hit in (await client.query(q)).items) for q in QUERIES}
    found["tokens"] = [
        token.model_dump(mode="json") | {"permissions": sorted(token.permissions)}
        for token in await host.tokens.list()
    ]
    return {name: [v.model_dump(mode="json") for v in some] for name, some in told.items()} | found


async def record(place, folder, kind):
    await fill(place)
    async with memhost.open_host(**place.options, config=PAUSED, clock=place.clock) as host:
        await host.backups.save("acme", folder / f"{kind}.backup.gz")
        await host.backups.save_tokens(folder / f"{kind}.tokens.gz")
        told = {"now": place.clock.now, "answers": await answers(host)}
    (folder / f"{kind}.answers.json.gz").write_bytes(gzip.compress(json.dumps(told).encode()))


def main(folder):
    folder.mkdir(exist_ok=True)
    (folder / "surface.txt").write_text("".join(f"{line}\n" for line in sorted(surface.current())))
    with tempfile.TemporaryDirectory() as data:
        trio.run(record, Place.in_folder(Path(data)), folder, "sqlite")
        with tarfile.open(folder / "sqlite.store.tar.gz", "w:gz") as archive:
            archive.add(data, ".")
    with postgres.Cluster() as cluster:
        url = cluster.url(cluster.create_database())
        with Place({"database_url": url}, None).store() as store:
            store.workspaces()
        [(own_clock,)] = postgres.sql(url, _CLOCK)
        trio.run(record, Place.in_database(url), folder, "postgres")
        postgres.sql(url, own_clock)
        command = [postgres.programs() / "pg_dump", "--inserts", "--no-owner", url]
        lines = subprocess.run(command, capture_output=True, check=True).stdout.split(b"\n")
    # Lines that start with a backslash are for psql alone.
    dump = b"\n".join(line for line in lines if not line.startswith((b"\\restrict", b"\\unre")))
    (folder / "postgres.store.sql.gz").write_bytes(gzip.compress(dump))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
