"""Erase from the copies that were promoted to another workspace, and from nothing else there."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from memhost.notes.front_matter import parse_note
from memhost.service.context import OperationContext
from memhost.service.provenance.erasure import by_text, removal
from memhost.service.provenance.erasure.references import References
from memhost.service.provenance.erasure.removal import Erased, Task, fingerprint, scan
from memhost.service.provenance.erasure.target import Target
from memhost.service.records import sources
from memhost.store.transaction import Transaction


class Promotion(NamedTuple):
    record_id: int
    name: str
    from_workspace: str


def promotions(tx: Transaction) -> list[Promotion]:
    rows = scan(
        tx,
        """SELECT id, kind, slug, revisions.content
           FROM revisions JOIN records ON id = record_id WHERE action = 'memory.promote'""",
    )
    return [
        Promotion(record_id, f"{kind}/{slug}", origin.partition(",")[0])
        for record_id, kind, slug, content in rows
        if (origin := parse_note(content).text("promoted_from"))
    ]


def descendants(origin: str, promoted: Mapping[str, Sequence[Promotion]]) -> dict[str, set[int]]:
    """Follow promotions from a workspace. Return the copies' ids by workspace, nearest first."""
    found, copied = dict[str, set[int]](), set[tuple[str, str]]()
    while new := [
        (workspace_id, one)
        for workspace_id, promotions_there in promoted.items()
        for one in promotions_there
        if one.from_workspace == origin or (one.from_workspace, one.name) in copied
        if (workspace_id, one.name) not in copied
    ]:
        for workspace_id, one in new:
            found.setdefault(workspace_id, set()).add(one.record_id)
            copied.add((workspace_id, one.name))
    return found


def plan(
    record_ids: Collection[int], target: Target, original: Erased, tx: Transaction, erased: Erased
) -> list[Task]:
    """Plan the erase of these copies. `original` says what erasing their originals removes."""
    references, tasks, to_search = References(tx, erased), list[Task](), set(record_ids)
    for record_id in sorted(record_ids):
        gone = [fingerprint(row[1]) in original.emptied for row in removal.history(tx, record_id)]
        if any(gone) or _signed_sources(tx, record_id, target):
            tasks.append(partial(_from_copy, record_id, target, original, references, erased))
        if gone and all(gone):
            to_search.remove(record_id)
    if target.matcher:
        erasure = by_text.TextErasure(target.matcher, original.turns, references, erased)
        tasks += erasure.plan_records(tx, only=to_search)
    return tasks


def _signed_sources(tx: Transaction, record_id: int, target: Target) -> list[int]:
    """Return the copied sources that quote the erased Worker or session."""
    if target.matcher:
        return []
    select = """SELECT id, source FROM sources
                WHERE record_id = ? AND source ->> 'workspace_id' IS NOT NULL"""
    return [number for number, source in tx.rows(select, record_id) if target.holds(source)]


def _from_copy(
    record_id: int,
    target: Target,
    original: Erased,
    references: References,
    erased: Erased,
    ctx: OperationContext,
) -> None:
    tx = ctx.tx
    [record] = ctx.records.by_ids([record_id])
    erased.records.setdefault(record_id, record.name)
    references.blank_replies(tx, record.slug)
    for source_id in _signed_sources(tx, record_id, target):
        tx.execute("DELETE FROM sources WHERE id = ?", source_id)
        erased.counts["quotes"] += 1

    def is_gone(content: str) -> bool:
        return fingerprint(content) in original.emptied

    if all(is_gone(content) for _, content, _ in removal.history(tx, record_id)):
        removal.blank(tx, record_id, erased)
        references.rename(tx, record_id)
        return
    sources.recount(tx, record)
    changed = removal.rewrite_history(tx, record_id, lambda c: erased.empty(c) if is_gone(c) else c)
    erased.counts.update(records_changed=1, revisions=changed)
    erased.kept.append(record.name)
