"""What only PostgreSQL has: several hosts, a clock of its own, and connections that can fail."""

import random
import time
from contextlib import aclosing

import pytest

import memhost
from memhost.store import search
from memhost.store.transaction import placeholders
from memhost.text.terms import query_phrases
from tests import postgres
from tests.builders import PAUSED, learn, observation, records
from tests.failures import fails
from tests.gateways import running_gateway
from tests.relay import Relay
from tests.stores import Place

# It also ends a healthy transaction whose thread waits this long for a core.
SHORT_IDLE = {"idle_transaction_seconds": 1}
DIRECT_ONLY = pytest.mark.skipif(postgres.POOLED, reason="a pooler handles logins itself")


def opened(url, clock=time.time, **sections):
    return memhost.open_host(database_url=url, config=PAUSED | sections, clock=clock)


async def test_the_variable_selects_it_for_everything_unless_a_folder_is_named(
    database_url, data, tmp_path, monkeypatch
):
    monkeypatch.setenv("MEMHOST_DATABASE_URL", database_url)
    async with memhost.open_host() as host, memhost.open_host(tmp_path / "named") as embedded:
        await host.tokens.create("ci", ["acme"])
        written = await host.client("acme").write("skill", "a", f"Connect to {database_url} now.")
        assert "127.0.0.1" not in written.content
        assert (await host.workspaces(), await embedded.workspaces()) == (["acme"], [])
    assert not data.exists()
    assert postgres.sql(database_url, "SELECT count(*) FROM memhost.tokens") == [(1,)]


async def test_a_token_and_an_event_from_one_gateway_reach_the_other(database_url):
    async with (
        running_gateway(database_url=database_url) as one,
        running_gateway(database_url=database_url) as other,
        other.http(await one.token()) as http,
        http.stream("GET", "/v1/workspaces/acme/events") as stream,
    ):
        await learn(one.host.client("acme"), "We chose NATS.")
        async with aclosing(stream.aiter_lines()) as lines:
            while '"status":"completed"' not in await anext(lines):
                pass
        assert len(await records(other.host.client("acme"))) == 1


async def test_a_lease_expires_by_the_servers_clock_whatever_the_hosts_say(database_url):
    place = Place.in_database(database_url)
    async with opened(database_url, lambda: 0) as slow, opened(database_url, lambda: 4e9) as fast:
        lease = await slow.client("acme").acquire(60)
        with fails("consolidation_lock_conflict"):
            await fast.client("acme").acquire(60)
        place.clock.advance(60)
        assert (await fast.client("acme").acquire(60)).fencing_token == 2
        with fails("stale_lease"):
            await slow.client("acme").commit(lease.lease_id)


async def test_an_outage_is_retryable_shows_in_readiness_and_heals(needs_postgres):
    with postgres.Cluster() as cluster:
        async with (
            running_gateway(database_url=cluster.url()) as gateway,
            gateway.http(await gateway.token()) as http,
        ):
            client = gateway.host.client("acme")
            await client.push(observation("Before"))
            cluster.stop()
            for attempt in (client.push(observation("During")), client.status()):
                with fails("store_unavailable", "connection failed") as failure:
                    await attempt
                assert failure.value.retryable
                assert str(cluster.port) not in str(failure.value)
            for path in ("/readyz", "/openapi.json"):
                assert (await http.get(path)).status_code == 503
            assert (await http.get("/healthz")).status_code == 200
            cluster.start()
            assert (await http.get("/readyz")).status_code == 200
            await client.push(observation("After"))
            assert (await client.status()).observations == 2


@pytest.mark.slow
async def test_a_cut_idle_connection_goes_unnoticed_and_a_silent_one_is_given_up(
    cluster, database_url
):
    with Relay(cluster.port) as relay:
        url = database_url.replace(f":{cluster.port}/", f":{relay.port}/")
        async with opened(url, store={"connect_seconds": 2}) as host:
            client = host.client("acme")
            for _ in range(2):
                await client.push(observation("Hello"))
                await client.status()
                relay.cut()
            await client.status()
            relay.stall()
            with fails("store_unavailable", "did not answer in time"):
                await client.status()
            relay.resume()
            assert (await client.status()).observations == 2


@pytest.mark.slow
async def test_a_host_that_freezes_in_a_transaction_loses_it_and_the_others_go_on(database_url):
    async with opened(database_url, store=SHORT_IDLE) as frozen, opened(database_url) as other:
        await other.client("acme").push(observation("First"))
        with (
            fails("store_unavailable", "connection failed" if postgres.POOLED else "stalled"),
            frozen.directory.resources.store.writer("acme").writing() as tx,
        ):
            tx.execute("UPDATE state SET observation_count = 100")
            await other.client("acme").push(observation("Second"))
        await frozen.client("acme").push(observation("Third"))
        assert (await other.client("acme").status()).observations == 3


@pytest.mark.slow
async def test_a_frozen_host_that_the_servers_timeout_misses_is_ended_by_one_that_waits(
    database_url,
):
    config = {"store": SHORT_IDLE | {"lock_seconds": 1.5}}
    async with opened(database_url) as frozen, opened(database_url, **config) as other:
        with (
            fails("store_unavailable"),
            frozen.directory.resources.store.writer("acme").writing() as tx,
        ):
            tx.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            with fails("store_unavailable", "held the workspace's lock"):
                await other.client("acme").push(observation("Timed out"))
            await other.client("acme").push(observation("Stored"))
        assert (await other.client("acme").status()).observations == 1


async def test_a_commit_is_synchronous_even_where_the_database_says_otherwise(database_url):
    name = database_url.rpartition("/")[2]
    postgres.sql(database_url, f"ALTER DATABASE {name} SET synchronous_commit = off")
    with Place.in_database(database_url).tampering() as tx:
        assert tx.value("SHOW synchronous_commit") == "on"


@DIRECT_ONLY
async def test_a_role_needs_only_the_schema(cluster, database_url):
    role = f"owner_of_{database_url.rpartition('/')[2]}"
    postgres.sql(database_url, f"CREATE ROLE {role} LOGIN")
    async with opened(database_url.replace("test@", f"{role}@")) as host:
        with fails("store_unavailable", "may not create"):
            await host.client("acme").status()
        postgres.sql(database_url, f"CREATE SCHEMA memhost AUTHORIZATION {role}")
        await learn(host.client("acme"), "We chose NATS.")
        assert len((await host.client("acme").query("nats")).items) == 2


@DIRECT_ONLY
async def test_a_wrong_url_or_database_is_named_without_its_secrets(cluster):
    latin = cluster.create_database("ENCODING 'LATIN1' TEMPLATE template0")
    password = "Zq7" * 5
    for url, code, cause in [
        (f"mysql://a:{password}@127.0.0.1/x", "invalid_configuration", "looks like postgresql://"),
        (cluster.url("absent").replace("@", f":{password}@"), "store_unavailable", "not exist"),
        (cluster.url(latin), "invalid_configuration", "not UTF8"),
    ]:
        with fails(code, cause) as failure:
            async with opened(url) as host:
                await host.client("acme").status()
        assert password not in str(failure.value)


WORDS = [
    *["deploy", "deployed", "deploying", "service", "services", "the", "src/app.py:42", "can't"],
    *["Café", "cafe", "naïve", "aतing", "refresh_token", "C++", "50%", "\\", "{a}", "NULL"],
    *["数据库迁移", "迁移", "移", "本番", "ｷｬｯｼｭ", "キャッシュ", "배포는"],
]


async def test_scores_are_those_of_sqlite(database_url, data):
    chance = random.Random(4)

    def some(most):
        return " ".join(chance.choices(WORDS, k=chance.randint(1, most)))

    turns = [observation(some(9), tools=[{"name": "sh", "result": some(4)}]) for _ in range(80)]
    notes = [f"---\ntitle: {chance.choice(WORDS[:5])}\n---\n{some(30)}" for _ in range(10)]
    queries = [*WORDS, *(some(4) for _ in range(30))]
    answers = []
    for where in ({"data_dir": data}, {"database_url": database_url}):
        async with memhost.open_host(**where, config=PAUSED) as host:
            await learn(host.client("neighbour"), *WORDS)
            await (client := host.client("acme")).push_batch(turns)
            for number, note in enumerate(notes):
                await client.write("knowledge", f"n{number}", note)
            found = [(await client.query(query, limit=100)).items for query in queries]
            answers.append([{hit.slug: hit.score for hit in hits} for hits in found])
    assert all(answers[0])
    for query, ours, theirs in zip(queries, *answers, strict=True):
        assert theirs == pytest.approx(ours), query


@pytest.mark.slow
async def test_the_longest_record_is_indexed_to_its_end(database_url):
    chance = random.Random(1)
    text = "".join(chr(chance.randint(0x4E00, 0x9000)) for _ in range(190_000))
    async with opened(database_url) as host:
        await host.client("acme").write("knowledge", "long", f"{text} {'x' * 5000} plover")
        for query in ("plover", text[-3:], "x" * 5000):
            assert [hit.slug for hit in (await host.client("acme").query(query)).items] == ["long"]


async def test_a_large_new_workspace_is_searched_and_written_by_its_indexes(database_url):
    """Statistics from before it existed must not make the planner walk through all of it."""
    async with opened(database_url) as host:
        for name in "abcdefgh":
            await host.client(name).push_batch(
                [observation("Hello", workspace_id=name) for _ in range(40)]
            )
        postgres.sql(database_url, "ANALYZE")
        for _ in range(8):
            await host.client("acme").push_batch([observation("Hello") for _ in range(256)])
        await host.client("acme").push(observation("A plover"))
        with host.directory.resources.store.snapshot("acme") as tx:
            read = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
                      WHERE relnamespace = 'memhost'::regnamespace"""
            before, keys = tx.value(read), [bytes([n]) for n in range(64)]
            assert len(search.match_observations(tx, query_phrases("plover"), 10)) == 1
            tx.rows(f"SELECT seq FROM observations WHERE key IN ({placeholders(keys)})", *keys)
            tx.rows("SELECT max(id) FROM audit")
            assert 0 < tx.value(read) - before < 100
