"""`person=` tailors a recall, and a recall without it gets everyone's records."""

import pytest

from tests.builders import learn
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
