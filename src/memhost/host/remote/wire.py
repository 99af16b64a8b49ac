"""One JSON exchange with a gateway, with its retries. No failure names the gateway or the token."""

import json
import ssl
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import anyio
import httpx

from memhost.client.delivery import back_off
from memhost.host.backends import Endpoint
from memhost.model.diagnostics import Code, MemhostError, host_closed
from memhost.model.problems import error_from
from memhost.model.settings import RemoteSettings

_CONNECT_SECONDS = 5
_LONGEST_PAUSE = 30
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


class Wire:
    def __init__(self, endpoint: Endpoint, settings: RemoteSettings) -> None:
        self._settings = settings
        try:
            self._http = httpx.AsyncClient(
                base_url=endpoint.url,
                headers={
                    "Authorization": f"Bearer {endpoint.token}",
                    "Content-Type": "application/json",
                },
                verify=ssl.create_default_context(cafile=endpoint.ca_file),
                # Under the gateway's own idle limit, so that it never closes one as it is reused.
                limits=httpx.Limits(max_connections=None, keepalive_expiry=4),
            )
        except (OSError, httpx.InvalidURL):
            message = "a gateway's URL or `ca_file` cannot be used"
            raise MemhostError(Code.INVALID_CONFIGURATION, message) from None
        self._closed = False

    async def aclose(self) -> None:
        self._closed = True
        with anyio.CancelScope(shield=True):
            await self._http.aclose()

    async def post(
        self, path: str, body: bytes, headers: Mapping[str, str] | None = None, slow_by: float = 0
    ) -> Any:
        """The body must be safe to send twice: a read, or a write with its idempotency key."""
        for failures in range(self._settings.attempts - 1):
            try:
                return await self.post_once(path, body, headers, slow_by)
            except MemhostError as error:
                # Whether to wait for a lease is the caller's choice.
                worth_it = error.retryable and error.code != Code.CONSOLIDATION_LOCK_CONFLICT
                if not worth_it or (error.retry_after_seconds or 0) > _LONGEST_PAUSE:
                    raise
                await anyio.sleep(back_off(failures, error.retry_after_seconds))
        return await self.post_once(path, body, headers, slow_by)

    async def post_once(
        self, path: str, body: bytes, headers: Mapping[str, str] | None = None, slow_by: float = 0
    ) -> Any:
        if self._closed:
            raise host_closed()
        connecting = httpx.Timeout(None, connect=_CONNECT_SECONDS)
        try:
            with anyio.fail_after(self._settings.timeout_seconds + slow_by):
                response = await self._http.post(
                    path, content=body, headers=headers, timeout=connecting
                )
        except (httpx.HTTPError, OSError) as error:
            raise _unreachable(error) from None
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
    message = f"the gateway's address answered HTTP {response.status_code}, but not as memhost does"
    return MemhostError(code, message, int(wait) if wait.isdecimal() else None)
