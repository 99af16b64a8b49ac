"""What happens to an observation before anything else: limits, then redaction."""

from typing import Any, NamedTuple

from memhost.model.diagnostics import Code, MemhostError
from memhost.model.observations import Excerpt, MemoryObservation, ToolSummary
from memhost.model.settings import Limits
from memhost.model.values import Value
from memhost.text.recalled import PLACEHOLDER, Recalled, is_memory_tool, may_hold_recalled
from memhost.text.redact import Redactor

_PROSE_FIELDS = {"text", "call", "result"}
_FIXED_FIELDS = {"workspace_id", "role", "trigger"}
_NAME_CHARACTERS = 200


class Scrubbed(NamedTuple):
    observation: MemoryObservation
    content: str
    redactions: int


def scrub(observation: MemoryObservation, limits: Limits, redactor: Redactor) -> Scrubbed:
    """Raises `oversized_observation`. Most observations are clean, and pass with one scan."""
    texts = _texts(observation)
    _at_most(len(observation.excerpts), limits.excerpts, "excerpts")
    _at_most(len(observation.tools), limits.tool_summaries, "tool summaries")
    for excerpt in observation.excerpts:
        _at_most(len(excerpt.text), limits.excerpt_characters, "characters in an excerpt")
    _at_most(sum(map(len, texts)), limits.observation_bytes, "bytes")
    content = observation.content()
    _at_most(len(content.encode()), limits.observation_bytes, "bytes")

    everything, original, counts = "\n".join(texts), observation, list[int]()
    if redactor.suspects(everything):
        observation = _redacted(observation, redactor, counts)
    if may_hold_recalled(everything) or any(is_memory_tool(t.name, t.call) for t in original.tools):
        observation = _without_recalled(observation)
    if observation is not original:
        content = observation.content()
    return Scrubbed(observation, content, sum(counts))


def _at_most(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        message = f"an observation may have {limit} {unit}, not {amount}; split or shorten it"
        raise MemhostError(Code.OVERSIZED_OBSERVATION, message)


def _texts(o: MemoryObservation) -> list[str]:
    texts = [o.idempotency_key, o.runtime_id, o.worker_id, o.session_id, o.turn_id]
    for excerpt in o.excerpts:
        texts += (excerpt.text, excerpt.author or "")
    for tool in o.tools:
        texts += (tool.name, tool.call, tool.result)
    for segment in o.segments:
        texts.append(segment.segment_id)
    if o.model:
        texts += (o.model.provider, o.model.name)
    return [*texts, *o.tickets, *o.objectives]


def _redacted(observation: MemoryObservation, redactor: Redactor, counts: list[int]) -> Any:
    def visit(value: Any, field: str) -> Any:
        if isinstance(value, Value):
            return value.model_copy(update={name: visit(item, name) for name, item in value})
        if isinstance(value, tuple):
            return tuple(visit(item, field) for item in value)
        if not isinstance(value, str) or field in _FIXED_FIELDS:
            return value
        redacted = redactor.redact(value)
        counts.append(redacted.count)
        return redacted.text if field in _PROSE_FIELDS else redacted.text[:_NAME_CHARACTERS]

    return visit(observation, "")


def _without_recalled(observation: MemoryObservation) -> MemoryObservation:
    recalled = Recalled()

    def tool(summary: ToolSummary) -> ToolSummary:
        result = recalled.without_blocks(summary.result)
        if is_memory_tool(summary.name, summary.call):
            recalled.note(result)
            result = PLACEHOLDER
        call = recalled.without_blocks(summary.call)
        return summary.model_copy(update={"call": call, "result": result})

    def excerpt(said: Excerpt) -> Excerpt:
        text = recalled.without_blocks(said.text)
        if said.role == "assistant":
            text = recalled.without_echoes(text)
        return said.model_copy(update={"text": text})

    tools = tuple(map(tool, observation.tools))
    excerpts = tuple(map(excerpt, observation.excerpts))
    return observation.model_copy(update={"tools": tools, "excerpts": excerpts})
