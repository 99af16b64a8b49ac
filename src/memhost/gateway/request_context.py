"""What is known of one request, and the log line that it leaves."""

import json
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import IO

from memhost.types.ids import new_id
from memhost.types.tokens import Token

logger = logging.getLogger("memhost.gateway")


@dataclass
class RequestContext:
    """One request. Its log line is made from this alone, so it can hold no content."""

    correlation_id: str = field(default_factory=lambda: new_id("req"))
    secret: str = field(default="", repr=False)
    token: Token | None = None
    route: str | None = None
    workspace_id: str | None = None
    status: int | None = None
    code: str | None = None
    body_bytes: int = 0
    read_upload: Callable[[IO[bytes]], Awaitable[None]] | None = None
    exits: ExitStack = field(default_factory=ExitStack)
    """What to close once the reply has been sent."""


def log(visit: RequestContext, seconds: float) -> None:
    if logger.isEnabledFor(logging.INFO):
        token = visit.token
        fields = {
            "correlation_id": visit.correlation_id,
            "route": visit.route,
            "workspace_id": visit.workspace_id,
            "token_id": token and token.token_id,
            "runtime_id": token and token.runtime_id,
            "status": visit.status,
            "code": visit.code,
            "ms": round(seconds * 1000, 1),
        }
        logger.info("request", extra={"fields": fields})


class JsonFormatter(logging.Formatter):
    """An exception's text may hold anything, so only its type is written."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created)),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[0]:
            line["exception"] = record.exc_info[0].__name__
        return json.dumps({name: value for name, value in line.items() if value is not None})
