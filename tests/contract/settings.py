"""The contract is what a `WorkspaceClient` promises. Each test runs in every setting."""

from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import anyio
import pytest

import memhost
from tests.builders import PAUSED, Clock


@dataclass
class World:
    host: memhost.Host
    clock: Clock
    data: Path

    @property
    def client(self):
        return self.host.client("acme")

    async def client_with(self, **grant):
        return self.host.client("acme", **grant)


@asynccontextmanager
async def embedded(data, config):
    clock = Clock()
    async with memhost.open_host(data, config=config, clock=clock) as host:
        yield World(host, clock, data)


def contract(test=None, *, config=PAUSED):
    if test is None:
        return partial(contract, config=config)

    @pytest.mark.parametrize("library", ["trio", "asyncio"])
    @pytest.mark.parametrize("setting", [embedded])
    def run(setting, library, data):
        async def main():
            async with setting(data, config) as world:
                await test(world)

        anyio.run(main, backend=library)

    return run
