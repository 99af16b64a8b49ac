"""Decide which dates and evidence a merged record keeps, and link its quotes to turns here.

A caller that may not import gets no more than it could by writing the records and reporting the
turns itself, so evidence is stored only under its own name.
"""

from collections.abc import Sequence

from memhost.notes.tickets import parse_ticket
from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.records import import_export, sources
from memhost.service.records.reader import SOURCES_SHOWN, Evidence, StoredRecord
from memhost.service.staging.grounding import passages
from memhost.types import operations as op
from memhost.types.base import clean, digest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Grant, Permission
from memhost.types.import_export import MAX_SOURCES
from memhost.types.merging import RecordToMerge
from memhost.types.observations import StoredObservation
from memhost.types.records import Source

_SOURCE_CHARACTERS = 16_000
_ELSEWHERE = "pushed-"


def as_allowed(ctx: OperationContext, item: RecordToMerge) -> tuple[RecordToMerge, list[str]]:
    """Return the record with what the caller may state, and remarks on what was left out."""
    grant, remarks = ctx.grant, []
    if op.IMPORT.is_granted(grant):
        # An erase finds a person's quotes by their Runtime and author.
        runtime = {"runtime_id": grant.runtime_id}
        said = [one if one.runtime_id else one.model_copy(update=runtime) for one in item.sources]
    elif item.kind == "ticket" and not _is_own_ticket(grant, item.content):
        message = "its history names others, so it needs 'admin' and no bound author"
        raise MemhostError(Code.PERMISSION_DENIED, message)
    elif Permission.OBSERVE not in grant.permissions:
        bare = RecordToMerge(kind=item.kind, slug=item.slug, content=item.content)
        return bare, ["its dates, history and evidence need the 'observe' permission"]
    else:
        own = [source for source in item.sources if _may_state(grant, source)]
        if len(own) < len(item.sources):
            if item.kind == "episode":
                raise MemhostError(Code.UNAUTHORIZED_BINDING, "it tells of another person's turn")
            remarks.append("evidence that is not in your name was left out")
        said = [_signed(ctx, source) for source in own[-SOURCES_SHOWN:]]
    turns = observations.load_own(ctx, [one.observation_id or "" for one in said])
    changes = {
        "sources": [_linked(grant, one, turns.get(one.observation_id or "")) for one in said],
        # An engine may replace what it learned, if whoever said it changes their mind.
        "origin": item.origin if said else "direct",
    }
    return item.model_copy(update=changes), remarks


def _is_own_ticket(grant: Grant, content: str) -> bool:
    """Return whether each event and relation is signed as the caller could have signed it."""
    ticket = parse_ticket(content)
    return all(
        signed.get("runtime") == grant.runtime_id
        and grant.speaks_for_worker(str(signed.get("author")))
        for signed in (*(event.attributes for event in ticket.events), *ticket.relations)
    )


def _may_state(grant: Grant, source: Source) -> bool:
    return (
        source.runtime_id in (None, grant.runtime_id)
        and (not grant.author or source.author in (None, grant.author))
        and (not source.worker_id or grant.speaks_for_worker(source.worker_id))
        and len(source.model_dump_json()) <= _SOURCE_CHARACTERS
    )


def _signed(ctx: OperationContext, source: Source) -> Source:
    grant, agent = ctx.grant, source.submitted_by
    changes = {
        "runtime_id": grant.runtime_id,
        "worker_id": source.worker_id or grant.worker_id,
        "author": grant.author or source.author,
        "trusted": grant.trusted and source.trusted,
        "submitted_by": ctx.submitter.model_copy(update={"session_id": None}) if agent else None,
        "workspace_id": None,
    }
    return source.model_copy(update=changes)


def _linked(grant: Grant, source: Source, turn: StoredObservation | None) -> Source:
    """Keep the id of a turn here that holds the quote. Give any other an id that none can have."""
    if source.observation_id is None or (turn and _quotes(source, turn)):
        return source
    name = digest(grant.runtime_id, grant.author or "", clean(source.observation_id))
    return source.model_copy(update={"observation_id": _ELSEWHERE + name.hex()})


def _quotes(source: Source, turn: StoredObservation) -> bool:
    role, quote = source.role, source.quote
    if not (role and quote and any(role == r and quote in text for r, text in passages(turn))):
        return False
    claimed = (source.runtime_id, source.worker_id, source.trusted)
    is_theirs = claimed == (turn.runtime_id, turn.worker_id, turn.trusted)
    return is_theirs and turn.author_of(role, quote) in (None, source.author)


def turns_here(said: Sequence[Source]) -> list[str]:
    """Return the ids of the sources' turns that are in this workspace."""
    ids = (source.observation_id or _ELSEWHERE for source in said)
    return [name for name in ids if not name.startswith(_ELSEWHERE)]


def occasion_of(source: Source) -> str:
    """Return what tells a quote from others, whichever id its turn and Runtime have been given."""
    fields = {"worker_id", "session_id", "turn_id", "observed_at", "quote"}
    return source.model_dump_json(include=fields)


def add(ctx: OperationContext, record: StoredRecord, said: Sequence[Source]) -> int:
    """Add the sources that a record lacks, whatever ids they had before. Return how many."""
    known = {occasion_of(one.source) for one in ctx.records.evidence(record, MAX_SOURCES)}
    new = [source for source in said if occasion_of(source) not in known]
    return import_export.cite(ctx, record, new, record.claimed)


def link(ctx: OperationContext, record: StoredRecord, said: Sequence[Source]) -> None:
    """Point the record's sources at their turns, if those were merged after it."""
    tx, here = ctx.tx, set(turns_here(said))
    linked = {occasion_of(one): one for one in said if one.observation_id in here}
    select = "SELECT id, observation_id, source FROM sources WHERE record_id = ? AND life = ?"
    rows = tx.rows(select, record.id, record.life) if linked else []
    cited = {name for _, name, _ in rows}
    for source_id, name, text in rows:
        old = Source.model_validate_json(text) if (name or "").startswith(_ELSEWHERE) else None
        new = old and linked.get(occasion_of(old))
        if old and new and new.person == old.person and new.observation_id not in cited:
            cited.add(new.observation_id)
            text = old.model_copy(update={"observation_id": new.observation_id}).model_dump_json()
            update = "UPDATE sources SET observation_id = ?, source = ? WHERE id = ?"
            tx.execute(update, new.observation_id, text, source_id)
    citations = [sources.Citation.of(Evidence(one, record.claimed)) for one in linked.values()]
    sources.mark_personal(tx, [(record, citations)])
