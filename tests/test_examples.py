"""The examples, as processes, against a scripted model."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.commands import as_json
from tests.models import ScriptedModel, call, say

EXAMPLES = Path(__file__).parents[1] / "examples"


def notes_and_answers(asked):
    if asked.messages[-1].role == "tool":
        return say(asked.messages[-1].text)
    slug = asked.messages[0].text.split()[0].lower()
    return call(("MemoryWrite", {"kind": "skill", "slug": slug, "content": f"How to {slug}."}))


@pytest.fixture
def run(monkeypatch):
    with ScriptedModel("openai", notes_and_answers) as model:
        monkeypatch.setenv("MODEL_URL", model.settings["base_url"])
        monkeypatch.setenv("MODEL", model.settings["name"])

        def example(name, *arguments):
            command = [sys.executable, EXAMPLES / f"{name}.py", *arguments]
            return subprocess.check_output(command, text=True, timeout=100), model.requests

        yield example


@pytest.mark.parametrize(
    "name", ["tool_loop", pytest.param("with_pydantic_ai", marks=pytest.mark.slow)]
)
def test_an_agent_uses_a_tool_and_its_turn_is_learned_from(run, name):
    printed, _ = run(name, "Never deploy on Fridays.")
    assert printed == "Saved skill/never as revision 1.\n"
    assert {"request", "skill"} <= {head["kind"] for head in as_json("list")["items"]}


@pytest.mark.slow
def test_a_team_does_each_ticket_once_with_the_shared_memory(run):
    printed, requests = run("ticket_team")
    done = [line.partition(" did: ")[2] for line in printed.splitlines()]
    assert (len(done), len(set(done))) == (4, 4)
    assert all("Keep every change small." in asked.system for asked in requests)
