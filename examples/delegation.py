"""Under asyncio, a Worker starts a child that may do less than itself, and asks it a question."""

import asyncio
import tempfile
from pathlib import Path

import memhost


async def reader(ctx: memhost.WorkerContext) -> None:
    assert ctx.filesystem
    while True:
        message = await ctx.receive()
        try:
            message.reply(await ctx.filesystem.read_text(message.body))
        except memhost.MemhostError as error:
            message.reply(error.code)


async def lead(ctx: memhost.WorkerContext) -> None:
    assert ctx.filesystem
    await ctx.filesystem.write_text("docs/plan.md", "Ship on Tuesday.")
    await ctx.filesystem.write_text("salaries.csv", "private")
    docs = ctx.filesystem.narrow("docs", writable=False)
    child = await ctx.spawn(reader, permissions=["read"], filesystem=docs)
    for path in ["plan.md", "../salaries.csv"]:
        print(f"{path}: {await child.ask(path)}")


async def main(folder: Path) -> None:
    async with memhost.open_host(folder / "memory") as host:
        worker = await host.spawn(lead, workspace_id="shop", filesystem=folder)
        await worker.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
