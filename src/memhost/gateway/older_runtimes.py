"""Keep replies readable for Runtimes that know no proposals, and refuse an unknown status."""

from typing import Any

from quart import request

from memhost.types.base import Page
from memhost.types.provenance import Why
from memhost.types.records import RecordHead


def readable(reply: Any) -> Any:
    """Every Runtime sends `Memhost-Reach`, and those that know proposals `Memhost-Trusted`."""
    is_older = "Memhost-Reach" in request.headers and "Memhost-Trusted" not in request.headers
    return _without_proposals(reply) if is_older else reply


def _without_proposals(reply: Any) -> Any:
    """Show a proposal as `resolved`, which such a Runtime takes as not in force."""
    match reply:
        case RecordHead(status="proposed"):
            return reply.model_copy(update={"status": "resolved"})
        case Why():
            return reply.model_copy(update={"record": _without_proposals(reply.record)})
        case Page():
            return reply.model_copy(update={"items": [*map(_without_proposals, reply.items)]})
    return reply
