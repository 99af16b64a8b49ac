"""Compute tidy hints from dates, counts and names alone, never from an LLM."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, starmap
from typing import Any, NamedTuple

from memhost.service.context import OperationContext
from memhost.service.paging import page_by_position
from memhost.service.records.reader import StoredRecord
from memhost.store.transaction import Transaction
from memhost.types.base import Page, PageRequest
from memhost.types.pipeline_admin import Hint
from memhost.types.records import PROJECT_KINDS, Kind
from memhost.types.settings import TidySettings
from memhost.types.staging import DerivedChange

_DAY = 86_400
_BINDING = ("decision", "request")
_COPY_NUMBER = re.compile(r"-[2-9]$")
_ID_OF = "SELECT id FROM records WHERE kind = ? AND slug = ?"


class _RecordStats(NamedTuple):
    kind: Kind
    slug: str
    revision: int
    status: str
    origin: str
    support: int
    touched_at: float
    length: int
    reads: int
    last_read_at: float
    last_action: str
    reviewed: bool
    personal: bool


_EXEMPT_KINDS = ("summary", "schema", *PROJECT_KINDS)
_SELECT = f"""
    SELECT kind, slug, records.revision, status, records.origin, support,
           CASE WHEN claimed_at > updated_at THEN claimed_at ELSE updated_at END,
           length(records.content), coalesce(reads, 0), coalesce(last_read_at, 0), action,
           coalesce(reviewed_revision, 0) = records.revision, owner_runtime IS NOT NULL
    FROM records LEFT JOIN usage ON usage.record_id = id
    JOIN revisions ON revisions.record_id = id AND revisions.revision = records.revision
    WHERE records.deleted = 0 AND kind NOT IN {_EXEMPT_KINDS}"""


def list_hints(ctx: OperationContext, request: PageRequest) -> Page[Hint]:
    hints = chain(starmap(_doubt_hint, doubts(ctx)), (hint for hint, _ in _hints(ctx)))
    return page_by_position(hints, request, lambda hint: hint)


def add_doubts(tx: Transaction, change: DerivedChange) -> None:
    for name in change.may_replace:
        insert = """INSERT INTO doubts (old_id, old_revision, new_id)
                    SELECT a.id, a.revision, b.id FROM records AS a CROSS JOIN records AS b
                    WHERE a.kind = ? AND a.slug = ? AND b.kind = ? AND b.slug = ?
                    ON CONFLICT DO NOTHING"""
        tx.execute(insert, *name, change.kind, change.slug)


def doubts(ctx: OperationContext) -> Iterator[tuple[StoredRecord, StoredRecord]]:
    """Yield records with their possible replacements, until the old changes or the new ends."""
    for ids in ctx.tx.rows(
        """SELECT old_id, new_id
           FROM doubts JOIN records AS a ON a.id = old_id JOIN records AS b ON b.id = new_id
           WHERE a.revision = old_revision AND a.status = 'open'
           AND b.deleted = 0 AND b.status = 'open' ORDER BY old_id, new_id"""
    ):
        if len(ctx.records.live(ids)) == len(ids):
            old, new = ctx.records.by_ids(ids)
            yield old, new


def _doubt_hint(old: StoredRecord, new: StoredRecord) -> Hint:
    return Hint(
        kind=old.kind,
        slug=old.slug,
        revision=old.revision,
        reason="superseded",
        detail=f"may have been replaced by {new.name}",
        action="review",
        other=new.slug if new.kind == old.kind else f"{new.kind}:{new.slug}",
    )


def to_act_on(ctx: OperationContext) -> list[tuple[Hint, bool]]:
    """Return the actionable hints, each with whether an LLM has reviewed that revision."""
    return [(h, seen) for h, seen in _hints(ctx) if not h.protected and h.action != "review"]


def _hints(ctx: OperationContext) -> Iterator[tuple[Hint, bool]]:
    settings, now = ctx.config.tidy, ctx.tx.now
    visible = ctx.viewer.records
    select = f"{_SELECT} AND {visible.text} ORDER BY id"
    rows = ctx.tx.rows(select, *visible.values) if visible.values else ctx.tx.stream(select)
    records = [_RecordStats(*row) for row in rows]
    # If no record at all is being read, do not call any of them unused.
    in_use = any(now - record.last_read_at < settings.unused_days * _DAY for record in records)
    similar = _similar_slugs(records, settings)
    for record in records:
        name = {"kind": record.kind, "slug": record.slug, "revision": record.revision}
        for found in _hints_for(record, settings, now, in_use, similar.get(record)):
            hint = Hint.model_validate(name | found | {"protected": _protection(record, settings)})
            yield hint, bool(record.reviewed)


def _hints_for(
    record: _RecordStats, settings: TidySettings, now: float, in_use: bool, similar_to: str | None
) -> Iterator[dict[str, Any]]:
    def hint(reason: str, action: str, detail: str) -> dict[str, Any]:
        return {"reason": reason, "action": action, "detail": detail}

    age = (now - record.touched_at) / _DAY
    idle = min(age, (now - record.last_read_at) / _DAY)
    if record.status == "replaced":
        if age >= settings.superseded_days:
            yield hint("superseded", "archive", f"replaced {int(age)} days ago")
        return
    if record.status == "proposed" and (record.kind != "episode" or idle < settings.outdated_days):
        return  # only a person decides on it
    if (record.kind == "episode" or record.status == "resolved") and idle >= settings.outdated_days:
        yield hint("outdated", "archive", f"unchanged for {int(age)} days")
    elif in_use and record.support <= 1 and idle >= settings.unused_days:
        action = "review" if record.kind in _BINDING else "archive"
        yield hint("unused", action, f"not read for {int(idle)} days")
    if record.length > settings.noisy_characters and record.status != "proposed":
        yield hint("noisy", "trim", f"{record.length} characters")
    if similar_to:
        yield hint("similar_slug", "merge", f"named like {similar_to}") | {"other": similar_to}


def _protection(record: _RecordStats, settings: TidySettings) -> str | None:
    """Return why a record must not be tidied, if it must not. A pin counts as a direct write."""
    if record.origin == "direct":
        return "written directly"
    if record.last_action == "undo":
        return "brought back by an undo"
    much_used = record.reads >= settings.much_used_reads and record.status != "replaced"
    return "much used" if much_used else None


def _similar_slugs(
    records: Sequence[_RecordStats], settings: TidySettings
) -> dict[_RecordStats, str]:
    """Map records to a keeper whose slug differs only in order, plurals or a copy number."""
    groups = defaultdict[tuple[str, ...], list[_RecordStats]](list)
    for record in records:
        # Each task, and each person's record, is its own.
        if record.status == "open" and record.kind != "episode" and not record.personal:
            words = re.split(r"[-_./]", _COPY_NUMBER.sub("", record.slug))
            groups[record.kind, *sorted(word.removesuffix("s") for word in words)].append(record)
    similar: dict[_RecordStats, str] = {}
    for group in groups.values():
        keeper = max(group, key=lambda one: (bool(_protection(one, settings)), one.support))
        similar |= {record: keeper.slug for record in group if record is not keeper}
    return similar


def is_due(tx: Transaction) -> bool:
    return bool(tx.value("SELECT tidy_after <= ? FROM state", tx.now))


def postpone(ctx: OperationContext) -> None:
    after = ctx.tx.now + ctx.config.tidy.every_hours * 3600
    ctx.tx.execute("UPDATE state SET tidy_after = ?", after)


def mark_reviewed(tx: Transaction, hints: Sequence[Hint]) -> None:
    """Mark these revisions as reviewed, so that an LLM is not paid to review them again."""
    for hint in hints:
        _update_usage(tx, (hint.kind, hint.slug), "reviewed_revision = ?", hint.revision)


def count_reads(tx: Transaction, reads: Mapping[tuple[str, str], int]) -> None:
    for name, count in reads.items():
        _update_usage(tx, name, "reads = reads + ?, last_read_at = ?", count, tx.now)


def _update_usage(tx: Transaction, name: tuple[str, str], assignments: str, *values: Any) -> None:
    if record_id := tx.value(_ID_OF, *name):
        tx.insert("usage (record_id)", [(record_id,)], "ON CONFLICT DO NOTHING")
        tx.execute(f"UPDATE usage SET {assignments} WHERE record_id = ?", *values, record_id)
