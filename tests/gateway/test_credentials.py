from datetime import UTC, datetime

import pytest
import trio

from memhost.types.http_errors import OBSERVATIONS_PATH as PUSH
from memhost.types.operations import OPERATIONS
from tests.builders import bytes_in, observation, until, until_waiting
from tests.failures import fails
from tests.gateways import ALL

ROUTES = [
    *(
        ("POST", f"/v1/workspaces/acme/{name}", op.permission)
        for name, op in OPERATIONS.items()
        if not op.host_wide
    ),
    ("POST", PUSH, "observe"),
    ("GET", "/v1/workspaces/acme/events", "read"),
    ("GET", "/v1/workspaces/acme/backup", "admin"),
    ("PUT", "/v1/workspaces/acme/backup", "admin"),
]


async def refusal(gateway, token, method, path):
    async with gateway.http(token) as http:
        response = await http.request(method, path, json=observation("Hello"))
    return response.status_code, response.json()["code"]


async def test_each_route_needs_a_token_its_workspace_and_its_permission(gateway, data):
    unknown, foreign = "mh_" + "a" * 43, await gateway.token(workspaces=["acm", "acme-*"])
    for method, path, needs in ROUTES:
        wrong_workspace = (
            "unauthorized_binding"
            if path.endswith(("/observations", ".push", ".batch"))
            else "permission_denied"
        )
        assert await refusal(gateway, None, method, path) == (401, "unauthenticated"), path
        assert await refusal(gateway, unknown, method, path) == (401, "unauthenticated"), path
        assert await refusal(gateway, foreign, method, path) == (403, wrong_workspace), path
        if needs:
            lacking = await gateway.token([name for name in ALL if name not in (needs, "tickets")])
            assert await refusal(gateway, lacking, method, path) == (403, "permission_denied"), path
        assert not (data / "workspaces").exists(), path


async def test_only_health_and_readiness_are_open(gateway):
    for path in ["/metrics", "/openapi.json", "/anything"]:
        assert await refusal(gateway, None, "GET", path) == (401, "unauthenticated")
    reader = await gateway.token(["read", "admin"])
    assert await refusal(gateway, reader, "GET", "/metrics") == (403, "permission_denied")


async def test_a_token_is_stored_only_hashed_and_ends_by_expiry_or_revocation(gateway, data, clock):
    brief = await gateway.token(expires_at=datetime.fromtimestamp(clock() + 60, UTC))
    lasting = await gateway.token()

    async def works(token):
        async with gateway.http(token) as http:
            return (await http.post("/v1/token.describe")).is_success

    assert [await works(brief), await works(lasting)] == [True, True]
    clock.advance(60)
    assert [await works(brief), await works(lasting)] == [False, True]
    await gateway.host.tokens.revoke((await gateway.host.tokens.list())[1].token_id)
    assert not await works(lasting)
    assert lasting[3:].encode() not in bytes_in(data)
    with fails("not_found"):
        await gateway.host.tokens.revoke("tok_none")


async def test_a_token_for_named_workers_speaks_only_for_them_and_their_children(gateway):
    names = ["coder", "coder/helper", "coder-2", "boss"]
    async with gateway.http(await gateway.token(workers=["coder"])) as http:
        receipts = (
            await http.post(PUSH, json=[observation("a", worker_id=n) for n in names])
        ).json()
        posing = await http.post(
            "/v1/workspaces/acme/memory.list", headers={"Memhost-Worker": "boss"}
        )
    assert [r["status"] for r in receipts] == ["queued", "queued", "rejected", "rejected"]
    assert posing.json()["code"] == "unauthorized_binding"


async def test_a_refusal_is_audited_once_a_minute_and_does_not_tell_what_exists(gateway, http):
    owner = gateway.host.client("secret")
    await owner.write("skill", "a", "text")
    for _ in range(20):
        answers = [
            await http.post(f"/v1/workspaces/{name}/memory.list") for name in ["secret", "absent"]
        ]
    existing, absent = ({**answer.json(), "correlation_id": None} for answer in answers)
    assert existing == absent

    async def refusals():
        return (await owner.audit(actions=["memory.list"])).items

    assert [(entry.status, entry.reason) for entry in await until(refusals)] == [
        ("rejected", "permission_denied")
    ]


async def test_refused_pushes_make_no_workspace_and_flood_no_audit_log(gateway, http, data):
    async def pose(times):
        for number in range(times):
            posing = observation("Hello", runtime_id="other")
            assert (
                await http.post(PUSH, json=posing, headers={"Memhost-Worker": f"w{number}"})
            ).is_error

    owner = gateway.host.client("acme")
    async with gateway.http(await gateway.token()) as first:
        await first.post(PUSH, json=observation("Hello", runtime_id="other"))
    assert not (data / "workspaces").exists()
    await owner.write("skill", "a", "text")
    await pose(10)
    assert [entry.reason for entry in (await owner.audit()).items] == [None, "unauthorized_binding"]


async def test_a_token_for_several_workers_must_say_which_one_writes(gateway):
    write, record = (
        "/v1/workspaces/acme/memory.write",
        {"kind": "skill", "slug": "a", "content": "x"},
    )
    async with gateway.http(await gateway.token(workers=["a", "b"])) as http:
        assert (await http.post(write, json=record)).json()["code"] == "unauthorized_binding"
        assert (await http.post(write, json=record, headers={"Memhost-Worker": "b"})).is_success


@pytest.mark.parametrize("route", ["acquire", "hand_off"])
async def test_a_token_revoked_while_it_waits_does_not_get_the_lease(gateway, http, route):
    owner = gateway.host.client("acme")
    held = await owner.acquire(60)

    async def revoke_and_release():
        await until_waiting(gateway.host)
        await gateway.host.tokens.revoke(http.headers["authorization"].split()[1])
        await owner.release(held.lease_id)

    async with trio.open_nursery() as tasks:
        tasks.start_soon(revoke_and_release)
        asked = {"ttl_seconds": 60, "wait_seconds": 20}
        if route == "hand_off":
            asked = {"acquire": asked | {"request_id": "a"}}
        response = await http.post(f"/v1/workspaces/acme/staging.{route}", json=asked)
    assert response.status_code == 401
    assert (await owner.status()).lease_expires_at is None
