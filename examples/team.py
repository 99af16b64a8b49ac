"""Two Workers share a workspace: what one is told, the other knows."""

import tempfile

import trio

import memhost


async def lead(ctx: memhost.WorkerContext) -> None:
    async with ctx.turn() as turn:
        turn.user("We decided to keep sessions in Redis. Never push directly to main.")
        turn.assistant("Noted.")


async def coder(ctx: memhost.WorkerContext, task: str) -> str:
    assert ctx.workspace_client
    known = await ctx.workspace_client.context(task, token_budget=500)
    return known.text  # a real agent would put this in its prompt


async def main(data_dir: str) -> None:
    async with memhost.open_host(data_dir) as host:
        await (await host.spawn(lead, workspace_id="shop")).wait()
        await host.client("shop").run_pipeline()  # or wait two seconds
        worker = await host.spawn(coder, "add token refresh", workspace_id="shop")
        print(await worker.wait())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        trio.run(main, folder)
