import pytest

import memhost
from tests.builders import PAUSED
from tests.stores import Place


@pytest.fixture
def place(request, data):
    """SQLite alone, unless the test is `on_both_stores`."""
    if getattr(request, "param", None) == "postgres":
        return request.getfixturevalue("postgres_place")
    return Place.in_folder(data)


@pytest.fixture
async def host(place):
    async with memhost.open_host(**place.options, config=PAUSED, clock=place.clock) as host:
        yield host
