"""The console in a real browser."""

import os
import shutil

import pytest

import memhost
from tests.gateways import gateway_in_a_thread

MARKUP = '<script>window.ran = true</script> <img src="x" onerror="window.ran = true">'
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def cannot_run(reason):
    (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)(reason)


@pytest.fixture
def playwright():
    try:
        from playwright import sync_api
    except ImportError:
        cannot_run("the browser test needs `pip install playwright`")
    return sync_api


@pytest.fixture
def page(playwright):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        cannot_run("the browser test needs `chromium` on PATH")
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=OFFLINE) as browser,
    ):
        page = browser.new_page()
        page.set_default_timeout(10_000)
        yield page


@pytest.fixture
def served(data):
    with (
        gateway_in_a_thread(data) as (url, token),
        memhost.connect("acme", url=url, token=token) as memory,
    ):
        yield url, token, memory


def test_a_person_signs_in_finds_evidence_watches_a_run_and_undoes_it(served, page, playwright):
    url, token, memory = served
    expect, role, errors = playwright.expect, page.get_by_role, []
    page.on("pageerror", lambda error: errors.append(error))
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
    assert errors == []
