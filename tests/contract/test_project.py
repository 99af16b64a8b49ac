import anyio

from memhost import MemhostError
from tests.builders import made_up_key, observation
from tests.contract.settings import contract
from tests.failures import fails


@contract
async def test_one_of_many_wins_a_ticket_and_a_crash_frees_it(world):
    client, winners, refusals = world.client, {}, []
    await client.create_ticket("Refresh tokens", id="T-1", state="queued")

    async def race(worker):
        try:
            winners[worker] = await worker.claim_ticket("T-1", 30)
        except MemhostError as error:
            refusals.append(error.code)

    async with anyio.create_task_group() as group:
        for number in range(5):
            group.start_soon(race, world.host.client("acme", worker_id=f"w{number}"))
    [(first, claim)] = winners.items()
    assert refusals == ["ticket_claimed"] * 4
    world.clock.advance(29)
    await first.renew_ticket("t-1")
    world.clock.advance(29)
    assert await client.claim_next_ticket() is None
    assert len((await client.tickets(claimed=True, states=["inprogress"])).items) == 1
    world.clock.advance(1)
    second = await client.claim_next_ticket()
    for claim_id in (None, claim.claim_id):
        with fails("stale_claim"):
            await first.move_ticket("t-1", "done", claim_id=claim_id)
    done = await client.move_ticket("t-1", "done", claim_id=second.claim_id, resolution="Shipped.")
    assert (done.state, done.holder, done.resolution) == ("done", None, "Shipped.")
    assert [event.kind for event in done.thread] == ["create", "claim", "claim", "state_changed"]


@contract
async def test_project_records_are_linked_redacted_audited_and_found(world):
    client, key = world.client, made_up_key()
    one = await client.create_ticket("Rotate keys", f"It was {key}", tags=["ops"])
    two = await client.create_ticket("Deploy")
    await client.comment_on_ticket(one.id.upper(), f"A zebra saw {key}")
    await client.relate_tickets(two.id, "depends_on", one.id, note=key)
    await client.write_objective("Safety", title="Be safe", link=[one.id])
    await client.write_workflow("release", description="How to ship", text=f"Use {key}")
    await client.write_document("plan", "Zebra crossing")
    await client.set_metadata({"display_name": "Acme", "seats": 3, "key": key})
    await client.push(observation("Rotated.", tickets=[one.id.upper(), one.id]))
    await client.push(observation("Hidden.", tickets=[one.id], privacy={"searchable": False}))

    shown = await client.ticket(one.id)
    assert (shown.objectives, [r.source for r in shown.relations]) == (["safety"], [two.id])
    assert [t.id for t in (await client.tickets(objective="safety", tags=["ops"])).items] == [
        one.id
    ]
    assert [t.id for t in (await client.objective("SAFETY")).tickets] == [one.id]
    assert [w.description for w in (await client.workflows()).items] == ["How to ship"]
    [turn] = (await client.ticket_observations(one.id)).items
    metadata = await client.metadata()
    assert (turn.excerpts[0].text, metadata.metadata["seats"]) == ("Rotated.", 3)
    assert key not in f"{shown}{metadata}{await client.workflow('release')}"
    assert {hit.kind for hit in (await client.query("zebra")).items} == {"ticket", "document"}
    [entry] = (await client.audit(actions=["ticket.comment"])).items
    assert entry.subject == f"ticket/{one.id}"


@contract
async def test_a_done_ticket_goes_back_to_the_queue_only_with_a_reason(world):
    client = world.client
    await client.create_ticket("Fix it", id="t", state="queued")
    claim = await client.claim_next_ticket()
    await client.move_ticket("t", "done", resolution="Fixed.", claim_id=claim.claim_id)
    with fails("invalid_transition", "with a reason"):
        await client.move_ticket("t", "queued")
    ticket = await client.move_ticket("t", "queued", text="It has no test.")
    assert (ticket.state, ticket.resolution, ticket.thread[-1].text) == (
        "queued",
        None,
        "It has no test.",
    )
    assert (await client.claim_next_ticket()).ticket.id == "t"
