"""The inbox, and changing records and Workers."""

import pytest
import trio
from anyio.from_thread import start_blocking_portal
from playwright.sync_api import expect

import memhost
from tests.builders import body
from tests.cli import commands
from tests.gateway.console.browser.driving import (
    MARKUP,
    PHONE,
    at_both_widths,
    dispute,
    learn,
    stage_a_torn_entry,
)
from tests.gateways import token_for

pytestmark = pytest.mark.slow


NOTE = "---\ntitle: Deploys\n---\nFirst line.\n\nSecond line.\n\nThird line.\n"


def in_force(memory):
    heads = memory.list(kinds=["request"]).items
    return [head.title for head in heads if head.status == "open"]


@at_both_widths
@pytest.mark.parametrize(
    ("choice", "winner"), [("Use the proposal", "Never"), ("Keep what is in force", "Always")]
)
def test_a_dispute_is_settled_with_both_quotes_in_view(console, memory, page, choice, winner):
    dispute(memory)
    console.sign_in()
    console.link("Inbox 1").click()
    sides = page.locator(".side")
    expect(sides.locator("blockquote")).to_contain_text(["Always use tabs", "Never use tabs"])
    expect(sides.locator("figcaption")).to_contain_text(["Ada", "Ben"])
    first, second = (side.bounding_box() for side in sides.all())
    assert (first["y"] == second["y"]) == (page.viewport_size != PHONE)
    console.button(choice).click()
    expect(page.locator("main")).to_contain_text("Nothing waits for you")
    expect(console.link("Inbox", exact=True)).to_be_visible()
    assert in_force(memory) == [f"{winner} use tabs for indentation"]


def test_proposals_are_approved_and_rejected_as_they_were_shown(console, memory, data, page):
    memory.write("knowledge", "first", "So that the workspace exists.")
    console.sign_in("acme/inbox")
    untrusted = token_for(data, "-w", "acme", "--untrusted", "--allow", "read,write")
    with memhost.connect("acme", url=console.url, token=untrusted) as bot:
        for slug in ("good", "bad"):
            bot.write("request", slug, f"Something {slug}.")
        expect(console.link("Inbox 2")).to_be_visible()
        held = []
        page.route("**/inbox.approve", lambda route: held.append(route), times=1)
        good = page.get_by_role("article", name="good")
        with page.expect_request("**/inbox.approve"):
            good.get_by_role("button", name="Approve").click()
        bot.write("request", "good", "Something better.")
    expect(good).to_contain_text("Something better.")
    held[0].continue_()
    expect(console.announced).to_contain_text("revision 1 was expected")
    assert in_force(memory) == []
    good.get_by_role("button", name="Approve").click()
    expect(good).to_have_count(0)
    console.button("Reject").click()
    expect(page.locator("main")).to_contain_text("Nothing waits for you")
    assert in_force(memory) == ["good"]


def test_a_proposals_title_is_shown_and_a_double_click_approves_only_one(
    console, memory, data, page
):
    untrusted = token_for(data, "-w", "acme", "--untrusted", "--allow", "read,write")
    with memhost.connect("acme", url=console.url, token=untrusted) as bot:
        for slug in ("good", "bad"):
            bot.write("request", slug, f"---\ntitle: A {slug} title\n---\nHarmless.")
    console.sign_in("acme/inbox")
    expect(page.locator(".side")).to_contain_text(["A good title", "A bad title"])
    console.button("Approve").first.click()
    expect(console.button("Approve")).to_have_count(1)
    console.button("Approve").dispatch_event("click", {"detail": 2})
    console.button("Reject").click()
    expect(page.locator("main")).to_contain_text("Nothing waits for you")
    assert in_force(memory) == ["A good title"]


def test_an_untrusted_token_is_offered_only_the_edits_that_it_can_propose(console, memory, data):
    memory.write("knowledge", "note", "A note.")
    memory.write("document", "plan", "A plan.")
    untrusted = token_for(data, "-w", "acme", "--untrusted", "--allow", "read,write")
    console.sign_in("acme/memory?open=knowledge/note", untrusted)
    expect(console.button("Edit")).to_be_visible()
    console.go("acme/memory?open=document/plan")
    expect(console.article).to_contain_text("not open to a token that is untrusted")
    expect(console.button("Edit")).to_have_count(0)


@pytest.mark.parametrize("name", ["inbox", "preview"])
def test_a_remark_becomes_a_record_that_quotes_it(console, memory, page, name):
    said = "please use dayjs instead of moment for the dates"
    learn(memory, said)
    console.sign_in(f"acme/{name}")
    console.button("Make a record").click()
    page.get_by_label("Text", exact=True).fill("Use dayjs for dates.")
    console.button("Add it").click()
    expect(console.button("Make a record")).to_have_count(0)
    [head] = memory.list(kinds=["request"]).items
    record = memory.read("request", head.slug)
    assert (body(record), record.sources[0].quote) == ("Use dayjs for dates.", said)


@at_both_widths
def test_a_record_is_added_pinned_locked_removed_and_restored(console, memory, page):
    console.sign_in()
    console.button("Create it with a first record").click()
    console.button("Add it").click()
    expect(console.dialog.get_by_role("alert")).to_have_text("Write the record's text first")
    page.get_by_label("Text", exact=True).fill("Sessions live in Redis.")
    console.dialog.get_by_label("Kind").select_option("decision")
    console.button("Add it").click()
    badges = console.article.locator(".badge")
    expect(badges).to_have_text(["open"])
    for button, shown in [
        ("Pin", ["open", "pinned"]),
        ("Lock", ["open", "pinned", "locked"]),
        ("Unpin", ["open", "locked"]),
        ("Unlock", ["open"]),
    ]:
        console.button(button, exact=True).click()
        expect(badges).to_have_text(shown)
    console.button("Remove…").click()
    console.button("Remove it").click()
    expect(badges).to_have_text(["archived"])
    assert memory.list().items == []
    console.go("acme/memory?status=archived")
    console.row("Sessions live").click()
    console.button("Restore").click()
    expect(badges).to_have_text(["open"])
    assert [head.kind for head in memory.list().items] == ["decision"]


@pytest.fixture
def editor(console, memory, page):
    memory.write("knowledge", "deploys", NOTE)
    console.sign_in("acme/memory")
    console.row("Deploys").click()
    console.button("Edit").click()
    text = page.get_by_label("Markdown")
    expect(text).to_have_value(NOTE)
    text.fill(NOTE.replace("First", "My first"))
    return text


def test_a_stale_edit_takes_in_the_other_change(console, memory, editor):
    memory.edit("knowledge", "deploys", "Third", "Their third")
    console.button("Save").click()
    both = NOTE.replace("First", "My first").replace("Third", "Their third")
    expect(editor).to_have_value(both)
    assert "My first" not in memory.read("knowledge", "deploys").content
    console.button("Save").click()
    expect(console.article).to_contain_text("My first")
    assert memory.read("knowledge", "deploys").content == both


def test_a_stale_edit_of_the_same_line_keeps_both_until_one_is_chosen(console, memory, editor):
    memory.edit("knowledge", "deploys", "First", "Their first")
    console.button("Save").click()
    marked = "<<<<<<< yours\nMy first line.\n=======\nTheir first line.\n>>>>>>> theirs"
    expect(editor).to_have_value(NOTE.replace("First line.", marked))
    console.button("Save").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("Remove the lines")
    editor.fill(NOTE.replace("First", "Our first"))
    console.button("Save").click()
    expect(console.article).to_contain_text("Our first")
    assert len(memory.history("knowledge", "deploys").items) == 3


def test_an_edit_outlasts_back_a_reload_and_the_records_removal(console, memory, editor, page):
    page.go_back()
    expect(console.dialog).to_have_count(0)
    page.go_forward()
    page.reload()
    console.button("Edit").click()
    expect(editor).to_have_value(NOTE.replace("First", "My first"))
    memory.delete("knowledge", "deploys")
    console.button("Save").click()
    expect(console.dialog).to_contain_text("removed this record meanwhile")
    console.button("Save").click()
    expect(console.dialog).to_have_count(0)
    assert "My first" in memory.read("knowledge", "deploys").content


def test_a_form_takes_no_text_while_it_is_sent_and_a_failure_outlasts_the_outage(
    console, memory, editor, page
):
    held = []
    page.route("**/memory.write", lambda route: held.append(route), times=1)
    with page.expect_request("**/memory.write"):
        console.button("Save").click()
    expect(editor).not_to_be_editable()
    held[0].abort()
    expect(editor).to_be_editable()
    memory.write("knowledge", "other", "So that a poll shows.")
    expect(console.status).to_contain_text("2 records")
    expect(console.dialog.get_by_role("alert")).to_contain_text("cannot be reached")


def test_a_draft_waits_for_its_own_person_after_a_token_ends(console, memory, data, page):
    memory.write("knowledge", "deploys", NOTE)
    text = page.get_by_label("Text", exact=True)
    for author, draft in [("Ada", ""), ("Ben", ""), ("Ada", "By Ada")]:
        token = token_for(data, "-w", "acme", "--author", author)
        console.sign_in(token=token)
        console.button("Add…").click()
        expect(text).to_have_value(draft)
        text.fill(f"By {author}")
        commands.memhost("token", "revoke", token)
        expect(page.get_by_label("Token")).to_be_visible()


async def idle(ctx):
    await trio.sleep_forever()


async def broken(ctx):
    raise ValueError(MARKUP)


@pytest.fixture
def team(served):
    url, token = served

    async def spawn(host):
        await host.spawn(idle, worker_id="coder", workspace_id="acme")
        await host.spawn(broken, worker_id="reviewer", workspace_id="acme", restart="temporary")

    with (
        start_blocking_portal("trio") as portal,
        portal.wrap_async_context_manager(memhost.open_host(url=url, token=token)) as host,
    ):
        portal.call(spawn, host)
        yield


@at_both_widths
def test_workers_are_listed_stopped_and_restarted(team, console, page):
    console.sign_in("acme/workers")
    coder = page.locator("tr", has_text="coder")
    expect(page.locator("tr", has_text="reviewer")).to_contain_text(f"ValueError: {MARKUP}")
    for verb, state in [("Stop", "stopped"), ("Restart", "running")]:
        console.button(f"{verb} coder").click()
        console.button(f"{verb} it").click()
        expect(coder.locator(".badge")).to_have_text(state)
    expect(coder.locator("[data-label=Restarts]")).to_have_text("1")


def test_a_token_that_only_reads_is_offered_no_writes(team, console, memory, data, page):
    dispute(memory)
    learn(memory, "please use dayjs instead of moment for the dates")
    stage_a_torn_entry(data)
    console.sign_in(token=token_for(data, "-w", "acme", "--allow", "read"))
    tabs = ["Evidence", "History", "Relations", "Schema"]
    for place, permission, buttons in [
        ("memory?open=request/tabs-indentation&tab=history", "write", tabs),
        ("inbox", "maintain", []),
        ("workers", "maintain", []),
        ("pipeline", "maintain", []),
        ("audit", "maintain", []),
    ]:
        console.go(f"acme/{place}")
        expect(page.locator("main")).to_contain_text(f"needs a token with the {permission}")
        expect(page.locator("main button")).to_have_text(buttons)
