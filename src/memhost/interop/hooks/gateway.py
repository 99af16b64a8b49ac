"""Fetches a context with urllib. Loading httpx and Trio would take longer than the request."""

import json
import ssl
from http.client import HTTPException
from urllib import request as http
from urllib.parse import quote

from memhost.host.routing import Endpoint
from memhost.interop.hooks.events import HookError
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.http_errors import error_from
from memhost.types.recall import ContextRequest, MemoryContext


def fetch_context(
    endpoint: Endpoint, workspace_id: str, request: ContextRequest, session_id: str | None
) -> MemoryContext:
    """Fetch a context from a gateway. No error message includes its URL or the token."""
    try:
        return _post(endpoint, workspace_id, request, session_id)
    except MemhostError as error:
        if error.code != Code.INVALID_REQUEST:
            raise
    # An older gateway does not know `given`.
    return _post(endpoint, workspace_id, request.model_copy(update={"given": None}), session_id)


def _post(
    endpoint: Endpoint, workspace_id: str, request: ContextRequest, session_id: str | None
) -> MemoryContext:
    headers = {"Authorization": f"Bearer {endpoint.token}", "Content-Type": "application/json"}
    if session_id:
        headers["Memhost-Session"] = quote(session_id)
    url = f"{endpoint.url.rstrip('/')}/v1/workspaces/{workspace_id}/recall.context"
    posted = http.Request(url, request.model_dump_json(exclude_defaults=True).encode(), headers)
    try:
        with _opener(endpoint, secure=posted.type == "https").open(posted) as response:
            status, body = response.status, response.read()
    except (OSError, HTTPException):
        message = "the gateway cannot be reached; check its URL and `ca_file`, and that it runs"
        raise HookError(message) from None
    try:
        if status == 200:
            return MemoryContext.model_validate_json(body, extra="ignore")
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
