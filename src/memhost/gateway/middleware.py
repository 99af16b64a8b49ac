"""Authenticates each request, limits its body and logs it, around the Quart app.

The body is read and counted here, because Quart buffers a chunked one whatever its limit.
"""

import time
from collections import Counter, defaultdict
from functools import partial
from typing import IO

import trio

from memhost.gateway.asgi import App, Event, Receive, Send
from memhost.gateway.console import is_console
from memhost.gateway.hypercorn_compat import discard_body, end_refusal
from memhost.gateway.request_context import SCOPE_KEY, RequestContext
from memhost.host.host import Host
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.http_errors import OBSERVATIONS_PATH
from memhost.types.tokens import ACCEPT_PATH

OPEN_PATHS = ("/healthz", "/readyz")
_SAFE_METHODS = ("GET", "HEAD")
_LARGE_BODY = 256 * 1024
_LARGE_BYTES_PER_SECOND = 20 * 1024 * 1024
_BODIES_PER_TOKEN = 8  # a token's requests may together hold this many bodies of the largest size


class GatewayMiddleware:
    def __init__(self, app: App, host: Host) -> None:
        self._app = app
        self._tokens = host.tokens
        self._limits = host.config.limits
        self._settings = host.config.gateway
        self._requests = Counter[str]()
        self._bytes = Counter[str]()
        self._throttles = defaultdict[str, trio.Lock](trio.Lock)

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
            return
        ctx, started = RequestContext(), time.perf_counter()
        try:
            with ctx.exits:
                await self._handle(ctx, scope, receive, _wrap_send(ctx, send))
        finally:
            if scope["path"] not in OPEN_PATHS:
                ctx.log(time.perf_counter() - started)

    async def _handle(
        self, ctx: RequestContext, scope: Event, receive: Receive, send: Send
    ) -> None:
        headers, token_id = dict(scope["headers"]), None
        try:
            try:
                _check_origin(scope, headers)
                if _needs_no_token(scope):
                    body: bytes | None = b""
                elif scope["method"] == "PUT" and scope["path"].endswith("/backup"):
                    token_id, body = await self._authenticate(ctx, headers), b""
                    ctx.read_upload = partial(self._read_upload, receive, _content_length(headers))
                else:
                    token_id = await self._authenticate(ctx, headers)
                    body = await self._read(ctx, token_id, scope["path"], headers, receive)
                    await self._throttle(token_id, ctx.body_bytes)
            except MemhostError as error:
                problem = await start_problem(ctx, error, send, connection="close")
                await end_refusal(problem, receive, send)
                return
            if body is not None:
                replay = _replaying(body, trio.sleep_forever if ctx.read_upload else receive)
                await self._app(scope | {SCOPE_KEY: ctx}, replay, send)
                if ctx.read_upload:
                    await discard_body(receive)
        finally:
            if token_id:
                self._requests[token_id] -= 1
                self._bytes[token_id] -= ctx.body_bytes

    async def _authenticate(self, ctx: RequestContext, headers: dict[bytes, bytes]) -> str:
        """Return the token's id. This precedes the body, so strangers cannot use up memory."""
        scheme, _, secret = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        if scheme.lower() != "bearer":
            raise MemhostError(Code.UNAUTHENTICATED, "send `Authorization: Bearer TOKEN`")
        ctx.secret = secret.strip()
        ctx.token = token = await self._tokens.authenticate(ctx.secret)
        if self._requests[token.token_id] >= self._settings.requests_per_token:
            raise _too_busy()
        self._requests[token.token_id] += 1
        return token.token_id

    async def _read(
        self,
        ctx: RequestContext,
        token_id: str,
        path: str,
        headers: dict[bytes, bytes],
        receive: Receive,
    ) -> bytes | None:
        """Read the body within the limits. Return None if the client has disconnected."""
        code = Code.OVERSIZED_OBSERVATION if path == OBSERVATIONS_PATH else Code.OVERSIZED_REQUEST
        limit, declared = self._limits.request_bytes, _content_length(headers)
        chunks, more = list[bytes](), True
        with trio.move_on_after(self._settings.body_seconds):
            while max(ctx.body_bytes, declared) <= limit:
                if not more:
                    return b"".join(chunks)
                event = await receive()
                if event["type"] != "http.request":
                    return None
                more = event.get("more_body", False)
                chunks.append(event.get("body", b""))
                ctx.body_bytes += len(chunks[-1])
                self._bytes[token_id] += len(chunks[-1])
                if self._bytes[token_id] > _BODIES_PER_TOKEN * limit:
                    raise _too_busy()
            raise MemhostError(code, f"a request may have {limit} bytes")
        message = f"the body did not arrive within {self._settings.body_seconds:g} seconds"
        raise MemhostError(Code.REQUEST_TIMEOUT, message)

    async def _read_upload(self, receive: Receive, declared: int, file: IO[bytes]) -> None:
        limit, timeout = self._limits.backup_bytes, self._settings.body_seconds
        while max(declared, file.tell()) <= limit:
            event: Event = {"type": "timeout"}
            with trio.move_on_after(timeout):
                event = await receive()
            if event["type"] != "http.request":
                message = f"the backup stopped arriving for {timeout:g} seconds, or broke off"
                raise MemhostError(Code.REQUEST_TIMEOUT, message)
            await trio.wrap_file(file).write(event.get("body", b""))
            if not event.get("more_body"):
                return
        raise MemhostError(Code.OVERSIZED_REQUEST, f"a backup may have {limit} bytes")

    async def _throttle(self, token_id: str, size: int) -> None:
        """Admit a token's large bodies one at a time, because parsing blocks the event loop."""
        if size > _LARGE_BODY:
            async with self._throttles[token_id]:
                await trio.sleep(size / _LARGE_BYTES_PER_SECOND)


def _check_origin(scope: Event, headers: dict[bytes, bytes]) -> None:
    if not scope["path"].startswith("/"):
        raise MemhostError(Code.INVALID_REQUEST, "a request's target starts with /")
    if scope["method"] not in _SAFE_METHODS and _is_cross_site(headers):
        message = "a page of another origin may not call the gateway; call it from a server"
        raise MemhostError(Code.PERMISSION_DENIED, message)


def _is_cross_site(headers: dict[bytes, bytes]) -> bool:
    """Check two headers that only browsers send, and that no page can forge.

    `Sec-Fetch-Site` goes first, as it works behind a proxy that rewrites `Host`. Browsers leave it
    out over plain HTTP to anything but loopback.
    """
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    if origin := headers.get(b"origin"):
        return origin.partition(b"://")[2].lower() != headers.get(b"host", b"?").lower()
    return False


def _needs_no_token(scope: Event) -> bool:
    path = scope["path"]
    if path == ACCEPT_PATH:  # its route checks the invitation's code
        return True
    return scope["method"] in _SAFE_METHODS and (path in OPEN_PATHS or is_console(path))


def _content_length(headers: dict[bytes, bytes]) -> int:
    length = headers.get(b"content-length", b"")
    return int(length[:19]) if length.isdigit() else 0


def _too_busy() -> MemhostError:
    return MemhostError(Code.BACKLOG_FULL, "this token has too much in flight; retry shortly", 1)


def _wrap_send(ctx: RequestContext, send: Send) -> Send:
    async def wrapped(event: Event) -> None:
        if event["type"] == "http.response.start":
            ctx.status = event["status"]
            added = (b"memhost-correlation-id", ctx.correlation_id.encode())
            event = event | {"headers": [*event["headers"], added]}
        await send(event)

    return wrapped


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Event:
        while not unread:
            if (event := await receive())["type"] != "http.request":
                return event
        return unread.pop()

    return replay


async def start_problem(
    ctx: RequestContext, error: MemhostError, send: Send, **extra: str
) -> bytes:
    """Send the status and headers of an error reply, and return its body."""
    body, status, headers = ctx.problem(error)
    headers |= {"Content-Length": str(len(body)), **extra}
    fields = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": status, "headers": fields})
    return body
