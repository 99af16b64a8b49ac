"""Converts errors to and from RFC 9457 problem documents."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from memhost.types.base import Value
from memhost.types.diagnostics import Code, MemhostError

OBSERVATIONS_PATH = "/internal/runtime/memory/observations"
PROBLEM_TYPE = "application/problem+json"

STATUS = {
    Code.INVALID_REQUEST: 400,
    Code.UNAUTHENTICATED: 401,
    Code.PERMISSION_DENIED: 403,
    Code.UNAUTHORIZED_BINDING: 403,
    Code.NOT_FOUND: 404,
    Code.METHOD_NOT_ALLOWED: 405,
    Code.REQUEST_TIMEOUT: 408,
    Code.IDEMPOTENCY_CONFLICT: 409,
    Code.REVISION_CONFLICT: 409,
    Code.CONSOLIDATION_LOCK_CONFLICT: 409,
    Code.WORKSPACE_EXISTS: 409,
    Code.MODEL_REQUIRED: 409,
    Code.STALE_LEASE: 409,
    Code.TICKET_CLAIMED: 409,
    Code.STALE_CLAIM: 409,
    Code.INVALID_TRANSITION: 409,
    Code.QUOTA_EXCEEDED: 409,
    Code.OVERSIZED_OBSERVATION: 413,
    Code.OVERSIZED_REQUEST: 413,
    Code.LINT_FAILED: 422,
    Code.INVALID_SCHEMA: 422,
    Code.BACKLOG_FULL: 429,
    Code.ACTOR_CRASHED: 503,
    Code.STORE_UNAVAILABLE: 503,
    Code.GATEWAY_UNAVAILABLE: 503,
    Code.MODEL_UNAVAILABLE: 503,
}


class Problem(Value):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: Code
    retryable: bool
    retry_after_seconds: float | None
    correlation_id: str

    @classmethod
    def of(cls, error: MemhostError, correlation_id: str) -> "Problem":
        status = STATUS.get(error.code, 500)
        return cls(
            title=HTTPStatus(status).phrase,
            status=status,
            detail=error.message,
            code=error.code,
            retryable=error.retryable,
            retry_after_seconds=error.retry_after_seconds,
            correlation_id=correlation_id,
        )


def error_from(fields: Mapping[str, Any]) -> MemhostError:
    """Build an error from a problem or a diagnostic, even if only a newer gateway has its code."""
    code, message = fields["code"], str(fields.get("detail") or fields.get("message"))
    if code not in set(Code):
        code, message = Code.INTERNAL_ERROR, f"{code}: {message}"
    wait = fields.get("retry_after_seconds")
    return MemhostError(Code(code), message, None if wait is None else float(wait))
