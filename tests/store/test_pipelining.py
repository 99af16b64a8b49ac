"""PostgreSQL takes a batch of ingest, or a hand-off of the lease, in one round trip."""

from contextlib import ExitStack, asynccontextmanager, contextmanager, nullcontext
from urllib.parse import urlsplit

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

import memhost
from memhost.store.postgres import schema
from memhost.types.observations import Bookmark
from memhost.workspace import committer
from tests.builders import DAY, PAUSED, column, observation, until
from tests.failures import fails
from tests.postgres import sql
from tests.relay import Relay

READY_FOR_QUERY = b"Z\0\0\0\5"  # ends the server's half of each round trip
AWKWARD = 'it\'s "so" \\ \\x00 \\u0000 {a,b} NULL $1 ? %s \0 \ud800 🚀 \u2028\n\tŁódź 本番環境'


@pytest.fixture
def relay(cluster):
    with Relay(cluster.port) as relay:
        yield relay


@pytest.fixture
def opened(postgres_place, relay):
    """Opens a host behind the relay, on an existing workspace."""
    url = postgres_place.options["database_url"]
    relay_url = url.replace(f":{urlsplit(url).port}/", f":{relay.port}/")

    @asynccontextmanager
    async def opened(**sections):
        async with memhost.open_host(database_url=relay_url, config=PAUSED | sections) as host:
            await host.client("acme").write("skill", "a", "Anything.")
            yield host

    return opened


@contextmanager
def in_one_round_trip(relay):
    replies = bytearray()

    def record(chunk, is_reply):
        replies.extend(chunk if is_reply else b"")
        return True

    relay.passes = record
    yield
    assert replies.count(READY_FOR_QUERY) == 1


@contextmanager
def losing(relay, lost):
    """Cut the connection at the next commit's "request" or "reply"."""
    cuts = []

    def passes(chunk, is_reply):
        if cuts or is_reply != (lost == "reply") or b"COMMIT\0" not in chunk:
            return True
        cuts.append(chunk)
        return False

    relay.passes = passes
    yield
    assert cuts


def outcomes(page):
    return [one.diagnostic.code if one.diagnostic else one.status for one in page.items]


async def assert_stored(client, count):
    assert (await client.status()).observations == count
    assert len((await client.query("plover", kinds=["observation"])).items) == count
    assert (await client.check()).findings == []


def varied_batches():
    tool = {"name": AWKWARD, "call": "pytest plover", "result": AWKWARD, "ok": False}
    by_ada = [{"role": "user", "text": "Is the plover nesting?", "author": f"Ada {AWKWARD}"}]
    hidden = {"privacy": {"searchable": False}}
    first = [
        observation("Plovers were running", tickets=["T-1", "t-1", AWKWARD, "NULL"]),
        observation("A hidden plover", tickets=["t-2"], **hidden),
        observation(AWKWARD, session_id=AWKWARD, idempotency_key=AWKWARD),
        observation("A plover that is only kept", privacy={"extract": False}),
        observation(excerpts=by_ada, worker_id='re"view\\er', observed_at="1969-01-01T00:00:00.1Z"),
        observation(tools=[tool]),
        observation("...", session_id="NULL"),
    ]
    return [
        (first, Bookmark(transcript_id="t", fingerprints=["a", "b", "a"], label="1f")),
        ([observation("Only hidden", **hidden)], None),
        ([observation("The plover ran", session_id=AWKWARD), observation("Again")], None),
        ([], Bookmark(transcript_id="t", fingerprints=["b", "c"])),
    ]


def every_row(place):
    with place.store() as store, store.snapshot("acme") as tx:
        views = [table.removeprefix("all_") for table in tx.column(schema.SHARED_TABLES)]
        select = "SELECT (to_jsonb(one) - 'correlation_id')::text FROM {} AS one ORDER BY 1"
        return {view: tx.column(select.format(view)) for view in views}


async def test_pipelined_turns_leave_the_same_rows_as_others(
    opened, relay, postgres_place, monkeypatch, mock_clock
):
    batches = varied_batches()

    async def results(watching):
        receipts = []
        async with opened() as host:
            client = host.client("acme")
            for turns, bookmark in batches:
                with watching(relay):
                    receipts += (await client.push_batch(turns, bookmark=bookmark)).items
            rows = every_row(postgres_place)
            audited = await column(
                host, "SELECT correlation_id FROM audit WHERE action LIKE 'obs%' ORDER BY id"
            )
            assert audited == [receipt.correlation_id for receipt in receipts]
            hits = [
                (await client.query(words)).items for words in ("plover", "run", "lodz", "本番")
            ]
            assert all(hits)
            assert (await client.check()).findings == []
            await client.delete_workspace()
        return [receipt.model_dump(exclude={"correlation_id"}) for receipt in receipts], rows, hits

    pipelined = await results(in_one_round_trip)
    monkeypatch.setattr(committer, "as_append", lambda *_, **__: None)
    for got, expected in zip(pipelined, await results(nullcontext), strict=True):
        assert got == expected


@pytest.mark.parametrize("hindrance", ["repeat", "twin", "conflict", "pruned", "erased", "full"])
async def test_a_turn_that_is_not_simply_new_gets_its_own_answer(opened, postgres_place, hindrance):
    old = observation("An old plover", privacy={"extract": hindrance != "pruned"})
    new = observation("A new plover")
    second, answer, stored = {
        "repeat": (old, "duplicate_observation", 2),
        "twin": (new, "duplicate_observation", 2),
        "conflict": (old | {"turn_id": "another"}, "idempotency_conflict", 2),
        "pruned": (old, "duplicate_observation", 1),
        "erased": (old | {"idempotency_key": "another"}, "duplicate_observation", 1),
        "full": (observation("One plover too many"), "backlog_full", 2),
    }[hindrance]
    limits = {"pending_observations": 2} if hindrance == "full" else {}
    async with opened(limits=limits, retention={"observation_days": 1}) as host:
        client = host.client("acme")
        await client.push(old)
        if hindrance == "erased":
            await client.erase(worker_id="coder")
        if hindrance == "pruned":
            postgres_place.clock.advance(2 * DAY)
            await client.write("skill", "b", "Any write prunes.")
        assert outcomes(await client.push_batch([new, second])) == ["queued", answer]
        await assert_stored(client, stored)


async def test_after_an_erase_new_turns_are_pipelined_and_erased_ones_stay_out(
    opened, relay, monkeypatch
):
    monkeypatch.setattr(committer, "_APPEND_PAUSE_SECONDS", 0)
    async with opened() as host:
        client, erased = host.client("acme"), observation("A plover", worker_id="leaver")
        await client.push(erased)
        await client.erase(worker_id="leaver")
        await client.push(observation("The first plover since"))
        with in_one_round_trip(relay):
            await client.push(observation("Another plover"))
        again = erased | {"idempotency_key": "other"}
        assert outcomes(await client.push_batch([again])) == ["duplicate_observation"]
        await assert_stored(client, 2)


async def test_pushes_alone_keep_retention_running(opened, postgres_place):
    async with opened(retention={"observation_days": 1}) as host:
        client = host.client("acme")
        await client.push(observation("An old plover", privacy={"extract": False}))
        postgres_place.clock.advance(2 * DAY)
        await client.push(observation("A new plover"))
        await assert_stored(client, 1)


async def test_after_another_host_deletes_the_workspace_only_a_push_brings_it_back(opened):
    async with opened() as host, opened() as other:
        client = host.client("acme")
        await client.push(observation("An old plover"))
        lease = await client.acquire(30)
        await other.client("acme").delete_workspace()
        with fails("stale_lease"):
            await client.release(lease.lease_id)
        assert await other.workspaces() == []
        assert (await client.push(observation("A new plover"))).status == "queued"
        await assert_stored(client, 1)


@pytest.mark.parametrize(
    ("lost", "answer"), [("request", "queued"), ("reply", "duplicate_observation")]
)
async def test_turns_are_stored_once_if_the_connection_is_lost(opened, relay, lost, answer):
    async with opened() as host:
        client = host.client("acme")
        with losing(relay, lost):
            receipts = await client.push_batch([observation("A plover"), observation("Plovers")])
        assert outcomes(receipts) == [answer] * 2
        await assert_stored(client, 2)


async def test_a_crowds_pushes_are_sent_as_two_batches_at_once(opened, postgres_place):
    url, receipts = postgres_place.options["database_url"], []
    blocked = "SELECT 1 FROM pg_locks WHERE NOT granted AND database = (SELECT oid FROM pg_database"
    blocked += " WHERE datname = current_database())"

    async def both_wait():
        return len(sql(url, blocked)) == 2

    async def push(client, number):
        receipts.append(await client.push(observation(f"Plover {number}")))

    async with opened() as host:
        client = host.client("acme")
        async with trio.open_nursery() as tasks:
            with postgres_place.tampering():
                for number in range(64):
                    tasks.start_soon(push, client, number)
                await until(both_wait)
        seqs = sorted(int(receipt.observation_id.split("_")[1]) for receipt in receipts)
        assert seqs == list(range(1, 65))
        assert (await client.status()).observations == 64
        assert (await client.check()).findings == []


async def hand_off(host, watching):
    """Release the lease to a waiter, and check that this happened once."""
    client, granted = host.client("acme"), []

    async def wait():
        granted.append(await client.acquire(30, wait_seconds=60))

    held = await client.acquire(30)
    with ExitStack() as stack:
        async with trio.open_nursery() as tasks:
            tasks.start_soon(wait)
            await wait_all_tasks_blocked()
            stack.enter_context(watching)
            await client.release(held.lease_id)
    await client.release(granted[0].lease_id)
    with fails("stale_lease"):
        await client.release(granted[0].lease_id)
    entries = (await client.audit(actions=["staging.acquire", "staging.release"])).items
    assert [entry.run_id for entry in entries] == ["run_1", "run_1", "run_2", "run_2", None]


async def test_a_hand_off_is_one_round_trip(opened, relay, mock_clock):
    async with opened() as host:
        await hand_off(host, in_one_round_trip(relay))


@pytest.mark.parametrize("lost", ["request", "reply"])
async def test_a_hand_off_happens_once_if_the_connection_is_lost(opened, relay, lost, mock_clock):
    async with opened() as host:
        await hand_off(host, losing(relay, lost))
