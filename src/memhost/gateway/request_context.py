"""The state of one request, its error replies, and its log line."""

import json
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import IO

from memhost.types.base import check_workspace_id, new_id
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Token
from memhost.types.http_errors import PROBLEM_TYPE, Problem
from memhost.types.observations import Receipt

logger = logging.getLogger("memhost.gateway")

SCOPE_KEY = "memhost.request"  # where the ASGI scope holds the `RequestContext`


@dataclass
class RequestContext:
    """One request. Its log line is built from these fields alone, so it holds no user content."""

    correlation_id: str = field(default_factory=lambda: new_id("req"))
    secret: str = field(default="", repr=False)
    token: Token | None = None
    route: str | None = None
    workspace_id: str | None = None
    status: int | None = None
    code: str | None = None
    body_bytes: int = 0
    read_upload: Callable[[IO[bytes]], Awaitable[None]] | None = None
    exits: ExitStack = field(default_factory=ExitStack)  # closed after the reply is sent

    def rejected(self, error: MemhostError) -> Receipt:
        return Receipt.rejecting(to_remote_error(error), self.correlation_id)

    def problem(self, error: MemhostError) -> tuple[bytes, int, dict[str, str]]:
        """Note the error for the log, and return the body, status and headers of its reply."""
        self.code = error.code
        document = Problem.of(to_remote_error(error), self.correlation_id)
        headers = {"Content-Type": PROBLEM_TYPE}
        if error.retry_after_seconds is not None:
            headers["Retry-After"] = str(math.ceil(error.retry_after_seconds))
        if error.code == Code.UNAUTHENTICATED:
            headers["WWW-Authenticate"] = "Bearer"
        return document.model_dump_json().encode(), document.status, headers

    def log(self, seconds: float) -> None:
        if logger.isEnabledFor(logging.INFO):
            fields = {
                "correlation_id": self.correlation_id,
                "route": self.route,
                "workspace_id": self.workspace_id,
                "token_id": self.token and self.token.token_id,
                "runtime_id": self.token and self.token.runtime_id,
                "status": self.status,
                "code": self.code,
                "ms": round(seconds * 1000, 1),
            }
            logger.info("request", extra={"fields": fields})

    def set_workspace(self, workspace_id: str) -> str:
        """Check a workspace id from the URL, note it for the log, and return it."""
        try:
            self.workspace_id = check_workspace_id(workspace_id)
        except ValueError as error:
            raise MemhostError(Code.INVALID_REQUEST, str(error)) from None
        return workspace_id


def to_remote_error(error: MemhostError) -> MemhostError:
    """Make `host_closed` retryable: a remote caller can expect the gateway to come back."""
    if error.code == Code.HOST_CLOSED:
        return MemhostError(Code.GATEWAY_UNAVAILABLE, "the gateway is shutting down")
    return error


class JsonFormatter(logging.Formatter):
    """Writes JSON lines. It logs only an exception's type, as its text may hold anything."""

    def __init__(self, **fields: object) -> None:
        """`fields` are added to every line."""
        super().__init__()
        self._fields = fields

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created)),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **self._fields,
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[0]:
            line["exception"] = record.exc_info[0].__name__
        return json.dumps({name: value for name, value in line.items() if value is not None})
