import pytest
import trio

import memhost
from memhost.worker.turns import OUTBOX_CAPACITY
from tests.builders import PAUSED, observation
from tests.failures import fails


async def itself(ctx):
    return ctx


async def idle(ctx):
    await trio.sleep_forever()


async def permissions_of(ctx):
    return (await ctx.workspace_client.describe()).permissions


async def result(spawning):
    return await (await spawning).wait()


async def test_a_worker_has_only_what_it_was_given(host, tmp_path, data):
    talker = await result(host.spawn(itself))
    member = await result(host.spawn(itself, workspace_id="acme"))
    builder = await result(host.spawn(itself, workspace_id="acme", filesystem=tmp_path))
    assert (talker.workspace_id, talker.workspace_client, talker.filesystem) == (None, None, None)
    assert (member.workspace_client.workspace_id, member.filesystem) == ("acme", None)
    assert builder.filesystem.writable
    assert str(tmp_path) not in repr(builder)
    assert await result(host.spawn(permissions_of, workspace_id="acme")) == [
        "observe",
        "read",
        "write",
    ]


async def test_the_same_function_runs_without_a_workspace_and_stores_nothing(host, data):
    async def talker(ctx):
        async with ctx.turn() as turn:
            turn.user("Hello")
        return turn

    turn = await result(host.spawn(talker))
    with fails("no_workspace"):
        await turn.receipt()
    with fails("invalid_request", "handed over"):
        turn.user("Too late")
    assert not data.exists()


async def test_paths_under_the_filesystem_root_are_recorded_as_relative(host, client, tmp_path):
    async def builder(ctx):
        async with ctx.turn() as turn:
            turn.tool("cat", call=f"cat {tmp_path}/src/app.py")

    await result(host.spawn(builder, workspace_id="acme", filesystem=tmp_path))
    assert (await client.observations()).items[0].tools[0].call == "cat src/app.py"


async def test_a_restart_keeps_the_name_and_the_turns_and_starts_a_new_session(
    host, client, autojump_clock
):
    async def flaky(ctx, attempts):
        attempts.append(ctx)
        async with ctx.turn() as turn:
            turn.user("Trying")
            if len(attempts) < 3:
                raise KeyError

    worker = await host.spawn(flaky, attempts := [], workspace_id="acme")
    await worker.wait()
    stored = (await client.observations()).items
    assert (worker.restarts, len({o.session_id for o in stored})) == (2, 3)
    assert {o.worker_id for o in stored} == {worker.worker_id}
    with fails("unauthenticated"):
        await attempts[0].workspace_client.status()


async def test_a_worker_that_is_given_up_fails_its_waiter_and_nobody_else(host, autojump_clock):
    async def doomed(ctx):
        raise KeyError("boom")

    bystander = await host.spawn(idle)
    with fails("worker_failed") as failure:
        await result(host.spawn(doomed))
    assert isinstance(failure.value.__cause__, KeyError)
    assert bystander.running


async def test_workers_ask_and_tell_each_other(host):
    async def doubler(ctx):
        senders = []
        while (message := await ctx.receive()).body != "stop":
            senders.append(message.sender)
            message.reply(message.body * 2)
        return senders

    async def asker(ctx):
        await ctx.send("doubler", 0)
        with fails("not_found"):
            await ctx.send("nobody", 0)
        return await ctx.ask("doubler", 21)

    server = await host.spawn(doubler, worker_id="doubler")
    assert await result(host.spawn(asker, worker_id="asker")) == 42
    assert await server.ask("a") == "aa"
    await server.send("stop")
    assert await server.wait() == ["asker", "asker", None]
    with fails("not_found", "has ended"):
        await server.ask(1)


async def test_a_crash_fails_the_question_in_hand_and_keeps_the_rest(host, autojump_clock):
    async def inverter(ctx):
        while True:
            message = await ctx.receive()
            message.reply(1 / message.body)

    worker = await host.spawn(inverter)
    with fails("actor_crashed") as crash:
        await worker.ask(0)
    assert crash.value.retryable
    assert await worker.ask(4) == 0.25


async def test_a_childs_grant_only_narrows(host, tmp_path):
    (tmp_path / "project" / "docs").mkdir(parents=True)

    async def parent(ctx):
        for wider in [
            {"permissions": ["read", "write"]},
            {"workspace_id": "other"},
            {"filesystem": memhost.FilesystemAuthority(tmp_path, writable=False)},
            {"filesystem": memhost.FilesystemAuthority(tmp_path / "project")},
        ]:
            with fails("permission_denied"):
                await ctx.spawn(itself, **wider)
        assert await result(ctx.spawn(permissions_of)) == ["read"]
        plain = await result(ctx.spawn(itself, worker_id="plain", workspace_id=None))
        assert (plain.worker_id, plain.workspace_client, plain.filesystem) == (
            "lead/plain",
            None,
            None,
        )
        reader = await result(ctx.spawn(itself, filesystem=ctx.filesystem.narrow("docs")))
        assert not reader.filesystem.writable
        return await ctx.spawn(idle)

    grant = {"workspace_id": "acme", "permissions": ["read", "maintain"], "worker_id": "lead"}
    folder = memhost.FilesystemAuthority(tmp_path / "project", writable=False)
    orphan = await result(host.spawn(parent, filesystem=folder, restart="temporary", **grant))
    assert not orphan.running


async def test_a_bad_spawn_is_refused_at_once(host):
    await host.spawn(idle, worker_id="taken")
    for options in [
        {"worker_id": "taken"},
        {"worker_id": "/home/someone/agent.py"},
        {"workspace_id": "../x"},
        {"workspace_id": ""},
        {"permissions": ["root"]},
    ]:
        with fails("invalid_request"):
            await host.spawn(itself, **options)
    with pytest.raises(TypeError, match="workspace"):
        await host.spawn(itself, workspace="acme")


async def test_turns_wait_out_a_full_backlog_in_a_bounded_outbox(data, autojump_clock):
    handed_over = []

    async def eager(ctx):
        for number in range(OUTBOX_CAPACITY * 2):
            async with ctx.turn() as turn:
                turn.user("Hello")
            handed_over.append(number)

    config = PAUSED | {"limits": {"pending_observations": 100}, "host": {"delivery_seconds": 600}}
    async with memhost.open_host(data, config=config) as host:
        client = host.client("acme")
        await client.push_batch([observation("Hello") for _ in range(100)])
        worker = await host.spawn(eager, workspace_id="acme")
        await trio.sleep(5)
        assert len(handed_over) == OUTBOX_CAPACITY
        while worker.running:
            await client.run_pipeline()
            await trio.sleep(2)
        await worker.wait()
        assert (await client.status()).observations == 100 + OUTBOX_CAPACITY * 2


async def test_a_turn_that_cannot_be_delivered_in_time_is_reported(data, autojump_clock):
    async def late(ctx):
        async with ctx.turn() as turn:
            turn.user("Hello")

    config = PAUSED | {"limits": {"pending_observations": 1}}
    async with memhost.open_host(data, config=config) as host:
        await host.client("acme").push(observation("First"))
        started = trio.current_time()
        with fails("backlog_full", "not stored"):
            await result(host.spawn(late, workspace_id="acme"))
        assert 25 < trio.current_time() - started < 35
