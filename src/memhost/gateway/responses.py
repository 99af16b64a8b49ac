"""How a reply looks on the wire."""

import math
from typing import Any

from pydantic_core import to_json
from quart import Response

from memhost.gateway.request_context import RequestContext
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.http_errors import PROBLEM_TYPE, Problem
from memhost.types.observations import Receipt


def to_remote_error(error: MemhostError) -> MemhostError:
    """To a remote caller, a host that stops is one that will be back."""
    if error.code == Code.HOST_CLOSED:
        return MemhostError(Code.GATEWAY_UNAVAILABLE, "the gateway is shutting down")
    return error


def rejected(visit: RequestContext, error: MemhostError) -> Receipt:
    return Receipt.rejecting(to_remote_error(error), visit.correlation_id)


def problem(error: MemhostError, correlation_id: str) -> tuple[bytes, int, dict[str, str]]:
    """Body, status and headers."""
    document = Problem.of(to_remote_error(error), correlation_id)
    headers = {"Content-Type": PROBLEM_TYPE}
    if error.retry_after_seconds is not None:
        headers["Retry-After"] = str(math.ceil(error.retry_after_seconds))
    if error.code == Code.UNAUTHENTICATED:
        headers["WWW-Authenticate"] = "Bearer"
    return document.model_dump_json().encode(), document.status, headers


def as_json(value: Any, status: int = 200) -> Response:
    return Response(to_json(value), status, content_type="application/json")
