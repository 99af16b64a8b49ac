from tests.builders import learn
from tests.failures import fails


def names(found):
    return sorted(f"{item.slug}@{item.workspace_id}" for item in found.items)


async def family(host, *line):
    """The youngest first."""
    clients = [host.client(name) for name in line]
    for child, parent in zip(clients, line[1:], strict=False):
        await child.set_parent(parent)
    return clients


async def test_a_childs_record_wins_over_ancestors_that_it_also_names(host):
    child, team, org = await family(host, "acme", "team", "org")
    await learn(team, "tabs, tabs")
    for client in (child, team, org):
        await client.write("request", "indent", f"Tabs in {client.workspace_id}")
    for named in (["team"], ["org"], ["*"]):
        found = await child.query("tabs", workspaces=named, kinds=["request"])
        assert names(found) == ["indent@acme"]
    assert (await child.query("tabs", workspaces=["team"], kinds=["observation"])).items
    assert len((await child.query("tabs", workspaces=["org"], inherit=False)).items) == 2


async def test_a_child_can_lift_its_parents_request(host):
    child, team = await family(host, "acme", "team")
    await team.write("request", "licence", "Add the licence.")
    await child.write("request", "licence", "---\nstatus: resolved\n---\nAdd our licence.")
    assert (await child.context("deploy")).text == ""
    await child.write("schema", "file", "---\nentity: File\nschema:\n  licence: string\n---\n")
    replaced = {"status": "replaced", "replaced_by": "schema:file"}
    await child.edit("request", "licence", metadata=replaced)
    assert names(await child.context("licence")) == names(await child.suggestions("licence")) == []


async def test_the_own_summary_comes_first_and_the_others_are_listed_too(host):
    await host.client("acme").write("summary", "summary", "A shop.")
    await host.client("blog").write("summary", "summary", "A diary.")
    known = await host.client("acme").context("diary", workspaces=["blog"])
    assert [item.text for item in known.items] == ["A shop.", "A diary."]


async def test_a_line_lengthened_at_its_far_end_is_cut_and_says_so(host):
    child, *_ = await family(host, *(f"w{n}" for n in range(10)))
    assert (await child.query("tabs")).left_out == ["w9"]


async def test_promoting_keeps_other_front_matter_and_a_retry_outlives_the_original(host):
    client, team = host.client("acme"), host.client("team")
    await team.write("request", "tabs", "Use tabs.")
    asked = {"kind": "request", "slug": "tabs", "from_workspace": "team"}
    first = await client.call("memory.promote", **asked, idempotency_key="k")
    await client.edit("request", "tabs", metadata={"status": "resolved"})
    with fails("revision_conflict"):
        await client.promote(**asked)
    await team.delete("request", "tabs")
    assert await client.call("memory.promote", **asked, idempotency_key="k") == first
    with fails("not_found"):
        await client.call("memory.promote", **asked, idempotency_key="another")
