"""Back, the keyboard and the focus."""

import pytest
from playwright.sync_api import expect

from tests.gateway.console.browser.driving import (
    PHONE,
    at_both_widths,
    dispute,
    learn,
    stage_a_torn_entry,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def fruits(memory):
    for name in ("apple", "apricot", "cherry"):
        memory.write("knowledge", name, f"About the {name}.")


@pytest.mark.parametrize("ending", ["Enter", "Shift"])
def test_back_gives_the_earlier_search_with_its_own_results(console, fruits, page, ending):
    console.sign_in()
    for name in ("apple", "apricot", "cherry"):
        console.search.clear()
        console.search.press_sequentially(name)
        page.keyboard.press(ending)
        expect(console.titles).to_have_text([name])
    for name in ("apricot", "apple"):
        page.go_back()
        expect(console.search).to_have_value(name)
        expect(console.titles).to_have_text([name])
    page.go_forward()
    expect(console.search).to_have_value("apricot")


@pytest.mark.parametrize("searches", [False, True])
def test_back_from_a_search_without_enter_gives_the_previous_page(console, fruits, page, searches):
    console.sign_in("")
    console.link("acme").click()
    expect(console.titles).to_have_count(3)
    page.clock.install()
    page.clock.pause_at(2**32)
    console.search.press_sequentially("apple")
    if searches:
        page.clock.run_for(1000)
        expect(console.titles).to_have_text(["apple"])
    page.go_back()
    expect(page.locator("main h1")).to_have_text("Workspaces")
    page.clock.run_for(5000)
    assert page.url.endswith("/console#/")


def test_back_closes_an_undo_dialog(console, memory, page):
    learn(memory, "Never push directly to main.")
    console.sign_in("other/pipeline")
    console.go("acme/pipeline")
    console.button("Undo run").click()
    expect(console.button("Undo this run")).to_be_visible()
    page.go_back()
    expect(console.dialog).to_have_count(0)
    assert len(memory.list(kinds=["request"]).items) == 1


@pytest.mark.parametrize("leaves", [False, True])
def test_an_undo_that_was_sent_cannot_be_cancelled_and_is_reported(console, memory, page, leaves):
    learn(memory, "Never push directly to main.")
    console.sign_in("")
    console.go("acme/pipeline")
    console.button("Undo run").click()
    expect(console.dialog).to_contain_text("A dry run")
    held = []
    page.route("**/memory.undo", lambda route: held.append(route))
    with page.expect_request("**/memory.undo"):
        console.button("Undo this run").click()
    expect(console.button("Cancel")).to_be_disabled()
    for _ in range(2):
        page.keyboard.press("Escape")
    expect(console.button("Working…")).to_be_visible()
    if leaves:
        page.go_back()
        expect(console.dialog).to_have_count(0)
    held[0].continue_()
    outcome = console.announced if leaves else console.dialog
    expect(outcome).to_contain_text("Undone in acme: 1 quote withdrawn.")


@at_both_widths
def test_the_focus_goes_into_a_record_and_back_to_its_row(console, memory, page):
    for number in range(40):
        memory.write("knowledge", f"note-{number}", "A note.")
    console.sign_in()
    for _ in range(30):
        page.keyboard.press("j")
    row = page.locator("a.row").nth(29)
    expect(row).to_be_focused()
    page.keyboard.press("Enter")
    expect(console.article.locator("h1")).to_have_text("note-10")
    page.keyboard.press("Tab")
    expect(console.button("Edit")).to_be_focused()
    page.keyboard.press("Escape")
    expect(row).to_be_focused()
    expect(row).to_be_in_viewport()


def test_the_main_paths_work_by_keyboard_alone(console, memory, page):
    dispute(memory)
    console.sign_in("acme/audit")
    press, write = page.keyboard.press, page.keyboard.type

    def activate(control):
        expect(control).to_be_visible()
        console.tab_to(control)
        press("Enter")

    press("i")
    activate(console.button("Use the proposal"))
    expect(console.announced).to_contain_text("is now in force")
    press("m")
    activate(console.button("Add…"))
    expect(page.get_by_label("Text", exact=True)).to_be_focused()
    write("Sign every release.")
    activate(console.button("Add it"))
    expect(console.article.locator("h1")).to_have_text("Sign every release")
    activate(console.button("Edit"))
    expect(page.get_by_label("Markdown")).to_be_focused()
    press("Control+End")
    write("Use the team's key.")
    activate(console.button("Save"))
    expect(console.article).to_contain_text("Use the team's key.")
    expect(console.button("Edit")).to_be_focused()
    activate(console.button("Pin"))
    expect(console.button("Unpin")).to_be_focused()
    press("/")
    write("tabs\n")
    expect(console.row("Sign every")).to_have_count(0)
    press("Escape")
    press("v")
    console.tab_to(page.get_by_label("Task"))
    write("indentation\n")
    expect(page.locator(".why", has_text="“indentation”").first).to_be_visible()


@pytest.mark.parametrize("page", [PHONE], ids=["phone"], indirect=True)
@pytest.mark.parametrize("name", ["pipeline", "audit"])
def test_on_a_phone_every_action_and_warning_is_in_reach(console, memory, data, page, name):
    learn(memory, "Never push directly to main.")
    stage_a_torn_entry(data)
    memory.run_pipeline()
    console.sign_in(f"acme/{name}")
    expect(console.button("Undo run")).to_be_visible()
    expect(console.button("Drop")).to_have_count(int(name == "pipeline"))
    for text in ("1 stuck", "paused"):
        expect(console.status.get_by_text(text)).to_be_in_viewport(ratio=1)
    outside = page.locator("a:visible, button:visible, select").evaluate_all(
        "all => all.filter(one => one.getBoundingClientRect().right > innerWidth).map(String)"
    )
    assert outside == []
