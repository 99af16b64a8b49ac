"""A strict schema holds on every way of writing, and blocks no way back."""

from tests.builders import learn, observation, records
from tests.cli.commands import as_json, memhost
from tests.failures import fails

STRICT = "---\nentity: decision\nschema: {why: string}\nsettings: {validation: strict}\n---\n"
DECISION = "We decided to keep sessions in Redis."


async def test_the_consolidator_is_refused_and_the_pipeline_goes_on(client):
    await client.write("schema", "decision", STRICT)
    await learn(client, DECISION, "Never push directly to main.")
    assert [record.kind for record in await records(client)] == ["schema", "request"]


async def test_a_commit_is_refused(client):
    await client.write("schema", "decision", STRICT)
    await client.push(observation(DECISION))
    lease = await client.acquire(60)
    change = {"kind": "decision", "slug": "redis", "content": DECISION}
    with fails("invalid_schema", "`why` is missing"):
        await client.commit(lease.lease_id, changes=[change])


async def test_a_record_older_than_its_schema_can_be_retired(client):
    await client.write("decision", "old", DECISION)
    await client.write("schema", "decision", STRICT)
    await client.write("decision", "new", "- [why] it is simpler")
    await client.edit("decision", "old", metadata={"status": "replaced", "replaced_by": "new"})


async def test_bad_input_is_refused_with_the_cause(client):
    with fails("invalid_schema", "entity"):
        await client.write("schema", "empty", "Only prose.")
    with fails("lint_failed", "ISO 8601"):
        await client.write("knowledge", "a", "---\ncreated: last week\n---\n")
    with fails("not_found"):
        await client.validate(slug="absent")
    with fails("not_found", "no schema"):
        await client.diff_schema("absent")
    with fails("invalid_request", "not both"):
        await client.validate("note", slug="a")


def test_the_commands_print_tables_and_fail_when_a_note_does():
    def write(slug, body):
        request = f'{{"kind": "knowledge", "slug": "{slug}", "content": "{body}"}}'
        memhost("call", "memory.write", request)

    write("fern", "- [light] shade")
    assert "light: string" in memhost("schema", "infer", "note", "--save", "note").stdout
    write("moss", "- near [[Fern]]")
    assert "1 with warnings" in memhost("schema", "validate", "--strict", status=1).stdout
    assert as_json("schema", "validate", "--slug", "fern")["items"][0]["passed"]
    assert "new     near" in memhost("schema", "diff", "note").stdout
    assert "note  2      note" in memhost("schema", "types").stdout
    assert "knowledge/moss  near" in memhost("links", "knowledge", "fern").stdout


async def test_a_ticket_older_than_its_schema_can_be_worked_on(client):
    await client.create_ticket("Cache", id="t", state="queued")
    await client.write("schema", "ticket", STRICT.replace("decision", "ticket"))
    claim = await client.claim_ticket("t")
    await client.move_ticket("t", "done", claim_id=claim.claim_id)
    with fails("invalid_schema", "`why` is missing"):
        await client.create_ticket("Queue")


async def test_an_edit_keeps_the_spelling_of_other_keys(client):
    kept = "zip: 01234\nat: 10:30\nversion: 1.10\n"
    await client.write("knowledge", "a", f"---\n{kept}sign: =\n---\n")
    edited = await client.edit("knowledge", "a", metadata={"seen": "often"})
    assert kept in edited.content
    assert (edited.metadata["zip"], edited.metadata["sign"]) == ("668", "=")
