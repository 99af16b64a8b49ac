import pytest

from tests.builders import PAUSED
from tests.gateway.proxy import Proxy
from tests.gateways import running_gateway


@pytest.fixture
def config():
    return PAUSED


@pytest.fixture
async def gateway(data, config, clock):
    async with running_gateway(data, config, clock) as gateway:
        yield gateway


@pytest.fixture
async def http(gateway):
    """With a token for the workspace `acme`, and every permission."""
    async with gateway.http(await gateway.token()) as http:
        yield http


@pytest.fixture
async def proxy(gateway, nursery):
    return await Proxy(gateway).start(nursery)
