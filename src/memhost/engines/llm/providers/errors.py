"""Classify a failed LLM request as an outage, a context overflow or a bad prompt.

The status is not enough: llama.cpp reports an overflow or a garbled tool call as 500, and Anthropic
an empty account as 400. By status, the first would be retried forever and the second would set good
observations aside. So the provider's text is matched, but never repeated.
"""

import math
import re
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from memhost.engines.llm.chat import BadReplyError, ContextOverflowError, OutageError, RejectedError

_MAX_WAIT = 3600
# Read only the start of an error: the cause comes first, and later text may quote the prompt.
_READ = 400


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.IGNORECASE)


_GARBLED = _any_of(
    "failed to parse (tool call|input at)",  # llama.cpp
    "output (that )?does not match the expected",  # llama.cpp
    "error parsing tool call",  # Ollama
    "tool_use_failed|json_validate_failed",
)
_FILTERED = _any_of(
    "content_filter|content_policy|content filtering|invalid_prompt|bio_policy",
    "ResponsibleAIPolicyViolation|content management policy",  # Azure
)
_FILTER = "the provider's content filter stopped this prompt or its reply"
_OVERFLOW = _any_of(
    "context_length_exceeded|string_above_max_length",  # OpenAI
    "request too large",  # OpenAI's 429 for more than a whole minute's allowance
    "(prompt|input) (is )?too (long|large)",  # Anthropic, Ollama
    "exceed_context_size|context size has been exceeded",  # llama.cpp
    "maximum (context|model|prompt) length|max_model_len",  # vLLM
    "max_tokens must be at least 1, got -",  # vLLM, when the prompt leaves no room
    "no user query found in messages",  # Ollama, after dropping the message to make room
    r"(exceed|longer than|greater than).{0,40}context (length|limit|size|window)",
    "context (length|size|window) is only",
    "input token count.{0,40}exceeds",
)
_CREDIT = _any_of(
    "insufficient_quota|billing_(error|not_active|hard_limit)",
    "credit balance|api usage limits",
    "billing hard limit|enable billing|insufficient (balance|credit|funds)|arrearage",
)
_NO_CREDIT = "the model's account is out of credit or quota; add some, or raise its limit"
_NO_KEY = "the model's provider refuses the key; check `api_key_env` and the variable that it names"
_NO_MODEL = "the provider has no such model or route; check the model's `name` and `base_url`"
_OLD_LIMIT = _any_of("use 'max_completion_tokens' instead")
_NEEDS_RESPONSES = _any_of(
    r"(use|only supported in) (the )?/?(v1/responses|responses api)",
    "chatCompletion operation does not work with the specified model",  # Azure
)
_RESPONSES_SCOPE = _any_of(r"missing scopes?:.{0,80}api\.responses")
_NO_ENCRYPTION = _any_of("encrypted content is not supported")
_CLOSED = "(has |been |is |was )*(disabled|deactivated|suspended|revoked|expired|not active)"
_UNSUPPORTED = "(not support|unsupported|not enabled|unavailable)"
_SCHEMA = "(response_format|text.format|json_schema|output_config|output format|structured output)"
_SET_UP = [
    (
        _any_of(
            "api key not (valid|found)|(invalid|incorrect|a valid).api.key",
            f"(api.|this )key.{_CLOSED}",
            "missing (or invalid )?authorization header",
        ),
        _NO_KEY,
    ),
    (
        _any_of(
            f"(organi[sz]ation|account|project|workspace|subscription).{_CLOSED}",
            "organi[sz]ation.(must be verified|restricted)|access.terminated",
        ),
        "the model's account or organization is disabled or restricted; see the provider's console",
    ),
    (
        _any_of(
            "(location|region|country|territory),? (is )?not supported|unsupported.(countr|region)",
            "not available in your (country|region)|data_residency_mismatch",
        ),
        "the model's provider does not serve this region; check the account and `base_url`",
    ),
    (
        _any_of("only for api.versions|api.version (is )?not supported|unsupported api.version"),
        "the `api-version` in the model's `base_url` is too old or unknown; use a newer one",
    ),
    (_any_of("model_not_found|invalid model|not a valid model"), _NO_MODEL),
    (
        _any_of("max_(completion_|output_)?tokens.{0,80}(too large|maximum|less than|valid range)"),
        "the model cannot write as much as `reply_tokens` asks; lower it",
    ),
    (
        _any_of(f"{_UNSUPPORTED}.{{0,20}}(tool|function)", "--jinja|--enable-auto-tool-choice"),
        "the model or its server takes no tool calls; choose a model that does, or start vLLM "
        "with --enable-auto-tool-choice and --tool-call-parser, or llama-server with --jinja",
    ),
    (
        _any_of(
            f"{_SCHEMA}.{{0,80}}{_UNSUPPORTED}|{_UNSUPPORTED}.{{0,40}}{_SCHEMA}",
            "invalid schema|schema conversion failed|failed to parse grammar",
            "output_config(?!.effort)",
        ),
        "the model or its server takes no such JSON schema; choose a model with structured "
        "output, or update the server",
    ),
    (
        _any_of(
            "unsupported.(parameter|value)|unknown.(parameter|field)|unrecognized request",
            "extra inputs are not permitted|extra_forbidden|system role not supported",
            "invalid json payload received. unknown name",  # Gemini
            "not a chat model|does not support chat|provide a chat template",
        ),
        "the model or its server refuses a part of every request; choose a chat model, "
        "and check `provider` and `extra_body`",
    ),
]
_BY_STATUS = {
    401: _NO_KEY,
    402: _NO_CREDIT,
    403: "the key may not use this model; check its permissions, and the model's `name`",
    429: "the model's provider limits the rate of calls; if that lasts, lower `concurrent_calls`",
}


class RenamedLimitError(OutageError):
    """The model takes `max_completion_tokens`, and was sent `max_tokens`."""


class NeedsResponsesError(OutageError):
    """The model takes this request only on the Responses API."""


class NoEncryptedReasoningError(OutageError):
    """The model does not reason, and refuses a request for its encrypted reasoning."""


class NoRouteError(OutageError):
    """The server has no such route or model."""


class DeniedError(OutageError):
    """The provider refuses the key, or the key lacks a permission."""


def failure_of(response: httpx.Response, body: Any) -> Exception:
    error = _error_in(body)
    status = response.status_code
    if response.is_success:
        code = 429 if error.get("code") == "rate_limit_exceeded" else error.get("code")
        status = code if isinstance(code, int) and 400 <= code < 600 else 500
    said = " ".join(str(error.get(part) or "")[:_READ] for part in ("code", "type", "message"))
    wait = _retry_after(response.headers)
    if status == 413:
        return _overflow()
    if status in (400, 404) and _NEEDS_RESPONSES.search(said):
        return NeedsResponsesError(
            "the model refuses this API; check its `name`, `provider` and `base_url`"
        )
    if status == 404:
        return NoRouteError(_NO_MODEL, wait)
    if status in (400, 422, 429, 500) and (failure := _from_message(said, status, wait)):
        return failure
    # A 400 that is not JSON, as from plain HTTP sent to a TLS port, does not come from a model.
    if status in (400, 422) and not isinstance(body, str):
        return RejectedError(f"the provider refused this prompt with HTTP {status}")
    return _from_status(status, said, wait)


def _from_status(status: int, said: str, wait: float | None) -> OutageError:
    if status in (401, 403):
        if _RESPONSES_SCOPE.search(said):
            return responses_denied()
        return DeniedError(_BY_STATUS[status], wait)
    if status in _BY_STATUS:
        return OutageError(_BY_STATUS[status], wait)
    if status in (408, 409) or status >= 500:
        cause = f"the model's provider is busy or failing (HTTP {status}); if that lasts, check it"
        unexplained = status == 500 and wait is None
        return OutageError(
            cause, wait, may_be_billed=status in (504, 524), may_be_the_prompt=unexplained
        )
    if 300 <= status < 400:
        return OutageError("the model's `base_url` redirects; set it to the redirect's target")
    return not_this_protocol(status)


def _from_message(said: str, status: int, wait: float | None) -> Exception | None:
    if _GARBLED.search(said):  # first, because this error quotes arbitrary model output
        return garbled()
    if _CREDIT.search(said):
        return OutageError(_NO_CREDIT, wait)
    if _OVERFLOW.search(said):
        return _overflow()
    if _FILTERED.search(said):
        return RejectedError(_FILTER)
    if _NO_ENCRYPTION.search(said):
        return NoEncryptedReasoningError("the model refuses `include`; check `extra_body`")
    if _OLD_LIMIT.search(said):
        return RenamedLimitError("the model refuses `max_tokens`; check `provider`")
    causes = (cause for phrases, cause in _SET_UP if status != 429 and phrases.search(said))
    return next((OutageError(cause, wait) for cause in causes), None)


def _error_in(body: Any) -> dict[str, Any]:
    """Return the error object. Servers nest it under `error`, list it, or send only a message."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body.get("detail") or body
    return body if isinstance(body, dict) else {"message": body}


def _retry_after(headers: httpx.Headers) -> float | None:
    seconds = math.nan
    stated = headers.get("Retry-After", "")
    with suppress(ValueError, TypeError, OverflowError):
        seconds = (parsedate_to_datetime(stated) - datetime.now(UTC)).total_seconds()
    with suppress(ValueError):
        seconds = float(stated)
    with suppress(ValueError):
        seconds = float(headers.get("Retry-After-Ms", "")) / 1000
    return None if math.isnan(seconds) else min(max(seconds, 0), _MAX_WAIT)


def unreachable(error: Exception) -> OutageError:
    root: BaseException | None = error
    while root and not isinstance(root, ssl.SSLCertVerificationError):
        root = root.__cause__ or root.__context__
    if root:
        return OutageError(
            "the model's certificate is not trusted; name its authority in SSL_CERT_FILE"
        )
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return OutageError("the model cannot be reached; check `base_url`, and that it is running")
    if isinstance(error, TimeoutError):
        cause = "the model did not answer in time; if it is only slow, raise `timeout_seconds`"
    else:
        cause = "the model's server broke off the connection; if that lasts, see its log"
    return OutageError(cause, may_be_billed=True)


def not_this_protocol(status: int = 200) -> OutageError:
    return OutageError(
        f"got HTTP {status} with a body that does not match the model's provider; "
        "check `base_url` and `provider`"
    )


def responses_denied() -> OutageError:
    return OutageError(
        "the key may not use the Responses API; give it the scope `api.responses.write`, or use "
        'chat completions with `extra_body = { reasoning_effort = "none" }` or another model'
    )


def refused() -> BadReplyError:
    return BadReplyError("the model refused to answer")


def filtered() -> BadReplyError:
    return BadReplyError(_FILTER)


def garbled() -> BadReplyError:
    return BadReplyError("the server could not parse the reply as JSON or as a tool call")


def gave_up() -> OutageError:
    cause = "the model's server gave up on a reply; if that lasts, see its log"
    return OutageError(cause, may_be_billed=True)


def _overflow() -> ContextOverflowError:
    return ContextOverflowError("the prompt and its reply do not fit the model's context")
