"""What happens to each request before Quart sees it, and after.

Two of these steps mend faults of Quart-Trio, which show only on a real socket:

- Quart buffers a chunked body whatever its limit, so the body is read and counted here.
- Quart cancels the task that is still in the last `send`, and with it Hypercorn's end-of-response
  work. Idle connections then never close, and kept-alive ones can hang. So that send is shielded.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from typing import IO, Any

import trio

from memhost.gateway.console.routes import is_console
from memhost.gateway.request_context import RequestContext, log
from memhost.gateway.responses import problem
from memhost.host.host import Host
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.http_errors import OBSERVATIONS_PATH
from memhost.types.settings import Config

Event = dict[str, Any]
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]
App = Callable[[Event, Receive, Send], Awaitable[None]]

OPEN_PATHS = ("/healthz", "/readyz")
_READING = ("GET", "HEAD")
_LINGER_SECONDS = 1
_LARGE_BODY = 256 * 1024
_LARGE_BYTES_A_SECOND = 20 * 1024 * 1024
_BODIES_PER_TOKEN = 8
"""A token's requests may together hold this many bodies of the largest size."""


class GatewayMiddleware:
    def __init__(self, app: App, host: Host) -> None:
        self._app = app
        self._tokens = host.tokens
        self._config = host.config
        self._settings = host.config.gateway
        self._most_bytes = host.config.limits.request_bytes
        self._requests = Counter[str]()
        self._bytes = Counter[str]()
        self._pacing = defaultdict[str, trio.Lock](trio.Lock)

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
            return
        visit, started = RequestContext(), time.perf_counter()
        try:
            with visit.exits:
                await self._handle(visit, scope, receive, _finishing(visit, send))
        finally:
            if scope["path"] not in OPEN_PATHS:
                log(visit, time.perf_counter() - started)

    async def _handle(
        self, visit: RequestContext, scope: Event, receive: Receive, send: Send
    ) -> None:
        headers, account = dict(scope["headers"]), None
        try:
            try:
                _check_origin(scope, headers)
                if _needs_no_token(scope):
                    body: bytes | None = b""
                elif is_upload(scope):
                    account, body = await self._authenticate(visit, headers), b""
                    visit.read_upload = partial(
                        read_upload, receive, _declared(headers), self._config
                    )
                else:
                    account = await self._authenticate(visit, headers)
                    body = await self._read(visit, account, scope["path"], headers, receive)
                    await self._throttle(account, visit.body_bytes)
            except MemhostError as error:
                await _reject(visit, error, receive, send)
                return
            if body is not None:
                replay = _replaying(body, trio.sleep_forever if visit.read_upload else receive)
                await self._app(scope | {"memhost.visit": visit}, replay, send)
                if visit.read_upload:  # Hypercorn waits for room to pass on a body that was refused
                    with trio.move_on_after(_LINGER_SECONDS):
                        await _discard(receive, trio.Event())
        finally:
            if account:
                self._requests[account] -= 1
                self._bytes[account] -= visit.body_bytes

    async def _authenticate(self, visit: RequestContext, headers: dict[bytes, bytes]) -> str:
        """Before the body, so that a stranger cannot make the gateway hold one."""
        scheme, _, secret = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        if scheme.lower() != "bearer":
            raise MemhostError(Code.UNAUTHENTICATED, "send `Authorization: Bearer TOKEN`")
        visit.secret = secret.strip()
        visit.token = token = await self._tokens.authenticate(visit.secret)
        if self._requests[token.token_id] >= self._settings.requests_per_token:
            raise _too_busy()
        self._requests[token.token_id] += 1
        return token.token_id

    async def _read(
        self,
        visit: RequestContext,
        account: str,
        path: str,
        headers: dict[bytes, bytes],
        receive: Receive,
    ) -> bytes | None:
        """None if the caller has gone."""
        code = Code.OVERSIZED_OBSERVATION if path == OBSERVATIONS_PATH else Code.OVERSIZED_REQUEST
        declared, chunks, more = _declared(headers), list[bytes](), True
        with trio.move_on_after(self._settings.body_seconds):
            while max(visit.body_bytes, declared) <= self._most_bytes:
                if not more:
                    return b"".join(chunks)
                event = await receive()
                if event["type"] != "http.request":
                    return None
                more = event.get("more_body", False)
                chunks.append(event.get("body", b""))
                visit.body_bytes += len(chunks[-1])
                self._bytes[account] += len(chunks[-1])
                if self._bytes[account] > _BODIES_PER_TOKEN * self._most_bytes:
                    raise _too_busy()
            raise MemhostError(code, f"a request may have {self._most_bytes} bytes")
        message = f"the body did not arrive within {self._settings.body_seconds:g} seconds"
        raise MemhostError(Code.REQUEST_TIMEOUT, message)

    async def _throttle(self, account: str, size: int) -> None:
        """Parsing holds the event loop, so one token's large bodies go in one by one."""
        if size > _LARGE_BODY:
            async with self._pacing[account]:
                await trio.sleep(size / _LARGE_BYTES_A_SECOND)


def _check_origin(scope: Event, headers: dict[bytes, bytes]) -> None:
    if not scope["path"].startswith("/"):
        raise MemhostError(Code.INVALID_REQUEST, "a request's target starts with /")
    if scope["method"] not in _READING and _is_cross_site(headers):
        message = "a page of another origin may not call the gateway; call it from a server"
        raise MemhostError(Code.PERMISSION_DENIED, message)


def _is_cross_site(headers: dict[bytes, bytes]) -> bool:
    """Only browsers send these two, and no page can forge them.

    `Sec-Fetch-Site` goes first, as it holds behind a proxy that rewrites `Host`. Browsers leave it
    out over plain HTTP to anything but loopback.
    """
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    if origin := headers.get(b"origin"):
        return origin.partition(b"://")[2].lower() != headers.get(b"host", b"?").lower()
    return False


def _needs_no_token(scope: Event) -> bool:
    path = scope["path"]
    return scope["method"] in _READING and (path in OPEN_PATHS or is_console(path))


def _declared(headers: dict[bytes, bytes]) -> int:
    length = headers.get(b"content-length", b"")
    return int(length[:19]) if length.isdigit() else 0


def _too_busy() -> MemhostError:
    return MemhostError(Code.BACKLOG_FULL, "this token has too much in flight; retry shortly", 1)


def _finishing(visit: RequestContext, send: Send) -> Send:
    async def shielded_at_the_end(event: Event) -> None:
        if event["type"] == "http.response.start":
            visit.status = event["status"]
            added = (b"memhost-correlation-id", visit.correlation_id.encode())
            event = event | {"headers": [*event["headers"], added]}
        last = event["type"] == "http.response.body" and not event.get("more_body")
        with trio.CancelScope(shield=last):
            await send(event)

    return shielded_at_the_end


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Event:
        while not unread:
            if (event := await receive())["type"] != "http.request":
                return event
        return unread.pop()

    return replay


async def _reject(visit: RequestContext, error: MemhostError, receive: Receive, send: Send) -> None:
    """Answer at once, but go on reading for a moment: closing on unread data loses the answer."""
    body, status, headers = problem(error, visit.correlation_id)
    visit.code = error.code
    headers |= {"Content-Length": str(len(body)), "Connection": "close"}
    fields = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": status, "headers": fields})
    await send({"type": "http.response.body", "body": body, "more_body": True})
    async with trio.open_nursery() as nursery:
        drained = trio.Event()
        nursery.start_soon(_discard, receive, drained)
        with trio.move_on_after(_LINGER_SECONDS):
            await drained.wait()
        await send({"type": "http.response.body", "body": b""})
        nursery.cancel_scope.cancel()


async def _discard(receive: Receive, drained: trio.Event) -> None:
    event: Event = {"type": "http.request"}
    while event["type"] == "http.request":
        event = await receive()
        if not event.get("more_body"):
            drained.set()


def is_upload(scope: dict[str, Any]) -> bool:
    return bool(scope["method"] == "PUT" and scope["path"].endswith("/backup"))


async def read_upload(
    receive: Callable[[], Awaitable[dict[str, Any]]], declared: int, config: Config, file: IO[bytes]
) -> None:
    most, patience = config.limits.backup_bytes, config.gateway.body_seconds
    while max(declared, file.tell()) <= most:
        event: dict[str, Any] = {"type": "timeout"}
        with trio.move_on_after(patience):
            event = await receive()
        if event["type"] != "http.request":
            message = f"the backup stopped arriving for {patience:g} seconds, or broke off"
            raise MemhostError(Code.REQUEST_TIMEOUT, message)
        await trio.wrap_file(file).write(event.get("body", b""))
        if not event.get("more_body"):
            return
    raise MemhostError(Code.OVERSIZED_REQUEST, f"a backup may have {most} bytes")
