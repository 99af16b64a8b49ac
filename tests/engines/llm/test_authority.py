"""A model's tool calls cannot decide for a person, or mix what is personal with the team's."""

from tests.builders import learn
from tests.engines.llm.scripts import extracting, filing, item, results_in, said_in, write
from tests.models import say
from tests.service.authority.people import NEVER, in_force, named, states, turn, waiting

FINE = "Friday deploys are fine from now on."
LISBON, PORTO = "The customer lives in Lisbon.", "The customer lives in Porto."


def as_requests(asked):
    return say({"candidates": [item(text, "request") for text in said_in(asked)]})


def replacing_what_it_is_shown(task):
    old = [record["name"] for record in task["records"]]
    return [write(f"{e['kind']}/e{e['id']}", e["text"], e, replaces=old) for e in task["entries"]]


async def test_its_replacement_of_anothers_request_becomes_a_dispute(model, modelled):
    model.script = filing(replacing_what_it_is_shown, as_requests)
    async with modelled() as client:
        await learn(client, turn("ann", NEVER))
        await learn(client, turn("bob", FINE))
        assert await waiting(client) == [(FINE, "dispute", NEVER)]
        await learn(client, turn("ann", FINE))
        assert await in_force(client) == [FINE]


async def test_it_cannot_add_an_exception_to_anothers_request(model, modelled):
    said = "Never deploy on Fridays, unless it is urgent."

    def amend(task):
        [entry], name = task["entries"], task["records"][0]["name"]
        return [("edit", {"name": name, "old": NEVER, "new": said, "evidence": [entry["id"]]})]

    model.script = extracting(as_requests)
    async with modelled() as client:
        await learn(client, turn("ann", NEVER))
        model.script = filing(amend, as_requests)
        await learn(client, turn("bob", said))
        assert NEVER in await in_force(client)
        assert "another person's" in results_in(model.requests[-1])[0]["error"]


async def test_it_is_never_asked_to_file_untrusted_words(model, modelled):
    model.script = filing(replacing_what_it_is_shown, as_requests)
    async with modelled() as client:
        await learn(client, turn("eve", FINE, trusted=False))
        await learn(client, turn("ann", NEVER))
        assert await states(client) == [(FINE, "proposed"), (NEVER, "open")]
        assert not any(FINE in asked.text for asked in model.requests if asked.tools)


def where_they_live(asked):
    [said] = said_in(asked)
    fact = item(said, "knowledge", PORTO if "Porto" in said else LISBON)
    return say({"candidates": [fact | {"personal": True}]})


async def test_porto_replaces_lisbon_only_for_the_person_who_moved(model, modelled):
    model.script = filing(replacing_what_it_is_shown, where_they_live)
    async with modelled() as client:
        await learn(client, turn("carla", "I live in Lisbon"))
        await learn(client, turn("dan", "I live in Lisbon"))
        await learn(client, turn("carla", "I live in Porto now"))
        for person, home in (("carla", PORTO), ("dan", LISBON)):
            context = await client.context("Recommend something for dinner", person=person)
            [fact] = context.standing_requests
            assert fact.text.startswith(f"(personal, {person})")
            assert fact.text.endswith(home)


async def test_an_extractors_replaces_is_enough_for_that(model, modelled):
    model.script = extracting(where_they_live)
    async with modelled() as client:
        await learn(client, turn("carla", "I live in Lisbon"))
        old = ":".join(await named(client, LISBON))
        moved = item("I moved to Porto", "knowledge", PORTO) | {"personal": True, "replaces": old}
        model.script = extracting(lambda _: say({"candidates": [moved]}))
        await learn(client, turn("dan", "I moved to Porto"))
        assert await in_force(client) == [LISBON, PORTO]
        await learn(client, turn("carla", "I moved to Porto"))
        assert await in_force(client) == [PORTO, PORTO]
