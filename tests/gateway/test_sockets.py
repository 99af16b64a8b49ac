"""What shows only on a real socket."""

import socket
import tracemalloc
from contextlib import asynccontextmanager, suppress

import pytest
import trio

from memhost.gateway import hypercorn_compat
from memhost.gateway.request_context import JsonFormatter
from memhost.types.http_errors import OBSERVATIONS_PATH as PUSH
from tests.builders import PAUSED, observation
from tests.cli.commands import memhost
from tests.gateways import running_gateway

IMPATIENT = PAUSED | {"gateway": {"body_seconds": 0.5, "drain_seconds": 0.5}}


@asynccontextmanager
async def connection(gateway, path=PUSH, *headers, method="POST", token=None):
    head = [
        f"{method} {path} HTTP/1.1",
        "Host: test",
        f"Authorization: Bearer {token or await gateway.token()}",
    ]
    async with await trio.open_tcp_stream("127.0.0.1", gateway.port) as stream:
        await stream.send_all("\r\n".join([*head, *headers, "", ""]).encode())
        yield stream


async def until_closed(stream):
    received = b""
    with trio.fail_after(30), suppress(trio.BrokenResourceError):
        async for chunk in stream:
            received += chunk
    return received


@pytest.fixture
def short_idle_limit(monkeypatch):
    monkeypatch.setattr(hypercorn_compat, "IDLE_CONNECTION_SECONDS", 1)


@pytest.mark.slow
async def test_idle_connections_are_closed_after_a_reply_or_in_mid_header(
    short_idle_limit, gateway
):
    async with connection(gateway, "/v1/workspaces/acme/memory.list") as stream:
        assert (await until_closed(stream)).startswith(b"HTTP/1.1 200")
    async with await trio.open_tcp_stream("127.0.0.1", gateway.port) as stream:
        await stream.send_all(b"POST / HTTP/1.1\r\nHo")
        assert await until_closed(stream) == b""


@pytest.mark.slow
async def test_answers_given_before_the_body_is_read_all_arrive(gateway, http):
    body = b" " * 300_000
    async with gateway.http("unknown") as stranger:
        for _ in range(60):
            assert (await stranger.post(PUSH, content=body)).status_code == 401
            assert (await http.post("/nowhere", content=body)).status_code == 404


async def test_a_chunked_body_without_end_is_refused_with_flat_memory(gateway):
    chunk = b"10000\r\n" + b" " * 0x10000 + b"\r\n"

    async def pour(stream):
        with suppress(trio.BrokenResourceError):
            for _ in range(1600):  # 100 MB
                await stream.send_all(chunk)

    tracemalloc.start()
    try:
        async with (
            connection(gateway, PUSH, "Transfer-Encoding: chunked") as stream,
            trio.open_nursery() as tasks,
        ):
            tasks.start_soon(pour, stream)
            answer = await until_closed(stream)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert answer.startswith(b"HTTP/1.1 413")
    assert peak < 12 * 2**20


async def test_a_declared_size_over_the_limit_is_refused_before_any_of_the_body(gateway):
    async with connection(gateway, PUSH, f"Content-Length: {2**40}") as stream:
        assert b"oversized_observation" in await until_closed(stream)


@pytest.mark.parametrize("config", [IMPATIENT])
async def test_a_slow_sender_is_refused(gateway):
    async with connection(gateway, PUSH, "Content-Length: 100") as stream:
        await stream.send_all(b"{")
        answer = await until_closed(stream)
    assert (answer[:12], b"request_timeout" in answer) == (b"HTTP/1.1 408", True)


@pytest.mark.parametrize("config", [PAUSED | {"gateway": {"requests_per_token": 2}}])
async def test_one_token_cannot_take_every_place(gateway, http):
    noisy, events = await gateway.token(), "/v1/workspaces/acme/events"
    async with (
        connection(gateway, events, method="GET", token=noisy) as first,
        connection(gateway, events, method="GET", token=noisy) as second,
        gateway.http(noisy) as third,
    ):
        assert [(await stream.receive_some())[:12] for stream in (first, second)] == [
            b"HTTP/1.1 200"
        ] * 2
        refused = await third.post(PUSH, json=observation("Hello"))
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert (await http.post(PUSH, json=observation("Hello"))).status_code == 202


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="needs Linux")
async def test_a_client_that_stops_reading_cannot_block_shutdown(data, clock):
    with trio.socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        async with running_gateway(data, IMPATIENT, clock) as gateway:
            for _ in range(50):
                await gateway.host.client("acme").write("knowledge", "a", "word " * 39_000)
            body = '{"kind": "knowledge", "slug": "a"}'
            await deaf.connect(("127.0.0.1", gateway.port))
            await deaf.send(
                f"POST /v1/workspaces/acme/memory.history HTTP/1.1\r\nHost: test\r\n"
                f"Content-Length: {len(body)}\r\n"
                f"Authorization: Bearer {await gateway.token()}\r\n\r\n{body}".encode()
            )
            assert await deaf.recv(12) == b"HTTP/1.1 200"
        # The gateway has stopped while this socket is open, with most of 10 MB unsent.
        assert len(await until_closed(trio.SocketStream(deaf))) < 9_000_000


async def test_an_open_event_stream_ends_when_the_gateway_stops(gateway):
    async with connection(gateway, "/v1/workspaces/acme/events", method="GET") as stream:
        await stream.receive_some()
        gateway.stopping.set()
        assert (await until_closed(stream)).endswith(b"0\r\n\r\n")


WEBSOCKET = b"Connection: Upgrade\r\nUpgrade: websocket\r\n"
WEBSOCKET += b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a\r\n"


@pytest.mark.parametrize(
    ("target", "headers", "status"),
    [
        (b"/healthz", b"Connection: Upgrade\r\nUpgrade: h2c\r\nHTTP2-Settings: abc\r\n", b"200"),
        (b"/plover", WEBSOCKET, b"403"),
        (b"/plover", WEBSOCKET + b"Sec-WebSocket-Protocol: \xff\r\n", b""),
        (b"?plover", b"", b"400"),
    ],
    ids=["h2c", "websocket", "broken-websocket", "no-path"],
)
async def test_an_odd_request_costs_at_most_its_own_connection(
    short_idle_limit, gateway, http, caplog, target, headers, status
):
    async with await trio.open_tcp_stream("127.0.0.1", gateway.port) as stream:
        await stream.send_all(b"GET %b HTTP/1.1\r\nHost: test\r\n%b\r\n" % (target, headers))
        assert (await stream.receive_some())[9:12] == status
    assert (await http.get("/healthz")).is_success
    assert "plover" not in str([JsonFormatter().format(record) for record in caplog.records])


@pytest.mark.parametrize("removed", ["_check_protocol", "_handle_events"])
def test_a_hypercorn_without_the_private_hook_is_refused_at_the_start(monkeypatch, removed):
    monkeypatch.delattr(hypercorn_compat.H11Protocol, removed)
    refused = memhost("serve", "--bind", "127.0.0.1:0", status=1)
    assert "lacks `_check_protocol`" in refused.stderr
