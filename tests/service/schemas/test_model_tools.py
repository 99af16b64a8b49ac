"""A consolidating model is told what a strict schema wants."""

from tests.builders import learn, records
from tests.engines.llm.conftest import hosting, model, modelled  # noqa: F401
from tests.engines.llm.scripts import filing, results_in, write

STRICT = "---\nentity: note\nschema: {why: string}\nsettings: {validation: strict}\n---\n"


async def test_the_tool_answers_with_the_refusal(model, modelled):  # noqa: F811
    model.script = filing(
        lambda task: [write("knowledge/redis", one["text"], one) for one in task["entries"]]
    )
    async with modelled() as client:
        await client.write("schema", "note", STRICT)
        await learn(client, "Sessions are kept in Redis.")
        assert await records(client, "knowledge") == []
    assert "`why` is missing" in str([results_in(asked) for asked in model.requests])
