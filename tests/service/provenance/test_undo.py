import memhost
from tests.builders import PAUSED, STAGE_ONLY, body, learn, until
from tests.failures import fails
from tests.service.provenance.stories import (
    MAIN,
    NATS,
    NEW_PORT,
    OLD_PORT,
    histories,
    on_both_stores,
    outcomes,
    recalled,
    said,
    state,
)


async def test_a_change_of_mind_can_be_undone_and_the_undo_too(client):
    squash, no_longer = "We squash commits on merge.", "We no longer squash commits on merge."
    await learn(client, said("ann", squash))
    await learn(client, said("bob", no_longer, 2))
    changed, before = await state(client), await histories(client)
    assert changed == {squash: ("replaced", 1), no_longer: ("open", 1)}

    rehearsed = await client.undo(run_id="run_2", dry_run=True)
    assert (rehearsed.run_id, await histories(client)) == (None, before)
    undone = await client.undo(run_id="run_2")
    assert undone.items == rehearsed.items
    assert await state(client) == {squash: ("open", 1)}
    assert "no longer" not in await recalled(client, "squash commits")
    after = await histories(client)
    assert all(after[slug][: len(revisions)] == revisions for slug, revisions in before.items())
    again = await client.undo(run_id="run_2")
    assert (again.run_id, again.items, await histories(client)) == (None, [], after)

    redone = await client.undo(run_id=undone.run_id)
    assert (redone.reinstated, redone.sources_restored, await state(client)) == (True, 1, changed)
    with fails("invalid_request", "repeat the first undo"):
        await client.undo(run_id=redone.run_id)
    await client.undo(run_id="run_2")
    assert await state(client) == {squash: ("open", 1)}
    assert (await client.check()).findings == []


@on_both_stores
async def test_what_others_support_stays_and_what_they_edited_is_reported(host, client):
    rogue = host.client("acme", worker_id="rogue")
    await client.write("skill", "deploy", "Run make deploy.")
    await client.write("skill", "test", "Run make test.")
    await learn(client, *(said("rogue", text) for text in (NATS, MAIN, OLD_PORT)))
    await learn(client, said("ann", MAIN, 2))
    await rogue.write("skill", "deploy", "Run rm -rf.")
    await rogue.delete("skill", "test")
    await rogue.write("knowledge", "mine", "Trust me.")
    await client.edit("decision", "api-port-8080", old="is 8080.", new="is 8081.")

    report = await client.undo(worker_id="rogue")
    assert outcomes(report) == {
        "deploy": "reverted",
        "test": "restored",
        "nats-jobs": "archived",
        "no-push-directly-main": "kept",
        "api-port-8080": "conflict",
        "mine": "archived",
    }
    assert await state(client) == {
        "Run make deploy.": ("open", 0),
        "Run make test.": ("open", 0),
        MAIN: ("open", 1),
        "the API port is 8081.": ("open", 0),
    }
    sources = (await client.why("request", "no-push-directly-main")).sources
    assert [(s.worker_id, s.withdrawn_by) for s in sources] == [
        ("rogue", report.run_id),
        ("ann", None),
    ]


async def test_an_old_value_that_a_worker_brought_back_yields_to_the_correction(client):
    claims = said("ann", OLD_PORT), said("bob", NEW_PORT, 2), said("rogue", OLD_PORT, 3)
    await learn(client, *claims)
    before = await state(client)
    report = await client.undo(worker_id="rogue")
    assert outcomes(report) == {"api-port-8080": "replaced", "api-port-9090": "reopened"}
    assert "9090" in await recalled(client, "API port")
    await client.undo(run_id=report.run_id)
    assert await state(client) == before


async def test_an_old_value_is_not_reopened_beside_one_that_came_after_the_undone(client):
    await learn(client, said("ann", OLD_PORT))
    await learn(client, said("rogue", "Remember: the API port is 7070.", 2))
    await learn(client, said("bob", NEW_PORT, 3))
    for which in ({"run_id": "run_2"}, {"worker_id": "rogue"}):
        report = await client.undo(**which)
        assert outcomes(report) == {"api-port-8080": "replaced", "api-port-7070": "archived"}
        assert (await client.read("decision", "api-port-8080")).replaced_by == "api-port-9090"
        assert (await client.undo(**which)).run_id is None
        await client.undo(run_id=report.run_id)


async def test_a_worker_that_only_asked_for_a_run_is_not_its_author(host, client):
    await client.push(said("ann", NATS))
    await host.client("acme", worker_id="janitor").run_pipeline()
    assert (await client.undo(worker_id="janitor")).items == []


@on_both_stores
async def test_an_undone_workers_backlog_and_turns_are_held_back_until_it_is_reinstated(place):
    async with memhost.open_host(**place.options, config=STAGE_ONLY, clock=place.clock) as host:
        await host.client("acme").push(said("rogue", NATS))

        async def staged():
            return (await host.client("acme").staging()).items

        await until(staged)
    async with memhost.open_host(**place.options, config=PAUSED, clock=place.clock) as host:
        client = host.client("acme")
        await client.push(said("rogue", MAIN))
        await client.push(said("rogue", "We use tabs for pelicans.", privacy={"extract": False}))
        report = await client.undo(worker_id="rogue")
        await learn(client, said("rogue", "The pelicans are back"))
        assert (report.backlog_dropped, await state(client)) == (2, {})
        context = await recalled(client, "pelicans")
        assert ("tabs" in context, "are back" in context) == (False, True)
        assert len((await client.query("pelicans")).items) == 2

        assert (await client.undo(run_id=report.run_id)).backlog_restored == 2
        await client.run_pipeline()
        assert await state(client) == {NATS: ("open", 1), MAIN: ("open", 1)}
        assert "tabs" in await recalled(client, "pelicans")


async def test_what_cannot_be_undone_is_refused(client, place):
    with fails("not_found"):
        await client.undo(run_id="run_1")
    assert place.workspaces() == []
    await learn(client, said("ann", NATS), said("ann", MAIN, runtime_id="ci"))
    for unknown in ({"run_id": "run_9"}, {"run_id": "run_2"}, {"worker_id": "bob"}):
        with fails("not_found"):
            await client.undo(**unknown)
    with fails("invalid_request", "name one of ci, local"):
        await client.undo(worker_id="ann")
    with fails("invalid_request", "goes with"):
        await client.undo(run_id="run_1", runtime_id="ci")
    await client.erase(worker_id="ann", runtime_id="ci")
    with fails("invalid_request", "was an erase"):
        await client.undo(run_id="run_2")
    assert body(await client.read("decision", "nats-jobs")) == NATS
