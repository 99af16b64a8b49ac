"""Generated requests, valid and not, never make the gateway fail."""

import pytest
import schemathesis

from tests.builders import Clock
from tests.fuzz.gateway import ROUTES, check_route
from tests.gateways import gateway_in_a_thread

MAIN_ROUTES = ("/observations", "/memory.write", "/memory.query")


def as_parameter(route):
    marks = [] if route.path.endswith(MAIN_ROUTES) else pytest.mark.slow
    return pytest.param(route, id=route.path.rpartition("/")[2], marks=marks)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with gateway_in_a_thread(tmp_path_factory.mktemp("data"), clock=Clock()) as url_and_token:
        yield url_and_token


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
@pytest.mark.parametrize("route", [as_parameter(route) for route in ROUTES])
def test_no_request_gets_a_server_error_or_a_reply_outside_the_schema(served, route, mode):
    check_route(route, mode, *served, examples=12)
