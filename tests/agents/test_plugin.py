"""The repository is a marketplace, whose plugin gives the real Claude Code a memory."""

import json
import re
import shutil
from pathlib import Path

import pytest

from memhost.interop.hooks.events import DEADLINES
from tests.agents.model import Call
from tests.agents.user import allow_for_a_busy_machine, connect

ROOT = Path(__file__).parents[2]
PLUGIN = ROOT / "plugin"
RULE = "Never push directly to main."


@pytest.fixture(autouse=True)
def clone(tmp_path):
    """A copy of the marketplace, whose hooks wait longer."""
    clone = tmp_path / "clone"
    for folder in (".claude-plugin", "plugin"):
        shutil.copytree(ROOT / folder, clone / folder)
    for name in ("hooks/hooks.json", "scripts/run.sh"):
        allow_for_a_busy_machine(clone / "plugin" / name)
    return clone


def ask(machine, prompt, **options):
    plugin = machine.repository.parent / "clone/plugin"
    return machine.ask("claude-code", prompt, "--plugin-dir", plugin, **options)


def listed(machine):
    return machine.run("memhost", "list").stdout


def hook_responses(run):
    events = map(json.loads, run.stdout.splitlines())
    return [event for event in events if event.get("subtype") == "hook_response"]


def test_the_plugin_has_every_hook_and_waits_for_its_deadline():
    hooks = json.loads((PLUGIN / "hooks/hooks.json").read_text())["hooks"]
    assert hooks.keys() == DEADLINES.keys()
    assert all(hooks[name][0]["hooks"][0]["timeout"] > DEADLINES[name] for name in hooks)


@pytest.mark.slow
def test_once_installed_it_carries_a_rule_to_the_next_conversation(machine):
    for folder in (ROOT, PLUGIN):
        machine.run("claude", "plugin", "validate", "--strict", folder)
    machine.run("claude", "plugin", "marketplace", "add", "../clone/")
    machine.run("claude", "plugin", "install", "memhost@memhost")

    machine.ask("claude-code", RULE)
    later = machine.ask("claude-code", "Hello.")

    assert RULE in later.requests[0].text
    assert "no-push-directly-main" in listed(machine)
    machine.run("claude", "plugin", "disable", "memhost@memhost", "--scope", "local")
    assert "disabled" in machine.run("claude", "plugin", "list").stdout


@pytest.mark.slow
def test_its_commands_remember_and_reflect_without_asking_for_permission(machine):
    def remember(request):
        assert "The statement: the mascot: a heron" in request.text
        fact = {"kind": "knowledge", "text": "The mascot is a heron.", "quote": "mascot: a heron"}
        return "Done." if request.results else Call("MemoryRemember", fact)

    def reflect(request):
        assert "`MemoryReflect` tool" in request.text
        if len(request.results) != 1:
            return "Done." if request.results else Call("MemoryReflect", {})
        reflection_id = re.search(r"with reflection_id (\S+) and your", request.results[0])[1]
        fact = {"kind": "knowledge", "text": "The office is in Porto.", "quote": "office: Porto"}
        return Call("MemoryReflect", {"reflection_id": reflection_id, "candidates": [fact]})

    # By default, the first request does not wait long for a server on a busy machine.
    machine.environment |= {"MCP_CONNECT_TIMEOUT_MS": "100000", "MCP_TIMEOUT": "100000"}
    ask(machine, "/memhost:remember the mascot: a heron; office: Porto", script=remember)
    records = listed(machine)
    assert "The mascot is a heron" in records
    assert "The office is in Porto" not in records

    ask(machine, "/memhost:reflect", script=reflect)
    records = listed(machine)
    assert "The office is in Porto" in records
    assert "tool" not in records, "a command's own text was learned"


@pytest.mark.slow
def test_without_memhost_it_says_how_to_install_it(machine, tmp_path):
    (tmp_path / "bin/memhost").unlink()

    run = ask(machine, "Hello.")

    assert "Hello." in run.requests[0].text
    assert "pipx install '.[mcp]'" in hook_responses(run)[0]["stdout"]


@pytest.mark.slow
def test_a_memhost_that_refuses_its_options_does_not_block_the_prompt(machine, tmp_path):
    (tmp_path / "bin/memhost").unlink()
    older = machine.home / ".local/bin/memhost"
    older.parent.mkdir(parents=True)
    older.write_text("#!/bin/sh\necho 'No such option' >&2\nexit 2\n")
    older.chmod(0o755)

    run = ask(machine, "Hello.")

    assert len(run.requests) == 1
    assert "No such option" in hook_responses(run)[0]["stderr"]


@pytest.mark.slow
def test_beside_setups_hooks_the_context_is_given_once(machine):
    connect(machine, "claude-code")
    machine.run("memhost", "remember", RULE)

    assert ask(machine, "Hello.").requests[0].text.count(RULE) == 1
