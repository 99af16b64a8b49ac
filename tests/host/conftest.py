import pytest

from tests.host.runtimes import open_site
from tests.stores import Place, place_for

SITES = [
    pytest.param(("sqlite", True), id="sqlite-gateway"),
    pytest.param(("postgres", False), id="postgres-embedded"),
    pytest.param(("sqlite", False), id="sqlite-embedded", marks=pytest.mark.slow),
    pytest.param(("postgres", True), id="postgres-gateway", marks=pytest.mark.slow),
]


@pytest.fixture(params=SITES)
def _deployment(request):
    kind, is_remote = request.param
    return place_for(kind, request), is_remote


@pytest.fixture
async def site(_deployment):
    place, is_remote = _deployment
    async with open_site(place, is_remote=is_remote) as site:
        yield site


@pytest.fixture
async def remote_site(data):
    async with open_site(Place.in_folder(data), is_remote=True) as site:
        yield site
