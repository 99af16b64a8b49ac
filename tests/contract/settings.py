"""The contract is what a `WorkspaceClient` promises. Each test runs in every setting."""

from contextlib import contextmanager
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


@contextmanager
def embedded(data, config, clock):
    yield {"data_dir": data}


@contextmanager
def remote(data, config, clock):
    """A gateway on a real socket, in another thread."""
    with gateway_in_a_thread(data, config, clock) as (url, token):
        yield {"url": url, "token": token}


def contract(test=None, *, config=PAUSED):
    if test is None:
        return partial(contract, config=config)

    @pytest.mark.parametrize("library", ["trio", "asyncio"])
    @pytest.mark.parametrize("setting", [embedded, remote])
    def run(setting, library, data, clock):
        async def main(where):
            async with memhost.open_host(**where, config=config, clock=clock) as host:
                await test(World(host, clock, data))

        with setting(data, config, clock) as where:
            anyio.run(main, where, backend=library)

    return run
