"""Sends one request to a gateway, with retries. Errors never name its URL or the token."""

import errno
import json
import os
import ssl
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import IO, Any

import anyio
import httpx

from memhost.client.batcher import back_off
from memhost.host.routing import Endpoint
from memhost.types.diagnostics import Code, MemhostError, host_closed
from memhost.types.http_errors import error_from
from memhost.types.import_export import BACKUP_TYPE
from memhost.types.settings import RemoteSettings

# Below the gateway's idle timeout, so that it never closes a connection just as it is reused.
IDLE_SECONDS = 4
_CONNECT_SECONDS = 5
_MAX_RETRY_AFTER = 30
# The caller's `wait_seconds` has already said how long to wait for these.
_NOT_RETRIED = (Code.CONSOLIDATION_LOCK_CONFLICT, Code.MODEL_UNAVAILABLE)
_CHUNK = 256 * 1024
# What a proxy in front of the gateway may answer by itself.
_PROXY_CODES = {
    401: Code.UNAUTHENTICATED,
    403: Code.PERMISSION_DENIED,
    404: Code.NOT_FOUND,
    408: Code.REQUEST_TIMEOUT,
    413: Code.OVERSIZED_REQUEST,
    429: Code.BACKLOG_FULL,
    **dict.fromkeys((500, 502, 503, 504), Code.GATEWAY_UNAVAILABLE),
}


class ClientPool:
    """Keeps each connection in an httpx client of its own.

    For every request, httpx's pool does work that grows with the square of its connections. With a
    hundred Workers that call at once, that would be most of what a Runtime does.
    """

    def __init__(self, new_client: Callable[[], httpx.AsyncClient]) -> None:
        self._new_client = new_client
        first = new_client()  # a URL that cannot be used fails now
        self._all = {first}
        self._idle = deque([(anyio.current_time(), first)])

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[httpx.AsyncClient]:
        """Lend the most recently used client, so that spare ones go idle and are closed."""
        client = self._idle.pop()[1] if self._idle else self._new_client()
        self._all.add(client)
        try:
            yield client
        finally:
            self._idle.append((now := anyio.current_time(), client))
            while self._idle and now - self._idle[0][0] > IDLE_SECONDS:
                await self._close(self._idle.popleft()[1])

    async def aclose(self) -> None:
        for client in list(self._all):
            await self._close(client)

    async def _close(self, client: httpx.AsyncClient) -> None:
        self._all.discard(client)
        with anyio.CancelScope(shield=True):
            await client.aclose()


class HttpClient:
    def __init__(self, endpoint: Endpoint, settings: RemoteSettings) -> None:
        self._settings = settings
        try:
            new_client = partial(
                httpx.AsyncClient,
                base_url=endpoint.url,
                headers={
                    "Authorization": f"Bearer {endpoint.token}",
                    "Content-Type": "application/json",
                },
                verify=_trust_for(endpoint),
                timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
                limits=httpx.Limits(keepalive_expiry=IDLE_SECONDS),
            )
            self._pool = ClientPool(new_client)
        except (OSError, httpx.InvalidURL):
            message = "a gateway's URL or `ca_file` cannot be used"
            raise MemhostError(Code.INVALID_CONFIGURATION, message) from None
        self._closed = False

    async def aclose(self) -> None:
        self._closed = True
        await self._pool.aclose()

    async def post(
        self,
        path: str,
        body: bytes,
        headers: Mapping[str, str] | None = None,
        extra_seconds: float = 0,
        failed: list[MemhostError] | None = None,
    ) -> Any:
        """Post with retries, which must be safe. Add each error that is retried to `failed`."""
        for failures in range(self._settings.attempts - 1):
            try:
                return await self.post_once(path, body, headers, extra_seconds)
            except MemhostError as error:
                retries = error.retryable and error.code not in _NOT_RETRIED
                if not retries or (error.retry_after_seconds or 0) > _MAX_RETRY_AFTER:
                    raise
                if failed is not None:
                    failed.append(error)
                await anyio.sleep(back_off(failures, error.retry_after_seconds))
        return await self.post_once(path, body, headers, extra_seconds)

    async def post_once(
        self,
        path: str,
        body: bytes,
        headers: Mapping[str, str] | None = None,
        extra_seconds: float = 0,
    ) -> Any:
        async with self._connection(extra_seconds) as http:
            response = await http.post(path, content=body, headers=headers)
        return _parse_reply(response)

    async def download(self, path: str, file: IO[bytes], extra_seconds: float) -> None:
        async with self._connection(extra_seconds) as http, http.stream("GET", path) as response:
            if not response.is_success or response.headers.get("Content-Type") != BACKUP_TYPE:
                await response.aread()
                _parse_reply(response)
                raise _not_from_memhost(response)
            async for chunk in response.aiter_bytes(_CHUNK):
                await anyio.wrap_file(file).write(chunk)

    async def upload(self, path: str, file: IO[bytes], extra_seconds: float) -> Any:
        async def chunks() -> AsyncGenerator[bytes]:
            while chunk := await anyio.wrap_file(file).read(_CHUNK):
                yield chunk

        headers = {
            "Content-Type": BACKUP_TYPE,
            "Content-Length": str(os.fstat(file.fileno()).st_size),
        }
        async with self._connection(extra_seconds) as http, aclosing(chunks()) as body:
            response = await http.put(path, content=body, headers=headers)
        return _parse_reply(response)

    @asynccontextmanager
    async def _connection(self, extra_seconds: float) -> AsyncIterator[httpx.AsyncClient]:
        if self._closed:
            raise host_closed()
        try:
            async with self._pool.borrow() as http:
                with anyio.fail_after(self._settings.timeout_seconds + extra_seconds):
                    yield http
        except (httpx.HTTPError, OSError) as error:
            if getattr(error, "errno", None) == errno.ENOSPC:  # the local disk is full
                raise
            raise _unreachable(error) from None


def _trust_for(endpoint: Endpoint) -> ssl.SSLContext:
    """Load certificates only for HTTPS, since the system's take 30 ms."""
    if endpoint.ca_file or httpx.URL(endpoint.url).scheme == "https":
        return ssl.create_default_context(cafile=endpoint.ca_file)
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _parse_reply(response: httpx.Response) -> Any:
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        if response.is_success:
            return json.loads(response.content)
        raise error_from(json.loads(response.content))
    raise _not_from_memhost(response)


def _unreachable(error: Exception) -> MemhostError:
    root: BaseException | None = error
    while root and not isinstance(root, ssl.SSLCertVerificationError):
        root = root.__cause__ or root.__context__
    if root:
        message = "the gateway's certificate is not trusted; name its authority in `ca_file`"
        return MemhostError(Code.INVALID_CONFIGURATION, message)
    if isinstance(error, TimeoutError | httpx.TimeoutException):
        cause = "did not answer in time"
    elif isinstance(error, httpx.ConnectError):
        cause = "cannot be reached; check its URL, and that it is running"
    else:
        cause = "broke off the connection"
    return MemhostError(Code.GATEWAY_UNAVAILABLE, f"the gateway {cause}")


def _not_from_memhost(response: httpx.Response) -> MemhostError:
    code = _PROXY_CODES.get(response.status_code, Code.INVALID_CONFIGURATION)
    wait = response.headers.get("Retry-After", "")[:6]
    status = response.status_code
    message = f"got HTTP {status} with a body that is not memhost's; check the URL and any proxy"
    return MemhostError(code, message, int(wait) if wait.isdecimal() else None)
