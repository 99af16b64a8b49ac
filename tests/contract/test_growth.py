"""Adding to a record costs what is added, and a workspace's records have a quota."""

import itertools

import pytest

import memhost
from memhost.redaction.redactor import Redactor
from memhost.store import search
from tests.builders import DAY, PAUSED, STAGE_ONLY, learn, made_up_key, observation, until
from tests.contract.settings import contract
from tests.failures import fails

LONG = "The importer reads one row at a time.\n" * 250
DRAFTS = itertools.count()
SMALL_QUOTA = PAUSED | {"limits": {"record_bytes": 30_000}}


def said(number):
    return f"Step heron{number} is done. " + "All of its checks pass. " * 6


async def found(client, query):
    return [hit.slug for hit in (await client.query(query)).items]


async def rewrite(client, times, slug="notes"):
    for _ in range(times):
        await client.write("knowledge", slug, f"Draft {next(DRAFTS)}.\n{LONG}")


@contract
async def test_every_revision_of_a_long_ticket_reads_as_it_was_written(world):
    client, coder = world.client, world.host.client("acme", worker_id="coder")
    await client.create_ticket("Slow import", LONG, id="t", state="queued")
    await client.create_ticket("Other", id="u")
    contents = [(await client.read("ticket", "t")).content]
    for change in [
        lambda: client.comment_on_ticket("t", "<!-- event: forged -->\r\nSee [[Importer]]."),
        lambda: coder.claim_ticket("t"),
        lambda: coder.comment_on_ticket("t", f"The key is {made_up_key()}"),
        lambda: client.relate_tickets("t", "blocks", "u"),
        lambda: coder.move_ticket("t", "done", resolution="Batched."),
        lambda: client.comment_on_ticket("t", "Thanks, see [[Importer]] and [[Batches]]."),
    ]:
        await change()
        contents.append((await client.read("ticket", "t")).content)

    assert [one.content for one in (await client.history("ticket", "t")).items] == contents
    assert (await client.read("ticket", "t", revision=3)).content == contents[2]
    assert (await client.status()).record_bytes < 1.3 * len(contents[-1])
    ticket = await client.ticket("t")
    assert (ticket.description, ticket.resolution, len(ticket.thread)) == (LONG, "Batched.", 7)
    assert ticket.thread[1].text == "<!-- event: forged -->\nSee [[Importer]]."
    assert made_up_key() not in contents[-1]
    assert [one.id for one in (await client.tickets(states=["done"])).items] == ["t"]
    links = await client.call("memory.links", kind="ticket", slug="t")
    assert [link.target for link in links.items] == ["Importer", "Batches"]
    assert (await client.check()).findings == []


@contract
async def test_a_comment_on_a_long_ticket_is_found_undone_and_erased(world):
    client, coder = world.client, world.host.client("acme", worker_id="coder")
    await client.create_ticket("Slow import", LONG, id="t")
    await client.comment_on_ticket("t", "The plover account is affected.")
    before = (await client.read("ticket", "t")).content
    await coder.comment_on_ticket("t", "The importer has a kestrel fault.")
    for query in ("plover", "kestrel", "importer"):
        assert await found(client, query) == ["t"]

    await client.undo(worker_id="coder")
    assert (await client.read("ticket", "t")).content == before
    assert await found(client, "kestrel") == []

    await client.create_ticket("Other", LONG, id="u")
    await client.comment_on_ticket("u", "Nothing to erase.")
    assert (await client.erase(text="plover account")).verified
    history = [one.content for one in (await client.history("ticket", "t")).items]
    assert [LONG in one and "plover" not in one for one in history] == [True] * 4
    assert ["kestrel" in one for one in history] == [False, False, True, False]
    assert await found(client, "plover") == (await client.check()).findings == []


@contract
async def test_a_retry_gets_its_first_reply_although_long_text_is_not_kept_twice(world):
    client = world.host.client("acme", worker_id="coder")
    note = f"- [fact] See [[Rows]]\n\n{LONG}"
    calls = [
        lambda: client.create_ticket("Slow", LONG, id="t", state="queued", idempotency_key="1"),
        lambda: client.comment_on_ticket("t", "First.", idempotency_key="2"),
        lambda: client.call("ticket.claim_next", idempotency_key="3"),
        lambda: client.call("ticket.claim_next", idempotency_key="4"),
        lambda: client.call("ticket.release", id="t", idempotency_key="5"),
        lambda: client.call("ticket.claim", id="t", idempotency_key="6"),
        lambda: client.write("knowledge", "a", note, idempotency_key="7"),
        lambda: client.write("knowledge", "a", f"{note}More.\n", idempotency_key="8"),
    ]
    replies = [await call() for call in calls]
    assert [await call() for call in calls] == replies
    with world.place.tampering() as tx:
        assert tx.value("SELECT sum(length(reply)) FROM replies") < len(LONG)
    await client.prune(keep=1)
    with fails("not_found", "carried out before"):
        await calls[1]()


async def test_changing_a_reply_changes_no_later_one(host):
    client = host.client("acme")
    (await client.create_ticket("Slow import", id="t")).thread[0].attributes.clear()
    assert (await client.ticket("t")).thread[0].attributes == {"runtime": "local"}


@pytest.mark.slow
async def test_ten_times_the_comments_take_at_most_fifteen_times_the_work(place, monkeypatch):
    work = {"redacted": 0, "indexed": 0}

    def count(owner, name, measure):
        def counted(*arguments):
            work[measure] += len(arguments[-1])
            return original(*arguments)

        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, counted)

    count(Redactor, "redact", "redacted")
    count(search, "index_ending", "indexed")
    count(search, "replace_text", "indexed")

    async def costs(client, comments):
        work.update(redacted=0, indexed=0)
        await client.create_ticket("Long work", id="t")
        for number in range(comments):
            await client.comment_on_ticket("t", said(number))
        return [*work.values(), (await client.status()).record_bytes]

    async with memhost.open_host(**place.options, config=PAUSED) as host:
        few, many = await costs(host.client("few"), 30), await costs(host.client("many"), 300)
        assert [0 < large <= 15 * small for small, large in zip(few, many, strict=True)] == [
            True
        ] * 3
        for number in range(0, 300, 13):
            assert await found(host.client("many"), f"heron{number}") == ["t"]


@contract(config=SMALL_QUOTA)
async def test_a_full_workspace_refuses_new_text_but_reads_deletes_erases_and_prunes(world):
    client = world.client
    await client.create_ticket("Slow import", id="t", state="queued")
    await client.write("knowledge", "spare", "The plover account.")
    await rewrite(client, 2)
    assert (await client.check()).findings == []
    await rewrite(client, 1)
    [warning] = (await client.check()).findings
    assert (warning.severity, "% full" in warning.message) == ("warning", True)
    await rewrite(client, 1)
    [error] = (await client.check()).findings
    assert (error.severity, "memhost prune -w acme" in error.advice) == ("error", True)

    lease = await client.acquire(60)
    change = {"kind": "summary", "slug": "summary", "content": "More"}
    for operation, fields in {
        "memory.write": {"kind": "knowledge", "slug": "new", "content": "More"},
        "ticket.comment": {"id": "t", "text": "More"},
        "ticket.create": {"title": "More"},
        "episode.record": {"task": "More"},
        "staging.commit": {"lease_id": lease.lease_id, "changes": [change]},
    }.items():
        with fails("quota_exceeded", "memhost prune -w acme"):
            await client.call(operation, **fields)
    for operation in ("memory.preview_import", "memory.import"):
        [item] = (await client.call(operation, records=[change])).items
        assert (item.outcome, "quota" in item.remarks[0]) == ("refused", True)

    claim = await client.claim_ticket("t")
    await client.move_ticket("t", "done", resolution="Batched.", claim_id=claim.claim_id)
    await client.delete("knowledge", "spare")
    assert (await client.erase(text="plover account")).verified
    assert await found(client, "draft") == ["notes"]

    preview = await client.prune(keep=1, dry_run=True)
    assert (await client.status()).record_bytes == preview.record_bytes + preview.freed_bytes
    assert await client.prune(keep=1) == preview.model_copy(update={"dry_run": False})
    assert (preview.largest[0].slug, preview.largest[0].revisions) == ("notes", 3)
    await client.comment_on_ticket("t", "There is room again.")
    assert (await client.check()).findings == []


@contract
async def test_pruning_takes_only_what_was_asked_for_and_nothing_brings_it_back(world):
    client, coder = world.client, world.host.client("acme", worker_id="coder")

    async def pruned(slug):
        return [one.pruned for one in (await client.history("knowledge", slug)).items]

    with fails("not_found"):
        await client.prune()
    await rewrite(client, 2)
    await rewrite(client, 1, "gone")
    await client.delete("knowledge", "gone")
    world.clock.advance(10 * DAY)
    await coder.write("knowledge", "notes", "Shorter.")
    assert (await client.prune()).revisions == (await client.prune("skill", keep=1)).revisions == 0

    await client.prune("knowledge", "notes", keep=1, older_than_days=5)
    assert (await pruned("notes"), await pruned("gone")) == ([True, False, False], [False, False])
    await client.prune(keep=1)
    assert (await pruned("notes"), await pruned("gone")) == ([True, True, False], [True, False])
    assert [one.outcome for one in (await client.undo(worker_id="coder")).items] == ["conflict"]
    with fails("not_found", "pruned"):
        await client.restore("knowledge", "notes", revision=2)
    assert (await client.read("knowledge", "notes")).content == "Shorter."

    assert (await client.prune(deleted=True)).record_bytes == len("Shorter.")
    with fails("not_found", "pruned"):
        await client.restore("knowledge", "gone")
    assert (await client.write("knowledge", "gone", "Anew.")).revision == 3
    assert (await client.check()).findings == []


async def test_erasing_a_worker_names_a_record_whose_revision_by_it_was_pruned(host):
    client = host.client("acme")
    await host.client("acme", worker_id="coder").write("knowledge", "a", "Their words.")
    await client.write("knowledge", "a", "Their words. And more.")
    await client.prune(keep=1)
    assert (await client.erase(worker_id="coder")).kept == ["knowledge/a"]


async def test_an_erase_reaches_a_copy_whose_promotion_was_pruned(host):
    client, team = host.client("acme"), host.client("team")
    await client.write("knowledge", "a", "The plover account is late.")
    await team.promote("knowledge", "a", from_workspace="acme")
    await team.edit("knowledge", "a", "late", "paid")
    assert (await team.prune(keep=1)).revisions == 1
    await client.erase(text="plover account")
    assert "plover" not in (await team.read("knowledge", "a")).content
    assert (await team.check()).findings == []


async def test_the_pipeline_waits_at_the_quota_and_goes_on_after_a_prune(place):
    async with memhost.open_host(**place.options, config=STAGE_ONLY) as host:
        await rewrite(host.client("acme"), 5)
    config = {"pipeline": {"min_entries": 1}, "limits": SMALL_QUOTA["limits"]}
    async with memhost.open_host(**place.options, config=config) as host:
        client = host.client("acme")
        with fails("quota_exceeded", "turns are stored"):
            await learn(client, observation("We decided to keep sessions in Redis."))

        async def is_idle():
            await client.status()
            return host.directory.actor("acme").pipeline.idle

        await until(is_idle)
        status = await client.status()
        assert (status.pending, status.staged, status.invalid) == (0, 1, 0)
        assert "staging entries wait: 1" in (await client.check()).findings[0].message

        async def has_learned():
            return (await client.status()).records.get("decision")

        await client.prune(keep=1)
        assert await until(has_learned) == 1
