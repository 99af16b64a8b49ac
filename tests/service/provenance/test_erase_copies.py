"""An erase follows promoted copies as far as its caller may."""

import pytest

from tests.builders import body, learn, records
from tests.contract.settings import contract
from tests.service.provenance.stories import NATS, said, slow_on_postgres, state

LOGS = "We chose Marlow for logs."


async def promote_twice(host):
    client = host.client("acme")
    await learn(client, said("marlow", LOGS), said("ann", NATS))
    await host.client("acme", worker_id="marlow").write("skill", "call", "Call Marlow first.")
    for record in await records(client):
        await host.client("team").promote(record.kind, record.slug, from_workspace="acme")
        await host.client("firm").promote(record.kind, record.slug, from_workspace="team")
    return client


@slow_on_postgres
@pytest.mark.parametrize(
    ("target", "left"),
    [({"text": "marlow"}, {NATS, "Call (erased) first."}), ({"worker_id": "marlow"}, {NATS})],
)
async def test_copies_and_their_copies_end_as_the_originals_do(host, place, target, left):
    client = await promote_twice(host)
    rehearsed = await client.erase(**target, dry_run=True)
    assert LOGS in await state(host.client("firm"))
    report = await client.erase(**target)
    assert (report.verified, report.copies, len(report.copies)) == (True, rehearsed.copies, 4)
    assert b"marlow" not in place.everything().lower()
    for workspace_id in ("acme", "team", "firm"):
        there = host.client(workspace_id)
        assert (set(await state(there)), (await there.check()).findings) == (left, [])
        assert len((await there.audit(actions=["erase"])).items) == 1


@contract
async def test_only_the_copies_are_erased_in_another_workspace(world):
    red, blue = world.host.client("red"), world.host.client("blue")
    await red.write("skill", "call", "Call Marlow first.")
    await blue.promote("skill", "call", from_workspace="red")
    await blue.write("skill", "own", "Marlow is ours.")
    assert (await red.erase(text="marlow")).copies == ["blue: skill/call"]
    assert set(map(body, await records(blue))) == {"Call (erased) first.", "Marlow is ours."}


@pytest.mark.parametrize("worker_id", [None, "admin"])
async def test_copies_are_named_only_where_the_caller_may_read(host, worker_id):
    await promote_twice(host)
    narrowed = {"permissions": ["admin", "read"], "also_reads": ["team"], "worker_id": worker_id}
    report = await host.client("acme", **narrowed).erase(text="marlow")
    assert (report.copies, "firm" in report.model_dump_json()) == ([], False)
    assert report.out_of_reach[0].startswith("promoted copies in team: 2")
    assert "this caller cannot see" in report.out_of_reach[1]
    assert LOGS in await state(host.client("team"))


async def test_a_copy_that_was_built_on_is_reported(host):
    client, team = await promote_twice(host), host.client("team")
    await team.edit("skill", "call", old="first", new="last")
    assert (await client.erase(worker_id="marlow")).kept == ["team: skill/call"]
    history = (await team.history("skill", "call")).items
    assert [body(revision) for revision in history] == ["(erased)", "Call Marlow last."]
