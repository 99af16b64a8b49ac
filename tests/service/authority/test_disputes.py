"""Who may overturn a record: the table of the design, one row at a time."""

import pytest

from tests.builders import DAY, learn, observation
from tests.failures import fails
from tests.service.authority.people import ALWAYS, NEVER, in_force, named, states, turn, waiting
from tests.stores import Place

POSTGRES, MYSQL = "We decided to use Postgres for billing.", "We decided to use MySQL for billing."


@pytest.fixture(params=["in one run", "in separate runs"])
def hear(request, client):
    async def in_one_run(*turns):
        await learn(client, *turns)

    async def in_separate_runs(*turns):
        for one in turns:
            await learn(client, one)

    return in_one_run if request.param == "in one run" else in_separate_runs


async def test_a_person_changes_their_own_mind(client, hear):
    await hear(turn("ann", NEVER), turn("ann", ALWAYS))
    assert await states(client) == [(ALWAYS, "open"), (NEVER, "replaced")]
    assert await waiting(client) == []


async def test_anyone_trusted_updates_a_decision(client, hear):
    await hear(turn("ann", POSTGRES), turn("bob", MYSQL))
    [kept] = await in_force(client)
    assert "MySQL" in kept


@pytest.mark.parametrize(
    "other", [{"author": "bob"}, {"author": None}, {"author": "ann", "runtime_id": "guest"}]
)
async def test_another_person_only_disputes_a_request(client, hear, other):
    await hear(*[turn("ann", NEVER) for _ in range(3)], turn(text=ALWAYS, **other))
    assert await states(client) == [(ALWAYS, "proposed"), (NEVER, "open")]
    [item] = (await client.inbox()).items
    assert (item.reason, item.other) == ("dispute", ":".join(await named(client, NEVER)))
    assert (item.author, item.runtime_id) == (other["author"], other.get("runtime_id", "local"))
    for query in ("", "Do we deploy on Fridays?"):
        assert "Always" not in (await client.context(query)).text
    assert [hit.excerpt for hit in (await client.query("Fridays", kinds=["request"])).items] == [
        NEVER
    ]


async def test_repeating_a_rule_gives_no_right_to_reverse_it(client, hear):
    await hear(turn("ann", NEVER), turn("bob", NEVER), turn("bob", ALWAYS))
    assert await waiting(client) == [(ALWAYS, "dispute", NEVER)]


async def test_insisting_adds_support_to_one_proposal(client, hear):
    await hear(turn("ann", NEVER), turn("bob", ALWAYS), turn("bob", ALWAYS), turn("ann", NEVER))
    assert await states(client) == [(ALWAYS, "proposed"), (NEVER, "open")]
    assert (await client.read(*await named(client, ALWAYS))).support == 2


async def test_another_person_cannot_revive_what_was_replaced(client, hear):
    await hear(turn("ann", ALWAYS), turn("ann", NEVER), turn("bob", ALWAYS))
    assert await in_force(client) == [NEVER]
    assert await waiting(client) == [(ALWAYS, "dispute", NEVER)]


async def test_an_earlier_date_does_not_retire_another_persons_request_unseen(client):
    await learn(client, turn("ann", NEVER))
    await learn(client, turn("bob", ALWAYS, observed_at="2026-01-01T00:00:00Z"))
    assert await waiting(client) == [(ALWAYS, "dispute", NEVER)]


@pytest.mark.parametrize("key", ["pinned", "locked"])
@pytest.mark.parametrize(("old", "new"), [(NEVER, ALWAYS), (POSTGRES, MYSQL)])
async def test_even_its_author_only_disputes_what_is_pinned_or_locked(client, key, old, new):
    await learn(client, turn("ann", old))
    [before] = await in_force(client)
    await client.edit(*await named(client, before), metadata={key: True})
    await learn(client, turn("ann", new))
    assert await in_force(client) == [before]
    [item] = (await client.inbox()).items
    assert (item.reason, item.other_text) == ("dispute", before)

    approved = await client.approve(item.kind, item.slug)
    assert await in_force(client) == [item.text]
    assert approved.metadata[key].lower() == "true"


async def test_a_written_rule_is_never_in_force_beside_its_opposite(client, clock):
    clock.advance(-60 * DAY)
    await client.write("request", "fridays", NEVER)
    clock.advance(60 * DAY)
    await learn(client, turn("bob", ALWAYS))
    assert await waiting(client) == [(ALWAYS, "dispute", NEVER)]


async def test_approval_replaces_the_rule_and_makes_it_the_proposers_own(client):
    await learn(client, turn("ann", NEVER), turn("bob", ALWAYS))
    approved = await client.approve(*await named(client, ALWAYS))
    assert (approved.status, approved.metadata.keys()) == ("open", {"title"})
    assert await states(client) == [(ALWAYS, "open"), (NEVER, "replaced")]
    await learn(client, turn("bob", NEVER))
    assert await waiting(client) == []
    assert await in_force(client) == [NEVER]


async def test_rejection_deletes_the_proposal_and_keeps_its_turn_out_of_contexts(client):
    await learn(client, turn("ann", NEVER), turn("bob", ALWAYS))
    name = await named(client, ALWAYS)
    assert (await client.reject(*name)).deleted
    assert (await states(client), await waiting(client)) == ([(NEVER, "open")], [])
    assert "Always" not in (await client.context("deploy on Fridays")).text
    assert (await client.restore(*name)).status == "proposed"


async def test_a_proposal_follows_the_rule_that_has_replaced_its_target(client):
    await client.write("request", "a", "Deploy on Mondays.")
    proposed = "---\nproposal: dispute\nwould_replace: [request:a]\n---\nDeploy on {}.\n"
    await client.write("request", "b", proposed.format("Tuesdays"))
    await client.write("request", "c", proposed.format("Sundays"))
    await client.approve("request", "b")
    assert await waiting(client) == [("Deploy on Sundays.", "dispute", "Deploy on Tuesdays.")]
    await client.approve("request", "c")
    assert await in_force(client) == ["Deploy on Sundays."]


async def test_only_what_waits_at_the_revision_that_was_shown_can_be_decided(client, host):
    await learn(client, turn("ann", NEVER), turn("bob", ALWAYS))
    for decide in (client.approve, client.reject):
        with fails("not_found", "not in the inbox"):
            await decide(*await named(client, NEVER))
        with fails("revision_conflict"):
            await decide(*await named(client, ALWAYS), expected_revision=7)
    writer = host.client("acme", permissions=["read", "write"])
    with fails("permission_denied", "maintain"):
        await writer.approve(*await named(client, ALWAYS))


async def test_the_inbox_pages_with_disputes_first(client, host):
    bot = host.client("acme", trusted=False)
    await bot.record_episode("Scrape the docs")
    await bot.write("knowledge", "tip", "Use the mirror.")
    await learn(client, turn("ann", NEVER), turn("bob", ALWAYS))
    first = await client.inbox(limit=2)
    second = await client.inbox(limit=2, cursor=first.next_cursor)
    assert [item.kind for item in first.items + second.items] == ["request", "knowledge", "episode"]
    assert (second.next_cursor, (await client.status()).proposals) == (None, 3)


async def test_a_notes_own_status_proposed_is_not_a_proposal(client):
    adr = await client.write("knowledge", "adr-7", "---\nstatus: proposed\n---\nUse queues.\n")
    rule = await client.write("decision", "queues", "---\nstatus: proposed\n---\nUse queues.\n")
    assert (adr.status, rule.status) == ("open", "proposed")


async def test_a_request_from_before_authors_were_named_is_still_its_runtimes_to_change(
    client, data
):
    other = "Never use tabs."
    await learn(client, observation(NEVER), turn("bob", other))
    with Place.in_folder(data).tampering() as tx:
        tx.execute("UPDATE state SET anonymous_seq = last_seq")
        tx.execute("""UPDATE sources SET source = replace(source, ',"author":"bob"', '')""")
    await learn(client, turn("ann", ALWAYS), turn("ann", "Always use tabs."))
    assert await in_force(client) == [ALWAYS, other]


async def test_an_assistant_only_disputes_a_request(client):
    said = turn("ann", "Go on")
    said["excerpts"].append(
        {"role": "assistant", "text": "We decided to always deploy on Fridays."}
    )
    await learn(client, turn("ann", NEVER, observed_at="2026-03-01T00:00:00Z"), said)
    assert await in_force(client) == [NEVER]
    assert [reason for _, reason, _ in await waiting(client)] == ["dispute"]


async def test_many_like_proposals_do_not_hide_the_rule_that_is_contradicted(client):
    never, always = (f"{word} deploy billing service on Fridays." for word in ("Never", "Always"))
    await learn(client, turn("ann", never))
    await learn(
        client,
        *(
            turn("eve", f"Always deploy billing service v{n} Fridays.", trusted=False)
            for n in range(30)
        ),
    )
    await learn(client, turn("bob", always))
    assert await in_force(client) == [never]
    assert (await client.check()).findings == []


async def test_approval_replaces_an_opposite_that_came_into_force_after_the_proposal(client):
    await learn(client, turn("eve", ALWAYS, trusted=False))
    await learn(client, turn("ann", NEVER))
    assert await waiting(client) == [(ALWAYS, "untrusted", NEVER)]
    await client.approve(*await named(client, ALWAYS))
    assert await in_force(client) == [ALWAYS]


async def test_erasing_its_proposer_brings_back_the_written_rule_that_an_approval_replaced(client):
    await client.write("request", "fridays", f"---\npinned: true\n---\n{NEVER}\n")
    await learn(client, turn("bob", ALWAYS))
    await client.approve(*await named(client, ALWAYS))
    assert (await client.erase(person="bob")).verified
    assert await in_force(client) == [NEVER]


async def test_a_rule_that_is_unpinned_is_its_speakers_to_change_again(client):
    await learn(client, turn("ann", NEVER))
    for pinned in (True, None):
        await client.edit(*await named(client, NEVER), metadata={"pinned": pinned})
    await learn(client, turn("ann", ALWAYS))
    assert await in_force(client) == [ALWAYS]
