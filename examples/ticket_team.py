"""Three Workers take tickets from one queue. Each is done once, and all share one memory.

It needs MODEL_URL and MODEL, as tool_loop.py does.
"""

import tempfile

import trio
from tool_loop import agent

import memhost

TASKS = ["Add a health route", "Cache the price list", "Document the flags", "Pin the linter"]


async def coder(ctx: memhost.WorkerContext) -> None:
    client = ctx.workspace_client
    assert client
    # If this Worker dies, its claim lapses and another takes the ticket.
    while claim := await client.claim_next_ticket(ttl_seconds=1200):
        answer = await agent(ctx, claim.ticket.title)
        await client.move_ticket(claim.ticket.id, "done", resolution=answer or None)
        print(f"{ctx.worker_id} did: {claim.ticket.title}")


async def main(data_dir: str) -> None:
    async with memhost.open_host(data_dir) as host:
        lead = host.client("shop")
        await lead.write("request", "small-changes", "Keep every change small.")
        for title in TASKS:
            await lead.create_ticket(title, state="queued")
        for worker in [await host.spawn(coder, workspace_id="shop") for _ in range(3)]:
            await worker.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        trio.run(main, folder)
