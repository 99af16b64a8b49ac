"""With the SDK's own client."""

import json
import os
import re
import sys
from contextlib import asynccontextmanager

import httpx
import httpx2
import pytest
import trio
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from memhost.client.tools.catalogue import CATALOGUE, RECORD_TURN
from memhost.client.tools.groups import GROUPS, tool_prefixes
from tests.builders import bytes_in, made_up_key
from tests.cli.commands import as_json, memhost
from tests.gateways import gateway_in_a_thread

SAID = "Releases are cut from the stable branch"


def stdio(*flags):
    command = ["-m", "memhost", "mcp", *flags]
    return Client(StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ)))


def as_setup_prints_it(*flags):
    files = as_json("setup", "claude-code", "-w", "default")["files"]
    server = json.loads(files[".mcp.json"])["mcpServers"]["memhost"]
    return Client(StdioServerParameters(command=server["command"], args=[*server["args"], *flags]))


@asynccontextmanager
async def over_http(url, token, mode="auto"):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


async def text_of(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result.content
    return result.content[0].text


@pytest.mark.slow
async def test_two_stdio_servers_share_one_data_folder():
    async def write(client, slug):
        await text_of(client, "KnowledgeWrite", slug=slug, content=f"heron {slug}")

    async with stdio("--worker", "one") as one, as_setup_prints_it("--tools", "knowledge") as other:
        async with trio.open_nursery() as tasks:
            for number in range(10):
                tasks.start_soon(write, one, f"a{number}")
                tasks.start_soon(write, other, f"b{number}")
        assert (await text_of(other, "KnowledgeQuery", query="heron", limit=50)).count("\n") == 19
        hints = {
            t.name: (t.annotations.read_only_hint, t.annotations.destructive_hint)
            for t in (await one.list_tools()).tools
        }
        assert [hints[name] for name in ("MemoryQuery", "MemoryDelete", "MemoryRecordTurn")] == [
            (True, False),
            (False, True),
            (False, False),
        ]
        assert "MemoryContext" in other.instructions
        assert len(hints) == len(CATALOGUE) + 1
        chosen = {tool.name for tool in (await other.list_tools()).tools}
        assert {name for name in chosen if not name.startswith("Knowledge")} == set(GROUPS["core"])
        assert (await one.call_tool("MemoryRead", {"kind": "skill"})).is_error
        await text_of(one, "MemoryWrite", kind="summary", slug="summary", content="A shop.")
        [resource] = (await other.list_resources()).resources
        assert "A shop." in (await other.read_resource(resource.uri)).contents[0].text


@pytest.mark.slow
def test_the_gateway_offers_each_token_its_own_tools_and_stdio_reaches_it_too(data):
    def token(*flags):
        return memhost("token", "create", "--runtime", "ci", "-w", "shop", *flags).stdout.strip()

    reader, writer = token("--allow", "read"), token("--worker", "coder")

    async def use(url):
        async with stdio("-w", "shop", "--url", url, "--token", writer) as client:
            await text_of(client, "MemoryRecordTurn", user="The plover flew off")
        for mode in ("auto", "legacy"):
            async with over_http(f"{url}/mcp", reader, mode) as client:
                assert all(
                    tool.annotations.read_only_hint for tool in (await client.list_tools()).tools
                )
                assert "plover" in await text_of(client, "MemoryQuery", query="plover")
                assert (await client.call_tool("MemoryRecordTurn", {"user": "x"})).is_error
        async with over_http(f"{url}/mcp?tools=workflows,turns", writer) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            assert names == ["WorkflowList", "WorkflowShow", "MemoryRecordTurn"]
            assert (await client.call_tool("MemoryQuery", {"query": "plover"})).is_error

    with gateway_in_a_thread(data_dir=data) as (url, _):
        trio.run(use, url)
        bearing = {"Authorization": f"Bearer {reader}"}
        assert "choose from core" in httpx.post(f"{url}/mcp?tools=tikets", headers=bearing).text
        assert httpx.post(f"{url}/mcp").status_code == 401
        assert httpx.post(f"{url}/mcp?workspace=other", headers=bearing).status_code == 403
        assert httpx.get(f"{url}/mcp", headers=bearing).status_code == 405
    assert [worker["worker_id"] for worker in as_json("workers", "-w", "shop")["items"]] == [
        "coder"
    ]


def test_the_groups_hold_every_tool_and_a_wrong_one_is_refused():
    assert all(tool.name.startswith(tool_prefixes([])) for tool in [*CATALOGUE, RECORD_TURN])
    assert all(group in memhost("mcp", "--help").stdout for group in GROUPS)
    assert "'tikets' is not a group" in memhost("mcp", "--tools", "core,tikets", status=1).output


def test_every_write_path_redacts_lints_and_names_a_repeat(data, tmp_path):
    text, twin = f"{SAID} with {made_up_key()}", "it repeats knowledge/direct"
    memhost("record", "interaction", "--user", f"Decision: {text}")
    with_text = f'{{"kind": "knowledge", "slug": "direct", "content": "{text}"}}'
    assert "it repeats decision/" in memhost("call", "memory.write", with_text).stdout

    async def by_mcp(url, token):
        async with over_http(f"{url}/mcp?workspace=default", token) as client:
            assert twin in await text_of(client, "KnowledgeWrite", slug="mcp", content=text)
            broken = await client.call_tool(
                "KnowledgeWrite", {"slug": "b", "content": "---\na: b: c\n---\n"}
            )
            assert "lint_failed" in broken.content[0].text

    with gateway_in_a_thread(data_dir=data) as (url, token):
        trio.run(by_mcp, url, token)
    (tmp_path / "imported.md").write_text(text)
    assert twin in memhost("import", str(tmp_path / "imported.md")).stderr
    assert b"Zq7Zq7" not in bytes_in(data)


async def test_an_agent_remembers_and_reflects_over_mcp():
    async with stdio() as client:
        await text_of(client, "MemoryRemember", kind="request", text="Use tabs.", quote="no, tabs")
        await text_of(client, "MemoryRecordTurn", user="no, tabs. and we're on the free tier")
        assert [prompt.name for prompt in (await client.list_prompts()).prompts] == ["reflect"]
        [message] = (await client.get_prompt("reflect")).messages
        prompt = message.content.text
        # An agent's transcript holds the prompt as its user's message.
        await text_of(client, "MemoryRecordTurn", user=prompt)
        fact = {"kind": "knowledge", "text": "We are on the free tier.", "quote": "the free tier"}
        reflection_id = re.search(r"refl_\w+", prompt)[0]
        done = await text_of(
            client, "MemoryReflect", reflection_id=reflection_id, candidates=[fact]
        )
        assert done == "Accepted: 1.\n\nNo turn is left to read."
    titles = {head["title"] for head in (await trio.to_thread.run_sync(as_json, "list"))["items"]}
    assert titles == {"Use tabs", "We are on the free tier", "Workspace summary"}


@pytest.mark.slow
def test_mcp_reaches_another_workspace_only_if_its_address_or_command_names_it(data):
    note = {"kind": "knowledge", "slug": "phone"}
    memhost("call", "memory.write", json.dumps(note | {"content": "555 0100"}), "-w", "cust-b")
    token = memhost("token", "create", "--runtime", "bot", "-w", "cust-*").stdout.strip()

    async def can_read(connecting):
        async with connecting as client:
            result = await client.call_tool("MemoryRead", note | {"from_workspace": "cust-b"})
        return "555 0100" in result.content[0].text

    with gateway_in_a_thread(data_dir=data) as (url, _):
        for added, expected in {"": False, "&also_reads=cust-b": True}.items():
            connecting = over_http(f"{url}/mcp?workspace=cust-a{added}", token)
            assert trio.run(can_read, connecting) == expected
    assert not trio.run(can_read, stdio("-w", "cust-a"))
    assert trio.run(can_read, stdio("-w", "cust-a", "--also-reads", "cust-*"))


@pytest.mark.slow
def test_mcp_serves_gits_user_or_the_named_one_unless_the_token_has_an_author(
    data, repository_of, monkeypatch
):
    async def languages(connecting):
        async with connecting as client:
            await text_of(client, "MemoryRecordTurn", user="Hello.")
            summary = (await client.read_resource("memhost://summary")).contents[0].text
            found = summary + await text_of(client, "MemoryQuery", query="reply")
        return [language for language in ("Portuguese", "Swedish") if language in found]

    monkeypatch.chdir(repository_of("Ana"))
    memhost("call", "memory.write", '{"kind": "summary", "slug": "summary", "content": "Shop."}')
    create = ("token", "create", "--runtime", "local", "--author", "Bo")
    bound = memhost(*create).stdout.strip()
    for name, language in (("Ana", "Portuguese"), ("Bo", "Swedish")):
        memhost("remember", f"Reply in {language}.", "--personal", "--author", name)
    assert trio.run(languages, stdio()) == ["Portuguese"]
    with gateway_in_a_thread(data_dir=data) as (url, token):
        over_stdio = stdio("--person", "Ana", "--url", url, "--token", bound)
        for connecting in (over_stdio, over_http(f"{url}/mcp?person=Bo", token)):
            assert trio.run(languages, connecting) == ["Swedish"]
    turns = as_json("call", "observation.list")["items"]
    assert [turn["excerpts"][0]["author"] for turn in turns] == ["Ana", "Bo", "Bo"]
