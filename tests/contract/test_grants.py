import anyio

from memhost import Permission
from memhost.client.paging import every
from memhost.types.operations import OPERATIONS
from tests.builders import learn, observation, records
from tests.contract.settings import contract
from tests.failures import fails

RECORD = {"kind": "knowledge", "slug": "a"}
REQUESTS = {
    "observation.push": observation("Hello"),
    "observation.batch": {"observations": []},
    "observation.bookmarks": {"transcript_id": "log", "fingerprints": []},
    "observation.bookmark": {"transcript_id": "log", "fingerprints": []},
    "memory.query": {"query": "a"},
    "memory.read": RECORD,
    "memory.history": RECORD,
    "memory.render": RECORD,
    "memory.add": {"kind": "decision", "text": "Use tabs."},
    "memory.write": RECORD | {"content": "a"},
    "memory.edit": RECORD | {"old": "a", "new": "b"},
    "memory.delete": RECORD,
    "memory.restore": RECORD,
    "reflection.submit": {"reflection_id": "a", "candidates": []},
    "memory.remember": {"kind": "decision", "text": "Use tabs", "quote": "use tabs"},
    "memory.why": RECORD,
    "inbox.approve": RECORD,
    "inbox.reject": RECORD,
    "memory.undo": {"run_id": "run_1"},
    "memory.erase": {"text": "heron"},
    "staging.drop": {"invalid": True},
    "recall.context": {"query": "a", "token_budget": 100},
    "recall.suggestions": {"query": "a"},
    "observation.read": {"observation_id": "a"},
    "interaction.record": {"user": "a"},
    "episode.record": {"task": "a"},
    "workspace.set_parent": {"parent": None},
    "memory.promote": RECORD | {"from_workspace": "other"},
    "memory.links": RECORD,
    "workspace.set_metadata": {"metadata": {"a": "b"}},
    "ticket.create": {"title": "a"},
    "ticket.edit": {"id": "a", "title": "a"},
    "ticket.comment": {"id": "a", "text": "a"},
    "ticket.move": {"id": "a", "state": "done"},
    "ticket.relate": {"id": "a", "kind": "blocks", "target": "b"},
    **{f"schema.{verb}": {"note_type": "a"} for verb in ("infer", "diff")},
    **{
        f"ticket.{verb}": {"id": "a"}
        for verb in ("show", "observations", "claim", "renew", "release", "revoke")
    },
    **{
        f"{kind}.{verb}": {"id": "a"}
        for kind in ("objective", "workflow")
        for verb in ("show", "write")
    },
    "worker.stop": {"worker_id": "a"},
    "worker.restart": {"worker_id": "a"},
    "message.send": {"to": "a"},
    "runtime.report": {"host_id": "a", "number": 1, "ttl_seconds": 1},
    "runtime.poll": {"host_id": "a"},
    "staging.acquire": {"ttl_seconds": 1},
    "staging.renew": {"lease_id": "a"},
    "staging.release": {"lease_id": "a"},
    "staging.commit": {"lease_id": "a"},
}


@contract
async def test_no_permission_implies_another(world):
    for permission in set(Permission) - {Permission.TICKETS}:
        taken = {permission, Permission.TICKETS}
        lacking = world.host.client("acme", permissions=set(Permission) - taken)
        needing = [name for name, op in OPERATIONS.items() if op.permission == permission]
        for name in needing:
            with fails("permission_denied", permission):
                await lacking.call(name, **REQUESTS.get(name, {}))
        assert set((await lacking.describe()).capabilities) == set(OPERATIONS) - set(needing)


@contract
async def test_unknown_operations_and_fields_are_refused(world):
    with fails("not_found"):
        await world.client.call("memory.drop")
    for name in OPERATIONS:
        with fails("invalid_request", "where: unknown field"):
            await world.client.call(name, **REQUESTS.get(name, {}), where="all")


@contract
async def test_a_workspace_reads_as_empty_and_leaves_no_file_before_its_first_write(world):
    client = world.client
    assert (await client.query("a")).items == (await client.audit()).items == []
    assert ((await client.context("a")).text, (await client.status()).observations) == ("", 0)
    with fails("not_found"):
        await client.read("knowledge", "a")
    assert world.place.workspaces() == []


@contract(config={"pipeline": {"min_entries": 7}})
async def test_interleaved_workspaces_never_see_each_others_words(world):
    markers = {"red": "cardinal", "blue": "kingfisher"}
    clients = {name: world.host.client(name) for name in markers}
    async with anyio.create_task_group() as tasks:
        for number in range(100):
            for name, marker in markers.items():
                said = f"We decided to use {marker}{number % 5} for task{number % 5}. {marker}"
                tasks.start_soon(
                    clients[name].push, observation(said, workspace_id=name, worker_id=marker)
                )
    for (name, own), foreign in zip(markers.items(), reversed(markers.values()), strict=True):
        client = clients[name]
        await client.run_pipeline()
        seen = [
            await records(client),
            await client.context(f"{own} {foreign}"),
            await every(client.audit),
        ]
        assert all(own in str(part) and foreign not in str(part) for part in seen)
        assert sum(record.support for record in seen[0]) == 100


@contract
async def test_names_and_keys_belong_to_their_workspace(world):
    red, blue = world.host.client("red"), world.host.client("blue")
    for client in (red, blue):
        await learn(client, observation("Hello", idempotency_key="turn-1", turn_id="t1"))
        await client.write("knowledge", "conventions", "tabs", idempotency_key="turn-1")
        assert (await client.status()).observations == 1
    await red.edit("knowledge", "conventions", "tabs", "spaces")
    await red.delete("knowledge", "conventions")
    with fails("invalid_request"):
        await blue.call("memory.delete", kind="knowledge", slug="conventions", filter={"tag": "x"})
    untouched = await blue.read("knowledge", "conventions")
    assert (untouched.content, untouched.revision) == ("tabs", 1)
