"""Each real agent, connected by `memhost setup`, remembers from one conversation to the next."""

import re

import pytest

from tests.agents.machine import AGENTS
from tests.agents.model import Call
from tests.agents.user import (
    ALLOWING_TOOLS,
    connect,
    earlier_turn,
    on_the_store,
    records,
    said,
    trust,
)

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("agent", AGENTS)]

RULE = "Never push directly to main."
EARLIER = "Find the heron dataset."
QUESTION = "Where does the heron dataset sit?"
CONTEXT = re.compile(r"(?:<|&lt;)memhost-context.*?/memhost-context(?:>|&gt;)", re.DOTALL)


def test_a_rule_reaches_the_next_conversation_and_is_not_learned_again(machine, agent):
    def repeat_the_contexts(request):
        return "\n\n".join([*CONTEXT.findall(request.text), RULE])

    connect(machine, agent)
    on_the_store(machine, "ingest", earlier_turn(machine, EARLIER))

    first = machine.ask(agent, RULE)
    second = machine.ask(agent, QUESTION, script=repeat_the_contexts)

    assert not CONTEXT.findall(first.requests[0].text)
    at_the_start, for_the_prompt = CONTEXT.findall(second.requests[0].text)
    assert RULE in at_the_start
    assert EARLIER in for_the_prompt
    assert records(machine) == {RULE.rstrip("."): 1}
    stored = said(machine)
    assert QUESTION in stored
    assert ["\n".join(stored).count(text) for text in (RULE, EARLIER, "memhost-")] == [1, 1, 0]
    # Gemini CLI announces a compression before every request, which would have items given again.
    ran = [path.stem for path in machine.home.glob(".local/share/memhost/hooks/*/*.ran")]
    assert f"{agent}.Stop" in ran
    assert f"{agent}.PreCompact" not in ran


def test_it_remembers_and_reflects_through_its_mcp_client(machine, agent):
    def script(request):
        match request.results:
            case []:
                rule = {"kind": "request", "text": "Use ISO dates.", "quote": "ISO dates"}
                return Call("MemoryRemember", rule)
            case [_]:
                return Call("MemoryReflect", {})
            case [_, turns]:
                assert "the free tier" in turns
                fact = {"kind": "knowledge", "text": "The plan is free.", "quote": "the free tier"}
                reflection_id = re.search(r"refl_\w+", turns)[0]
                return Call("MemoryReflect", {"reflection_id": reflection_id, "candidates": [fact]})
        return "Done."

    connect(machine, agent)
    on_the_store(machine, "ingest", earlier_turn(machine, "Is the free tier why it is slow?"))
    assert records(machine) == {}

    run = machine.ask(agent, "Why not ISO dates?", *ALLOWING_TOOLS[agent], script=script)

    assert "Accepted: 1." in run.requests[-1].results[-1]
    assert records(machine) == {"Use ISO dates": 1, "The plan is free": 1}
    assert "\n".join(said(machine)).count("the free tier") == 1


def test_setup_learns_from_its_past_sessions_in_this_repository_alone(machine, agent):
    ours = machine.repository
    for folder, prompt in {ours.with_name("blog"): "Always use tabs.", ours: RULE}.items():
        folder.mkdir(exist_ok=True)
        machine.repository = folder
        machine.run("git", "init", "--quiet")
        trust(machine, agent)
        machine.ask(agent, prompt)

    run = machine.run("memhost", "setup", agent, "--write", "--yes")

    assert "in 1 past session, and learned 1 record" in run.stdout
    assert records(machine) == {RULE.rstrip("."): 1}
    assert said(machine) == [RULE, "Done."]
