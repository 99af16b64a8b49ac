"""Each real agent serves as the LLM, with the command that the docs give for it."""

import json
import re
from pathlib import Path

import pytest

from tests.agents.machine import AGENTS
from tests.agents.user import earlier_turn, on_the_store, records

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs/reference/providers.md"


def script(request):
    if '"entries"' in request.text:
        write = {"name": "knowledge/plan", "evidence": [1]}
        return json.dumps({"calls": [{"name": "write", "arguments": write}]})
    fact = {"kind": "knowledge", "text": "The plan is free.", "quote": "the free tier"}
    return f"```json\n{json.dumps({'candidates': [fact]})}\n```"


@pytest.mark.parametrize("program", AGENTS.values())
def test_it_extracts_and_consolidates(machine, program, tmp_path):
    line = re.search(rf'command = \["{program}".*?\]', DOCS.read_text(), re.DOTALL)[0]
    config = tmp_path / "memhost.toml"
    config.write_text(f'[model]\nprovider = "command"\n{line}\n')
    turns = earlier_turn(machine, "Is the free tier why it is slow?")

    run = machine.run("memhost", "ingest", turns, "-w", "shop", "--config", config, script=script)

    extraction, _consolidation = run.requests
    assert "Is the free tier why it is slow?" in extraction.text
    assert not {"Bash", "run_shell_command", "write_file"} & {*extraction.tools}
    assert "### `exec_command`" not in extraction.text  # how Codex lists it for scripts
    assert records(machine) == {"The plan is free": 1}
    assert on_the_store(machine, "show", "knowledge/plan")
