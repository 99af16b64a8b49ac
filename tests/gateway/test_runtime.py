"""A Runtime whose gateway is slow, absent, older, or behind a bad connection."""

import logging
import re
from functools import partial

import pytest
import trio
import trustme
from trio.testing import wait_all_tasks_blocked

import memhost
from memhost.client.paging import every
from memhost.types.base import free_text_fields
from memhost.types.operations import OPERATIONS
from tests.builders import PAUSED, bytes_in, observation
from tests.failures import fails
from tests.gateways import running_gateway


async def talker(ctx, turns, *, wait=False):
    for number in range(turns):
        async with ctx.turn() as turn:
            turn.user(f"{ctx.worker_id} {number}")
        if wait:
            await turn.receipt()


async def test_with_replies_dropped_after_the_commit_everything_happens_once(gateway, proxy):
    replies = iter(range(10**6))
    async with proxy.runtime() as host:
        proxy.tamper = lambda reply: reply if next(replies) % 3 else None
        team = [
            await host.spawn(partial(talker, wait=True), 4, workspace_id="acme") for _ in range(10)
        ]
        for worker in team:
            await worker.wait()
        await host.client("acme").write("knowledge", "a", "x")
        for _ in range(4):
            await host.client("acme").edit("knowledge", "a", "x", "xy")
    owner = gateway.host.client("acme")
    said = [o.excerpts[0].text for o in await every(owner.observations)]
    assert len(said) == len(set(said)) == 40
    assert (await owner.read("knowledge", "a")).content == "xyyyy"
    assert "duplicate_observation" in {entry.reason for entry in await every(owner.audit)}


async def test_concurrent_pushes_share_requests_across_workers_and_workspaces(proxy):
    async with proxy.runtime() as host, trio.open_nursery() as tasks:
        for number in range(100):
            client = host.client(f"w{number % 3}", worker_id=f"n{number}")
            fields = {"workspace_id": client.workspace_id, "worker_id": f"n{number}"}
            tasks.start_soon(
                client.push, observation("Hello", runtime_id=host.runtime_id, **fields)
            )
    assert 1 <= proxy.sent.count(b"POST /internal") <= 3


async def test_a_lone_push_waits_for_no_timer(proxy, mock_clock):
    async with proxy.runtime() as host:
        await (await host.spawn(talker, 1, workspace_id="acme")).wait()
    assert (proxy.sent.count(b"POST /internal"), trio.current_time()) == (1, 0)


async def test_a_retry_waits_as_long_as_it_is_told_to(proxy, mock_clock, nursery):
    busy = [
        b"HTTP/1.1 503 Busy\r\nRetry-After: 4\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
    ]
    async with proxy.runtime() as host, trio.open_nursery() as tasks:
        proxy.tamper = lambda reply: busy.pop() if busy else reply
        tasks.start_soon(host.client("acme").status)
        while busy:
            await wait_all_tasks_blocked()
        await wait_all_tasks_blocked(cushion=0.1)
        mock_clock.jump(3.9)
        await wait_all_tasks_blocked(cushion=0.1)
        assert proxy.sent.count(b"workspace.status") == 1
        mock_clock.jump(2.2)
    assert proxy.sent.count(b"workspace.status") == 2


async def test_a_gateway_that_never_answers_is_a_retryable_failure_that_names_nothing(nursery):
    async def silent(stream):
        await trio.sleep_forever()

    [listener] = await nursery.start(partial(trio.serve_tcp, silent, 0, host="127.0.0.1"))
    url = f"http://127.0.0.1:{listener.socket.getsockname()[1]}"
    config = {"remote": {"timeout_seconds": 0.05, "attempts": 2}}
    async with memhost.open_host(url=url, token="secret-word", config=config) as host:
        with fails("gateway_unavailable", "in time") as failure:
            await host.client("acme").status()
    assert (failure.value.retryable, "127.0" in str(failure.value)) == (True, False)


async def test_an_agent_outlasts_an_outage_that_began_before_its_runtime(gateway, proxy):
    proxy.tamper, told, finish = lambda reply: None, trio.Event(), trio.Event()

    async def agent(ctx):
        await talker(ctx, 5)
        told.set()
        await finish.wait()

    # No patience at all: only a turn that nobody waits for survives a failed attempt.
    async with proxy.runtime(host={"delivery_seconds": 0.001}, remote={"attempts": 1}) as host:
        worker = await host.spawn(agent, workspace_id="acme", worker_id="a")
        await told.wait()
        while proxy.sent.count(b"POST") < 4:
            await wait_all_tasks_blocked()
        proxy.tamper = lambda reply: reply
        while not (stored := await every(gateway.host.client("acme").observations)):
            pass
        finish.set()
        await worker.wait()
    assert [(o.runtime_id, o.excerpts[0].text) for o in stored] == [
        ("ci-1", f"a {n}") for n in range(5)
    ]


async def test_what_cannot_be_delivered_at_shutdown_is_reported(proxy, caplog):
    proxy.tamper = lambda reply: None
    async with proxy.runtime(host={"shutdown_seconds": 0}, remote={"attempts": 1}) as host:
        worker = await host.spawn(talker, 3, workspace_id="acme", worker_id="a")
        await wait_all_tasks_blocked()
    with fails("host_closed", "3 turns were not stored"):
        await worker.wait()
    assert [r.levelno for r in caplog.records if "3 turns" in r.getMessage()] == [logging.ERROR]


async def test_an_operation_that_an_older_gateway_lacks_fails_closed(data, clock, monkeypatch):
    newer = OPERATIONS["worker.list"]
    monkeypatch.delitem(OPERATIONS, newer.name)
    async with (
        running_gateway(data, PAUSED, clock) as gateway,
        memhost.open_host(url=gateway.url, token=await gateway.token()) as host,
    ):
        with fails("unsupported_operation", "does not offer worker.list"):
            await host.client("acme").workers()
        with fails("not_found"):
            await host.client("acme").read("skill", "none")


async def test_a_runtimes_own_secrets_never_leave_it(proxy):
    async with proxy.runtime(redaction={"patterns": [r"CUST-\d+"]}) as host:
        client = host.client("acme")
        receipt = await client.push(observation(f"CUST-12 at {proxy.url}", runtime_id="ci-1"))
        await client.write("skill", "a", "CUST-13")
        record = await client.edit("skill", "a", metadata={"for": ["CUST-14"]})
    assert (receipt.redactions, record.metadata) == (2, {"for": ["<redacted>"]})
    assert b"CUST-" not in proxy.sent


async def test_a_runtime_redacts_what_it_searches_for_as_it_does_what_it_writes(proxy):
    secret = "-".join(["plum", "orchard", "lantern"])
    async with proxy.runtime(redaction={"literals": [secret]}) as host:
        client = host.client("acme")
        await client.write("knowledge", "vault", f"The vault opens with {secret} on Mondays")
        question = f"what opens with {secret}?"
        assert "The vault opens" in (await client.context(question, 500)).text
        hits = await client.query(question)
        assert ([hit.slug for hit in hits.items], hits.warnings) == (["vault"], [])
        await client.call("recall.suggestions", query=question)
        await client.call("recall.index", query=question, tags=[secret], type=secret)
        await client.call("recall.timeline", metadata={"key": secret})
        await client.call("ticket.list", assignee=secret, priority=secret, tags=[secret])
        assert (await client.query(secret)).items == []
        await client.query(f"{secret} " * 4000)
        with fails("invalid_request", "0 times"):
            await client.edit("knowledge", "vault", f"with {secret} on", "only on")
        edited = await client.edit("knowledge", "vault", "with <redacted> on", "only on")
    assert edited.content == "The vault opens only on Mondays"
    assert secret.encode() not in proxy.sent


async def test_a_fragment_that_looks_like_a_host_path_is_found_and_edited(proxy):
    async with proxy.runtime() as host:
        client = host.client("acme")
        await client.write("knowledge", "api", "Health: GET /home/status\nLog: <path>/status")
        assert [hit.slug for hit in (await client.query("/home/status")).items] == ["api"]
        edited = await client.edit("knowledge", "api", "/home/status", "/v2/status")
    assert edited.content == "Health: GET /v2/status\nLog: <path>/status"


async def test_a_malformed_push_fails_alone(proxy):
    good = memhost.MemoryObservation(**observation("Hello"))
    bad = good.model_copy(update={"excerpts": [{"role": "user", "text": "Hello"}]})
    async with proxy.runtime() as host:
        names = {"runtime_id": host.runtime_id}
        batch = [bad.model_copy(update=names), good.model_copy(update=names)]
        receipts = (await host.client("acme").push_batch(batch)).items
    assert [r.diagnostic and r.diagnostic.code for r in receipts] == ["invalid_request", None]


# What names something must arrive as it is, and so must the text to erase.
NAMES = {
    *("id", "slug", "target", "objective", "link", "unlink", "requires", "around", "given"),
    *("kind", "state", "note_type", "relation_types", "actions", "fingerprints", "cursor"),
    *("workspaces", "from_workspace", "parent", "idempotency_key", "person", "to"),
    *("author", "status", "awaited"),
}


def test_every_text_field_of_a_request_is_free_text_or_a_name():
    unmarked = set()
    for operation in OPERATIONS.values():
        request = operation.request
        for name, field in request.model_fields.items():
            holds_text = re.search(r"\bstr\b|JsonValue|memhost\.", str(field.annotation))
            is_a_name = name in NAMES or name.endswith("_id")
            if holds_text and not (is_a_name or name in free_text_fields(request)):
                unmarked.add(operation.name if operation.pushes else f"{operation.name} {name}")
    # Observations are redacted whole, names included, and a crash's error where it is caught.
    whole = {"observation.push", "observation.batch", "runtime.report changes"}
    assert unmarked == {*whole, "memory.erase text"}


async def test_one_host_mixes_remote_local_and_absent_workspaces(gateway, tmp_path, monkeypatch):
    async def member(ctx):
        await talker(ctx, 1)
        runtimes.append(ctx.runtime_id)
        return ctx.workspace_client and (await ctx.workspace_client.describe()).permissions

    runtimes = []
    (tmp_path / "token").write_text(
        f"\ufeff{await gateway.token(['observe', 'maintain'], ['team-a'])}\r\n"
    )
    monkeypatch.setenv("TEAM_TOKEN", await gateway.token(workspaces=["team-*"]))
    workspaces = {
        "team-*": {"url": gateway.url, "token_env": "TEAM_TOKEN"},
        "team-a": {"url": gateway.url, "token_file": str(tmp_path / "token")},
        "private": {"kind": "none"},
    }
    async with memhost.open_host(
        tmp_path / "own", config={"workspaces": workspaces, "host": {"runtime_id": "own"}}
    ) as host:
        names = ["team-a", "team-b", "mine", "private"]
        seen = [await (await host.spawn(member, workspace_id=name)).wait() for name in names]
    assert runtimes == ["local", "local", "own", "own"]
    everyday = ["observe", "read", "write"]
    assert seen == [["observe"], everyday, everyday, None]
    assert [(await gateway.host.client(name).status()).observations for name in names] == [
        1,
        1,
        0,
        0,
    ]
    assert [file.name for file in (tmp_path / "own" / "workspaces").iterdir()] == ["mine.db"]
    assert b"mh_" not in bytes_in(tmp_path / "own")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"url": "localhost:8420", "token": "a"}, "looks like http"),
        ({"url": "http://127.0.0.1:1"}, "needs a token"),
        (
            {"config": {"workspaces": {"a": {"url": "http://127.0.0.1:1", "token_env": "UNSET"}}}},
            "not set",
        ),
        (
            {"config": {"workspaces": {"a": {"url": "http://127.0.0.1:1", "token": "a"}}}},
            "unknown field",
        ),
    ],
)
async def test_a_bad_reference_is_refused_at_the_start(options, cause):
    with fails("invalid_configuration", cause):
        async with memhost.open_host(**options):
            pass


async def test_tls_is_served_and_verified(data, clock, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := str(tmp_path / "ca.pem"))
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        pem := str(tmp_path / "a.pem")
    )
    async with running_gateway(data, {"gateway": {"certfile": pem}}, clock) as gateway:
        reach = partial(memhost.open_host, url=gateway.url, token=await gateway.token())
        async with reach() as host:
            with fails("invalid_configuration", "not trusted"):
                await host.client("acme").status()
        async with reach(config={"remote": {"ca_file": ca}}) as host:
            assert (await host.client("acme").status()).workspace_id == "acme"
