import anyio

from tests.builders import made_up_key, observation
from tests.contract.settings import contract
from tests.failures import fails


async def run(world, function, **options):
    worker = await world.host.spawn(function, **{"workspace_id": "acme"} | options)
    return await worker.wait()


@contract
async def test_a_turn_is_stored_under_its_workers_name(world):
    async def coder(ctx):
        async with ctx.turn(tickets=["T-1"]) as turn:
            turn.user("Add paging.", author="maintainer")
            turn.tool("pytest", call={"quiet": True}, result=b"2 failed", ok=False)
            turn.assistant("Done.")
        return ctx.session_id, await turn.receipt()

    session_id, receipt = await run(world, coder, worker_id="coder-3")
    [stored] = (await world.client.observations()).items
    assert (stored.worker_id, stored.session_id, stored.turn_id) == ("coder-3", session_id, "t1")
    assert (stored.observation_id, stored.tickets) == (receipt.observation_id, ("T-1",))
    assert (stored.tools[0].call, stored.tools[0].result) == ('{"quiet": true}', "2 failed")


@contract
async def test_a_worker_is_not_finished_before_its_turns_are_stored_in_order(world):
    async def hasty(ctx):
        for number in range(300):
            async with ctx.turn() as turn:
                turn.user(str(number))

    await run(world, hasty)
    stored = (await world.client.observations(limit=1000)).items
    assert [int(o.excerpts[0].text) for o in stored] == list(range(300))


@contract
async def test_closing_a_worker_keeps_its_open_turn_and_revokes_its_handle(world):
    started, contexts = anyio.Event(), []

    async def stuck(ctx):
        contexts.append(ctx)
        async with ctx.turn() as turn:
            turn.user("Half done")
            started.set()
            await anyio.sleep_forever()

    worker = await world.host.spawn(stuck, workspace_id="acme")
    await started.wait()
    await worker.close()
    assert (worker.running, (await world.client.status()).observations) == (False, 1)
    with fails("unauthenticated"):
        await contexts[0].workspace_client.query("half")
    with fails("unauthenticated"):
        contexts[0].turn()


@contract
async def test_a_failed_turn_is_reported_by_its_receipt_or_else_by_wait(world):
    async def unaware(ctx):
        async with ctx.turn() as turn:
            turn.user("Hello")
        return turn

    async def aware(ctx):
        with fails("permission_denied"):
            await (await unaware(ctx)).receipt()
        return "handled"

    assert await run(world, aware, permissions=["read"]) == "handled"
    with fails("permission_denied", "a turn was not stored"):
        await run(world, unaware, permissions=["read"])


@contract
async def test_a_worker_cannot_maintain_or_pose_as_another(world):
    async def overreaching(ctx):
        with fails("permission_denied"):
            await ctx.workspace_client.acquire(1)
        with fails("unauthorized_binding"):
            await ctx.workspace_client.push(observation("Hello", worker_id="boss"))
        async with ctx.turn(worker_id="boss", workspace_id="other") as turn:
            turn.user("Hello")

    await run(world, overreaching, worker_id="coder")
    assert [o.worker_id for o in (await world.client.observations()).items] == ["coder"]


@contract
async def test_no_part_of_a_pasted_credential_reaches_the_disk(world):
    password, token, key = "plum" + "Heron4471", "quince" + "Plover9902", made_up_key()
    commit = "3f2a9c1" * 5 + "0b1c2"

    async def careless(ctx):
        receipts = []
        for offset in range(940, 1000, 10):  # the key lies across the cut
            async with ctx.turn() as turn:
                turn.user(f"We decided to export DEPLOY_TOKEN={token} for commit {commit}.")
                turn.assistant(f"Use postgres://app:{password}@db.example/x")
                turn.tool("cat", result=f"{'. ' * (offset // 2)}{key}{' .' * 3000}")
            receipts.append(await turn.receipt())
        return {receipt.redactions for receipt in receipts}

    assert await run(world, careless) == {3}
    await world.client.run_pipeline()
    stored = world.place.everything().lower()
    assert not [part for part in (b"heron", b"plover", b"zq7z", b"api03") if part in stored]
    assert commit.encode() in stored
