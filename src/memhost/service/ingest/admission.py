"""Check an observation's binding and size, and redact it, before it enters the mailbox.

None of this needs a transaction. Doing it first leaves the store's thread almost only SQL, which
runs in parallel with the event loop.
"""

from typing import NamedTuple

from memhost.redaction.fields import NAME_CHARACTERS, redact_fields, texts_of
from memhost.redaction.redactor import Redactor
from memhost.service.ingest.observations import done, said
from memhost.service.ingest.turn_index import features_of
from memhost.store.messages import Admitted
from memhost.text.echo import PLACEHOLDER, EchoFilter, is_memory_tool, may_hold_recalled
from memhost.types.base import digest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Grant
from memhost.types.observations import Excerpt, MemoryObservation, ToolSummary
from memhost.types.settings import Limits


class Refused(NamedTuple):
    """A rejected observation. It enters the mailbox only to be audited, under permitted names."""

    error: MemhostError
    runtime_id: str
    worker_id: str | None


def admit(
    grant: Grant, received: MemoryObservation, limits: Limits, redactor: Redactor
) -> Admitted | Refused:
    if refusal := grant.refusal_of(received):
        return Refused(refusal, grant.runtime_id, grant.worker_id)
    texts = texts_of(received)
    try:
        content = _checked_content(limits, received, texts)
    except MemhostError as oversized:
        names = [redactor.redact(name).text for name in (received.runtime_id, received.worker_id)]
        return Refused(oversized, names[0][:NAME_CHARACTERS], names[1][:NAME_CHARACTERS])

    # Most observations are clean, and pass with one scan.
    everything, o = "\n".join(texts), grant.sign(received)
    counts: list[int] = []
    if redactor.suspects(everything):
        o = redact_fields(o, redactor, counts)
    if may_hold_recalled(everything) or any(is_memory_tool(t.name, t.call) for t in o.tools):
        o = _without_recalled(o)
    if o is not received:
        content = o.content()
    # Use the unredacted key, so that keys that differ only in a secret stay distinct.
    key_parts = (received.runtime_id, received.worker_id, received.idempotency_key)
    return Admitted(
        key=digest(o.workspace_id, *key_parts),
        digest=digest(content),
        content=content,
        size=len(content.encode()),
        observed_at=o.observed_at.isoformat(),
        runtime_id=o.runtime_id,
        worker_id=o.worker_id,
        searchable=o.privacy.searchable,
        queued=o.privacy.extract and o.privacy.searchable,
        said=said(o),
        done=done(o),
        features=features_of(o),
        redactions=sum(counts),
    )


def _checked_content(limits: Limits, observation: MemoryObservation, texts: list[str]) -> str:
    """Return its JSON, or raise. Cheap checks come first, to reject a huge one quickly."""
    _check_limit(len(observation.excerpts), limits.excerpts, "excerpts")
    _check_limit(len(observation.tools), limits.tool_summaries, "tool summaries")
    for excerpt in observation.excerpts:
        _check_limit(len(excerpt.text), limits.excerpt_characters, "characters in an excerpt")
    _check_limit(sum(map(len, texts)), limits.observation_bytes, "bytes")
    content = observation.content()
    _check_limit(len(content.encode()), limits.observation_bytes, "bytes")
    return content


def _check_limit(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        message = f"an observation may have {limit} {unit}, not {amount}; split or shorten it"
        raise MemhostError(Code.OVERSIZED_OBSERVATION, message)


def _without_recalled(observation: MemoryObservation) -> MemoryObservation:
    recalled = EchoFilter()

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
