import anyio

from tests.builders import learn, observation
from tests.contract.settings import contract
from tests.failures import fails


@contract
async def test_events_tell_of_runs_as_they_happen_and_can_be_resumed(world):
    client = world.client
    await learn(client, "We chose NATS for jobs.")
    events = client.events((await client.poll_events()).last_id)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(learn, client, "Never push directly to main.")
        started, completed = await anext(events), await anext(events)
    assert [(e.status, e.run_id) for e in (started, completed)] == [
        ("started", "run_2"),
        ("completed", "run_2"),
    ]
    assert await anext(client.events(started.id)) == completed
    assert (await anext(client.events(0))).run_id == "run_1"


@contract
async def test_each_workers_contact_contributions_and_rejections_are_listed(world):
    coder = world.host.client("acme", worker_id="coder")
    await learn(world.client, "We chose NATS for jobs.", observation("Hello", worker_id="idler"))
    world.clock.advance(60)
    await coder.write("skill", "a", "text")
    with fails("oversized_observation"):
        await coder.push(observation("word " * 9000))
    listed = (await world.client.workers()).items
    assert [
        (w.worker_id, w.observations, w.records_supported, w.writes, w.rejections) for w in listed
    ] == [
        ("coder", 1, 1, 1, 1),
        ("idler", 1, 0, 0, 0),
    ]
    assert (listed[0].last_contact - listed[1].last_contact).seconds == 60
