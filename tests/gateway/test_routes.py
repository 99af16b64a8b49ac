import json
import logging

import pytest
from prometheus_client.parser import text_string_to_metric_families

from memhost.gateway.request_context import JsonFormatter
from memhost.types.http_errors import OBSERVATIONS_PATH as PUSH
from tests.builders import PAUSED, made_up_key, observation

ACME = "/v1/workspaces/acme"


def outcome(response):
    reply = response.json()
    if response.is_error:
        assert response.headers["content-type"] == "application/problem+json"
        assert reply["status"] == response.status_code
        return response.status_code, reply["code"]
    return response.status_code, reply["status"]


@pytest.mark.parametrize("config", [PAUSED | {"limits": {"pending_observations": 1}}])
async def test_each_case_of_a_single_observation_has_its_status(http):
    first = observation("Hello")
    cases = [
        (first, 202, "queued"),
        (first, 200, "accepted"),
        (observation("Hello", privacy={"extract": False}), 200, "accepted"),
        (first | {"turn_id": "other"}, 409, "idempotency_conflict"),
        (observation("x " * 9000), 413, "oversized_observation"),
        (observation("Hello", runtime_id="other"), 403, "unauthorized_binding"),
        (observation("Hello", workspace_id="other"), 403, "unauthorized_binding"),
        (observation(), 400, "invalid_request"),
        ([first] * 257, 413, "oversized_observation"),
        (observation("Hello"), 429, "backlog_full"),
    ]
    for body, *expected in cases:
        assert list(outcome(response := await http.post(PUSH, json=body))) == expected
    assert response.headers["retry-after"] == "1"
    assert response.headers["memhost-correlation-id"] == response.json()["correlation_id"]


async def test_a_batch_may_mix_workspaces_and_its_bad_items_fail_alone(gateway):
    batch = [observation("a", workspace_id=name) for name in ["team-a", "other", "team-b"]]
    async with gateway.http(await gateway.token(workspaces=["team-*"])) as http:
        receipts = (await http.post(PUSH, json=[*batch, 7, batch[0]])).json()
    assert [r["diagnostic"] and r["diagnostic"]["code"] for r in receipts] == [
        None,
        "unauthorized_binding",
        None,
        "invalid_request",
        "duplicate_observation",
    ]


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        (f"{ACME}/memory.query", b'{"query": ', (400, "invalid_request")),
        (f"{ACME}/memory.query", b'{"query": "\xff"}', (400, "invalid_request")),
        (f"{ACME}/memory.query", b"[" * 500_000, (400, "invalid_request")),
        (
            f"{ACME}/memory.list",
            b'{"kinds": [%b"skill"]}' % (b'"skill",' * 130_000),
            (400, "invalid_request"),
        ),
        (f"{ACME}/memory.query", b"9" * 10_000, (400, "invalid_request")),
        (f"{ACME}/memory.query", b"null", (400, "invalid_request")),
        (f"{ACME}/staging.acquire", b'{"ttl_seconds": NaN}', (400, "invalid_request")),
        (f"{ACME}/memory.query", b" " * (4 * 2**20 + 1), (413, "oversized_request")),
        (PUSH, b" " * (4 * 2**20 + 1), (413, "oversized_observation")),
        ("/v1/workspaces/%2e%2e%2fx/memory.list", b"{}", (400, "invalid_request")),
        ("/v1/workspaces/a%00b/memory.list", b"{}", (400, "invalid_request")),
        (f"{ACME}/memory.drop", b"{}", (404, "not_found")),
        ("/openapi.json", b"{}", (405, "method_not_allowed")),
    ],
    ids=lambda value: str(value[-12:]),
)
async def test_bad_input_gets_a_typed_refusal_and_stores_nothing(http, data, path, body, expected):
    assert outcome(await http.post(path, content=body)) == expected
    assert (await http.post(f"{ACME}/memory.list")).json() == {"items": [], "next_cursor": None}
    assert not (data / "workspaces").exists()


async def test_json_inside_a_text_does_not_count_as_values(http):
    record = {"kind": "knowledge", "slug": "a", "content": 'a\\ "' + "," * 150_000}
    assert (await http.post(f"{ACME}/memory.write", json=record)).json()["content"] == record[
        "content"
    ]


async def test_a_refusal_does_not_repeat_a_secret_that_came_as_a_field_name(http):
    refused = await http.post(f"{ACME}/memory.list", json={made_up_key(): 1})
    assert refused.json()["detail"] == "memory.list: ?: unknown field"


async def test_headers_name_the_worker_and_make_a_retry_safe(http):
    headers = {"Idempotency-Key": "k", "Memhost-Worker": "caf%C3%A9"}
    record = {"kind": "skill", "slug": "a"}
    for _ in range(2):
        written = await http.post(
            f"{ACME}/memory.write", json=record | {"content": "x"}, headers=headers
        )
    [revision] = (await http.post(f"{ACME}/memory.history", json=record)).json()["items"]
    assert (written.json()["revision"], revision["worker_id"]) == (1, "café")
    for header in ["Memhost-Worker", "Memhost-Session"]:
        refused = await http.post(PUSH, json=observation("Hello"), headers={header: "other"})
        assert outcome(refused) == (403, "unauthorized_binding")


async def next_event(lines):
    fields = {}
    async for line in lines:
        if line.startswith(("id: ", "data: ")):
            fields.update([line.split(": ", 1)])
        elif fields:
            return int(fields["id"]), json.loads(fields["data"])["status"]
    return None


async def test_the_event_stream_is_live_resumes_and_ends_with_its_token(gateway, http):
    await http.post(PUSH, json=observation("We chose NATS for jobs."))
    async with http.stream("GET", f"{ACME}/events") as stream:
        await http.post(f"{ACME}/pipeline.run")
        lines = stream.aiter_lines()
        (started_id, started), completed = await next_event(lines), await next_event(lines)
        assert (started, completed[1]) == ("started", "completed")

        async with http.stream(
            "GET", f"{ACME}/events", headers={"Last-Event-ID": str(started_id)}
        ) as again:
            assert await next_event(resumed := again.aiter_lines()) == completed
            await gateway.host.tokens.revoke(http.headers["authorization"].split()[1])
            assert await next_event(resumed) is await next_event(lines) is None


async def test_metrics_count_what_happened_and_name_no_workspace(gateway, http, clock):
    await http.post(PUSH, json=[observation("a"), observation("b"), observation()])
    for _ in range(2):
        await http.post(f"{ACME}/staging.acquire", json={"ttl_seconds": 60})
    clock.advance(42)
    text = (await http.get("/metrics")).text
    samples = {
        (sample.name.removeprefix("memhost_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    expected = {
        ("observations_total", "", "queued"): 2,
        ("observations_total", "invalid_request", "rejected"): 1,
        ("acknowledgement_seconds_count",): 1,
        ("batch_size_sum",): 5,  # two turns, two attempts, and the refusal's audit entry
        ("mailbox_depth",): 0,
        ("backlog_age_seconds",): 42,
        ("lease_conflicts_total",): 1,
        ("actor_restarts_total",): 0,
    }
    assert {name: samples[name] for name in expected} == expected
    assert {("loop_pauses_total",), ("loop_pause_seconds_total",)} <= samples.keys()
    assert "acme" not in text


async def test_logs_carry_the_correlation_id_and_no_content(http, caplog):
    caplog.set_level(logging.INFO, "memhost")
    receipt = (await http.post(PUSH, json=observation("plover"))).json()
    await http.post(f"/plover/{made_up_key()}", json={"plover": 1})
    await http.get("/healthz")
    lines = [JsonFormatter().format(r) for r in caplog.records if r.name == "memhost.gateway"]
    assert json.loads(lines[0])["correlation_id"] == receipt["correlation_id"]
    assert [json.loads(line)["status"] for line in lines] == [202, 404]
    assert not [word for word in ("plover", "Zq7", "mh_") if word in str(lines)]


async def test_a_broken_store_shows_in_readiness_and_names_no_path(gateway, data):
    async with gateway.http() as stranger:
        assert (await stranger.get("/readyz")).status_code == 200
        data.write_text("not a folder")
        assert outcome(unready := await stranger.get("/readyz")) == (503, "store_unavailable")
        assert (await stranger.get("/healthz")).status_code == 200
    assert str(data.parent) not in unready.text
