"""Parses the JSON body and the headers of the current request."""

import json
from typing import Any, cast
from urllib.parse import unquote

from pydantic import TypeAdapter, ValidationError
from quart import request

from memhost.gateway.authorization import CallerHeaders
from memhost.gateway.request_context import SCOPE_KEY, RequestContext
from memhost.types.base import Name, WorkspacePattern
from memhost.types.diagnostics import Code, MemhostError

MAX_VALUES = 120_000
"""More than the fullest batch holds. Once parsed, a tiny value takes fifty times its bytes."""
_NAME = TypeAdapter[str](Name)
_PATTERNS = TypeAdapter[tuple[str, ...]](tuple[WorkspacePattern, ...])


def current_context() -> RequestContext:
    return cast(RequestContext, cast(dict[str, Any], request.scope)[SCOPE_KEY])


async def json_body() -> Any:
    """Return the parsed body. An empty body counts as an empty object."""
    body = cast(bytes, await request.get_data())
    if len(body) > MAX_VALUES and _count_values(body) > MAX_VALUES:
        raise MemhostError(Code.INVALID_REQUEST, f"a body may hold {MAX_VALUES} JSON values")
    try:
        return json.loads(body.decode("utf-8-sig") or "{}")
    except UnicodeDecodeError:
        cause = "is not UTF-8"
    except json.JSONDecodeError as error:
        cause = f"is not valid JSON: {error}"
    except (RecursionError, ValueError):
        cause = "is nested too deeply or has a huge number"
    raise MemhostError(Code.INVALID_REQUEST, f"the body {cause}")


def _count_values(body: bytes) -> int:
    """Estimate the number of JSON values without parsing them."""
    plain = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    if (quotes := plain.count(b'"')) > 4 * MAX_VALUES:  # a key and a string for each
        return quotes
    between_strings = b"".join(plain.split(b'"')[::2])
    return between_strings.count(b",") + between_strings.count(b"[")


def _name_in(header: str) -> str | None:
    if not (value := request.headers.get(header)):
        return None
    try:
        return _NAME.validate_python(unquote(value))
    except ValidationError:
        raise MemhostError(Code.INVALID_REQUEST, f"{header} has at most 200 characters") from None


def caller_headers() -> CallerHeaders:
    try:
        reach = [one.strip() for one in (request.headers.get("Memhost-Reach") or "*").split(",")]
        patterns = _PATTERNS.validate_python(reach)
    except ValidationError:
        message = "Memhost-Reach holds workspace ids or prefixes such as team-*, between commas"
        raise MemhostError(Code.INVALID_REQUEST, message) from None
    trusted = request.headers.get("Memhost-Trusted", "true").lower()
    if trusted not in ("true", "false"):
        raise MemhostError(Code.INVALID_REQUEST, "Memhost-Trusted is true or false")
    names = _name_in("Memhost-Worker"), _name_in("Memhost-Session")
    return CallerHeaders(*names, patterns, trusted == "true", _name_in("Memhost-Author"))


def with_idempotency_key(fields: Any) -> Any:
    """Copy the `Idempotency-Key` header into the fields. A key in the body, being finer, wins."""
    key = request.headers.get("Idempotency-Key")
    return {"idempotency_key": key} | fields if key and isinstance(fields, dict) else fields
