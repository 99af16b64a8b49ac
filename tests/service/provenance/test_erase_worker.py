from memhost.client.paging import every
from memhost.notes import tickets
from tests.builders import learn
from tests.service.provenance.stories import (
    MAIN,
    NATS,
    NEW_PORT,
    OLD_PORT,
    on_both_stores,
    said,
    state,
)


def left_of(place, *words):
    everything = place.everything().lower()
    return [word for word in words if word.encode() in everything]


@on_both_stores
async def test_a_worker_is_gone_with_all_that_only_it_said(host, client, place):
    rogue = host.client("acme", worker_id="rogue")
    await learn(client, said("ann", OLD_PORT))
    await client.write("skill", "deploy", "Run make deploy.")
    turns = [said("rogue", text, 2) for text in (NATS, MAIN, NEW_PORT)]
    await learn(client, *turns, said("ann", MAIN, 3))
    await rogue.edit("skill", "deploy", metadata={"owner": "pelican"})
    await rogue.call(
        "memory.write", kind="skill", slug="ibis", content="Ibis.", idempotency_key="k"
    )
    await client.push(said("rogue", "An egret waits for extraction"))
    await client.undo(worker_id="rogue", dry_run=True)
    theirs = ["rogue", "nats", "port is 9090", "port-9090", "pelican", "ibis", "egret"]

    rehearsed = await client.erase(worker_id="rogue", dry_run=True)
    assert left_of(place, *theirs) == theirs
    report = await client.erase(worker_id="rogue")
    assert (report.verified, report.counts, left_of(place, *theirs)) == (True, rehearsed.counts, [])
    assert report.kept == ["request/no-push-directly-main"]
    assert "summary/summary" not in report.records
    for turn in turns:
        assert (await client.push(turn)).diagnostic.code == "duplicate_observation"
    await client.run_pipeline()
    assert await state(client) == {
        "the API port is 8080.": ("open", 1),
        "Run make deploy.": ("open", 0),
        MAIN: ("open", 1),
    }
    assert (await client.check()).findings == []
    assert (await client.push(said("bob", NATS, 4))).status == "queued"


async def test_a_session_goes_and_the_workers_others_stay(client, place):
    await learn(client, said("ann", NATS, session_id="leaky"), said("ann", MAIN))
    assert (await client.erase(session_id="leaky")).verified
    assert (await state(client), left_of(place, "leaky", "nats")) == ({MAIN: ("open", 1)}, [])
    assert [turn.session_id for turn in await every(client.observations)] == ["s1"]


async def test_words_that_others_built_on_are_reported_even_in_a_deleted_record(host, client):
    await host.client("acme", worker_id="rogue").write("skill", "deploy", "Feed the ibis. Deploy.")
    await client.edit("skill", "deploy", old="Deploy.", new="Test.")
    await client.delete("skill", "deploy")
    assert (await client.erase(worker_id="rogue")).kept == ["skill/deploy"]
    history = (await client.history("skill", "deploy")).items
    assert [r.content.strip() for r in history[:2]] == ["(erased)", "Feed the ibis. Test."]


async def test_each_event_of_a_long_ticket_is_parsed_once(host, client, place, monkeypatch):
    rogue, parsed, parse = host.client("acme", worker_id="rogue"), [], tickets.parse_event
    for name in ("t", "other"):
        await client.create_ticket("Work", "As described.", id=name)
    for number in range(10):
        await rogue.comment_on_ticket("t", f"Ibis {number}.")
        await client.comment_on_ticket("t", f"Noted {number}.")
    await rogue.call("ticket.relate", id="t", kind="related", target="other", note="Egret.")
    await rogue.call("ticket.move", id="t", state="closed", resolution="Pelican.")
    await client.comment_on_ticket("t", "Thanks.")
    before = await client.ticket("t")
    with monkeypatch.context() as patch:
        patch.setattr(tickets, "parse_event", lambda text: parsed.append(text) or parse(text))
        assert (await client.erase(worker_id="rogue")).verified
    assert len(parsed) == len(before.thread)
    after = await client.ticket("t")
    assert [e.text for e in after.thread[1:5]] == ["(erased)", "Noted 0.", "(erased)", "Noted 1."]
    assert (after.description, after.resolution) == (before.description, "(erased)")
    assert (len(after.relations), len(after.thread)) == (1, len(before.thread))
    assert left_of(place, "rogue", "ibis", "egret", "pelican") == []
