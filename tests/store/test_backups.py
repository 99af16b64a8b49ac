"""The backup file, and moving between the stores."""

import gzip
import itertools
import json
import random
from collections import Counter

import pytest
import trio

import memhost
from memhost.client.paging import every
from memhost.service.admin import backups
from memhost.service.recall import stats
from memhost.store import backup_file
from memhost.store.sqlite import database
from memhost.types.observations import Bookmark
from tests import postgres
from tests.builders import PAUSED, STAGE_ONLY, learn, observation, records, until
from tests.failures import fails
from tests.gateways import running_gateway
from tests.stores import Place


def opened(place, config=PAUSED):
    return memhost.open_host(**place.options, config=config, clock=place.clock)


def tables_of(place):
    with place.store() as store, store.snapshot("acme") as tx:
        return {
            table: sorted(tx.rows(f"SELECT {', '.join(columns)} FROM {table}"), key=repr)
            for table, columns in backup_file.layout("workspace").items()
        }


async def fill_every_table(place):
    config = PAUSED | {"retention": {"observation_days": 1}}
    async with opened(place, config) as host:
        client = host.client("acme")
        await learn(client, "We decided to use Redis for sessions.")
        place.clock.advance(2 * 86_400 + 1 / 3)
        await learn(client, "本番ではキャッシュを無効にする\n\u2028🚀")
        await client.write("skill", "deploy", "Tag it.", idempotency_key="first")
        await client.delete("skill", "deploy")
        await client.claim_ticket(
            (await client.create_ticket("See [[a]]", "[[b]]", state="queued")).id
        )
    async with opened(place, STAGE_ONLY) as host:
        client = host.client("acme")
        bookmark = Bookmark(transcript_id="t", fingerprints=["a"])
        await client.push_batch([observation("Never push to main.")], bookmark=bookmark)

        async def staged():
            return (await client.status()).staged

        await until(staged)
    async with opened(place) as host:
        await host.client("acme").push(observation("Still pending", tickets=["a"]))
    with place.tampering() as tx:
        tx.insert("set_aside (seq, received_at)", [(2, 1.5)])
        tx.insert("deferred (seq, last_entry_id)", [(3, 9)])
        tx.insert("spend (day, tokens, calls, refused_at_cap)", [(20_000, 1234, 2, -1)])
        tx.insert("usage (record_id, reads)", [(1, 5)], "ON CONFLICT DO NOTHING")
        tx.insert("muted (run_id, runtime_id, worker_id, last_seq)", [("run_9", "local", "w", 1)])
        tx.insert("vectors (id, document, model, vector)", [(1, -1, b"m", b"\x00<")])
        stats.add(tx, {stats.Reader("local", "w", None): Counter(calls=1)})
        removal = ("stripe", 1, "", "adyen", 0, 1.5, '{"quote":"we dropped stripe"}')
        tx.insert("removals (name, seq, scope, successor, is_file, at, source)", [removal])
        tx.insert("doubts (old_id, old_revision, new_id)", [(1, 1, 2)])
        candidate = '{"kind":"decision","text":"Use tabs","quote":"use tabs"}'
        row = (1, place.clock.now + 999, 0, 0, "local", candidate)
        tx.insert("unconfirmed (id, expires_at, after_seq, found, runtime_id, candidate)", [row])
        tx.insert("erasing (erase_id, expires_at)", [("erase_1", place.clock.now + 999)])
        tx.insert("packed_bookmarks (bucket, digests)", [(7, bytes(range(8)))])
        worker = "id, host_id, runtime_id, worker_id, state, restarts, since, revivable, trusted"
        tx.insert(f"workers ({worker})", [(1, "host_1", "local", "w", "stopped", 2, 1.5, 1, 1)])
        message = "id, host_id, runtime_id, worker_id, kind, taken, at, content"
        tx.insert(f"messages ({message})", [(1, "host_1", "local", "w", "message", 0, 1.5, "{}")])
        tx.insert("erased (fingerprint, seq)", [(b"\x00\xff", 1)])


async def test_a_workspace_moves_to_postgres_and_back_with_every_row(database_url, tmp_path):
    places = [
        Place.in_folder(tmp_path / "first"),
        Place.in_database(database_url),
        Place.in_folder(tmp_path / "last"),
    ]
    await fill_every_table(places[0])
    found = []
    for source, target in itertools.pairwise(places):
        original = tables_of(source)
        assert all(original.values())
        async with opened(source) as old, opened(target) as new:
            await old.backups.save("acme", tmp_path / "moving.gz")
            await new.backups.restore(tmp_path / "moving.gz")
            moved = tables_of(target)
            found.append([hit.slug for hit in (await new.client("acme").query("本番 redis")).items])
        assert set(moved["audit"]) > set(original["audit"])
        assert moved | {"audit": original["audit"]} == original
    assert found[0] == found[1]
    assert len(found[0]) == 2


@pytest.mark.slow
async def test_a_backup_made_under_load_is_one_consistent_snapshot(place, tmp_path):
    acknowledged = []

    async def write(client):
        while True:
            text = f"We decided to use lib{len(acknowledged)} for job{len(acknowledged)}."
            acknowledged.append((await client.push(observation(text))).observation_id)

    async with opened(place, {"pipeline": {"max_age_seconds": 0}}) as host:
        async with trio.open_nursery() as writers:
            writers.start_soon(write, host.client("acme"))
            while len(acknowledged) < 30:
                await host.client("acme").status()
            before = list(acknowledged)
            await host.backups.save("acme", tmp_path / "live.gz")
            writers.cancel_scope.cancel()
        await host.backups.restore(tmp_path / "live.gz", "copy")
        copy = host.client("copy")
        await copy.run_pipeline()
        kept = [o.observation_id for o in await every(copy.observations)]
        cited = [source.observation_id for r in await records(copy) for source in r.sources]
        assert kept[: len(before)] == before
        assert sorted(cited) == sorted(kept)
        assert (await copy.check()).findings == []


async def test_a_restore_voids_an_extraction_that_is_under_way(place, tmp_path):
    reached, go = trio.Event(), trio.Event()

    class Held:
        async def extract(self, batch, memory):
            reached.set()
            await go.wait()
            return await memhost.RULE_ENGINES.extractor.extract(batch, memory)

    engines = memhost.Engines(Held(), memhost.RULE_ENGINES.consolidator)
    async with memhost.open_host(**place.options, config=PAUSED, engines=engines) as host:
        await host.client("other").push(observation("We chose NATS.", workspace_id="other"))
        await host.backups.save("other", tmp_path / "other.gz")
        await (client := host.client("acme")).push(observation("We chose Kafka."))
        async with trio.open_nursery() as tasks:
            tasks.start_soon(client.run_pipeline)
            await reached.wait()
            await host.backups.restore(tmp_path / "other.gz", "acme", replace=True)
            go.set()
        assert [record.sources[0].quote for record in await records(client)] == ["We chose NATS."]


async def test_no_transaction_idles_while_a_backup_is_renamed(database_url, tmp_path, monkeypatch):
    idle = """SELECT count(*) FROM pg_locks JOIN pg_database ON oid = database
              WHERE locktype = 'advisory' AND datname = current_database()"""
    seen = []
    monkeypatch.setattr(
        backups, "_rename_workspace", lambda *_: seen.extend(postgres.sql(database_url, idle))
    )
    async with opened(Place.in_folder(tmp_path / "old")) as host:
        await host.client("acme").write("skill", "a", "Kept.")
        await host.backups.save("acme", tmp_path / "acme.gz")
    async with memhost.open_host(database_url=database_url, config=PAUSED) as host:
        await host.backups.restore(tmp_path / "acme.gz", "copy")
    assert seen == [(0,)]


def edited(lines, table, change):
    at = next(n for n, line in enumerate(lines) if line.startswith(b'{"table": "%b"' % table))
    return [*lines[: at + 1], *change(lines[at + 1]), *lines[at + 2 :]]


def packed(lines):
    return gzip.compress(b"\n".join(lines))


SPOILED = {
    "empty": (lambda lines: b"", "not a file that"),
    "unpacked": (b"\n".join, "gzip it"),
    "cut short": (lambda lines: packed(lines)[:-30], "cut short"),
    "without its last table": (lambda lines: packed(lines[:-2]), "cut short"),
    "a row twice": (
        lambda lines: packed(edited(lines, b"records", lambda row: [row] * 2)),
        "twice",
    ),
    "a row missing": (lambda lines: packed(edited(lines, b"sources", lambda _: [])), "`sources`"),
    "another count": (
        lambda lines: packed([lines[0].replace(b'"records": 2', b'"records": 3'), *lines[1:]]),
        "counts 3 records, but it holds 2",
    ),
    "a wrong type": (
        lambda lines: packed(edited(lines, b"records", lambda row: [b'["x"' + row[2:]])),
        "a malformed line",
    ),
    "an unknown table": (
        lambda lines: packed([*lines, b'{"table": "state; DROP TABLE x", "columns": []}']),
        "a malformed line",
    ),
    "newer": (
        lambda lines: packed([json.dumps(json.loads(lines[0]) | {"version": 99}).encode()]),
        "newer memhost",
    ),
}


@pytest.mark.parametrize("how", SPOILED)
async def test_a_spoiled_backup_is_refused_with_its_cause_and_changes_nothing(host, tmp_path, how):
    await learn(client := host.client("acme"), "We chose NATS.")
    await host.backups.save("acme", file := tmp_path / "acme.gz")
    await client.write("skill", "later", "Kept.")
    spoil, cause = SPOILED[how]
    file.write_bytes(spoil(gzip.decompress(file.read_bytes()).splitlines()))
    with pytest.raises(memhost.MemhostError, match=cause):
        await host.backups.restore(file, replace=True)
    assert len(await records(client)) == 2


async def test_a_backup_of_an_earlier_version_is_migrated(place, tmp_path, monkeypatch):
    file = tmp_path / "acme.gz"
    async with opened(Place.in_folder(tmp_path / "old")) as host:
        await learn(host.client("acme"), "We chose NATS.")
        await host.backups.save("acme", file)
    with file.open("rb") as made, backup_file.unpacked(made, "workspace") as tx:
        first = database.migrations("workspace")[:1]
        with monkeypatch.context() as earlier, (tmp_path / "first.gz").open("wb") as old:
            earlier.setattr(database.versions, "scripts", lambda *_: first)
            label = backup_file.write(old, tx, "workspace", workspace_id="acme", counts={})
    assert label.version == 1
    async with opened(place) as host:
        await host.backups.restore(tmp_path / "first.gz")
        await learn(host.client("acme"), "Never push to main.")
        assert len(await records(host.client("acme"))) == 2


async def test_restored_tokens_work_and_a_revoked_one_stays_revoked(place, tmp_path):
    async with opened(Place.in_folder(tmp_path / "old")) as old, opened(place) as new:
        kept, _ = await old.tokens.create("ci", ["acme"])
        revoked, _ = await old.tokens.create("ci", ["acme"])
        await old.backups.save_tokens(file := tmp_path / "tokens.gz")
        await new.backups.restore(file)
        await new.tokens.revoke(revoked)
        await new.backups.restore(file)
        assert (await new.tokens.authenticate(kept)).runtime_id == "ci"
        with fails("unauthenticated"):
            await new.tokens.authenticate(revoked)


async def test_a_gateway_takes_a_backup_past_the_request_limit_but_not_past_its_own(data, tmp_path):
    limits = {"request_bytes": 20_000, "backup_bytes": 200_000}
    async with (
        running_gateway(data, PAUSED | {"limits": limits}) as gateway,
        gateway.http(await gateway.token()) as http,
    ):
        noise, path = random.Random(1).randbytes, "/v1/workspaces/acme/backup"
        await gateway.host.client("acme").write("knowledge", "a", noise(20_000).hex(" ", 2))
        backup = (await http.get(path)).content
        assert len(backup) > limits["request_bytes"]
        assert (await http.put(path, content=backup)).status_code == 409

        keyed = {"params": {"replace": "true"}, "headers": {"Idempotency-Key": "once"}}
        assert (await http.put(path, content=backup, **keyed)).json()["counts"]["records"] == 1
        await gateway.host.client("acme").write("skill", "b", "After the restore.")
        assert (await http.put(path, content=backup, **keyed)).is_success
        assert len(await records(gateway.host.client("acme"))) == 2

        inflating = gzip.compress(gzip.decompress(backup) + b"\n" * 200_000)
        for body in (inflating, noise(200_001)):
            assert (await http.put(path, content=body)).json()["code"] == "oversized_request"
