"""`person=` tailors a recall, and a recall without it gets everyone's records."""

import pytest

from tests.builders import learn, observation
from tests.failures import fails
from tests.service.authority.people import in_force, named, turn

FRENCH, VEGETARIAN = "Always reply in French.", "I'm vegetarian."


@pytest.fixture
async def told(client):
    await learn(client, turn("bob", FRENCH), turn("ann", VEGETARIAN))

    async def texts(query, **options):
        return [item.text for item in (await client.context(query, **options)).items]

    return texts


@pytest.mark.parametrize("query", ["", "Recommend something for dinner", "Reply in French"])
async def test_a_context_holds_the_readers_own_whatever_the_task(told, query):
    anns, bobs = f"(personal, ann) {VEGETARIAN}", f"(personal, bob) {FRENCH}"
    assert await told(query, person="ann") == [anns]
    assert await told(query, person="bob") == [bobs]
    assert await told(query, person="cy") == []
    assert sorted(await told(query)) == [anns, bobs]


async def test_every_search_and_listing_leaves_out_anothers_record_and_its_turn(client, told):
    def readings(**person):
        return [
            lambda: client.query("French", **person),
            lambda: client.suggestions("French", **person),
            lambda: client.index("French", **person),
            lambda: client.index(**person),
            lambda: client.timeline(**person),
            lambda: client.list(**person),
        ]

    for hidden, shown in zip(readings(person="ann"), readings(person="bob"), strict=True):
        assert "French" not in str(await hidden())
        assert "French" in str(await shown())
    with fails("not_found"):
        await client.read(*await named(client, FRENCH), person="ann")
    assert "French" not in (await client.read("summary", "summary")).content


async def test_a_namesake_in_another_runtime_is_another_person(client, told):
    await learn(client, turn("ann", "I live in Oslo.", runtime_id="guest"))
    await learn(client, turn("cy", "I live in Rome.", runtime_id="guest"))
    assert await told("", person="ann") == [f"(personal, ann) {VEGETARIAN}"]
    assert await told("", person="cy") == ["(personal, cy) I live in Rome."]


async def test_two_people_may_ask_for_opposite_things_and_each_may_change_their_mind(client, told):
    await learn(client, turn("ann", "Never reply in French."))
    assert await in_force(client) == [FRENCH, VEGETARIAN, "Never reply in French."]
    await learn(client, turn("bob", "Never reply in French."))
    assert await in_force(client) == [VEGETARIAN, *["Never reply in French."] * 2]


async def test_anothers_remarks_about_the_project_are_shared_but_not_those_about_themselves(client):
    shared = "can we use mstest instead? xunit is too slow for our test suite"
    own = "I usually want the diffs shown to me side by side, it helps my review"
    await learn(client, turn("bob", shared), turn("bob", own))
    assert "side by side" in (await client.context("", person="bob")).text
    text = (await client.context("", person="ann")).text
    assert ("mstest" in text, "side by side" in text) == (True, False)


async def test_a_written_personal_record_gets_its_writers_name(host, client):
    note = "---\npersonal: true\n---\nI work nights.\n"
    written = await host.client("acme", author="ann").write("knowledge", "hours", note)
    assert (written.personal, written.author, written.metadata["runtime"]) == (True, "ann", "local")
    with fails("lint_failed", "neither a proposal nor personal"):
        await client.write("document", "hours", written.content)

    await client.delete("knowledge", "hours")
    await client.write("knowledge", "hours", "The office opens at nine.")
    bob = host.client("acme", author="bob")
    assert "nights" not in str(await bob.history("knowledge", "hours"))
    with fails("not_found"):
        await bob.restore("knowledge", "hours", revision=1)


@pytest.mark.parametrize(
    "front_matter",
    ["{personal: true}", '"personal": true', "  personal: true", "personal: true\nruntime: local"],
)
async def test_any_spelling_of_the_key_makes_a_note_its_writers_own(host, front_matter):
    note = f"---\r\n{front_matter}\r\n---\r\nI work nights."
    assert (
        await host.client("acme", author="ann").write("knowledge", "hours", note)
    ).author == "ann"


async def test_an_old_note_with_that_key_stays_the_teams(client, host):
    note = {
        "kind": "knowledge",
        "slug": "diet",
        "content": "---\npersonal: true\n---\nAnn is vegetarian.",
    }
    await client.import_records([note])
    edited = await host.client("acme", author="bob").edit(
        "knowledge", "diet", metadata={"tags": "food"}
    )
    assert not edited.personal


@pytest.mark.parametrize("name", ["None", " pad ", "123", "true", "a: b", "李"])
async def test_any_name_owns_its_records(client, host, name):
    await learn(client, turn(name, VEGETARIAN))
    assert VEGETARIAN in (await host.client("acme", author=name).context("")).text
    assert (await host.client("acme", author="bob").context("")).text == ""


async def test_a_person_takes_back_a_fact_however_many_others_have_said_it(client):
    await learn(client, *(turn(f"p{number}", VEGETARIAN) for number in range(30)))
    await learn(client, turn("p0", "I'm not vegetarian anymore."))
    [fact] = (await client.context("", person="p0")).standing_requests
    assert "not vegetarian" in fact.text


async def test_bound_authors_share_neither_keys_nor_replies_nor_episodes(client, host):
    ann, bob = (host.client("acme", author=name) for name in ("ann", "bob"))
    await ann.write("knowledge", "own", "---\npersonal: true\n---\nbiopsy")
    edit = {"metadata": {"tags": "x"}, "idempotency_key": "1"}
    await ann.edit("knowledge", "own", **edit)
    with fails("not_found"):
        await bob.edit("knowledge", "own", **edit)
    tools = [
        {"name": "Bash", "call": f"make move{n}", "result": "ok", "ok": True} for n in range(3)
    ]
    await ann.record_interaction(
        "My biopsy is on Tuesday so please move the release",
        "Moved.",
        tools=tools,
        idempotency_key="m",
    )
    await bob.record_interaction("Hello", idempotency_key="m")
    await learn(
        ann, observation("Good luck with the biopsy.", role="assistant", session_id="alone")
    )
    assert (await client.status()).records["episode"] == 1
    assert "biopsy" not in str([await bob.context(""), await bob.query("biopsy")])


async def test_a_bound_author_cannot_quote_a_nameless_turn_to_overturn_its_speakers_rule(
    client, host
):
    await learn(client, turn(None, "Never use tabs."), turn(None, "Hm, tabs would be nice here"))
    old = ":".join(await named(client, "Never use tabs."))
    await host.client("acme", author="bob").remember(
        "request", "Use tabs here.", "tabs would be nice here", replaces=old
    )
    await client.run_pipeline()
    assert await in_force(client) == ["Never use tabs."]
    assert [item.author for item in (await client.inbox()).items] == ["bob"]
