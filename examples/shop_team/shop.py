"""The Workers of team.toml. They stand in for agents, so they need no model.

Messages only say that something is worth a look. The tickets say what is true, so a Worker that is
killed between two steps delays the team and loses nothing.
"""

from contextlib import suppress

import trio

import memhost

RULE = "Always add a test with each change."
WORK_SECONDS = 0.5
LOOK_AGAIN_SECONDS = 2


async def tell(ctx: memhost.WorkerContext, worker_id: str, **news: str) -> None:
    with suppress(memhost.MemhostError):  # it may not have started yet, and will look by itself
        await ctx.send(worker_id, news)


async def wait_for_news(ctx: memhost.WorkerContext) -> memhost.Message | None:
    with trio.move_on_after(LOOK_AGAIN_SECONDS):
        return await ctx.receive()
    return None


async def planner(ctx: memhost.WorkerContext, tickets: int, coders: list[str]) -> None:
    memory = ctx.workspace_client
    assert memory
    await memory.write("request", "tests", RULE)
    known = {ticket.id for ticket in (await memory.tickets()).items}
    for number in range(1, tickets + 1):
        if (name := f"page-{number}") not in known:
            await memory.create_ticket(f"Build page {number}", id=name, state="queued")
            await tell(ctx, coders[number % len(coders)], queued=name)
    while len((await memory.tickets(states=["closed"])).items) < tickets:
        await wait_for_news(ctx)
    print(f"All {tickets} tickets are closed.", flush=True)


async def coder(ctx: memhost.WorkerContext) -> None:
    memory = ctx.workspace_client
    assert memory
    while True:
        if not (claim := await memory.claim_next_ticket()):
            await wait_for_news(ctx)
            continue
        ticket = claim.ticket
        known = await memory.context(ticket.title)
        await trio.sleep(WORK_SECONDS)
        # This coder overlooks the rule on one page, until the reviewer points to it.
        forgets = ticket.id == "page-7" and not any("rule" in event.text for event in ticket.thread)
        result = "Built, with a test." if RULE in known.text and not forgets else "Built."
        await memory.move_ticket(ticket.id, "done", resolution=result)
        await tell(ctx, "reviewer", done=ticket.id)


async def reviewer(ctx: memhost.WorkerContext) -> None:
    memory = ctx.workspace_client
    assert memory
    while True:
        for head in (await memory.tickets(states=["done"])).items:
            if "test" in ((await memory.ticket(head.id)).resolution or ""):
                await memory.move_ticket(head.id, "closed")
                await tell(ctx, "planner", closed=head.id)
            else:
                await memory.move_ticket(head.id, "queued", text=f"Mind the rule: {RULE}")
        await wait_for_news(ctx)
