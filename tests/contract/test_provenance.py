from tests.builders import learn, observation
from tests.contract.settings import contract
from tests.failures import fails


@contract
async def test_a_record_is_explained_undone_and_erased_in_its_own_workspace_alone(world):
    red, blue = world.host.client("red"), world.host.client("blue")
    turn = observation("Remember: the door code is plum-heron-4471.", idempotency_key="turn-1")
    name = ("decision", "door-code-plum-heron-4471")
    await learn(red, turn)
    await learn(blue, turn)
    before = await blue.why(*name)
    [source] = before.sources
    assert (source.worker_id, source.turn_id, source.run_id) == ("coder", turn["turn_id"], "run_1")

    undo = {"worker_id": "coder", "idempotency_key": "undo-1"}
    undone = await red.call("memory.undo", **undo)
    assert await red.call("memory.undo", **undo) == undone
    assert [s.withdrawn_by for s in (await red.why(*name)).sources] == [undone.run_id]
    with fails("invalid_request"):
        await red.call("memory.erase", text="plum-heron-4471", kinds=["skill"])
    assert (await red.erase(text="Plum Heron 4471")).verified
    assert (await red.erase(worker_id="coder")).verified
    with fails("not_found"):
        await red.why(*name)

    assert await blue.why(*name) == before
    again = turn | {"workspace_id": "blue", "idempotency_key": "turn-2"}
    assert (await blue.push(again)).status == "queued"
