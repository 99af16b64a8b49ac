"""The contract is what a `WorkspaceClient` promises. Each test runs in every setting."""

from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import anyio
import pytest

import memhost
from tests.builders import PAUSED
from tests.gateways import gateway_in_a_thread
from tests.stores import Place


@dataclass
class World:
    host: memhost.Host
    place: Place
    scratch: Path

    @property
    def client(self):
        return self.host.client("acme")

    @property
    def clock(self):
        return self.place.clock


@contextmanager
def embedded(place, config):
    yield place.options


@contextmanager
def remote(place, config):
    """A gateway on a real socket, in another thread."""
    with gateway_in_a_thread(config=config, clock=place.clock, **place.options) as (url, token):
        yield {"url": url, "token": token}


# Each two of store, transport and library meet.
SETTINGS = [
    ("sqlite", embedded, "trio"),
    ("sqlite", remote, "asyncio"),
    ("postgres", embedded, "asyncio"),
    ("postgres", remote, "trio"),
]


def contract(test=None, *, config=PAUSED):
    if test is None:
        return partial(contract, config=config)

    @pytest.mark.parametrize(("place", "setting", "library"), SETTINGS, indirect=["place"])
    def run(setting, library, place, tmp_path):
        async def main(where):
            async with memhost.open_host(**where, config=config, clock=place.clock) as host:
                await test(World(host, place, tmp_path))

        with setting(place, config) as where:
            anyio.run(main, where, backend=library)

    return run
