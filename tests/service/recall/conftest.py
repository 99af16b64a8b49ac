import pytest

import memhost
from tests.builders import PAUSED


@pytest.fixture
async def anywhere(place):
    """A client on either store."""
    async with memhost.open_host(**place.options, config=PAUSED, clock=place.clock) as host:
        yield host.client("acme")
