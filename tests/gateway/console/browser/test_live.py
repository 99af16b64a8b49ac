"""Pages know when they are stale, and say what the pipeline and its model are doing."""

import re
import threading

import pytest
from playwright.sync_api import expect

import memhost
from tests.builders import PAUSED
from tests.cli import commands
from tests.engines.llm.scripts import keeps_all
from tests.gateway.console.browser.driving import (
    Console,
    learn,
    stage_a_torn_entry,
)
from tests.gateways import gateway_in_a_thread, gateway_process, token_for
from tests.models import ScriptedModel, fail, say

pytestmark = pytest.mark.slow


def test_an_open_record_and_ticket_follow_the_command_line(console, memory):
    memory.write("knowledge", "cache", "It is Redis.")
    memory.call("ticket.create", title="Login", id="login")
    console.sign_in("acme/memory?open=knowledge/cache")
    commands.memhost("pin", "knowledge/cache", "-w", "acme")
    expect(console.article.locator(".badge")).to_have_text(["open", "pinned"])
    console.row("Login").click()
    expect(console.article.locator("h1")).to_have_text("Login")
    commands.memhost("ticket", "comment", "login", "It is slow.", "-w", "acme")
    expect(console.article).to_contain_text("It is slow.")


def test_the_backlog_ages_without_a_write(data, clock, page):
    with (
        gateway_in_a_thread(data, clock=clock) as (url, token),
        memhost.connect("acme", url=url, token=token) as memory,
    ):
        memory.record_interaction("Hello.")
        Console(page, url, token).sign_in("acme/pipeline")
        expect(page.locator("main")).to_contain_text("The backlog is 0 seconds old")
        clock.advance(60)
        expect(page.locator("main")).to_contain_text("The backlog is 1 minute old")


def test_after_an_outage_the_line_has_the_latest_run_and_no_error(data, tmp_path, page):
    token = token_for(data, "-w", "acme", "--allow", "read,maintain")
    with memhost.connect("acme", config=PAUSED) as memory:
        learn(memory, "Never push directly to main.")
        with gateway_process(data, tmp_path / "log") as (_, url):
            console = Console(page, url, token)
            console.sign_in("acme/pipeline")
            expect(console.status).to_contain_text("1 consumed, 1 created")
        expect(console.status).to_contain_text("Not live")
        console.button("Run now").click()
        expect(page.get_by_role("alert").first).to_contain_text("cannot be reached")
        learn(memory, "Always write tests first. Never deploy on Fridays.")
    with gateway_process(data, tmp_path / "log", port=url.rpartition(":")[2]):
        expect(page.get_by_role("status")).to_contain_text("2 consumed, 2 created")
        expect(page.get_by_role("alert")).to_have_count(0)
        expect(console.button("Undo run")).to_have_count(2)


def test_an_undone_run_is_not_reported_or_offered_again(console, memory, page):
    learn(memory, "Never push directly to main.")
    console.sign_in("acme/pipeline")
    console.button("Undo run_1").click()
    console.button("Undo this run").click()
    expect(console.dialog).to_contain_text("Undone")
    page.reload()
    expect(page.get_by_role("status")).to_contain_text(
        "Undo of run_1 completed: 1 archived, 1 source ·"
    )
    expect(page.get_by_role("row", name="consolidation")).to_contain_text("run_1 undone")
    console.go("acme/memory?open=request/no-push-directly-main&tab=history")
    page.locator("summary").last.click()
    expect(page.locator("details").last).to_contain_text("Never push")
    expect(console.button("Undo run_1")).to_have_count(0)
    console.button("Undo run_2").click()
    console.button("Undo this run").click()
    expect(console.dialog).to_contain_text("1 quote restored")
    console.go("acme/pipeline")
    expect(console.button("Undo run")).to_have_text(["Undo run_1…"])


def test_an_outage_during_a_reload_keeps_the_token(console, memory, page):
    learn(memory, "Never push directly to main.")
    console.sign_in()
    page.route("**/token.describe", lambda route: route.fulfill(status=503), times=1)
    with page.expect_response(lambda response: response.status == 503):
        page.reload()
    expect(console.link("request")).to_be_visible()


def test_a_revoked_token_signs_out(console, data, page):
    token = token_for(data, "-w", "acme")
    console.sign_in(token=token)
    commands.memhost("token", "revoke", token)
    expect(page.get_by_role("alert")).to_contain_text("revoked")
    expect(page.get_by_label("Token")).to_be_visible()


def test_an_invalid_entry_gives_its_reason_and_can_be_dropped(console, memory, data, page):
    memory.record_interaction("We decided to keep sessions in Redis.")
    stage_a_torn_entry(data)
    console.sign_in("acme/pipeline")
    console.button("Run now").click()
    expect(page.locator("[data-tone=bad]", has_text="Ended with")).to_contain_text("1 invalid")
    expect(page.get_by_role("row", name="<b>torn")).to_contain_text("It is not a JSON object")
    console.button("Drop").click()
    console.button("Drop it").click()
    expect(console.dialog).to_contain_text("The entry is gone")
    assert memory.status().invalid == 0


@pytest.fixture
def model():
    with ScriptedModel("openai", keeps_all) as model:
        yield model


def serving(data, model, **pipeline):
    pipeline |= {"retry_seconds": 0}
    config = {"model": model.settings, "pipeline": pipeline, "host": {"shutdown_seconds": 0}}
    return gateway_in_a_thread(data, config)


def test_a_model_that_hangs_fails_and_recovers(model, data, page):
    answers = threading.Event()

    def hangs(_):
        answers.wait()
        return fail("hang_up")

    model.script, main = hangs, page.locator("main")
    with (
        serving(data, model, max_age_seconds=0) as (url, token),
        memhost.connect("acme", url=url, token=token) as memory,
    ):
        try:
            memory.record_interaction("Sessions live in Redis.")
            console = Console(page, url, token)
            console.sign_in("acme/pipeline")
            expect(main).to_contain_text("Waiting for the model")
            expect(console.status).to_contain_text("1 waiting")
        finally:
            answers.set()
        expect(main).to_contain_text("The model is failing")
        expect(console.status).to_contain_text("model failing")
        model.script = keeps_all
        expect(console.status).to_contain_text(re.compile(r"1 created.*no backlog$"))
        expect(main).not_to_contain_text(re.compile("model is failing|Waiting for"))


def test_a_run_that_sets_a_turn_aside_is_no_success_and_can_be_retried(model, data, page):
    model.script = lambda asked: say("no") if "Redis" in asked.text else keeps_all(asked)
    with (
        serving(data, model, paused=True) as (url, token),
        memhost.connect("acme", url=url, token=token) as memory,
    ):
        memory.record_interaction("Sessions live in Redis.")
        console = Console(page, url, token)
        console.sign_in("acme/pipeline")
        console.button("Run now").click()
        expect(page.locator("[data-tone=bad]", has_text="Ended with")).to_contain_text(
            "1 set aside"
        )
        expect(page.locator("main .notice[data-tone=good]")).to_have_count(0)
        model.script = keeps_all
        console.button("Retry all that is stuck").click()
        expect(page.locator("main .notice[data-tone=good]")).to_contain_text("1 created")
        expect(console.status).not_to_contain_text("stuck")
