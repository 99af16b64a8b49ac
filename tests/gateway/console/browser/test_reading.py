"""Lists, records and filters show what is so."""

import pytest
from playwright.sync_api import expect

import memhost
from tests.cli import commands
from tests.gateway.console.browser.driving import (
    MARKUP,
    at_both_widths,
    learn,
)
from tests.gateways import token_for

pytestmark = pytest.mark.slow


@at_both_widths
def test_a_person_signs_in_and_finds_a_records_evidence_by_half_a_word(console, memory, page):
    learn(memory, "We decided to keep sessions in Redis.", "Never push directly to main.")
    page.goto(console.url)
    for attempt in ("mh_wrong", console.token):
        page.get_by_label("Token").fill(attempt)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_count(int(attempt != console.token))
    console.link("acme").click()
    console.search.fill("sessi")
    expect(console.row("Never push")).to_have_count(0)
    console.link("decision").click()
    expect(page.locator("blockquote")).to_have_text("We decided to keep sessions in Redis.")
    expect(page).to_have_title("We decided to keep sessions in Redis · Memory · acme · memhost")


def test_stored_markup_stays_text(console, memory, page):
    memory.write("knowledge", "markup", "An early draft.")
    links = "[run](javascript:window.ran=true) ![far](http://127.0.0.1:9/far.png)"
    memory.write("knowledge", "markup", f"---\ntitle: '{MARKUP}'\n---\n{MARKUP}\n\n{links}")
    console.sign_in()
    console.row("<script>").click()
    expect(page.locator("article .prose")).to_contain_text(MARKUP)
    expect(page.locator("article .prose a")).to_have_text(["Image: far"])
    console.button("History").click()
    expect(page.locator(".diff del")).to_have_text("An early draft.")
    expect(page.locator("main script, main img")).to_have_count(0)
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("listing", ["memory", "timeline", "memory?q=port+tabs+zebra"])
def test_what_is_no_longer_in_force_is_marked_in_lists(console, memory, data, listing):
    commands.memhost("ingest", commands.EXAMPLES, "-w", "acme")
    learn(memory, "Always use tabs for indentation.", "Never use tabs for indentation.")
    memory.call("ticket.create", title="Zebra", id="login")
    memory.call("ticket.move", id="login", state="closed")
    console.sign_in(f"acme/{listing}")
    records = console.page.locator("a.row:not(:has([data-kind=observation], [data-kind=summary]))")
    for title, badges in {
        "port is 8080": ["replaced"],
        "port is 9090": [],
        "Always use tabs": ["replaced"],
        "Never use tabs": [],
        "Zebra": ["closed"],
    }.items():
        row = records.filter(has=console.page.locator("strong", has_text=title))
        expect(row).to_have_count(1)
        expect(row.locator(".badge")).to_have_text(badges)


def test_a_note_has_its_structure_its_links_and_its_own_status(console, memory, page):
    memory.write("knowledge", "cache", "---\ntitle: The Cache\n---\nIt is Redis.")
    text = "- outer\n  - inner [[The Cache|our cache]]\n- [[Nowhere]] and `[[code]]`"
    memory.write("knowledge", "old", f"---\ntitle: Old design\nstatus: historical\n---\n{text}")
    console.sign_in("acme/memory?open=knowledge/old")
    expect(console.article.locator(".badge")).to_have_text(["historical"])
    expect(console.row("Old design").locator(".badge")).to_have_text("historical")
    expect(console.article.locator("ul ul li")).to_have_text("inner our cache")
    expect(console.article.locator(".prose a")).to_have_count(1)
    console.link("our cache").click()
    expect(console.article.locator("h1")).to_have_text("The Cache")


def test_a_ticket_shows_its_relations_and_what_blocks_it(console, memory, page):
    table = "| Step | Who |\n|---|---|\n| **Fix** | `a**b**` |"
    memory.call("ticket.create", title="Schema", id="schema", state="queued")
    memory.call("ticket.create", title="Login", id="login", description=table, state="queued")
    memory.call("ticket.relate", id="login", kind="depends_on", target="schema")
    memory.call("ticket.comment", id="login", text=f"Slow. {MARKUP}")
    console.sign_in("acme/memory?q=slow&open=ticket/login")
    expect(console.article.locator(".notice")).to_have_text("Blocked by Schema queued")
    expect(page.get_by_role("row", name="depends on Schema")).to_be_visible()
    expect(console.article.locator("td strong")).to_have_text("Fix")
    expect(console.article.locator("td code")).to_have_text("a**b**")
    expect(page.locator(".event").last).to_contain_text(MARKUP)
    expect(console.row("Login")).to_contain_text("Slow.")
    for raw in ("<!--", '{"', "No relations"):
        expect(page.locator("main")).not_to_contain_text(raw)
    console.article.get_by_role("link", name="Schema").first.click()
    expect(page.get_by_role("row", name="needed by Login")).to_be_visible()


def test_a_proposal_shows_who_said_it_and_that_they_are_untrusted(console, memory, data, page):
    untrusted = token_for(data, "-w", "acme", "--untrusted", "--author", "<b>Eve")
    with memhost.connect("acme", url=console.url, token=untrusted) as bot:
        bot.record_interaction("Always skip the tests.")
    memory.run_pipeline()
    console.sign_in("acme/audit")
    console.link("request/skip-tests").first.click()
    expect(page.locator("article .badge")).to_have_text(["proposed", "untrusted"])
    expect(page.locator("figcaption")).to_contain_text("<b>Eve on Runtime ci-1")


def test_imported_evidence_says_where_it_points(console, memory):
    source = {"session_id": "s7", "segments": [{"segment_id": "g1", "range": [2, 5]}]}
    record = {"kind": "decision", "slug": "a", "content": "Use tabs.", "sources": [source]}
    memory.import_records([record])
    console.sign_in("acme/memory?open=decision/a")
    expect(console.article.locator("figure")).to_contain_text("s7, segment g1, entries 2 to 5")


def test_a_missing_workspace_and_one_that_only_inherits_are_not_empty_ones(console, memory, page):
    learn(memory, "Never push directly to main.")
    console.sign_in("acne/memory")
    expect(page.locator("main h1")).to_have_text("There is no workspace named “acne”")
    with memhost.connect("acne", url=console.url, token=console.token) as child:
        child.call("workspace.set_parent", parent="acme")
    expect(page.locator("main")).to_contain_text("inherits the records of acme")
    console.row("Never push").click()
    expect(console.article).to_contain_text("Change it in acme")
    expect(console.button("Remove")).to_have_count(0)
    console.go("Not%20a%20name/memory")
    expect(page.locator("main h1")).to_have_text("This workspace cannot be opened")


@pytest.mark.parametrize("listing", ["memory", "timeline"])
def test_lists_filter_by_status_ticket_state_person_and_worker(console, memory, page, listing):
    learn(memory, "We decided to use port 8080.", "We decided to use port 9090.", author="Ada")
    with memhost.connect("acme", url=console.url, token=console.token, worker_id="qa") as other:
        learn(other, "Never push directly to main.", author="Ben")
    memory.call("ticket.create", title="Login", state="queued")
    memory.call("ticket.create", title="Logout")
    console.sign_in(f"acme/{listing}")
    pushes = ["Never push directly to main"] * (1 + (listing == "timeline"))
    for label, value, titles in [
        ("Status", "replaced", ["port 8080"]),
        ("Ticket state", "queued", ["Login"]),
        ("Person", "Ben", pushes),
        ("Worker", "qa", pushes),
    ]:
        page.get_by_label(label, exact=True).select_option(value)
        expect(console.titles).to_have_count(len(titles))
        expect(console.titles).to_contain_text(titles)
        page.go_back()
        expect(page.get_by_label(label, exact=True)).to_have_value("")
        expect(console.row("Logout")).to_be_visible()


def test_the_audit_log_filters_likewise(console, memory, page):
    with memhost.connect("acme", url=console.url, token=console.token, worker_id="qa") as other:
        other.record_interaction("Hello.", author="Ben")
    memory.record_interaction("Hi.", author="Ada")
    memory.call("ticket.create", title="Login", id="login", state="queued")
    memory.call("ticket.create", title="Logout")
    with pytest.raises(memhost.MemhostError):
        memory.delete("decision", "none")
    console.sign_in("acme/audit")
    for label, value, actions in [
        ("Show", "observation.push", ["observation.push"] * 2),
        ("Status", "rejected", ["memory.delete"]),
        ("Ticket state", "queued", ["ticket.create"]),
        ("Person", "Ben", ["observation.push"]),
        ("Worker", "qa", ["observation.push"]),
    ]:
        page.get_by_label(label, exact=True).select_option(value)
        expect(page.locator("td code")).to_have_text(actions)
        page.go_back()
        expect(page.locator("td code")).to_have_count(5)


@at_both_widths
def test_the_preview_gives_a_persons_context_with_tokens_and_reasons(console, memory, page):
    learn(memory, "We decided to keep sessions in Redis.", "Never push directly to main.")
    for author in ("Ada", "Ben"):
        content = f"---\npersonal: true\nauthor: {author}\n---\nCall me {author}."
        memory.write("request", author.lower(), content)
    console.sign_in("acme/preview")
    page.get_by_label("Task").fill("expire the sessions")
    page.get_by_label("Person").select_option("Ada")
    told = memory.context("expire the sessions", token_budget=1500, person="Ada")
    expect(page.locator("pre.context")).to_have_text(told.text)
    expect(page.locator(".figure")).to_have_text(f"{told.estimated_tokens} of 1,500 tokens")
    for text, why in {
        "Redis": "It matches “sessions”.",
        "Never push": "A request stands for every task.",
        "Call me": "It is personal to Ada.",
    }.items():
        expect(page.locator(".told li", has_text=text).locator(".why")).to_have_text(why)
    page.get_by_label("Token budget").fill("1")
    console.button("Show").click()
    expect(page.locator("main")).to_contain_text("It would be told nothing")
