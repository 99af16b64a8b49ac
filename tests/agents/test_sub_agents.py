import pytest

from tests.agents.model import Call
from tests.agents.user import connect, said

pytestmark = pytest.mark.slow

ANSWER = "The heron is in the attic."


def test_what_a_sub_agent_of_codex_reports_is_stored_once(machine):
    def script(request):
        if any(item.get("recipient") == "/root/finder" for item in request.body["input"]):
            return ANSWER
        if ANSWER in request.text:
            return "Found it."
        if request.results:
            return Call("wait_agent", {"timeout_ms": 100_000})
        return Call("spawn_agent", {"task_name": "finder", "message": "Find the heron."})

    connect(machine, "codex")
    machine.ask("codex", "Delegate it.", script=script)

    assert sorted(said(machine)) == ["Delegate it.", "Found it.", ANSWER]
