"""Any process sees a Worker's state, and can stop or restart it."""

import pytest
import trio

from memhost import RestartPolicy
from tests.builders import made_up_key
from tests.chaos.waiting import until
from tests.failures import fails
from tests.host.runtimes import ALL

AT_ONCE = RestartPolicy(max_restarts=2, first_delay=0)


async def idle(ctx):
    await trio.sleep_forever()


async def crashing(ctx, text="no luck"):
    raise ValueError(text)


async def finishing(ctx):
    return 7


async def history(client):
    return [e.action.removeprefix("worker.") for e in (await client.poll_events(0)).items]


async def test_a_workers_whole_life_is_listed_and_logged_with_its_error_redacted(site):
    secret, runtime = made_up_key(), await site.runtime("a")
    worker = await runtime.spawn(crashing, "w", f"refused {secret}", policy=AT_ONCE)
    with fails("worker_failed"):
        await worker.wait()
    await site.until_state("w@a", "failed")
    [state] = (await site.client.ps()).items
    assert state.restarts == 2
    assert state.last_error.startswith("ValueError: refused ")
    assert await history(site.client) == ["start", *["crash", "restart"] * 2, "crash", "give_up"]
    crash = (await site.client.audit(actions=["worker.crash"])).items[0]
    assert (crash.worker_id, crash.runtime_id, crash.subject) == ("w", "a", state.last_error)
    assert secret.encode() not in site.place.everything()


async def test_each_way_of_ending_has_its_state(site):
    runtime = await site.runtime("a")
    await (await runtime.spawn(finishing, "done")).wait()
    await (await runtime.spawn(idle, "closed")).close()
    await runtime.spawn(idle, "left")
    await runtime.close()
    assert await site.states() == {"closed@a": "stopped", "done@a": "finished", "left@a": "stopped"}


async def test_orders_stop_and_restart_a_worker_of_another_process(site):
    sessions = []

    async def noting(ctx):
        sessions.append(ctx.session_id)
        await trio.sleep_forever()

    worker = await (await site.runtime("a")).spawn(noting, "w", restart="temporary")
    assert (await site.client.restart_worker("w")).restarts == 0
    await until("it restarts", lambda: len(set(sessions)) == 2)
    await site.client.stop_worker("w")
    await site.until_state("w@a", "stopped")
    assert not worker.running
    assert (await site.client.stop_worker("w")).state == "stopped"

    await site.client.restart_worker("w")
    await site.until_state("w@a", "running")
    await until("it runs again", lambda: len(set(sessions)) == 3)
    assert (worker.running, worker.restarts, (await site.client.ps()).items[0].restarts) == (
        True,
        2,
        2,
    )


async def test_an_order_revives_one_that_was_given_up_but_not_one_that_finished(remote_site):
    site, attempts = remote_site, []

    async def fails_once(ctx):
        attempts.append(ctx)
        await (crashing(ctx) if len(attempts) == 1 else idle(ctx))

    runtime = await site.runtime("a")
    await runtime.spawn(fails_once, "w", restart="temporary")
    await runtime.spawn(finishing, "done")
    await site.until_state("w@a", "failed")
    await site.until_state("done@a", "finished")
    await site.client.restart_worker("w")
    await site.until_state("w@a", "running")
    with fails("invalid_transition", "only its spawner"):
        await site.client.restart_worker("done")


async def test_an_order_needs_maintain_and_one_worker_that_can_hear_it(remote_site):
    site = remote_site
    one, other = await site.runtime("a"), await site.runtime("b")
    await one.spawn(idle, "w")
    await other.spawn(idle, "w")
    with fails("permission_denied", "maintain"):
        await site.gateway.host.client("acme", permissions=["read", "write"]).stop_worker("w")
    with fails("not_found"):
        await site.client.stop_worker("nobody")
    with fails("invalid_request", "w@a, w@b"):
        await site.client.stop_worker("w")
    await site.client.stop_worker("w@b")
    await site.until_state("w@b", "stopped")
    await other.close()
    with fails("invalid_transition", "not reporting"):
        await site.client.restart_worker("w", runtime_id="b")
    assert (await site.states())["w@a"] == "running"


async def holding(ctx, held, crash=None):
    """Takes a ticket and the lease in its first session only."""
    if not held.is_set():
        await ctx.workspace_client.claim_next_ticket()
        await ctx.workspace_client.acquire(300)
        held.set()
        if crash:
            await crash.wait()
            raise ValueError
    await trio.sleep_forever()


@pytest.mark.parametrize("end", ["crash", "stop"])
async def test_a_childs_claim_ends_with_its_parent(remote_site, end):
    client, held, crash = remote_site.client, trio.Event(), trio.Event()

    async def parent(ctx):
        await ctx.spawn(holding, held, permissions=ALL)
        await crash.wait()
        raise ValueError

    await client.create_ticket("Fix it", id="t", state="queued")
    await (await remote_site.runtime("a")).spawn(parent, "w", permissions=ALL, restart="temporary")
    await held.wait()
    if end == "crash":
        crash.set()
    else:
        await client.stop_worker("w")

    async def is_queued():
        return (await client.ticket("t")).state == "queued"

    await until("the ticket is free", is_queued)


@pytest.mark.parametrize("end", ["crash", "stop", "restart"])
async def test_its_claim_and_lease_are_free_at_once(site, end):
    client, held, crash = site.client, trio.Event(), trio.Event()
    await client.create_ticket("Fix it", id="t", state="queued")
    await (await site.runtime("a")).spawn(holding, "w", held, crash, permissions=ALL)
    await held.wait()
    if end == "crash":
        crash.set()
    else:
        await client.call(f"worker.{end}", worker_id="w")

    async def is_queued():
        return (await client.ticket("t")).state == "queued"

    await until("the ticket is free", is_queued)
    assert (await client.claim_next_ticket()).ticket.id == "t"
    assert await client.acquire(1, wait_seconds=60)


async def test_a_silent_runtime_is_lost_and_another_frees_its_ticket(site):
    client, held = site.client, trio.Event()
    await client.create_ticket("Fix it", id="t", state="queued")
    silent, other = await site.runtime("a"), await site.runtime("b")
    await silent.spawn(holding, "w", held, permissions=ALL)
    await other.spawn(idle, "peer")
    await held.wait()
    silent.fall_silent()
    await site.pass_time(other)
    assert (await client.ticket("t")).state == "queued"
    assert (await site.states())["w@a"] == "lost"
    assert "lost" in await history(client)

    await (await site.runtime("a")).spawn(idle, "w")
    assert (await site.states())["w@a"] == "running"


async def test_workers_are_listed_again_after_the_workspace_is_restored(host, client, tmp_path):
    await client.write("knowledge", "a", "First.")
    await host.backups.save("acme", tmp_path / "backup")
    await host.spawn(idle, worker_id="w", workspace_id="acme")

    async def is_listed():
        return [w.state for w in (await client.ps()).items] == ["running"]

    await until("it is listed", is_listed)
    await host.backups.restore(tmp_path / "backup", replace=True)
    await (await host.spawn(finishing, worker_id="x", workspace_id="acme")).wait()

    async def is_listed_again():
        return [w.state for w in (await client.ps()).items] == ["running", "finished"]

    await until("it is listed again", is_listed_again)


async def test_restart_gives_a_new_session_and_does_not_count_against_the_policy(host):
    sessions = []

    async def noting(ctx):
        sessions.append(ctx.session_id)
        await (await ctx.receive()).body.wait()

    worker = await host.spawn(noting, workspace_id="acme", policy=RestartPolicy(max_restarts=0))
    await until("it starts", lambda: sessions)
    for _ in range(3):
        await worker.restart()
    await worker.close()
    await worker.restart()
    await until("each session has begun", lambda: len(set(sessions)) == 5)
    assert (worker.running, worker.restarts) == (True, 4)


async def test_a_thousand_workers_are_reported_in_a_few_transactions(host, client):
    workers = [await host.spawn(finishing, workspace_id="acme") for _ in range(1000)]
    for worker in workers:
        await worker.wait()

    async def all_finished():
        return [w.state for w in (await client.ps(limit=1000)).items] == ["finished"] * 1000

    await until("all are reported", all_finished)
    assert host.directory.resources.counters.batch_sizes.total() < 10


async def test_workers_run_as_before_with_a_token_that_cannot_report(remote_site):
    async def reading(ctx):
        with fails("not_found"):
            await ctx.send("nobody", 1)
        return (await ctx.workspace_client.status()).observations

    runtime = await remote_site.runtime("a", permissions=["read"])
    assert await (await runtime.host.spawn(reading, workspace_id="acme")).wait() == 0


async def test_a_token_reports_only_its_own_workers_and_the_gateway_counts_them(remote_site):
    site = remote_site
    runtime = await site.runtime("a", workers=["coder", "tester"])
    await runtime.host.spawn(idle, worker_id="planner", workspace_id="acme")
    await runtime.spawn(crashing, "coder", policy=AT_ONCE)
    await site.until_state("coder@a", "failed")
    assert list(await site.states()) == ["coder@a"]
    async with site.gateway.http(await site.gateway.token()) as http:
        metrics = (await http.get("/metrics")).text
    assert 'memhost_worker_events_total{event="crash"} 3.0' in metrics


async def test_a_heartbeat_does_not_bring_back_a_deleted_workspace(host, client):
    worker = await host.spawn(idle, workspace_id="acme")
    await until("it is reported", host.workspaces)
    await client.delete_workspace()
    await worker.close()
    assert await host.workspaces() == []
