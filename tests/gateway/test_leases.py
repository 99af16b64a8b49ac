"""A Runtime's release carries its next waiter's request for the lease."""

import pytest
import trio

from tests.builders import column, until, until_waiting

HAND_OFF = "/v1/workspaces/acme/staging.hand_off"
GRANTS = """SELECT worker_id FROM audit
            WHERE action = 'staging.acquire' AND status = 'completed' ORDER BY id"""


@pytest.fixture
def look_ups(gateway, monkeypatch):
    authenticate, secrets = gateway.host.tokens.authenticate, []

    async def counted(secret):
        secrets.append(secret)
        return await authenticate(secret)

    monkeypatch.setattr(gateway.host.tokens, "authenticate", counted)
    return secrets


async def take_turn(runtime, name, while_held=lambda: None):
    client = runtime.client("acme", worker_id=name)
    lease = await client.acquire(30, wait_seconds=60)
    while_held()
    await client.release(lease.lease_id)


def on_next_reply(proxy, action, *, lost):
    def tamper(reply):
        proxy.tamper = lambda reply: reply
        action()
        return None if lost else reply

    proxy.tamper = tamper


async def test_a_hand_off_is_one_request_one_look_up_and_one_transaction(
    gateway, proxy, look_ups, mock_clock
):
    names = ["a", "b", "c", "d"]
    async with proxy.runtime() as runtime, trio.open_nursery() as tasks:
        proxy.sent = b""
        look_ups.clear()
        for name in names:
            tasks.start_soon(take_turn, runtime, name)
    assert proxy.sent.count(b"POST ") == len(look_ups) == 1 + len(names)
    # The first grant and the last release are alone. A refused attempt would be one more.
    assert gateway.host.directory.resources.counters.batch_sizes == {1: 2, 2: len(names) - 1}
    assert sorted(await column(gateway.host, GRANTS)) == names
    assert await column(gateway.host, "SELECT count(*) FROM replies") == [0]


async def test_the_token_is_looked_up_again_after_a_wait(gateway, proxy, look_ups):
    owner = gateway.host.client("acme")
    held = await owner.acquire(30)
    async with proxy.runtime() as runtime, trio.open_nursery() as tasks:
        look_ups.clear()
        tasks.start_soon(take_turn, runtime, "a")
        await until_waiting(gateway.host)
        await owner.release(held.lease_id)
    assert len(look_ups) == proxy.sent.count(HAND_OFF.encode()) + 1 == 3


@pytest.mark.parametrize("reply_to", ["acquire", "hand-off"])
async def test_a_retry_after_a_lost_reply_gets_the_same_lease(gateway, proxy, mock_clock, reply_to):
    def start_the_clock():
        mock_clock.rate = 1  # for the back-off

    def lose_a_reply():
        if not mock_clock.rate:
            on_next_reply(proxy, start_the_clock, lost=True)

    async with proxy.runtime() as runtime, trio.open_nursery() as tasks:
        if reply_to == "acquire":
            lose_a_reply()
        for name in "ab":
            tasks.start_soon(take_turn, runtime, name, lose_a_reply)
    assert mock_clock.rate
    assert sorted(await column(gateway.host, GRANTS)) == ["a", "b"]
    assert (await gateway.host.client("acme").status()).lease_expires_at is None


@pytest.mark.parametrize("closes_at_once", [False, True])
async def test_a_carried_waiter_that_was_cancelled_gives_the_lease_back(
    gateway, proxy, mock_clock, closes_at_once
):
    scope = trio.CancelScope()

    def cancel_at_the_grant():
        on_next_reply(proxy, scope.cancel, lost=False)

    async def wait():
        with scope:
            await take_turn(runtime, "b")

    async def is_free():
        return (await gateway.host.client("acme").status()).lease_expires_at is None

    async with proxy.runtime() as runtime:
        async with trio.open_nursery() as tasks:
            tasks.start_soon(take_turn, runtime, "a", cancel_at_the_grant)
            while HAND_OFF.encode() not in proxy.sent:
                await trio.lowlevel.checkpoint()
            tasks.start_soon(wait)
        if not closes_at_once:
            await until(is_free)
    assert await is_free()
    assert scope.cancelled_caught
    assert await column(gateway.host, GRANTS) == ["a", "b"]


async def test_a_next_holder_that_the_token_may_not_act_as_is_refused(gateway):
    def holder(name):
        return {"request_id": "same", "worker_id": name, "ttl_seconds": 30}

    async with gateway.http(await gateway.token(workers=["a", "b"])) as http:

        async def send(**request):
            return (await http.post(HAND_OFF, json=request)).json()

        first = (await send(acquire=holder("a")))["lease"]
        # An id is one Worker's own, so another cannot use it to get that Worker's lease.
        assert (await send(acquire=holder("b")))["code"] == "consolidation_lock_conflict"
        assert await send(release=first["lease_id"], acquire=holder("boss")) == {"lease": None}
        assert (await send(acquire=holder("boss")))["code"] == "unauthorized_binding"
    assert await column(gateway.host, GRANTS) == ["a"]
    assert (await gateway.host.client("acme").status()).lease_expires_at is None
