"""The README's steps, with the installed program in real processes. It needs no git or signals."""

import json
import shlex
import shutil
import subprocess
import sysconfig
import tomllib
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from memhost.interop.setup.agents import FILES
from tests.cli.commands import EXAMPLES, MEMHOST
from tests.interop.hooks.conversations import Conversation

pytestmark = pytest.mark.slow

SCRIPT = shutil.which("memhost", path=sysconfig.get_path("scripts"))
RULE = "Never put Zoë's 日本語 notes in $PATH or %PATH%."


def run(*command, **options):
    line = " ".join(command) if options.get("shell") else command
    done = subprocess.run(line, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def shop(tmp_path, monkeypatch):
    folder = tmp_path / "Zoë's work" / "shop"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MEMHOST_DATA", str(tmp_path / "Zoë's data"))
    monkeypatch.delenv("PYTHONUTF8", raising=False)
    return folder


def settings_in(name):
    return (tomllib if name.endswith(".toml") else json).loads(Path(name).read_text("utf-8"))


def send(agent, conversation, event, **fields):
    """Run the hook that `setup` wrote. The system's shell is cmd on Windows."""
    [group] = settings_in(FILES[agent][0])["hooks"][event]
    [handler] = group["hooks"]
    given, deadline = conversation.event(event, **fields), ["--deadline", "100"]
    if "args" in handler:
        return run(handler["command"], *handler["args"], *deadline, input=given)
    return run(handler["command"], *deadline, shell=True, input=given)


def test_the_examples_give_a_context(shop):
    run(SCRIPT, "ingest", EXAMPLES)
    context = run(SCRIPT, "context", "format the invoice dates")
    assert "dates go through dayjs" in context
    assert "日付は必ず ISO 8601" in context


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_rule_goes_from_one_hook_to_the_next(shop, tmp_path, agent):
    run(SCRIPT, "setup", agent, "--write", "--yes", "--author", "Zoë O'Brien")
    first = Conversation(tmp_path, "first", agent).say(RULE).say("Understood.", "assistant")
    send(agent, first, "Stop")
    reply = json.loads(send(agent, Conversation(tmp_path, "next", agent), "SessionStart"))
    assert RULE in reply["hookSpecificOutput"]["additionalContext"]
    assert "SessionStart" in run(SCRIPT, "doctor")


@pytest.mark.parametrize("agent", FILES)
async def test_the_server_that_is_set_up_answers_and_can_be_removed(shop, agent):
    run(SCRIPT, "setup", agent, "--write", "--yes")
    run(SCRIPT, "remember", RULE)
    settings = settings_in(FILES[agent][-1])
    server = (settings.get("mcpServers") or settings["mcp_servers"])["memhost"]
    started = StdioServerParameters(command=server["command"], args=server["args"])
    async with Client(started) as client:
        found = await client.call_tool("MemoryQuery", {"query": "日本語"})
    assert RULE.removesuffix(".") in found.content[0].text
    run(SCRIPT, "doctor")
    run(SCRIPT, "setup", agent, "--remove", "--yes")
    assert not any(Path(name).exists() for name in FILES[agent])


def test_a_teammate_joins_and_is_told(shop, tmp_path, monkeypatch):
    run(SCRIPT, "remember", RULE, "-w", "shop")
    serve = [*MEMHOST, "serve", "--bind", "127.0.0.1:0", "--json"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE) as gateway:
        try:
            url = json.loads(gateway.stdout.readline())["url"]
            join = run(SCRIPT, "invite", "Ann", "-w", "shop", "--public-url", url)
            monkeypatch.setenv("MEMHOST_DATA", str(tmp_path / "ann"))
            run(SCRIPT, *shlex.split(join)[1:], "--agent", "codex", "--yes")
            assert RULE in run(SCRIPT, "context", "notes")
            reply = json.loads(send("codex", Conversation(tmp_path, "anns"), "SessionStart"))
            assert RULE in reply["hookSpecificOutput"]["additionalContext"]
        finally:
            gateway.kill()
