"""The contract is what a `WorkspaceClient` promises. Each test runs in every setting."""

from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import anyio
import pytest

import memhost
from tests.builders import PAUSED, Clock
from tests.gateways import gateway_in_a_thread


@dataclass
class World:
    host: memhost.Host
    clock: Clock
    data: Path

    @property
    def client(self):
        return self.host.client("acme")


@asynccontextmanager
async def embedded(data, config):
    clock = Clock()
    async with memhost.open_host(data, config=config, clock=clock) as host:
        yield World(host, clock, data)


@asynccontextmanager
async def remote(data, config):
    """A Runtime, and in another thread a gateway on a real socket."""
    clock = Clock()
    with gateway_in_a_thread(data, config, clock) as (url, token):
        async with memhost.open_host(url=url, token=token, config=config, clock=clock) as host:
            yield World(host, clock, data)


def contract(test=None, *, config=PAUSED):
    if test is None:
        return partial(contract, config=config)

    @pytest.mark.parametrize("library", ["trio", "asyncio"])
    @pytest.mark.parametrize("setting", [embedded, remote])
    def run(setting, library, data):
        async def main():
            async with setting(data, config) as world:
                await test(world)

        anyio.run(main, backend=library)

    return run
