"""Calls a gateway with urllib. Loading httpx and Trio would take longer than the request."""

import json
import ssl
from collections.abc import Callable
from functools import partial
from http.client import HTTPException
from typing import TypeVar
from urllib import request as http
from urllib.parse import quote

from memhost.host.routing import Endpoint
from memhost.interop.hooks.events import HookError
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.http_errors import error_from
from memhost.types.recall import ContextRequest, MemoryContext

Reply = TypeVar("Reply")


def fetch_context(
    endpoint: Endpoint, workspace_id: str, request: ContextRequest, session_id: str | None
) -> MemoryContext:
    """Fetch a context from a gateway. No error message includes its URL or the token."""
    path = f"workspaces/{workspace_id}/recall.context"
    parse = partial(MemoryContext.model_validate_json, extra="ignore")
    while True:
        try:
            body = request.model_dump_json(exclude_defaults=True)
            return post(endpoint, path, body, parse, session_id)
        except MemhostError as error:
            refused = [
                name for name in _refused_fields(error) if getattr(request, name) is not None
            ]
            if not refused:
                raise
            request = request.model_copy(update=dict.fromkeys(refused))


def _refused_fields(error: MemhostError) -> list[str]:
    """Return the fields of a context's request that it can do without after this error."""
    if error.code == Code.UNAUTHORIZED_BINDING:
        return ["person"]  # the token's own author then applies
    if error.code != Code.INVALID_REQUEST:
        return []
    # An older gateway knows neither, and has no personal records to leave out.
    return ["given", "person"] if "person: unknown field" in error.message else ["given"]


def post(
    endpoint: Endpoint,
    path: str,
    text: str,
    parse: Callable[[bytes], Reply],
    session_id: str | None = None,
) -> Reply:
    """Post JSON to a path under `/v1`. Raises `MemhostError` for a refusal, or else `HookError`."""
    headers = {"Authorization": f"Bearer {endpoint.token}", "Content-Type": "application/json"}
    if session_id:
        headers["Memhost-Session"] = quote(session_id)
    posted = http.Request(f"{endpoint.url.rstrip('/')}/v1/{path}", text.encode(), headers)
    try:
        with _opener(endpoint, secure=posted.type == "https").open(posted) as response:
            status, body = response.status, response.read()
    except (OSError, HTTPException):
        message = "the gateway cannot be reached; check its URL and `ca_file`, and that it runs"
        raise HookError(message) from None
    try:
        if status == 200:
            return parse(body)
        raise error_from(json.loads(body))
    except (ValueError, TypeError, LookupError):
        message = f"got HTTP {status} with a body that is not memhost's"
        raise HookError(f"{message}; check the URL and any proxy") from None


def _opener(endpoint: Endpoint, *, secure: bool) -> http.OpenerDirector:
    """Build an opener that follows no redirect, because a redirect would carry the token along."""
    trust = ssl.create_default_context(cafile=endpoint.ca_file) if secure else None
    opener = http.OpenerDirector()
    opener.add_handler(http.ProxyHandler())
    opener.add_handler(http.HTTPHandler())
    if trust:
        opener.add_handler(http.HTTPSHandler(context=trust))
    return opener
