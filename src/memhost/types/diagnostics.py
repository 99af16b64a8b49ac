"""Every failure is a `Diagnostic` with a stable code, raised as a `MemhostError`."""

import re
from enum import StrEnum

from pydantic import ValidationError

from memhost.types.base import Value

_MAX_ERRORS_SHOWN = 5
_MAX_ERRORS_READ = 100
_PLAIN_NAME = re.compile(r"[A-Za-z_*-]{1,24}[0-9]?|[0-9]{1,6}")  # a secret may be sent as a key


class Code(StrEnum):
    """The stable code of an error."""

    # The request is at fault.
    INVALID_REQUEST = "invalid_request"
    INVALID_CONFIGURATION = "invalid_configuration"
    OVERSIZED_OBSERVATION = "oversized_observation"
    OVERSIZED_REQUEST = "oversized_request"
    REQUEST_TIMEOUT = "request_timeout"
    METHOD_NOT_ALLOWED = "method_not_allowed"
    LINT_FAILED = "lint_failed"
    INVALID_SCHEMA = "invalid_schema"
    NOT_FOUND = "not_found"
    # The caller is not allowed.
    UNAUTHENTICATED = "unauthenticated"
    PERMISSION_DENIED = "permission_denied"
    UNAUTHORIZED_BINDING = "unauthorized_binding"
    NO_WORKSPACE = "no_workspace"
    # The request conflicts with an earlier one.
    DUPLICATE_OBSERVATION = "duplicate_observation"
    IDEMPOTENCY_CONFLICT = "idempotency_conflict"
    REVISION_CONFLICT = "revision_conflict"
    CONSOLIDATION_LOCK_CONFLICT = "consolidation_lock_conflict"
    WORKSPACE_EXISTS = "workspace_exists"
    STALE_LEASE = "stale_lease"
    TICKET_CLAIMED = "ticket_claimed"
    STALE_CLAIM = "stale_claim"
    INVALID_TRANSITION = "invalid_transition"
    # The host cannot serve it, temporarily or permanently.
    QUOTA_EXCEEDED = "quota_exceeded"
    BACKLOG_FULL = "backlog_full"
    ACTOR_CRASHED = "actor_crashed"
    STORE_UNAVAILABLE = "store_unavailable"
    STORE_UNREADABLE = "store_unreadable"
    GATEWAY_UNAVAILABLE = "gateway_unavailable"
    MODEL_UNAVAILABLE = "model_unavailable"
    MODEL_REQUIRED = "model_required"
    UNSUPPORTED_OPERATION = "unsupported_operation"
    HOST_CLOSED = "host_closed"
    INTERNAL_ERROR = "internal_error"
    # An engine or a Worker failed.
    INVALID_EXTRACTED_PAYLOAD = "invalid_extracted_payload"
    WORKER_FAILED = "worker_failed"


_RETRYABLE = {
    Code.BACKLOG_FULL,
    Code.ACTOR_CRASHED,
    Code.STORE_UNAVAILABLE,
    Code.GATEWAY_UNAVAILABLE,
    Code.MODEL_UNAVAILABLE,
    Code.REQUEST_TIMEOUT,
    Code.CONSOLIDATION_LOCK_CONFLICT,
}


class Diagnostic(Value):
    """An error as a value, for replies that report it without raising."""

    code: Code
    message: str
    retryable: bool = False
    """Whether the same request, unchanged, may succeed later."""
    retry_after_seconds: float | None = None


class MemhostError(Exception):
    """The one exception that memhost raises. Branch on `code` and `retryable`."""

    def __init__(self, code: Code, message: str, retry_after_seconds: float | None = None) -> None:
        super().__init__(code, message, retry_after_seconds)
        self.code = code
        self.message = message
        self.retryable = code in _RETRYABLE
        self.retry_after_seconds = retry_after_seconds

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    @classmethod
    def of(cls, diagnostic: Diagnostic) -> "MemhostError":
        """Return the exception for a diagnostic."""
        error = cls(diagnostic.code, diagnostic.message, diagnostic.retry_after_seconds)
        if "retryable" in diagnostic.model_fields_set and not diagnostic.retryable:
            error.retryable = False
        return error

    @property
    def diagnostic(self) -> Diagnostic:
        """The error as a value, as receipts and replies carry it."""
        return Diagnostic(
            code=self.code,
            message=self.message,
            retryable=self.retryable,
            retry_after_seconds=self.retry_after_seconds,
        )


def host_closed() -> MemhostError:
    return MemhostError(Code.HOST_CLOSED, "the host has shut down")


def explain(error: ValidationError) -> str:
    """Name the fields at fault, without their values: those have not been redacted."""
    if error.error_count() > _MAX_ERRORS_READ:
        return f"{error.error_count()} fields are unknown or wrong"
    problems = []
    for problem in error.errors(include_input=False)[:_MAX_ERRORS_SHOWN]:
        field = ".".join(
            str(part) if _PLAIN_NAME.fullmatch(str(part)) else "?" for part in problem["loc"]
        )
        reason = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            reason = "unknown field"
        problems.append(f"{field}: {reason}" if field else reason)
    return "; ".join(problems)


def lease_conflict(retry_after_seconds: float | None = None) -> MemhostError:
    message = "another caller holds the staging lease; retry, or pass `wait_seconds`"
    return MemhostError(Code.CONSOLIDATION_LOCK_CONFLICT, message, retry_after_seconds)
