"""Choose the records that a context holds without a match, fairly among those who stated them."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from memhost.notes.authority import is_set
from memhost.notes.facets import facet, facets_of
from memhost.service.context import OperationContext
from memhost.service.records.reader import StoredRecord
from memhost.store.search import Sql
from memhost.store.transaction import placeholders
from memhost.types.records import SUMMARY_SLUG

Item = TypeVar("Item")

MAX_RECORDS = 100
"""Of each sort."""

_IN_A_ROW = 3
_ALWAYS = facet("model_invokation", True)  # the spelling of the imported format
_PINNED = facet("pinned", True)
_WITH_FACET = "id IN (SELECT record_id FROM facets WHERE name = ? AND value = ?)"
_NEWEST_FIRST = "ORDER BY claimed_at DESC, id DESC"
# Only a record's first source counts, or one could take over another's rule by repeating it.
_SPEAKERS = f"""
    SELECT id, coalesce(said ->> 'runtime_id', revisions.runtime_id),
           coalesce(owner_author, said ->> 'author', revisions.author, ''), claimed_at
    FROM (SELECT id, life, owner_author, claimed_at,
                 (SELECT source FROM sources WHERE record_id = records.id AND life = records.life
                  ORDER BY claimed_at LIMIT 1) AS said
          FROM records WHERE {{}} LIMIT {2**62}) AS chosen
    LEFT JOIN revisions ON said IS NULL AND record_id = id AND revision = chosen.life + 1
    {_NEWEST_FIRST}"""


class Speaker(NamedTuple):
    runtime_id: str | None
    author: str
    at: float
    """The same for all statements of one turn."""


def fairly(items: Iterable[Item], speaker_of: Callable[[Item], Speaker]) -> list[Item]:
    """Reorder items so that turns, then authors, then Runtimes take a few places each in rotation.

    Runtimes count too, because one that is not bound can invent any number of authors.
    """
    ordered = list(items)
    for fields in (3, 2, 1):
        seen, rounds = Counter[object](), []
        for position, item in enumerate(ordered):
            group = speaker_of(item)[:fields]
            rounds.append((seen[group] // _IN_A_ROW, position))
            seen[group] += 1
        ordered = [ordered[position] for _, position in sorted(rounds)]
    return ordered


def speakers_of(ctx: OperationContext, records: Iterable[StoredRecord]) -> dict[int, Speaker]:
    ids = [record.id for record in records]
    return _speakers(ctx, Sql(f"id IN ({placeholders(ids)})", ids)) if ids else {}


def _speakers(ctx: OperationContext, condition: Sql) -> dict[int, Speaker]:
    rows = ctx.tx.rows(_SPEAKERS.format(condition.text), *condition.values)
    return {record_id: Speaker(*speaker) for record_id, *speaker in rows}


def _latest(
    ctx: OperationContext, condition: str, *values: object, limit: int = MAX_RECORDS
) -> list[StoredRecord]:
    """Return the latest records in force, or a fair choice of them if there are too many."""
    in_force = f"{condition} AND deleted = 0 AND status = 'open'"
    records = ctx.records.where(f"{in_force} {_NEWEST_FIRST} LIMIT ?", *values, limit + 1)
    if len(records) <= MAX_RECORDS:
        return records[:limit]
    visible = ctx.viewer.records
    speakers = _speakers(ctx, Sql(f"{in_force} AND {visible.text}", [*values, *visible.values]))
    return ctx.records.by_ids(fairly(speakers, speakers.__getitem__)[:limit])


def records_for_any_task(ctx: OperationContext, latest: int) -> list[StoredRecord]:
    """Return the summary, rules, what is pinned or personal, and the `latest` statements."""
    rules_and_notes = "kind || '' IN ('request', 'decision', 'pattern', 'knowledge')"
    records = [
        *filter(None, [ctx.records.find("summary", SUMMARY_SLUG)]),
        *_latest(ctx, f"{_WITH_FACET} AND {rules_and_notes}", *_PINNED),
        *_latest(ctx, "kind = 'request'"),
        *_latest(ctx, f"{_WITH_FACET} AND kind = 'knowledge'", *_ALWAYS),
        *_latest(ctx, "owner_runtime IS NOT NULL AND kind || '' IN ('request', 'knowledge')"),
    ]
    sorts = ["kind = 'decision'", "kind = 'pattern'"] if latest else []
    if latest == MAX_RECORDS:
        sorts.append("kind = 'knowledge' AND origin = 'pipeline'")
    statements = [record for sort in sorts for record in _latest(ctx, sort, limit=latest)]
    statements.sort(key=lambda record: record.claimed_at, reverse=True)
    if len(statements) > MAX_RECORDS:
        speakers = speakers_of(ctx, statements)
        statements = fairly(statements, lambda record: speakers[record.id])
    records += statements[:latest]
    return [r for r in dict.fromkeys(records) if not r.deleted and not r.is_blank_summary]


def is_marked_for_every_context(record: StoredRecord) -> bool:
    is_open_knowledge = record.kind == "knowledge" and record.status == "open"
    return is_open_knowledge and _ALWAYS in facets_of(record.kind, record.slug, record.note)


def is_a_rule(record: StoredRecord) -> bool:
    """Return whether a context packs the record with the standing requests."""
    if record.kind == "knowledge" and record.personal:
        return True
    is_pinnable = record.kind in ("decision", "pattern", "knowledge") and record.status == "open"
    return record.kind == "request" or (is_pinnable and is_set(record.note, "pinned"))
