"""Several Runtimes on one store or gateway, in the test's own event loop."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

import memhost
from tests.builders import PAUSED
from tests.chaos.waiting import until
from tests.gateways import ALL, running_gateway

CONFIG = PAUSED | {"host": {"shutdown_seconds": 30}}
_MOST_OF_A_TTL = 9


@dataclass
class Runtime:
    host: memhost.Host
    _site: "Site"
    _leaving: trio.Event
    _left: trio.Event

    async def spawn(self, function, worker_id, *args, **options):
        """Return once the workspace knows the Worker."""
        worker = await self.host.spawn(
            function, *args, worker_id=worker_id, workspace_id="acme", **options
        )

        async def is_listed():
            listed = (await self._site.client.ps()).items
            own = (worker_id, self.host.runtime_id)
            return any(
                (w.worker_id, w.runtime_id) == own and (w.state == "running" or not worker.running)
                for w in listed
            )

        await until(f"{worker_id} is reported", is_listed)
        return worker

    async def close(self):
        self._leaving.set()
        await self._left.wait()

    def fall_silent(self):
        """Stop reporting and polling, as a killed process does."""
        for link in self.host._links._links.values():
            link._running.cancel()


@dataclass
class Site:
    gateway: object
    place: object
    is_remote: bool
    nursery: trio.Nursery

    def __post_init__(self):
        self._runtimes = []

    @property
    def client(self):
        return self.gateway.host.client("acme")

    async def runtime(self, name, permissions=ALL, **terms):
        where = self.place.options | {"clock": self.place.clock}
        if self.is_remote:
            secret, _ = await self.gateway.host.tokens.create(name, ["acme"], permissions, **terms)
            where = {"url": self.gateway.url, "token": secret}
        config = CONFIG | {"host": CONFIG["host"] | {"runtime_id": name}}
        self._runtimes.append(await self.nursery.start(_run, self, where, config))
        return self._runtimes[-1]

    async def pass_time(self, reporting):
        """Move the store's clock until silent Runtimes are lost, while this one reports."""

        async def nothing(ctx):
            pass

        for number in range(3):
            self.place.clock.advance(_MOST_OF_A_TTL)
            await reporting.spawn(nothing, f"tick-{number}")

    async def states(self):
        return {f"{w.worker_id}@{w.runtime_id}": w.state for w in (await self.client.ps()).items}

    async def until_state(self, address, state):
        async def has_it():
            return (await self.states()).get(address) == state

        await until(f"{address} is {state}", has_it)


async def _run(site, where, config, task_status):
    leaving, left = trio.Event(), trio.Event()
    async with memhost.open_host(**where, config=config) as host:
        task_status.started(Runtime(host, site, leaving, left))
        await leaving.wait()
    left.set()


@asynccontextmanager
async def open_site(place, *, is_remote):
    async with (
        running_gateway(clock=place.clock, **place.options) as gateway,
        trio.open_nursery() as nursery,
    ):
        site = Site(gateway, place, is_remote, nursery)
        yield site
        for runtime in site._runtimes:
            await runtime.close()
