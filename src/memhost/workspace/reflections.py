"""Lets the calling agent be the extractor: `reflection.next`, `.submit` and `memory.remember`.

Candidates are checked on a snapshot, beside the mailbox. Only staging them is a write.
"""

from collections.abc import Callable, Sequence
from typing import Any

from memhost.engines.llm import candidates
from memhost.engines.llm.candidates import CandidateChecker
from memhost.engines.llm.extractor import reflection_prompt
from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.ingest.observations import seq_of
from memhost.service.learning import reflection, unconfirmed, unread
from memhost.service.learning.unconfirmed import Waiting
from memhost.service.staging import entries as staging
from memhost.service.staging import reextraction
from memhost.service.staging.extraction import PendingObservation
from memhost.service.staging.grounding import REASONS, Proposal, Rejection
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller
from memhost.types.observations import StoredObservation
from memhost.types.reflection import (
    NextReflectionRequest,
    Reflection,
    ReflectionCandidate,
    Remembered,
    RememberRequest,
    SubmitReflectionRequest,
    SubmittedReflection,
)
from memhost.workspace.resources import HostResources


def _language(ctx: OperationContext) -> str:
    return ctx.config.model.language if ctx.config.model else ""


def _with_previous(
    ctx: OperationContext, turns: Sequence[StoredObservation]
) -> list[PendingObservation]:
    previous = observations.previous_of(ctx.tx, turns)
    visible = set(observations.visible(ctx, [*map(seq_of, previous.values())]))
    previous = {seq: turn for seq, turn in previous.items() if seq_of(turn) in visible}
    return [PendingObservation(turn, previous=previous.get(seq_of(turn))) for turn in turns]


def next_reflection(ctx: OperationContext, request: NextReflectionRequest) -> Reflection:
    tx, turns = ctx.tx, unread.oldest(ctx)
    prompt, covered = reflection_prompt(
        ctx.records, _with_previous(ctx, turns), request.token_budget, _language(ctx)
    )
    remaining = unread.count(ctx) - covered
    if not turns or not (prompt or remaining):
        return Reflection(reflection_id=None, prompt="", remaining=0)
    return Reflection(
        reflection_id=unread.reflection_id(tx, turns[:covered]),
        prompt=prompt or 'These turns hold nothing to read. Answer with {"candidates": []}',
        remaining=remaining,
    )


async def prepare_submit(
    resources: HostResources, caller: Caller, request: SubmitReflectionRequest
) -> Callable[[OperationContext, Any], SubmittedReflection]:
    """Check the candidates, and return the function that commits them."""

    def check(ctx: OperationContext) -> list[Proposal | Rejection]:
        turns = _with_previous(ctx, unread.turns_of(ctx, request.reflection_id))
        given = [candidates.redacted(one, ctx.redactor) for one in request.candidates]
        return CandidateChecker(turns, translated=bool(_language(ctx))).check(given)

    checked = await resources.read(caller, check, slow=True)
    return lambda ctx, _: reflection.submit(ctx, request.reflection_id, checked)


def remember(ctx: OperationContext, request: RememberRequest) -> Remembered:
    """Stage a statement if its quote has arrived, and keep it for a turn yet to come.

    It is one transaction, so a turn is either found here or extracted later.
    """
    tx, translated = ctx.tx, bool(_language(ctx))
    given = ReflectionCandidate(**request.model_dump(exclude={"idempotency_key"}))
    candidate = candidates.redacted(given, ctx.redactor)
    fault = candidates.fault_in(candidate, translated=translated)
    if fault or reflection.names_no_record(ctx, candidate.replaces):
        raise _rejected(fault or "unknown_record")
    turns = reflection.turns_with(ctx, candidate.quote)
    checker = CandidateChecker(_with_previous(ctx, turns), translated=translated)
    found, accepted = checker.check_one(candidate, users_only=True), False
    if isinstance(found, Proposal):
        turn = next(turn for turn in turns if turn.observation_id == found.observation_id)
        if not isinstance(entry := reflection.entry_for(ctx, found, turn), str):
            accepted = True
            staging.add(tx, [entry])
            if ctx.grant.trusted:
                reextraction.cancel(tx, seq_of(turn))
    unconfirmed.add(ctx, candidate, found=accepted)
    reply = Remembered(status="accepted" if accepted else "waiting")
    audit.record(ctx, "memory.remember", reply.status)
    return reply


def _rejected(rejection: Rejection) -> MemhostError:
    reason = REASONS[rejection].rstrip(".")
    return MemhostError(Code.INVALID_REQUEST, reason[0].lower() + reason[1:])


def confirmed_in(
    ctx: OperationContext, batch: Sequence[PendingObservation]
) -> dict[Waiting, Proposal]:
    """Return the waiting statements whose quote a user says in the batch."""
    if not (waiting := unconfirmed.waiting(ctx.tx)):
        return {}
    checker = CandidateChecker(batch, translated=bool(_language(ctx)))
    outcomes = {
        one: checker.check_one(one.candidate, users_only=True, after=one.after_seq)
        for one in waiting
    }
    return {one: found for one, found in outcomes.items() if isinstance(found, Proposal)}
