"""The agents run at their pinned versions, and reach nothing but the scripted model."""

import json
from pathlib import Path

import pytest

from tests.agents.machine import AGENTS, PROGRAMS

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs/reference/hooks.md"


def test_the_only_network_is_a_loopback_with_the_model_on_it(machine):
    devices = machine.run("cat", "/proc/net/dev").stdout.splitlines()[2:]
    sockets = machine.run("cat", "/proc/net/tcp").stdout.splitlines()[1:]

    assert [line.split()[0] for line in devices] == ["lo:"]
    assert [line.split()[1] for line in sockets] == [
        f"0100007F:{machine.model.server_address[1]:04X}"
    ]


def test_the_agents_have_the_versions_that_the_docs_name(machine):
    pinned = json.loads((PROGRAMS.parents[1] / "package.json").read_text())["dependencies"]
    packages = ["@anthropic-ai/claude-code", "@openai/codex", "@google/gemini-cli"]

    for program, package in zip(AGENTS.values(), packages, strict=True):
        assert pinned[package] in machine.run(program, "--version").stdout.split()
        assert pinned[package] in DOCS.read_text()
