"""An erase finds what pruning leaves, and says what pruning has hidden from it."""

from tests.builders import body

NOTE = ("knowledge", "contact")


async def test_a_copy_is_found_after_its_promotion_was_pruned(host, place):
    project, team = host.client("acme"), host.client("team")
    await project.write(*NOTE, "Call Zebulon about billing.")
    await team.promote(*NOTE, from_workspace="acme")
    await team.write(*NOTE, "Call Zebulon about refunds.")
    assert (await team.prune(keep=1)).revisions == 1
    report = await project.erase(text="Zebulon")
    assert (report.verified, report.copies) == (True, ["team: knowledge/contact"])
    assert body(await team.read(*NOTE)) == "Call (erased) about refunds."


async def test_the_origin_that_a_pruned_promotion_keeps_is_erased(host):
    await host.client("cust-zebulon").write(*NOTE, "Call about billing.")
    team = host.client("team")
    await team.promote(*NOTE, from_workspace="cust-zebulon")
    await team.write(*NOTE, "Call about refunds.")
    assert (await team.prune(keep=1)).revisions == 1
    assert (await team.erase(text="zebulon")).verified
    assert (await team.check()).findings == []


async def test_the_slug_that_a_pruned_record_points_to_is_erased(client, place):
    await client.write("decision", "use-zebulon", "Use it.")
    replaced = "---\nstatus: replaced\nreplaced_by: use-zebulon\n---\nUse the other."
    await client.write("decision", "old", replaced)
    await client.delete("decision", "old")
    assert (await client.prune(deleted=True)).revisions == 2
    assert (await client.erase(text="zebulon")).verified
    assert b"zebulon" not in place.everything()


async def test_a_workers_text_that_cannot_be_reverted_is_not_verified(host, client):
    await client.write(*NOTE, "The original.")
    await host.client("acme", worker_id="leaver").write(*NOTE, "Their words.")
    assert (await client.prune(keep=1)).revisions == 1
    report = await client.erase(worker_id="leaver")
    assert not report.verified
    assert [line.split()[0] for line in report.remaining] == ["knowledge/contact"]


async def test_a_copy_of_a_workers_pruned_revision_is_not_verified(host, client):
    leaver = host.client("acme", worker_id="leaver")
    await leaver.write(*NOTE, "Their first words.")
    await host.client("team").promote(*NOTE, from_workspace="acme")
    await leaver.write(*NOTE, "Their later words.")
    assert (await client.prune(keep=1)).revisions == 1
    report = await client.erase(worker_id="leaver")
    assert not report.verified
    assert ["any copies" in line for line in report.remaining] == [True]
