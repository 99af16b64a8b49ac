"""Send a gateway generated requests: `python -m tests.fuzz.gateway STORE SECONDS`."""

import itertools
import random
import resource
import sys
import tempfile
import time
from contextlib import ExitStack, suppress

import schemathesis
import trio
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import memhost
from memhost.gateway.openapi import document
from tests import postgres
from tests.builders import Clock, learn
from tests.gateways import gateway_in_a_thread

_SCHEMA = schemathesis.openapi.from_dict(document())
# The event stream has no end to wait for, and a backup is no JSON. Other tests cover them.
ROUTES = [
    r.ok() for r in _SCHEMA.get_all_operations() if not r.ok().path.endswith(("/events", "/backup"))
]
_EXISTING = {"slug": "a", "id": "a", "target": "b", "note_type": "note", "workspace_id": "acme"}
_MAX_BYTES = 4 * 2**30


def check_route(route, mode, url, token, examples, on_request=lambda: None):
    """No request may get a server error, or a reply outside the schema."""
    if mode.is_negative and not route.body:
        mode = schemathesis.GenerationMode.POSITIVE

    @settings(
        max_examples=examples,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
        deadline=None,
        database=None,
    )
    @given(route.as_strategy(generation_mode=mode), st.booleans())
    def check(case, names_what_exists):
        if isinstance(body := case.body, dict):
            # Do not wait for a lease that an earlier case still holds.
            if route.path.endswith(("acquire", "run", "poll")):
                body["wait_seconds"] = 0
            elif isinstance(body.get("acquire"), dict):
                body["acquire"]["wait_seconds"] = 0
            if names_what_exists:
                body |= {name: _EXISTING[name] for name in _EXISTING.keys() & body.keys()}
        if "{workspace_id}" in route.path and (mode.is_positive or names_what_exists):
            case.path_parameters["workspace_id"] = "acme"
        on_request()
        response = case.call(base_url=url, headers={"Authorization": f"Bearer {token}"})
        assert response.status_code < 500, response.text
        route.validate_response(response, case=case)

    check()


async def _refill(url, token):
    """Give requests something to find, since most faults lie behind `not_found`."""
    async with memhost.open_host(url=url, token=token) as host:
        client = host.client("acme")
        with suppress(memhost.MemhostError):  # the first time, there is none
            await client.delete_workspace()
        await learn(client, "We decided to keep sessions in Redis.")
        for kind in ("knowledge", "decision", "skill"):
            await client.write(kind, "a", "---\ntitle: A\n---\n- [fact] One #tag\n- by [[a]]")
        for name in "ab":
            await client.create_ticket("A ticket", id=name)
        await client.write_objective("a", title="An objective")
        await client.write_workflow("a", description="A workflow", text="Test it.")


def main(store, seconds):
    requests = itertools.count()
    with ExitStack() as stack:
        stack.callback(lambda: print(f"stat::number_of_executed_units: {next(requests)}"))
        if store == "postgres":
            place = {"database_url": stack.enter_context(postgres.Cluster()).url()}
        else:
            place = {"data_dir": stack.enter_context(tempfile.TemporaryDirectory())}
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_BYTES, _MAX_BYTES))
        url, token = stack.enter_context(gateway_in_a_thread(**place, clock=Clock()))
        end = time.monotonic() + float(seconds)
        for route in itertools.cycle(random.sample(ROUTES, len(ROUTES))):
            if time.monotonic() > end:
                break
            trio.run(_refill, url, token)
            for mode in schemathesis.GenerationMode:
                check_route(route, mode, url, token, 25, requests.__next__)


if __name__ == "__main__":
    main(*sys.argv[1:])
