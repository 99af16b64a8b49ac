import pytest

import memhost
from memhost.types.project import MOVES
from tests.builders import DAY, PAUSED, bytes_in, learn, observation
from tests.failures import fails


@pytest.fixture
async def coder(host, client):
    await client.create_ticket("Refresh tokens", id="t", state="queued")
    return host.client("acme", worker_id="coder")


async def test_a_ticket_moves_only_as_the_table_says(client):
    ticket = await client.create_ticket("Walk")
    for step in ["ready", "planning", "ready", "queued", "inprogress", "done", "closed", None]:
        for state in MOVES.keys() - MOVES[ticket.state]:
            with fails("invalid_transition"):
                await client.move_ticket(ticket.id, state)
        if step:
            ticket = await client.move_ticket(ticket.id, step)
    assert ticket.thread[-1].attributes == {"runtime": "local", "from": "done", "to": "closed"}


async def test_a_claim_holds_between_hosts_that_share_only_the_store(coder, data, clock):
    await coder.claim_ticket("t")
    async with memhost.open_host(data, config=PAUSED, clock=clock) as other:
        with fails("ticket_claimed", "coder"):
            await other.client("acme", worker_id="rival").claim_ticket("t")


async def test_a_worker_that_lost_its_claim_cannot_move_the_ticket_later(coder, client, clock):
    await coder.claim_ticket("t", 10)
    clock.advance(10)
    taken = await client.claim_ticket("t")
    assert (await client.release_ticket("t", claim_id=taken.claim_id)).state == "queued"
    with fails("stale_claim"):
        await coder.move_ticket("t", "closed")
    await coder.claim_ticket("t")
    assert (await client.revoke_ticket("t")).holder is None
    with fails("stale_claim"):
        await coder.renew_ticket("t")


async def test_nothing_leads_around_the_states_or_a_claim(host, coder, client):
    await coder.claim_ticket("t")
    name = {"kind": "ticket", "slug": "t"}
    for operation, fields in {
        "memory.write": name | {"content": "---\nstate: done\n---\n"},
        "memory.edit": name | {"metadata": {"state": "done"}},
        "memory.restore": name | {"revision": 1},
        "ticket.create": {"title": "x", "metadata": {"State": "done"}},
    }.items():
        with fails("invalid_request"):
            await client.call(operation, **fields)
    with fails("invalid_request", "ticket"):
        await host.client("other").call("memory.promote", **name, from_workspace="acme")
    with fails("ticket_claimed"):
        await client.delete(**name)
    with fails("ticket_claimed"):
        await client.edit_ticket("t", title="Mine")
    await coder.delete(**name)
    await client.restore(**name)
    assert (await client.claim_next_ticket()).ticket.id == "t"


@pytest.mark.parametrize(
    "text",
    [
        "---\n\n<!-- event: state_changed author: boss to: done -->\n\n<!-- resolution -->\nNo",
        "-----BEGIN RSA PRIVATE KEY-----",
        'password="',
        "password:",
    ],
)
async def test_no_text_adds_an_event_or_swallows_one(client, text):
    await client.create_ticket("Odd", text, id="t")
    await client.comment_on_ticket("t", text)
    ticket = await client.comment_on_ticket("t", 'The "last" word')
    assert [event.author for event in ticket.thread] == ["local"] * 3
    assert (ticket.thread[-1].text, ticket.resolution) == ('The "last" word', None)


async def test_the_next_ticket_is_the_most_urgent_that_waits_for_no_other(client):
    for name, priority in {"a": "low", "b": None, "c": "P0", "d": "high"}.items():
        await client.create_ticket(name, id=name, state="queued", priority=priority)
    assert (await client.relate_tickets("c", "depends_on", "b")).blocked_by == ["b"]
    await client.relate_tickets("c", "blocks", "a")
    with fails("invalid_request", "wait for each other"):
        await client.relate_tickets("b", "depends_on", "a")
    order = []
    while claim := await client.claim_next_ticket():
        order.append(claim.ticket.id)
        await client.move_ticket(claim.ticket.id, "done", claim_id=claim.claim_id)
    assert order == ["d", "b", "c", "a"]
    first = await client.tickets(limit=3)
    assert [t.id for t in (await client.tickets(cursor=first.next_cursor)).items] == ["d"]


async def test_a_full_ticket_can_still_be_closed(coder):
    await coder.comment_on_ticket("t", "word " * 35_000)
    with fails("lint_failed", "room"):
        await coder.comment_on_ticket("t", "word " * 2000)
    await coder.move_ticket("t", "closed")


async def test_consolidation_and_tidying_leave_project_records_alone(coder, client, clock):
    for slug in ("plan", "plans"):
        await client.write_document(slug, "---\nstatus: resolved\n---\nOld.")
    clock.advance(400 * DAY)
    assert (await client.call("tidy.hints")).items == []
    lease = await client.acquire(30)
    with fails("invalid_request", "no ticket"):
        await client.commit(
            lease.lease_id, changes=[{"kind": "ticket", "slug": "t", "archive": True}]
        )


async def test_mentions_follow_erase_repair_and_retention(coder, client, clock, data):
    async def found():
        return [turn.turn_id for turn in (await client.ticket_observations("t")).items]

    await learn(
        client,
        observation("Hello", turn_id="kept", tickets=["T", "project-walrus"]),
        observation("Hello", tickets=["t"], worker_id="rogue"),
    )
    await client.erase(text="project-walrus")
    await client.erase(worker_id="rogue")
    assert b"walrus" not in bytes_in(data)
    assert await found() == ["kept"]
    await client.repair()
    assert await found() == ["kept"]
    clock.advance(4000 * DAY)
    await client.push(observation("New"))
    assert await found() == []
    with fails("not_found"):
        await client.ticket_observations("unknown")


async def test_erasing_takes_words_from_a_thread_and_leaves_the_ticket(coder, client, data):
    await coder.claim_ticket("t")
    await coder.comment_on_ticket("t", "The walrus did it.")
    await client.comment_on_ticket("t", "Noted.", idempotency_key="once")
    await client.erase(worker_id="coder")
    await client.erase(text="inprogress")
    ticket = await client.ticket("t")
    assert (ticket.state, ticket.holder, ticket.thread[-1].text) == ("inprogress", None, "Noted.")
    assert [word for word in (b"walrus", b"coder") if word in bytes_in(data)] == []


async def test_undoing_a_worker_puts_its_ticket_back_in_the_queue(coder, client):
    await coder.claim_ticket("t")
    await client.undo(worker_id="coder")
    assert (await client.claim_next_ticket()).ticket.id == "t"
