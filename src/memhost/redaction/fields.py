"""Redacts the text fields of observations and of JSON values."""

import json
from typing import Any

from pydantic import JsonValue

from memhost.redaction.redactor import Redactor
from memhost.redaction.rules.private import PrivateFilter
from memhost.types.base import Value, clean
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import Excerpt, MemoryObservation, ToolSummary
from memhost.types.workers import MESSAGE_BYTES

_PROSE_FIELDS = {"text", "call", "result"}
_FIXED_FIELDS = {"workspace_id", "role", "trigger"}
NAME_CHARACTERS = 200


def redacted(observation: MemoryObservation, redactor: Redactor) -> tuple[MemoryObservation, int]:
    """Return an observation that is safe to send, and the number of redactions."""
    counts: list[int] = []
    if redactor.suspects("\n".join(texts_of(observation))):
        observation = redact_fields(observation, redactor, counts)
    return observation, sum(counts)


def redacted_json(value: Any, redactor: Redactor, counts: list[int]) -> Any:
    if isinstance(value, dict):
        return dict(redacted_json([list(pair) for pair in value.items()], redactor, counts))
    if isinstance(value, list | tuple):
        return [redacted_json(item, redactor, counts) for item in value]
    if not isinstance(value, str):
        return value
    result = redactor.redact(clean(value))
    counts.append(result.count)
    return result.text


def redacted_body(body: Any, redactor: Redactor) -> JsonValue:
    """Return a message's body as redacted JSON. Raises unless it is JSON within the limit."""
    # Each text first, as escapes disguise secrets. Then the whole, where a key shows one.
    value: JsonValue = redacted_json(json.loads(_as_message(body)), redactor, [])
    whole = redactor.redact(json.dumps(value, ensure_ascii=False))
    if whole.count:
        try:
            value = json.loads(whole.text)
        except ValueError:
            value = whole.text
    _as_message(value)  # a placeholder may be longer than its secret
    return value


def _as_message(body: Any) -> str:
    try:
        text = json.dumps(body, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        message = f"a message to another process must be JSON ({type(error).__name__})"
        raise MemhostError(Code.INVALID_REQUEST, message) from None
    if len(text) > MESSAGE_BYTES or len(clean(text).encode()) > MESSAGE_BYTES:
        message = f"a message may have {MESSAGE_BYTES} bytes as JSON; put more in a record"
        raise MemhostError(Code.OVERSIZED_REQUEST, message)
    return text


def redaction_warnings(count: int) -> list[str]:
    return [f"secrets or host paths were redacted: {count}"] if count else []


def texts_of(observation: MemoryObservation) -> list[str]:
    return _names_of(observation) + _prose_of(observation)


def _prose_of(o: MemoryObservation) -> list[str]:
    texts = [excerpt.text for excerpt in o.excerpts]
    for tool in o.tools:
        texts += (tool.call, tool.result)
    return texts


def _names_of(o: MemoryObservation) -> list[str]:
    names = [o.idempotency_key, o.runtime_id, o.worker_id, o.session_id, o.turn_id]
    for excerpt in o.excerpts:
        names.append(excerpt.author or "")
    for tool in o.tools:
        names.append(tool.name)
    for segment in o.segments:
        names.append(segment.segment_id)
    if o.model:
        names += (o.model.provider, o.model.name)
    return [*names, *o.tickets, *o.objectives]


def redact_fields(observation: MemoryObservation, redactor: Redactor, counts: list[int]) -> Any:
    """Redact each field by itself. A model in which nothing changes is not copied."""
    if "private" in "".join(texts_of(observation)).lower():
        observation = _without_private(observation, counts)
    # One scan usually clears all the names.
    names = _names_of(observation)
    texts = _prose_of(observation) + (names if redactor.suspects("\n".join(names)) else [])
    changed = {text: result for text in texts if (result := redactor.redact(text)).count}

    def visit(value: Any, field: str) -> Any:
        if isinstance(value, str):
            if value not in changed or field in _FIXED_FIELDS:
                return value
            result = changed[value]
            counts.append(result.count)
            return result.text if field in _PROSE_FIELDS else result.text[:NAME_CHARACTERS]
        if isinstance(value, tuple):
            return tuple([visit(item, field) for item in value])
        if isinstance(value, Value):
            fields = {name: visit(item, name) for name, item in vars(value).items()}
            return value if fields == vars(value) else value.model_copy(update=fields)
        return value

    return visit(observation, "") if changed else observation


def _without_private(observation: MemoryObservation, counts: list[int]) -> MemoryObservation:
    """Remove private blocks, which may span parts. Tools are taken to run before the last reply."""
    excerpts = [dict(excerpt) for excerpt in observation.excerpts]
    tools = [dict(tool) for tool in observation.tools]
    said = [(excerpt, "text", excerpt["role"]) for excerpt in excerpts]
    done = [(tool, key, None) for tool in tools for key in ("call", "result")]
    at = len(said) - 1 if said and excerpts[-1]["role"] != "user" else len(said)
    private = PrivateFilter()
    counts.extend(private.apply(*text) for text in (*said[:at], *done, *said[at:]))
    return observation.model_copy(
        update={
            "excerpts": tuple(Excerpt.model_construct(**excerpt) for excerpt in excerpts),
            "tools": tuple(ToolSummary.model_construct(**tool) for tool in tools),
        }
    )


def remove_private_from_interaction(fields: dict[str, Any], counts: list[int]) -> None:
    """Remove private blocks, which may span fields, from a dumped `InteractionRequest`."""
    done = [(tool, key, None) for tool in fields.get("tools", ()) for key in ("call", "result")]
    private = PrivateFilter()
    for part, key, speaker in ((fields, "user", "user"), *done, (fields, "assistant", None)):
        counts.append(private.apply(part, key, speaker))
