"""Managing tokens through a gateway, and accepting invitations."""

import logging
from datetime import UTC, datetime

import pytest
import trio

import memhost
from memhost.types.tokens import ACCEPT_PATH
from tests.builders import PAUSED
from tests.failures import fails
from tests.gateways import ALL, running_gateway

TERMS = {"runtime_id": "local", "workspaces": ["acme"], "permissions": ["read"]}
INVITATION = TERMS | {"author": "Ann", "invitation_seconds": 60}


@pytest.fixture
async def gateway(place):
    async with running_gateway(clock=place.clock, **place.options) as gateway:
        yield gateway


async def post(gateway, token, name, body=None, **headers):
    async with gateway.http(token) as http:
        response = await http.post(f"/v1/{name}", json=body or {}, headers=headers)
    return response.json() | {"status": response.status_code}


async def accept(gateway, code):
    return await post(gateway, code, ACCEPT_PATH.removeprefix("/v1/"))


async def test_a_token_with_every_other_permission_manages_none(gateway):
    everything, manager = await gateway.token(ALL, ["*"]), await gateway.token([*ALL, "tokens"])
    for name, body in {"create": TERMS, "list": {}, "revoke": {"id_or_secret": manager}}.items():
        assert (await post(gateway, everything, f"token.{name}", body))["status"] == 403
        narrowed = await post(gateway, manager, f"token.{name}", body, **{"Memhost-Author": "Bo"})
        assert narrowed["status"] == 403
    described = await post(gateway, manager, "workspaces/acme/workspace.describe")
    assert "tokens" not in described["permissions"]


async def test_a_manager_creates_lists_and_revokes_only_within_its_own_terms(gateway, place):
    end = datetime.fromtimestamp(place.clock() + 60, UTC)
    limits = {"workers": ["coder"], "author": "Ann", "trusted": False}
    manager = await gateway.token(["read", "write", "tokens"], ["a*"], expires_at=end, **limits)
    within = TERMS | limits | {"workers": ["coder/tests"], "permissions": ["tickets"]}
    for beyond in [
        {"workspaces": ["acme", "b"]},
        {"workspaces": ["*"]},
        {"permissions": ["read", "admin"]},
        {"workers": []},
        {"workers": ["coder-2"]},
        {"expires_at": datetime.fromtimestamp(place.clock() + 61, UTC).isoformat()},
        {"trusted": True},
        {"author": None},
        {"author": "Bo"},
        {"runtime_id": "other"},
        {"runtime_id": "local/ci"},
    ]:
        refused = await post(gateway, manager, "token.create", within | beyond)
        assert refused["code"] == "permission_denied", beyond
        terms = within | {"expires_at": end} | beyond
        secret, _ = await gateway.host.tokens.create(**terms)
        hidden = await post(gateway, manager, "token.revoke", {"id_or_secret": secret})
        assert hidden["code"] == "not_found", beyond
    made = await post(gateway, manager, "token.create", within)
    own, child = (await post(gateway, manager, "token.list"))["items"]
    assert child == made["token"]
    assert (child["expires_at"], child["created_by"]) == (own["expires_at"], own["token_id"])
    assert (await post(gateway, made["secret"], "token.list"))["status"] == 403
    await post(gateway, manager, "token.revoke", {"id_or_secret": child["token_id"]})
    revoked = [one.token_id for one in await gateway.host.tokens.list() if one.revoked_at]
    assert revoked == [child["token_id"]]


async def test_a_manager_cannot_pose_as_another_runtime(gateway):
    manager = await gateway.token(["read", "tokens"])
    for runtime_id, status in {"local": 200, "local/ci": 200, "local-2": 403, "ci": 403}.items():
        made = await post(gateway, manager, "token.create", TERMS | {"runtime_id": runtime_id})
        assert made["status"] == status


async def test_a_raced_code_gives_one_token_and_no_secret_is_kept(gateway, place, caplog):
    caplog.set_level(logging.INFO, "memhost")
    manager, replies = await gateway.token(["read", "tokens"]), []
    code = (await post(gateway, manager, "token.create", INVITATION))["secret"]
    assert (await post(gateway, code, "token.describe"))["status"] == 401

    async def race():
        replies.append(await accept(gateway, code))

    async with trio.open_nursery() as nursery:
        for _ in range(8):
            nursery.start_soon(race)
    assert sorted(reply["status"] for reply in replies) == [200] + [401] * 7
    [secret] = [reply["secret"] for reply in replies if "secret" in reply]
    assert (await post(gateway, secret, "token.describe"))["author"] == "Ann"
    assert (await accept(gateway, secret))["status"] == 401
    logged = repr([vars(record) for record in caplog.records])
    assert "invitation.accept" in logged
    for text in (code, secret):
        assert text[8:] not in logged
        assert text[8:].encode() not in place.everything()


async def test_a_code_ends_by_expiry_by_revocation_or_with_its_maker(gateway, place):
    manager, leaver = [await gateway.token(["read", "tokens"]) for _ in range(2)]
    timely, late, revoked, orphan = [
        (await post(gateway, maker, "token.create", INVITATION))["secret"]
        for maker in (manager, manager, manager, leaver)
    ]
    for secret in (revoked, leaver):
        await gateway.host.tokens.revoke(secret)
    place.clock.advance(59)
    assert [(await accept(gateway, one))["status"] for one in (revoked, orphan, None)] == [401] * 3
    secret = (await accept(gateway, timely))["secret"]
    place.clock.advance(1)
    assert (await accept(gateway, late))["status"] == 401
    assert (await post(gateway, secret, "token.describe"))["status"] == 200


async def test_restoring_backups_in_any_order_leaves_a_code_used(gateway, place, tmp_path):
    manager = await gateway.token(["read", "tokens"])
    code = (await post(gateway, manager, "token.create", INVITATION))["secret"]
    await gateway.host.backups.save_tokens(tmp_path / "before")
    secret = (await accept(gateway, code))["secret"]
    await gateway.host.backups.save_tokens(tmp_path / "after")
    async with memhost.open_host(tmp_path / "new", config=PAUSED, clock=place.clock) as host:
        for name in ("before", "after", "before"):
            await host.backups.restore(tmp_path / name)
        assert (await host.tokens.authenticate(secret)).author == "Ann"
        assert (await host.tokens.authenticate(manager)).manages_tokens
        with fails("unauthenticated"):
            await host.tokens.accept(code)
