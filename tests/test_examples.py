"""The examples, as processes, against a scripted model."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.commands import as_json, memhost
from tests.gateways import gateway_in_a_thread, token_for
from tests.models import ScriptedModel, call, say

EXAMPLES = Path(__file__).parents[1] / "examples"


def notes_and_answers(asked):
    if asked.messages[-1].role == "tool":
        return say(asked.messages[-1].text)
    slug = asked.messages[0].text.split()[0].lower()
    return call(("MemoryWrite", {"kind": "skill", "slug": slug, "content": f"How to {slug}."}))


@pytest.fixture
def model(monkeypatch):
    # The user's settings could turn tracing on, or send requests elsewhere.
    for name in list(os.environ):
        if name.startswith(("LANGCHAIN_", "LANGSMITH_", "OPENAI_", "MODEL_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    with ScriptedModel("openai", notes_and_answers) as model:
        monkeypatch.setenv("MODEL_URL", model.settings["base_url"])
        monkeypatch.setenv("MODEL", model.settings["name"])
        yield model


@pytest.fixture
def run(model):
    def example(name, *arguments):
        command = [sys.executable, EXAMPLES / f"{name}.py", *arguments]
        return subprocess.check_output(command, text=True, timeout=100), model.requests

    return example


@pytest.mark.parametrize(
    "name", ["tool_loop", pytest.param("with_pydantic_ai", marks=pytest.mark.slow)]
)
def test_an_agent_uses_a_tool_and_its_turn_is_learned_from(run, name):
    printed, _ = run(name, "Never deploy on Fridays.")
    assert printed == "Saved skill/never as revision 1.\n"
    assert {"request", "skill"} <= {head["kind"] for head in as_json("list")["items"]}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "strict"), [("langgraph", False), ("openai_agents", True)])
def test_a_framework_is_given_memory_corrects_a_call_and_reports_its_turn(model, run, name, strict):
    def errs_once(asked):
        if len(asked.messages) > 3:
            return say(asked.messages[-1].text)
        kind = "skill" if len(asked.messages) > 1 else "recipe"
        note = {"kind": kind, "slug": "ship", "content": "Tag it.", "expected_revision": None}
        return call(("MemoryWrite", note))

    model.script = errs_once
    memhost("record", "interaction", "--user", "Never push to main.")
    printed, requests = run(f"with_{name}", "Never deploy on Fridays.")
    assert printed == "Saved skill/ship as revision 1.\n"
    assert "Never push to main." in requests[0].system
    assert {tool["function"].get("strict", False) for tool in requests[0].body["tools"]} == {strict}
    assert "`kind` is one of" in requests[1].messages[-1].text
    assert "Never deploy on Fridays." in memhost("context", "deploy").stdout


@pytest.mark.slow
def test_a_node_client_is_told_over_http_what_its_last_run_learned(model, data):
    if not (node := shutil.which("node")):
        (pytest.fail if os.environ.get("REQUIRE_NODE") else pytest.skip)("Node is not installed")

    def ask(task, token):
        environment = os.environ | {"MEMHOST_URL": url, "MEMHOST_TOKEN": token}
        command = [node, EXAMPLES / "node_client.mjs", task]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=100)

    model.script = lambda _: say("Understood.")
    token = token_for(data)
    with gateway_in_a_thread(data_dir=data) as (url, admin):
        assert ask("Never deploy on Fridays.", token).stdout == "Understood.\n"
        memhost("call", "pipeline.run", "--url", url, "--token", admin)
        assert ask("Ship the release.", token).stdout == "Understood.\n"
        refused = ask("Ship the release.", "wrong")
    assert ["Never deploy on Fridays." in asked.system for asked in model.requests] == [False, True]
    assert (refused.returncode, refused.stderr[:8]) == (1, "HTTP 401")


@pytest.mark.slow
def test_a_team_does_each_ticket_once_with_the_shared_memory(run):
    printed, requests = run("ticket_team")
    done = [line.partition(" did: ")[2] for line in printed.splitlines()]
    assert (len(done), len(set(done))) == (4, 4)
    assert all("Keep every change small." in asked.system for asked in requests)
