"""Turn `interaction.record` into an observation, and `episode.record` into a record."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from memhost.notes.front_matter import Note
from memhost.notes.slugs import slugify
from memhost.redaction.fields import redaction_warnings
from memhost.redaction.redactor import Redactor
from memhost.service.authority import removals
from memhost.service.context import OperationContext
from memhost.service.records import operations, revisions, sources
from memhost.service.records.reader import Evidence, RecordReader
from memhost.text.echo import EchoFilter
from memhost.text.observation_builder import ObservationBuilder
from memhost.text.truncate import keep_ends, one_line
from memhost.types.base import digest, new_id
from memhost.types.grants import Caller
from memhost.types.observations import (
    Action,
    EpisodeRequest,
    InteractionRequest,
    MemoryObservation,
    ToolSummary,
)
from memhost.types.records import Source, WrittenRecord
from memhost.types.settings import Limits

_NO_WORKER = "main"
_NO_SESSION = "direct"
_TEXT_CHARACTERS = 2000
_STEP_CHARACTERS = 200
_STEPS_CHARACTERS = 15_000
_RAN = re.compile(r"^(?:ran|run|bash|\$):? ", re.IGNORECASE)


def observation_of(
    request: InteractionRequest, caller: Caller, limits: Limits, redactor: Redactor
) -> tuple[MemoryObservation, int]:
    """Return the observation and its redaction count. A retry under one key gives the same."""
    builder, grant = ObservationBuilder(limits, redactor, EchoFilter()), caller.grant
    builder.user(request.user, author=request.author)
    for tool in request.tools:
        builder.tool(tool.name, tool.call, tool.result, tool.ok)
    builder.assistant(request.assistant)
    key = request.idempotency_key or new_id("turn")
    if grant.author:  # people who share a Runtime and a Worker still choose their keys alone
        key = digest(grant.author, key).hex()
    observation = builder.observation(
        idempotency_key=key,
        workspace_id=grant.workspace_id,
        runtime_id=grant.runtime_id,
        worker_id=grant.worker_id or _NO_WORKER,
        session_id=caller.session_id or _NO_SESSION,
        turn_id=f"t{digest(key).hex()[:10]}",
        observed_at=request.observed_at or datetime.now(UTC),
        tickets=request.tickets,
    )
    return observation, builder.redactions


def _call_of(action: Action) -> str:
    return f"{action.name} {action.call}"


def episode_texts(request: EpisodeRequest) -> list[str]:
    """Return the texts that `record_episode` redacts."""
    texts = [request.task, request.outcome]
    for action in request.actions:
        texts += [action] if isinstance(action, str) else [_call_of(action), action.result]
    return texts


def record_episode(ctx: OperationContext, request: EpisodeRequest) -> WrittenRecord:
    redactions = []

    def line(text: str, limit: int) -> str:
        redacted = ctx.redactor.redact(text)
        redactions.append(redacted.count)
        return keep_ends(" ".join(redacted.text.split()), limit)

    def step(action: Action | str) -> str:
        if isinstance(action, str):
            return line(action, _STEP_CHARACTERS)
        when = f"{action.at.isoformat(timespec='seconds')} " if action.at else ""
        result = f" → {line(action.result, _STEP_CHARACTERS)}" if action.result.strip() else ""
        done = line(_call_of(action), _STEP_CHARACTERS)
        return f"{when}{done}{result}{' (failed)' if action.ok is False else ''}"

    task, outcome = line(request.task, _TEXT_CHARACTERS), line(request.outcome, _TEXT_CHARACTERS)
    steps = "\n".join(f"{n}. {step(action)}" for n, action in enumerate(request.actions, 1))
    verdict = {True: "succeeded", False: "failed", None: ""}[request.ok]
    ending = ": ".join(filter(None, [verdict, outcome]))
    parts = [
        f"- [task] {task}",
        keep_ends(steps, _STEPS_CHARACTERS),
        ending and f"- [outcome] {ending}",
    ]
    tags = [line(tag, _STEP_CHARACTERS) for tag in request.tags]
    values = {"title": one_line(task, 100), "outcome": verdict or None, "tags": tags or None}
    note = Note({}, "\n\n".join(filter(None, parts)) + "\n").with_values(values)

    now = datetime.fromtimestamp(ctx.tx.now, UTC)
    times = [action.at for action in request.actions if isinstance(action, Action) and action.at]
    at = request.observed_at or max(times, default=now)
    claimed = max(min(at, now), datetime.fromtimestamp(0, UTC))
    slug = f"{claimed.date()}-{slugify([task], 40) or 'task'}-{new_id('')[-4:]}"
    while RecordReader(ctx.tx).find("episode", slug):
        slug = slug[:-4] + new_id("")[-4:]
    blank = replace(
        revisions.get_or_blank(ctx, "episode", slug),
        claimed_at=claimed.timestamp(),
        claimed_offset=(claimed.utcoffset() or timedelta()) // timedelta(seconds=1),
    )
    record, warnings = revisions.save_or_propose(
        ctx, blank, note.render(), "memory.write", dated=True
    )
    source = Source(**dict(ctx.submitter), observed_at=at, role="assistant", quote=task)
    sources.add(ctx.tx, record, [Evidence(source, claimed)], None)
    if source.trusted:
        _note_removals(ctx, request, -record.id, Evidence(source, claimed))
    warnings[:0] = redaction_warnings(sum(redactions))
    return operations.finish_write(ctx, ctx.records.get("episode", slug), "memory.write", warnings)


def _note_removals(ctx: OperationContext, request: EpisodeRequest, seq: int, by: Evidence) -> None:
    """Note the files that the episode moved or deleted. A step in plain words may be a command."""
    tools = []
    for action in request.actions:
        if isinstance(action, str):
            step = _RAN.sub("", ctx.redactor.redact(action).text).strip("`")
            tools.append(ToolSummary(name="shell", call=step, ok=request.ok))
        else:
            call = ctx.redactor.redact(_call_of(action)).text.removeprefix(f"{action.name} ")
            tools.append(action.model_copy(update={"call": call}))

    def source_of(quote: str) -> Source:
        return by.source.model_copy(update={"role": "tool", "quote": quote})

    removals.add(ctx.tx, removals.by_tools(tools, seq, by.claimed_at.timestamp(), source_of))
