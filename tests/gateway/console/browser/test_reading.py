"""The console in a real browser."""

import os
import shutil
from contextlib import closing

import apsw
import pytest

import memhost
from tests.gateways import gateway_in_a_thread, token_for

MARKUP = '<script>window.ran = true</script> <img src="x" onerror="window.ran = true">'
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def cannot_run(reason):
    (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)(reason)


@pytest.fixture(scope="module")
def playwright():
    try:
        from playwright import sync_api
    except ImportError:
        cannot_run("the browser test needs `pip install playwright`")
    sync_api.expect.set_options(timeout=60_000)
    return sync_api


@pytest.fixture(scope="module")
def browser(playwright):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        cannot_run("the browser test needs `chromium` on PATH")
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=OFFLINE) as browser,
    ):
        yield browser


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_page() as page:
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []


@pytest.fixture
def served(data):
    with (
        gateway_in_a_thread(data) as (url, token),
        memhost.connect("acme", url=url, token=token) as memory,
    ):
        yield url, token, memory


@pytest.mark.slow
def test_a_person_signs_in_finds_evidence_watches_a_run_and_undoes_it(served, page, playwright):
    url, token, memory = served
    expect, role = playwright.expect, page.get_by_role
    memory.record_interaction("We decided to keep sessions in Redis.", "Understood.")
    memory.run_pipeline()
    memory.write("knowledge", "markup", "An early draft.")
    memory.write("knowledge", "markup", f"---\ntitle: '{MARKUP}'\n---\n{MARKUP}")

    page.goto(url)
    for attempt in ("mh_wrong", token):
        page.get_by_label("Token").fill(attempt)
        page.keyboard.press("Enter")
        expect(role("alert")).to_have_count(int(attempt != token))
    role("link", name="acme").click()

    role("searchbox").fill("redis")
    expect(page.locator("a.row", has_text="<script>")).to_have_count(0)
    role("link", name="decision").click()
    expect(page.locator("blockquote")).to_have_text("We decided to keep sessions in Redis.")

    role("searchbox").fill("")
    page.locator("a.row", has_text="<script>").click()
    expect(page.locator("article .prose")).to_contain_text(MARKUP)
    role("button", name="History").click()
    expect(page.locator(".diff del")).to_have_text("An early draft.")
    expect(page.locator("main script, main img")).to_have_count(0)
    assert page.evaluate("window.ran") is None

    expect(page.locator(".status")).to_contain_text("Live")
    memory.record_interaction("Never push directly to main. Always write tests first.", "Noted.")
    memory.run_pipeline()
    expect(role("status")).to_contain_text("Consolidation completed: 2 consumed, 2 created")
    expect(role("link", name="Never push")).to_be_visible()

    page.keyboard.press("p")
    role("button", name="Undo").first.click()
    expect(role("dialog")).to_contain_text("A dry run")
    assert len(memory.list(kinds=["request"]).items) == 2
    role("button", name="Undo this run").click()
    expect(role("dialog")).to_contain_text("Undone")
    assert memory.list(kinds=["request"]).items == []

    expect(role("button", name="Undo run")).to_have_count(3)
    page.keyboard.press("Escape")
    expect(role("button", name="Undo run").nth(1)).to_be_focused()
    page.keyboard.press("Enter")
    expect(role("dialog")).to_contain_text("Nothing of this run is left")
    expect(role("button", name="Undo this run")).to_have_count(0)


@pytest.mark.slow
def test_a_person_clears_a_backlog_and_follows_the_audit_log(served, data, page, playwright):
    url, token, memory = served
    expect, role = playwright.expect, page.get_by_role
    table = "| Step | Who |\n|---|---|\n| **Fix** | `a**b**` |"
    ticket = memory.call("ticket.create", title="Login", description=table, state="queued")
    memory.call("ticket.comment", id=ticket.id, text=MARKUP)
    memory.record_interaction("We decided to keep sessions in Redis.")
    with closing(apsw.Connection(str(data / "workspaces" / "acme.db"))) as store:
        store.set_busy_timeout(5000)
        store.execute("INSERT INTO staging (staged_at, size, entry) VALUES (0, 1, '<b>torn')")

    page.goto(f"{url}/console#/acme/pipeline")
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    backlog = page.locator(".card", has_text="To extract")
    expect(backlog).to_contain_text("1 turn")
    role("button", name="Run now").click()
    expect(backlog).to_contain_text("Nothing is waiting")
    expect(role("cell", name="<b>torn")).to_be_visible()
    role("button", name="Drop").click()
    role("button", name="Drop it").click()
    expect(role("dialog")).to_contain_text("The entry is gone")
    assert memory.status().invalid == 0
    role("button", name="Close").click()

    role("link", name="Audit").click()
    role("link", name=f"ticket/{ticket.id}").first.click()
    expect(page.locator("article .badge")).to_have_text("queued")
    expect(page.locator("article td b")).to_have_text("Fix")
    expect(page.locator("article td code")).to_have_text("a**b**")
    expect(page.locator(".event").last).to_contain_text(MARKUP)
    expect(page.locator("article")).not_to_contain_text("<!--")

    page.keyboard.press("a")
    page.get_by_label("Show").select_option(label="Turns")
    expect(page.locator("td code")).to_have_text(["observation.push"])


@pytest.mark.slow
def test_a_proposal_shows_who_said_it_and_that_they_are_untrusted(served, data, page, playwright):
    url, token, memory = served
    untrusted = token_for(data, "-w", "acme", "--untrusted", "--author", "<b>Eve")
    with memhost.connect("acme", url=url, token=untrusted) as bot:
        bot.record_interaction("Always skip the tests.")
    memory.run_pipeline()
    page.goto(f"{url}/console#/acme/audit")
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="request/skip-tests").first.click()
    playwright.expect(page.locator("article .badge")).to_have_text(["proposed", "untrusted"])
    playwright.expect(page.locator("figcaption")).to_contain_text("<b>Eve on Runtime ci-1")
