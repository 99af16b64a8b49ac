"""Generated requests, valid and not, never make the gateway fail."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings

from memhost.gateway.openapi import document
from tests.builders import Clock
from tests.gateways import gateway_in_a_thread

SCHEMA = schemathesis.openapi.from_dict(document())
# The event stream has no end to wait for, and a backup is no JSON. Other tests cover them.
ROUTES = [
    r.ok() for r in SCHEMA.get_all_operations() if not r.ok().path.endswith(("/events", "/backup"))
]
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
    url, token = served
    if mode.is_negative and not route.body:
        mode = schemathesis.GenerationMode.POSITIVE

    @settings(max_examples=12, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(route.as_strategy(generation_mode=mode))
    def check(case):
        if isinstance(case.body, dict) and route.path.endswith(("acquire", "run")):
            case.body["wait_seconds"] = 0  # for a lease that an earlier case still holds
        if mode.is_positive and "{workspace_id}" in route.path:
            case.path_parameters["workspace_id"] = "acme"
        response = case.call(base_url=url, headers={"Authorization": f"Bearer {token}"})
        assert response.status_code < 500, response.text
        route.validate_response(response, case=case)

    check()
