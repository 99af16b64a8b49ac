"""axe-core's rules, on every page and dialog."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.cli import commands
from tests.gateway.console.browser.driving import (
    at_both_widths,
    cannot_run,
    dispute,
    learn,
    stage_a_torn_entry,
)

pytestmark = pytest.mark.slow


AXE = Path(__file__).parents[3] / "node/node_modules/axe-core/axe.min.js"
CHECK = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter(({impact}) => impact === "serious" || impact === "critical")
    .map(({id, nodes}) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)"""
NOTE = "## Parts\n- [[Nowhere]]\n  1. [x](https://example.com)\n\n> Said\n\n| a |\n|---|\n| `b` |"
PLACES = {
    "": [],
    "acme/memory?q=port&open=decision/api-port-8080": ["History", "Schema", "Edit…", "Remove…"],
    "acme/memory?open=knowledge/note": ["Relations", "Pin"],
    "acme/memory?open=ticket/login": [],
    "acme/memory": ["Add…"],
    "acme/inbox": [],
    "acme/preview?task=port": [],
    "acme/timeline": [],
    "acme/workers": ["Restart qa"],
    "acme/pipeline": ["Undo run_1…", "Drop…"],
    "acme/audit": [],
    "missing/memory": [],
}


@at_both_widths
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_no_page_has_a_serious_violation(console, memory, data, page, theme):
    if not AXE.exists():
        cannot_run("this test needs axe-core, which `make test-slow` installs with npm")
    commands.memhost("ingest", commands.EXAMPLES, "-w", "acme")
    dispute(memory)
    stage_a_torn_entry(data)
    learn(memory, "please use dayjs instead of moment for the dates")
    memory.write("knowledge", "note", NOTE)
    for name in ("schema", "login"):
        memory.call("ticket.create", title=name, id=name, state="queued")
    memory.call("ticket.relate", id="login", kind="depends_on", target="schema")
    crash = {"worker_id": "qa", "event": "give_up", "error": "ValueError"}
    memory.call("runtime.report", host_id="h", number=1, ttl_seconds=600, changes=[crash])
    turn = memory.call("observation.list").items[0].observation_id
    page.emulate_media(color_scheme=theme)
    page.goto(console.url)
    page.evaluate(AXE.read_text())
    expect(page.get_by_label("Token")).to_be_visible()
    found = {"sign-in": page.evaluate(CHECK)}
    console.sign_in("")
    for place, buttons in (PLACES | {f"acme/timeline?open=observation/{turn}": []}).items():
        console.go(place)
        found[place] = page.evaluate(CHECK)
        for name in buttons:
            console.button(name).click()
            console.settle()
            found[place, name] = page.evaluate(CHECK)
            if console.dialog.count():
                page.keyboard.press("Escape")
    assert {place: violations for place, violations in found.items() if violations} == {}
    page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    assert page.evaluate(CHECK), "the check can fail"
