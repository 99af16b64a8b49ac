"""Messages between Workers of different processes."""

import pytest
import trio

from memhost import MemhostError, RestartPolicy
from memhost.host.links import Link, Links
from memhost.types import operations as op
from memhost.types.diagnostics import Code
from memhost.worker import inbox
from tests.builders import made_up_key
from tests.chaos.waiting import until
from tests.failures import fails


async def collecting(ctx, got):
    while True:
        message = await ctx.receive()
        got.append(message)
        if message.body == "crash":
            raise ValueError
        if message.body != "ignore":
            message.reply({"echo": message.body})


async def idle(ctx):
    await trio.sleep_forever()


async def context_of(runtime, worker_id, **options):
    """Give the test a running Worker's context, to send with."""
    contexts = []

    async def lending(ctx):
        contexts.append(ctx)
        await trio.sleep_forever()

    await runtime.spawn(lending, worker_id, **options)
    return contexts[0]


def bodies(got):
    return [message.body for message in got]


async def test_send_and_ask_reach_another_runtime_in_order_under_the_senders_name(site):
    got = []
    await (await site.runtime("b")).spawn(collecting, "reviewer", got)
    ctx = await context_of(await site.runtime("a"), "coder")
    for number in range(20):
        await ctx.send("reviewer", number)
    assert await ctx.ask("reviewer", {"files": ["a.py"], "ok": None}) == {
        "echo": {"files": ["a.py"], "ok": None}
    }
    assert bodies(got[:-1]) == list(range(20))
    assert {(m.sender, m.sender_runtime, m.trusted) for m in got} == {("coder", "a", True)}


async def test_messages_wait_for_a_receiver_that_is_away_and_none_comes_twice(site):
    got, receiver, sender = [], await site.runtime("b"), await site.runtime("a")
    await receiver.spawn(collecting, "reviewer", got)
    ctx = await context_of(sender, "coder")
    await ctx.ask("reviewer", "before")
    await receiver.close()
    for number in range(3):
        await ctx.send("reviewer", number)
    await sender.close()

    await (await site.runtime("b")).spawn(collecting, "reviewer", got)
    await (await context_of(await site.runtime("a"), "coder")).ask("reviewer", "after")
    assert bodies(got) == ["before", 0, 1, 2, "after"]


async def test_what_a_killed_process_had_fetched_and_not_received_goes_to_its_successor(site):
    got, killed = [], await site.runtime("b")
    worker = await killed.spawn(idle, "reviewer")
    ctx = await context_of(await site.runtime("a"), "coder")
    await ctx.send("reviewer", 1)
    await until("it is fetched", lambda: worker._hosted.inbox._waiting)
    killed.fall_silent()
    await ctx.send("reviewer", 2)

    await (await site.runtime("b")).spawn(collecting, "reviewer", got)
    await until("both arrive", lambda: len(got) == 2)
    await ctx.ask("reviewer", 3)
    assert bodies(got) == [1, 2, 3]


async def test_a_crash_fails_the_question_in_hand_and_keeps_those_behind_it(site):
    got = []
    await (await site.runtime("b")).spawn(
        collecting, "reviewer", got, policy=RestartPolicy(first_delay=0)
    )
    ctx = await context_of(await site.runtime("a"), "coder")
    with fails("actor_crashed"):
        await ctx.ask("reviewer", "crash")
    await ctx.send("reviewer", "crash")
    assert await ctx.ask("reviewer", "next") == {"echo": "next"}
    assert bodies(got) == ["crash", "crash", "next"]


async def test_a_question_fails_when_its_receiver_finishes_or_is_lost(site):
    got, receiver = [], await site.runtime("b")
    go = trio.Event()
    await receiver.spawn(lambda ctx: go.wait(), "leaver")
    await receiver.spawn(collecting, "reviewer", got)
    sender = await site.runtime("a")
    ctx = await context_of(sender, "coder")

    async def expect(code, worker_id):
        with fails(code):
            await ctx.ask(worker_id, "ignore")

    async with trio.open_nursery() as tasks:
        tasks.start_soon(expect, "not_found", "leaver")
        go.set()
    async with trio.open_nursery() as tasks:
        tasks.start_soon(expect, "actor_crashed", "reviewer")
        await until("it is received", lambda: got)
        receiver.fall_silent()
        await site.pass_time(sender)


async def test_a_cancelled_receive_loses_nothing(remote_site):
    site = remote_site
    receiver = await context_of(await site.runtime("b"), "reviewer")
    ctx, got = await context_of(await site.runtime("a"), "coder"), []
    for number in range(5):
        await ctx.send("reviewer", number)
    with trio.fail_after(90):
        while len(got) < 5:
            with trio.move_on_after(0.001):
                got.append(await receiver.receive())
    assert bodies(got) == list(range(5))


@pytest.mark.parametrize("operation", [op.SEND, op.REPORT], ids=lambda one: one.name)
async def test_a_retry_after_a_lost_reply_has_no_second_effect(remote_site, monkeypatch, operation):
    site, got, losses = remote_site, [], []
    await (await site.runtime("b")).spawn(collecting, "reviewer", got)
    ctx = await context_of(await site.runtime("a"), "coder")
    serve = site.gateway.host.directory.serve

    async def losing_first_replies(caller, served, request):
        reply = await serve(caller, served, request)
        has_effect = served is op.SEND or (
            served is op.REPORT and (request.take or request.answers)
        )
        if served is operation and has_effect and request not in losses:
            losses.append(request)
            raise MemhostError(Code.STORE_UNAVAILABLE, "the reply was lost")
        return reply

    monkeypatch.setattr(site.gateway.host.directory, "serve", losing_first_replies)
    await ctx.send("reviewer", 1)
    assert await ctx.ask("reviewer", 2) == {"echo": 2}
    assert bodies(got) == [1, 2]
    assert len(losses) >= 2


async def test_a_body_is_bounded_json_and_redacted_both_ways(site):
    secret = made_up_key()

    async def leaking(ctx):
        message = await ctx.receive()
        with fails("invalid_request", "JSON"):
            message.reply(object())
        message.reply([message.body, secret])
        await trio.sleep_forever()

    await (await site.runtime("b")).spawn(leaking, "reviewer")
    ctx = await context_of(await site.runtime("a"), "coder")
    for body in (object(), float("nan"), {1, 2}):
        with fails("invalid_request", "JSON"):
            await ctx.send("reviewer", body)
    with fails("oversized_request", "65536"):
        await ctx.send("reviewer", "é" * 40_000)
    with fails("not_found"):
        await ctx.send("nobody", object())
    password = "".join(["hunter", "2", "plum"])
    answer = await ctx.ask("reviewer", {"log": f"key\n{secret}", "password": password, "n": 1})
    assert answer[0].keys() == {"log", "password", "n"}
    for hidden in (secret, password):
        assert hidden not in str(answer)
        assert hidden.encode() not in site.place.everything()


async def test_a_full_inbox_makes_the_sender_wait(remote_site, monkeypatch):
    monkeypatch.setattr("memhost.types.workers.INBOX_CAPACITY", 2)
    site = remote_site
    receiver = await context_of(await site.runtime("b"), "reviewer")
    ctx = await context_of(await site.runtime("a"), "coder")
    await ctx.send("reviewer", 0)
    await ctx.send("reviewer", 1)
    with fails("backlog_full"):
        await site.client.send_message("reviewer", "too much")
    async with trio.open_nursery() as tasks:
        tasks.start_soon(ctx.send, "reviewer", 2)
        assert [(await receiver.receive()).body for _ in range(3)] == [0, 1, 2]


async def test_nobody_passes_for_another_runtimes_worker_or_reads_its_messages(remote_site):
    site, got, stolen = remote_site, [], []
    await (await site.runtime("b")).spawn(collecting, "reviewer", got)
    planner = await context_of(await site.runtime("a"), "planner")
    evil = await site.runtime("evil", trusted=False)
    await evil.spawn(collecting, "reviewer", stolen)
    await (await context_of(evil, "planner")).ask("reviewer@b", 1)
    await (await context_of(evil, "planner@a")).ask("reviewer@b", 2)
    await evil.host.client("acme").send_message("reviewer", 3)
    await planner.ask("reviewer", 4)
    assert [(m.sender, m.trusted) for m in got] == [
        ("planner@evil", False),
        ("planner@a@evil", False),
        ("@evil", False),
        ("planner", True),
    ]
    assert stolen == []


async def test_messages_within_a_process_are_still_any_object_and_never_stored(remote_site):
    got, runtime = [], await remote_site.runtime("a")
    worker = await runtime.spawn(collecting, "reviewer", got)
    ctx, body = await context_of(runtime, "coder"), object()
    assert (await ctx.ask("reviewer", body))["echo"] is body
    await worker.close()
    with fails("not_found"):
        await ctx.send("reviewer", "Hello")


async def test_a_program_does_not_find_the_workers_of_its_last_run(site):
    earlier = await site.runtime("a")
    await earlier.spawn(idle, "helper")
    await earlier.close()
    ctx = await context_of(await site.runtime("a"), "coder")
    with fails(Code.NOT_FOUND):
        await ctx.ask("helper", "anyone there?")


async def test_an_answer_that_redaction_makes_too_long_is_refused_to_its_author(remote_site):
    async def answering(ctx):
        message = await ctx.receive()
        with fails(Code.OVERSIZED_REQUEST):
            message.reply(("pass" + "word=hunter22\n") * 3300)
        message.reply("shorter")

    await (await remote_site.runtime("b")).spawn(answering, "reviewer")
    ctx = await context_of(await remote_site.runtime("a"), "coder")
    assert await ctx.ask("reviewer", "?") == "shorter"


async def test_messages_pass_to_the_process_that_stays_in_a_redeploy(site):
    got, staying, leaving = [], await site.runtime("b"), await site.runtime("b")
    await staying.spawn(collecting, "reviewer", got)
    worker = await leaving.spawn(idle, "reviewer")
    await worker._hosted.reported()
    ctx = await context_of(await site.runtime("a"), "coder")
    await ctx.send("reviewer", 1)
    await leaving.close()
    await ctx.ask("reviewer", 2)
    assert bodies(got) == [1, 2]


async def test_the_senders_name_is_not_that_of_the_receivers_own_worker(remote_site):
    got, ctx = [], await context_of(await remote_site.runtime("a"), "coder")
    other = await remote_site.runtime("b")
    await other.spawn(idle, "coder")
    await other.spawn(collecting, "reviewer", got)
    await ctx.ask("reviewer", "?")
    assert got[0].sender == "coder@a"


async def test_a_timeout_leaves_no_message_taken_for_a_kill_to_lose(remote_site, monkeypatch):
    monkeypatch.setattr(inbox, "_TAKE_SECONDS", 60)
    site, got = remote_site, []
    killed = await site.runtime("b")
    receiver = await context_of(killed, "reviewer")
    ctx = await context_of(await site.runtime("a"), "coder")
    for number in range(2):
        await ctx.send("reviewer", number)
    waiting = killed.host._workers.running["reviewer"].inbox._waiting
    await until("both are fetched", lambda: len(waiting) == 2)

    async def time_out():
        while len(waiting) == 2:
            await trio.lowlevel.checkpoint()
        timeout.cancel()

    async with trio.open_nursery() as tasks:
        with trio.CancelScope() as timeout:
            tasks.start_soon(time_out)
            got.append(await receiver.receive())
    killed.fall_silent()
    await (await site.runtime("b")).spawn(collecting, "reviewer", got)
    await ctx.ask("reviewer", 2)
    assert bodies(got) == [0, 1, 2]


@pytest.mark.parametrize("removal", ["erase", "delete"])
async def test_a_question_that_is_removed_fails(site, monkeypatch, removal):
    monkeypatch.setattr(Links, "heartbeat_seconds", 0.05)
    worker = await (await site.runtime("b")).spawn(idle, "reviewer")
    ctx = await context_of(await site.runtime("a"), "coder")

    async def remove():
        await until("it is fetched", lambda: worker._hosted.inbox._waiting)
        if removal == "erase":
            await site.client.erase(text="plum-heron")
        else:
            await site.client.delete_workspace()

    async with trio.open_nursery() as tasks:
        tasks.start_soon(remove)
        with fails("not_found"):
            await ctx.ask("reviewer", "Is plum-heron done?")


async def test_a_question_fails_when_its_askers_token_is_revoked(remote_site, monkeypatch):
    monkeypatch.setattr(Links, "heartbeat_seconds", 0.05)
    site, tokens = remote_site, remote_site.gateway.host.tokens
    worker = await (await site.runtime("b")).spawn(idle, "reviewer")
    ctx = await context_of(await site.runtime("a"), "coder")

    async def revoke():
        await until("it is fetched", lambda: worker._hosted.inbox._waiting)
        [token] = [token for token in await tokens.list() if token.runtime_id == "a"]
        await tokens.revoke(token.token_id)

    async with trio.open_nursery() as tasks:
        tasks.start_soon(revoke)
        with fails("not_found"):
            await ctx.ask("reviewer", "Done?")


async def test_a_message_still_arrives_after_the_report_that_took_it_was_dropped(
    remote_site, monkeypatch
):
    got, dropped, send = [], [], Link._send

    async def drop_first_take(link, request):
        if request.take and not dropped:
            dropped.append(request)
            return None
        return await send(link, request)

    monkeypatch.setattr(Link, "_send", drop_first_take)
    await (await remote_site.runtime("b")).spawn(collecting, "reviewer", got)
    ctx = await context_of(await remote_site.runtime("a"), "coder")
    assert await ctx.ask("reviewer", 1) == {"echo": 1}
    assert dropped
    assert bodies(got) == [1]


async def test_an_order_reaches_every_process_that_shares_a_runtime_id(remote_site):
    site = remote_site
    both = [await (await site.runtime("b")).spawn(idle, "reviewer") for _ in range(2)]
    await both[1]._hosted.reported()
    await site.client.stop_worker("reviewer")
    await until("both have stopped", lambda: not any(worker.running for worker in both))
    await site.until_state("reviewer@b", "stopped")
