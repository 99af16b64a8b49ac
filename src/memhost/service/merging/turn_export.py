"""List turns as `observation.merge` takes them, without those that their owner has overruled."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Literal

from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.ingest.observations import seq_of
from memhost.service.learning import remarks
from memhost.service.learning.remarks import Remark
from memhost.service.provenance import mute
from memhost.service.records.reader import NOT_PLANTED
from memhost.service.staging import entries as staging
from memhost.store.transaction import Transaction, placeholders
from memhost.types.base import Page, PageRequest, digest
from memhost.types.import_export import MAX_IMPORT_BATCH
from memhost.types.merging import ExportedTurn, ScoredQuote
from memhost.types.observations import Excerpt, MemoryObservation, StoredObservation, seq_in

State = Literal["pending", "unread", "read"]


def export(ctx: OperationContext, request: PageRequest) -> Page[ExportedTurn]:
    tx, visible = ctx.tx, ctx.viewer.turns
    after, limit = int(request.cursor or 0), min(request.limit, MAX_IMPORT_BATCH)
    select = f"""SELECT seq FROM turns WHERE seq > ? AND {visible.text}
                 AND {mute.not_muted("turns.seq")} ORDER BY seq LIMIT ?"""
    stored = tx.column(select, after, *visible.values, limit + 1)
    said = defaultdict[int, list[Remark]](list)
    for remark in remarks.between(ctx, after, stored[-1] if stored[limit:] else 2**62):
        said[seq_in(remark.observation_id)].append(remark)
    # A remark can outlive its turn.
    listed = sorted({*stored, *said})
    seqs = listed[:limit]

    turns = observations.load(tx, [seq for seq in stored if seq in seqs])
    overruled = _overruled(tx, [turn.observation_id for turn in turns])
    whole = {seq_of(turn): turn for turn in turns if turn.observation_id not in overruled}
    states = _states(tx, whole)
    items = [
        _whole(whole[seq], states[seq], said[seq]) if seq in whole else _in_part(ctx, said[seq])
        for seq in seqs
        if seq in whole or said[seq]
    ]
    return Page(items=items, next_cursor=str(seqs[-1]) if listed[limit:] else None)


def _overruled(tx: Transaction, observation_ids: Sequence[str]) -> set[str]:
    """Return the turns behind a deleted or undone record, which would say it again elsewhere.

    An episode that tidying has archived was only old.
    """
    select = f"""SELECT observation_id FROM sources JOIN records ON records.id = record_id
                 WHERE observation_id IN ({placeholders(observation_ids)}) AND {NOT_PLANTED}
                 AND (withdrawn_by IS NOT NULL OR sources.life <> records.life
                      OR (deleted = 1 AND NOT (kind = 'episode' AND EXISTS (
                          SELECT 1 FROM revisions WHERE record_id = records.id
                          AND revision = records.revision AND run_id IS NOT NULL))))"""
    return set(tx.column(select, *observation_ids))


def _states(tx: Transaction, seqs: Collection[int]) -> dict[int, State]:
    def among(table: str) -> list[int]:
        return tx.column(f"SELECT seq FROM {table} WHERE seq IN ({placeholders(seqs)})", *seqs)

    # What waits in staging is not a record yet, so its turn must be extracted again.
    staged = {seq_in(source.observation_id) for source in staging.sources(tx)}
    learned, unread = set(among("extracted")) - staged, set(among("unread"))
    return {
        seq: "pending" if seq not in learned else "unread" if seq in unread else "read"
        for seq in seqs
    }


def _quotes(said: Sequence[Remark]) -> list[ScoredQuote]:
    return [ScoredQuote(quote=remark.text, score=remark.score) for remark in said]


def _whole(turn: StoredObservation, state: State, said: Sequence[Remark]) -> ExportedTurn:
    fields = {name: getattr(turn, name) for name in MemoryObservation.model_fields}
    return ExportedTurn(
        observation_id=turn.observation_id,
        observation=MemoryObservation(**fields),
        state=state,
        remarks=_quotes(said),
    )


def _in_part(ctx: OperationContext, said: Sequence[Remark]) -> ExportedTurn:
    """Build a turn of the remarks alone."""
    first, names = said[0], {"runtime_id", "worker_id", "session_id", "turn_id", "observed_at"}
    by_author = defaultdict[str | None, list[str]](list)
    for remark in said:
        by_author[remark.source.author].append(remark.text)
    observation = MemoryObservation(
        **first.source.model_dump(include=names),
        idempotency_key=digest("remarks", first.observation_id).hex(),
        workspace_id=ctx.grant.workspace_id,
        excerpts=tuple(
            Excerpt(role="user", text="\n".join(texts), author=author)
            for author, texts in by_author.items()
        ),
    )
    return ExportedTurn(
        observation_id=first.observation_id,
        observation=observation,
        state="unread",
        remarks=_quotes(said),
        is_whole=False,
    )
