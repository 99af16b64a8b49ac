"""Build and send an HTTP request to an LLM provider, with a timeout and a size limit."""

import json
import os
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any

import anyio
import httpx
from pydantic import Field

from memhost.engines.llm.chat import BadReplyError, OutageError, ToolCall
from memhost.engines.llm.json_reply import json_object_in, parse_json
from memhost.engines.llm.providers import addresses
from memhost.engines.llm.providers.errors import failure_of, unreachable
from memhost.types.base import clean
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import ModelSettings

LARGEST_RESPONSE = 8 * 1024 * 1024
_CONNECT_SECONDS = 10
_ONLY_WITH_TOOLS = ("tool_choice", "parallel_tool_calls")

TokenCount = Annotated[int, Field(ge=0, le=10**9)]
"""A count that a provider reports. It is bounded, so that the stores can hold its sums."""


class ProviderHttp:
    def __init__(self, url: httpx.URL, settings: ModelSettings) -> None:
        self._url = url
        self._settings = settings
        # Loading the system's certificates takes 30 ms, so plain HTTP gets a context without any.
        is_tls = url.scheme == "https"
        trust = ssl.create_default_context() if is_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            self._http = httpx.AsyncClient(
                # A compressed body could outgrow the bound before it is measured.
                headers={"Content-Type": "application/json", "Accept-Encoding": "identity"},
                verify=trust,
                timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
                # Under the 5 s after which vLLM and llama.cpp close an idle connection.
                limits=httpx.Limits(max_connections=None, keepalive_expiry=4),
            )
        except (OSError, ValueError, ImportError, httpx.InvalidURL):
            message = "the proxy or certificates that the environment names cannot be used"
            raise MemhostError(Code.INVALID_CONFIGURATION, message) from None

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._http.aclose()

    def key(self) -> str:
        """Return the API key, or "". Errors omit the variable's name, which may be a pasted key."""
        if not self._settings.api_key_env:
            return ""
        key = os.environ.get(self._settings.api_key_env, "").strip()
        if not key:
            raise OutageError(
                "the variable that the model's `api_key_env` names is not set; "
                "set it and restart memhost"
            )
        if not (key.isascii() and key.isprintable()):
            raise OutageError(
                "the variable that the model's `api_key_env` names holds characters that no key "
                "has; set it again and restart memhost"
            )
        return key

    def key_headers(self) -> dict[str, str]:
        return addresses.key_headers(self._url, self.key())

    async def post(self, request: Mapping[str, Any], headers: Mapping[str, str]) -> Any:
        """Send a request. Return the reply's JSON with strings cleaned, or None if not JSON."""
        if self._http.is_closed:
            raise OutageError("the connection to the model is closed, as its host is stopping")
        content = clean(json.dumps(request, ensure_ascii=False, separators=(",", ":"))).encode()
        try:
            with anyio.fail_after(self._settings.timeout_seconds):
                response, body = await self._send(content, headers)
        except (httpx.HTTPError, OSError) as error:
            raise unreachable(error) from None
        if response.is_success and len(body) > LARGEST_RESPONSE:
            raise BadReplyError(f"the reply is larger than {LARGEST_RESPONSE // 2**20} MiB")
        text = body.decode("utf-8-sig", "replace")
        answer = None
        with suppress(ValueError):
            answer = parse_json(text)
        # A router that has sent its 200 early can report a failure only in the body.
        if not response.is_success or (isinstance(answer, dict) and answer.get("error")):
            raise failure_of(response, text if answer is None else answer)
        return answer

    async def _send(
        self, content: bytes, headers: Mapping[str, str]
    ) -> tuple[httpx.Response, bytearray]:
        body = bytearray()
        async with self._http.stream("POST", self._url, content=content, headers=headers) as reply:
            async for chunk in reply.aiter_bytes():
                body += chunk
                if len(body) > LARGEST_RESPONSE:
                    break
        return reply, body


def with_extra(request: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Add the `extra_body` setting. Providers refuse options for tools if there are no tools."""
    left_out = () if "tools" in request else _ONLY_WITH_TOOLS
    return merged(request, {name: value for name, value in extra.items() if name not in left_out})


def merged(own: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Merge objects by key and lists by item. In any other conflict, `own` wins."""
    result = dict(own)
    for name, value in extra.items():
        kept = result.setdefault(name, value)
        if name == "format":
            continue  # a mix of two schemas would be neither
        if isinstance(kept, dict) and isinstance(value, dict):
            result[name] = merged(kept, value)
        elif isinstance(kept, list) and isinstance(value, list):
            result[name] = [*kept, *(item for item in value if item not in kept)]
    return result


def never_blank(text: str) -> str:
    """Replace blank text. Providers refuse a blank message, even one from their own model."""
    return text if text.strip() else "(empty)"


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """Parse a call's arguments, or return {}. Servers fail any request with a broken past call."""
    with suppress(BadReplyError):
        return json_object_in(call.arguments)
    return {}


def narrowed(schema: Mapping[str, Any], takes: Callable[[str, Any], bool]) -> dict[str, Any]:
    """Move each schema keyword that the provider would refuse into the description."""
    if "$ref" in schema and "$defs" not in schema:
        return {"$ref": schema["$ref"]}  # OpenAI allows nothing beside it
    kept: dict[str, Any] = {}
    described = {}
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs"):
            kept[keyword] = {name: narrowed(part, takes) for name, part in value.items()}
        elif keyword in ("anyOf", "oneOf"):
            kept["anyOf"] = [narrowed(part, takes) for part in value]
        elif keyword == "items":
            kept[keyword] = narrowed(value, takes)
        elif takes(keyword, value):
            kept[keyword] = value
        else:
            described[keyword] = value
    if described:
        kept["description"] = f"{kept.get('description', '')} {json.dumps(described)}".lstrip()
    return kept
