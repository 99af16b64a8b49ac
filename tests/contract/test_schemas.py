"""Schemas and links, over every transport and store."""

from functools import partial

from memhost.client.paging import every
from tests.contract.settings import contract
from tests.failures import fails

LOAN = "---\nentity: SiteLoan\nschema:\n  item: string\n  by?: Member\n---\n"


def loan(body):
    return f"---\ntype: site-loan\n---\n{body}"


@contract
async def test_notes_are_checked_on_write_and_on_request(world):
    client = world.client
    write = partial(client.write, "knowledge")
    await write("ada", "---\ntype: member\n---\n")
    await write("saw", loan("- [item] saw\n- [tip] a\n- [tip] b\n- by [[Ada]]\n- by [[ada|her]]"))
    await client.write("schema", "loan", LOAN)
    assert "`item` is missing" in (await write("axe", loan("- by [[Ada]]"))).warnings[0]

    inferred = await client.infer_schema("SiteLoan")
    assert inferred.suggested_schema == {"by": "Member", "item?": "string", "tip?(array)": "string"}
    assert (await client.diff_schema("site_loan")).new_fields == ["tip"]
    types = [(t.note_type, t.notes, t.schema_slug) for t in await every(client.note_types)]
    assert types == [("member", 1, None), ("site_loan", 2, "loan")]
    assert len((await client.note_types(without_schema=True)).items) == 1
    assert len((await client.query("saw", type="SiteLoan")).items) == 1

    strict = await client.edit("schema", "loan", metadata={"settings": {"validation": "strict"}})
    assert "1 note would fail" in strict.warnings[0]
    with fails("invalid_schema", "`item` is missing"):
        await client.edit("knowledge", "saw", old="[item]", new="[thing]")
    first = await client.validate("SiteLoan", limit=1)
    second = await client.validate(cursor=first.next_cursor)
    found = [(note.slug, note.passed, note.missing) for note in first.items + second.items]
    assert found == [("saw", True, []), ("axe", False, ["item"])]


@contract
async def test_links_follow_their_targets_through_repair_restore_and_erase(world):
    client, file = world.client, world.scratch / "acme.gz"

    async def walk(slug, **options):
        links = (await client.links("knowledge", slug, **options)).items
        return [(one.source.slug, one.type, one.resolved and one.resolved.slug) for one in links]

    await client.write("knowledge", "a", "- feeds [[The Pond]]\n- hides [[Plover]]")
    assert await walk("a") == [("a", "feeds", None), ("a", "hides", None)]
    await client.write("knowledge", "b", "---\ntitle: The Pond\n---\n- fills [[yard/tank]]")
    await client.write("knowledge", "c", "---\npermalink: yard/tank\n---\nSee [[a]].")
    circle = [("a", "feeds", "b"), ("b", "fills", "c")]
    assert await walk("a", depth=5, relation_types=["feeds", "fills"]) == circle

    await world.host.backups.save("acme", file)
    await client.delete("knowledge", "a")
    assert await walk("b", direction="in") == []
    await world.host.backups.restore(file, replace=True)
    await client.repair()
    assert await walk("b", direction="in") == circle[:1]
    assert (await client.links("knowledge", "a", limit=2)).truncated
    await client.erase(text="Plover")
    assert "Plover" not in (await client.links("knowledge", "a")).model_dump_json()
