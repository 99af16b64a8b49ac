"""The real agents share a memory through a gateway, and go on when it is down."""

import json
import re
from contextlib import contextmanager

import pytest

from tests.agents.machine import AGENTS
from tests.agents.model import Call
from tests.agents.user import ALLOWING_TOOLS, codex_server, connect, on_the_store
from tests.gateways import token_for

pytestmark = pytest.mark.slow

RULE = "Never push directly to main."


@contextmanager
def gateway(machine):
    """Serve the machine's store inside its namespace, and give the agents a token."""
    data = machine.home / ".local/share/memhost"
    machine.environment["MEMHOST_TOKEN"] = token_for(data, "-w", "shop")
    serve = ["memhost", "serve", "--json", "--data", data, "--bind", "127.0.0.1:0"]
    with machine.started(*serve) as process:
        yield json.loads(process.stdout.readline())["url"]


def test_a_rule_said_to_one_agent_reaches_another(machine):
    """These two give an MCP server only some variables, and the token has to be among them."""

    def search(request):
        return "Done." if request.results else Call("MemoryQuery", {"query": "push to main"})

    with gateway(machine) as url:
        for agent in ("gemini", "codex"):
            connect(machine, agent, "--url", url)
        gemini = machine.ask("gemini", RULE, *ALLOWING_TOOLS["gemini"], script=search)
        # The gateway would do this in its own time.
        on_the_store(machine, "call", "pipeline.run", json.dumps({"wait_seconds": 60}))
        codex = machine.ask("codex", "Hello.", script=search)

    assert "Nothing matches" in gemini.requests[-1].results[0]
    assert RULE in codex.requests[0].text
    assert "no-push-directly-main" in codex.requests[-1].results[0]


def shown_by(machine, agent, prompt):
    """Return the hooks' messages that an agent passes on to its user."""
    if agent == "codex":  # `codex exec` prints none
        with codex_server(machine) as codex:
            return codex.warnings_of_a_turn(machine.repository, prompt)
    run = machine.ask(agent, prompt)
    if agent == "gemini":
        return re.findall(r"^Hook system message: (.*)", run.stderr, re.MULTILINE)
    events = [*map(json.loads, run.stdout.splitlines())]
    started = [one for one in events if one.get("outcome") == "success"]
    notices = [one["content"] for one in events if one.get("subtype") == "informational"]
    return [json.loads(one["stdout"])["systemMessage"] for one in started] + notices


@pytest.mark.parametrize("agent", AGENTS)
def test_with_the_gateway_down_the_user_is_warned_and_the_last_context_is_given(machine, agent):
    on_the_store(machine, "remember", RULE)
    with gateway(machine) as url:
        connect(machine, agent, "--url", url)
        start = json.dumps({"hook_event_name": "SessionStart"})
        assert RULE in machine.run("memhost", "hook", "--deadline", "100", stdin=start).stdout

    warnings = shown_by(machine, agent, "Hello.")

    assert len(warnings) >= 3, "one each from the start, the prompt and the stop"
    assert all("memhost: " in one and "gateway" in one for one in warnings), warnings
    (request,) = machine.model.requests
    assert all(text in request.text for text in ("Hello.", RULE, "may be out of date"))
