"""A store with three gateways on it, as the faults see it."""

import tempfile
from contextlib import ExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random

import httpx

import memhost
from tests.builders import PAUSED
from tests.chaos.balancer import Balancer
from tests.chaos.ledger import MESSENGERS, RUNTIME, WORKSPACE, Ledger
from tests.chaos.processes import Gateway, Pool, start_together
from tests.chaos.report import Report
from tests.chaos.sites import SITES, PostgresSite, SqliteSite
from tests.chaos.waiting import HarnessError, until
from tests.chaos.witness import witness_pipelined_grants

_CONFIG = """
[pipeline]
min_entries = 8
max_age_seconds = 0.2
lease_seconds = {seconds}

[store]
lock_seconds = {seconds}
idle_transaction_seconds = {seconds}
"""


@dataclass
class Scene:
    site: SqliteSite | PostgresSite
    gateways: list[Gateway]
    """The two that have one process each, and can be trapped."""
    pool: Pool
    token: str
    tokens: dict[str, str]
    """Those of the Runtimes that exchange messages."""
    line: Balancer
    """The harness's own."""
    ledger: Ledger
    report: Report
    random: Random

    @property
    def everyone(self):
        return [*self.gateways, self.pool]

    async def _try(self, request):
        try:
            return await request
        except httpx.TransportError:
            return None
        except memhost.MemhostError as error:
            if not error.retryable:
                raise HarnessError(f"a failure that is not retryable: {error}") from None
            return None

    async def status(self, gateway):
        return await until(
            f"{gateway.name} tells its status",
            lambda: self._try(self.line.call_once(gateway, "workspace.status", {})),
        )

    async def probe(self, gateway):
        """One try at a write that is in no ledger, and gives the pipeline nothing to do."""
        fields = {"kind": "skill", "slug": "probe", "content": "Probe\n"}
        return await self.line.call_once(gateway, "memory.write", fields)

    async def writes(self, gateway):
        if gateway.has_ended():
            raise HarnessError(f"{gateway.name} ended by itself: {gateway.log.read_text()[-2000:]}")
        return await self._try(self.probe(gateway))


@asynccontextmanager
async def open_scene(plan, ledger, report):
    """Leaving the block ends every process, and removes every mount and folder."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory("-memhost-chaos")))
        site = SITES[plan.store](stack, folder, plan.full_disk)
        report.full_disk = site.full_disk
        config = folder / "memhost.toml"
        config.write_text(_CONFIG.format(seconds=plan.lease_seconds))
        gateways = []
        for name, kind in {"gateway-a": Gateway, "gateway-b": Gateway, "pool": Pool}.items():
            flags = [*site.flags_for(name), "--config", config]
            gateways.append(stack.enter_context(kind(folder, name, flags, plan.sweep_seconds)))
        await start_together(gateways)
        async with memhost.open_host(**site.location, config=PAUSED) as host:
            token, _ = await host.tokens.create(RUNTIME, [WORKSPACE], memhost.Permission)
            tokens = {name: (await host.tokens.create(name, [WORKSPACE]))[0] for name in MESSENGERS}
        if url := site.location.get("database_url"):
            witness_pipelined_grants(url)
        async with aclosing(Balancer(gateways, token, ledger, Random(plan.seed))) as line:
            *single, pool = gateways
            yield Scene(site, single, pool, token, tokens, line, ledger, report, Random(plan.seed))
