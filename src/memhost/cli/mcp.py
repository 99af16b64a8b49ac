"""`memhost mcp`."""

from memhost.cli.invocation import Invocation
from memhost.host.extras import require_extra
from memhost.host.host import open_host
from memhost.types.ids import new_id


async def mcp(run: Invocation, worker_id: str | None) -> None:
    require_extra("mcp", "`memhost mcp`", "mcp")
    from memhost.interop.mcp import serve_stdio

    async with open_host(
        run.data, database_url=run.database_url, url=run.url, token=run.token, config=run.config
    ) as host:
        await serve_stdio(
            host.client(
                run.workspace, worker_id=worker_id, session_id=new_id("ses"), also_reads="*"
            )
        )
