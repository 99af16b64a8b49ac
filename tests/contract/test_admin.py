"""Backing up, restoring, deleting, checking and repairing a workspace."""

from tests.builders import learn, observation, records
from tests.contract.settings import contract
from tests.failures import fails

DECISION = "We decided to keep sessions in Redis."


@contract
async def test_a_restore_goes_back_to_the_backup_and_voids_the_lease(world):
    client, backups, file = world.client, world.host.backups, world.scratch / "acme.gz"
    await learn(client, DECISION)
    first = await client.push(pending := observation("Never push directly to main."))
    saved_lease = await client.acquire(600)
    assert (await backups.save("acme", file)).counts == {"observations": 2, "records": 2}
    await client.release(saved_lease.lease_id)
    await client.write("skill", "later", "Water the plover.")
    lease, heard = await client.acquire(600), await client.poll_events()

    with fails("workspace_exists"):
        await backups.restore(file)
    await backups.restore(file, replace=True)
    for void in (saved_lease, lease):
        with fails("stale_lease"):
            await client.commit(void.lease_id)
    [event] = (await client.poll_events(heard.last_id)).items
    assert event.action == "workspace.restore"
    assert (await client.query("plover")).items == []
    assert (await client.push(pending)).observation_id == first.observation_id
    assert (await client.run_pipeline()).created == 1
    assert (await client.acquire(1)).fencing_token > lease.fencing_token
    assert (await client.check()).findings == []


@contract
async def test_a_backup_can_be_restored_under_another_name(world):
    await learn(world.client, DECISION, 'It said "workspace_id":"acme" there')
    await world.host.backups.save("acme", file := world.scratch / "acme.gz")
    assert (await world.host.backups.restore(file, "copy")).workspace_id == "copy"
    copy = world.host.client("copy")
    assert await records(copy) == await records(world.client)
    assert [(o.workspace_id, o.excerpts[0].text) for o in (await copy.observations()).items] == [
        ("copy", DECISION),
        ("copy", 'It said "workspace_id":"acme" there'),
    ]
    with fails("not_found"):
        await world.host.backups.save("absent", world.scratch / "absent.gz")
    assert sorted(path.name for path in world.scratch.glob("*.gz")) == ["acme.gz"]


@contract
async def test_deleting_removes_all_of_one_workspace_and_a_retry_spares_its_successor(world):
    client, other = world.client, world.host.client("other")
    await learn(client, "We decided to name it plumheron.")
    await learn(other, DECISION)
    lease, heard = await client.acquire(600), await client.poll_events()
    with fails("permission_denied"):
        await world.host.client("acme", permissions=["write", "maintain"]).delete_workspace()

    await client.delete_workspace(idempotency_key="once")
    await client.run_pipeline()
    assert (await client.audit()).items == []
    with fails("not_found"):
        await client.edit("skill", "absent", "old", "new")
    with fails("not_found"):
        await client.check()
    [receipt] = (await client.push_batch([observation("Hello", workspace_id="other")])).items
    assert receipt.status == "rejected"
    assert world.place.workspaces() == ["other"]
    assert b"plumheron" not in world.place.everything()
    assert len(await records(other)) == 1
    with fails("not_found"):
        await client.delete_workspace()
    with fails("stale_lease"):
        await client.commit(lease.lease_id)

    await client.write("skill", "new", "A fresh start.")
    await client.delete_workspace(idempotency_key="once")
    assert [record.slug for record in await records(client)] == ["new"]
    await client.delete_workspace()
    await learn(client, DECISION)
    events = (await client.poll_events(heard.last_id)).items
    assert events == (await client.poll_events(0)).items != []


@contract
async def test_a_check_finds_what_is_off_and_a_repair_mends_what_can_be_derived(world):
    client = world.client
    await learn(client, DECISION)
    await client.write("decision", "keep-sessions-redis", "Sessions stay in Redis.")
    await client.push(observation("Waiting"))
    assert (await client.check()).findings == []

    world.clock.advance(600)
    with world.place.tampering() as tx:
        tx.execute("DELETE FROM search_index WHERE rowid = 1")
        tx.execute("UPDATE state SET observation_count = 7")
        tx.execute("DELETE FROM revisions WHERE record_id = 1 AND revision = 1")
    lasting = [
        "records with a revision missing: 1",
        "1 observations and 0 staging entries have waited up to 10 minutes",
    ]
    assert [finding.message for finding in (await client.check()).findings] == [
        lasting[0],
        "the counter observation_count is off",
        "the counter record_bytes is off",
        "entries that the search index lacks: 1; that it should not have: 0",
        lasting[1],
    ]
    await client.repair()
    assert [finding.message for finding in (await client.check()).findings] == lasting
    assert [hit.kind for hit in (await client.query("decided")).items] == ["observation"]
