"""The checker passes an honest history, and catches each fault that is planted in one."""

from random import Random

import pytest

import memhost
from memhost.service.admin import integrity
from memhost.store import search
from tests import postgres
from tests.builders import PAUSED
from tests.chaos.checker import check
from tests.chaos.checks.messages import delivered_once_in_order
from tests.chaos.clients import Client
from tests.chaos.ledger import WORKSPACE, Ledger
from tests.chaos.witness import witness_pipelined_grants, witnessing, wrap_writes
from tests.failures import fails

pytestmark = pytest.mark.slow


class History:
    def __init__(self, host, place):
        self.host, self.place, self.ledger = host, place, Ledger()
        self.memory = host.client(WORKSPACE)
        self.client = Client(0, self, self.ledger, Random(1))
        wrap_writes(host.directory.resources.store, witnessing)

    async def call(self, operation, **fields):
        return (await self.memory.call(operation, **fields)).model_dump(mode="json")

    def plant(self, *statements):
        with self.place.tampering() as tx:
            for statement in statements:
                tx.execute(statement)

    async def violations(self):
        return (await check(self.host, self.ledger))[0]

    async def kinds(self):
        return {kind for kind, _ in await self.violations()}


@pytest.fixture
async def blank(place):
    if url := place.options.get("database_url"):
        witness_pipelined_grants(url)
    async with memhost.open_host(**place.options, config=PAUSED, clock=place.clock) as host:
        yield History(host, place)
    if url:
        postgres.sql(url, "DROP FUNCTION memhost.witness CASCADE")


@pytest.fixture
async def history(blank):
    client = blank.client
    for step in [*[client.push] * 4, client.write, client.edit, client.write, client.edit]:
        await step()
    await blank.memory.run_pipeline()
    return blank


async def test_an_honest_history_passes(history):
    await history.client.acquire(10)
    history.place.clock.advance(10)
    renewed = await history.client.acquire(10)
    await history.memory.renew(renewed["lease_id"], ttl_seconds=30)
    history.place.clock.advance(20)
    await history.client.commit(renewed)
    assert await history.violations() == []


async def test_a_reflection_is_held_to_what_it_was_told(history):
    await history.client.reflect()
    await history.memory.run_pipeline()
    assert (history.ledger.reflected.total(), await history.violations()) == (2, [])
    history.ledger.reflected.update(history.ledger.reflected.keys())
    assert await history.kinds() == {"lost"}


async def test_a_reflections_retry_gets_its_first_reply_although_an_erase_voided_its_id(history):
    given = await history.memory.call("reflection.next")
    submit = {"reflection_id": given.reflection_id, "candidates": []}
    first = await history.call("reflection.submit", idempotency_key="k", **submit)
    await history.client.erase()
    assert await history.call("reflection.submit", idempotency_key="k", **submit) == first
    with fails("not_found"):
        await history.call("reflection.submit", idempotency_key="other", **submit)


async def test_erased_text_that_comes_back_is_caught(history):
    for _ in range(3):
        await history.client.erase()
    assert await history.violations() == []
    history.plant(f"UPDATE audit SET worker_id = '{history.ledger.erased[0]}' WHERE id = 1")
    assert await history.kinds() == {"not erased"}


async def test_a_run_that_acknowledged_nothing_fails(blank):
    assert await blank.violations() == [("harness", "nothing was acknowledged")]


async def test_a_lost_observation_is_caught(history):
    history.plant("DELETE FROM observations WHERE seq = 2")
    assert ("lost", "copies of observation w0n1x: 0, not 1") in await history.violations()


async def test_an_observation_that_never_took_effect_is_caught(history):
    await history.client.push()
    history.plant("DELETE FROM pending", "UPDATE state SET pending_count = 0")
    await history.memory.run_pipeline()
    assert await history.kinds() == {"lost"}


async def test_a_backlog_that_is_left_is_caught(history):
    await history.client.push()
    assert ("backlog", "1 left in pending") in await history.violations()


async def test_a_double_commit_is_caught_although_it_adds_no_source(history):
    history.plant(
        "DELETE FROM extracted WHERE seq = 2",
        "INSERT INTO pending (seq, received_at) VALUES (2, 0)",
        "UPDATE state SET pending_count = 1",
    )
    assert (await history.memory.run_pipeline()).consumed == 1
    assert await history.violations() == [
        ("duplicated", f"`{stage}` in the audit log: 5, not 4")
        for stage in ("observations", "staged", "consumed")
    ]


async def test_an_edit_that_was_made_twice_is_caught(history):
    await history.memory.edit("knowledge", "page-0", "Finis", "w0n7x Finis")
    assert await history.kinds() == {"duplicated"}


async def test_a_lost_write_is_caught(history):
    history.plant("UPDATE revisions SET content = 'Other' WHERE revision = 2")
    history.plant(f"UPDATE state SET {integrity.RECOUNT}")
    assert await history.kinds() == {"lost"}


async def test_a_second_grant_during_a_renewed_lease_is_caught(history):
    first = await history.client.acquire(60)
    await history.memory.renew(first["lease_id"], ttl_seconds=120)
    history.place.clock.advance(90)
    history.plant("DELETE FROM lease")
    await history.client.acquire(60)
    assert await history.violations() == [("overlap", "run_3 was granted while run_2 was held")]


async def test_a_lease_without_a_key_is_known_to_expire(history):
    await history.memory.acquire(10)
    history.place.clock.advance(10)
    await history.memory.acquire(10)
    history.plant("DELETE FROM lease")
    await history.memory.acquire(10)
    assert await history.violations() == [("overlap", "run_4 was granted while run_3 was held")]


async def test_a_commit_after_expiry_is_caught(history):
    lease = await history.client.acquire(10)
    history.place.clock.advance(10)
    history.plant("UPDATE lease SET expires_at = expires_at + 3600")
    await history.client.commit(lease)
    assert await history.kinds() == {"stale commit"}


async def test_a_store_whose_clock_stands_still_is_caught_by_a_client_that_overstays(history):
    await history.client.overstay()
    assert await history.kinds() == {"stale commit"}


async def test_a_gap_in_the_revisions_is_caught(history):
    history.plant("DELETE FROM revisions WHERE revision = 2")
    assert "revision gap" in await history.kinds()


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda tx: search.unindex_observations(tx, [2]), id="observation missing"),
        pytest.param(lambda tx: search.unindex_records(tx, [1]), id="record missing"),
        pytest.param(
            lambda tx: search.index_observations(tx, [(99, "We decided so", "")]), id="surplus"
        ),
    ],
)
async def test_an_index_that_differs_is_caught(history, spoil):
    with history.place.tampering() as tx:
        spoil(tx)
    assert await history.kinds() == {"index"}


@pytest.mark.parametrize(
    ("received", "kinds"),
    [
        ([1, 2, 3, 4], set()),
        ([1, 2, 4], set()),
        ([1, 3, 4], {"lost"}),
        ([1, 2, 2, 4], {"duplicated"}),
        ([2, 1, 4], {"out of order"}),
    ],
)
def test_a_lost_repeated_or_overtaking_message_is_caught(received, kinds):
    ledger = Ledger()
    ledger.sent["a"], ledger.unanswered["a"], ledger.received["a"] = [1, 2, 4], {3}, received
    assert {kind for kind, _ in delivered_once_in_order(None, ledger)} == kinds
