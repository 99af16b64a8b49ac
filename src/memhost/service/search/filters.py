"""Translate a request's filters into SQL conditions on `records` and `turns`."""

from typing import get_args

from memhost.notes.facets import facet
from memhost.service.authority.viewer import Viewer
from memhost.store.search import Sql, all_of
from memhost.store.transaction import placeholders
from memhost.types.recall import Filters
from memhost.types.records import Kind

RECORD_KINDS: tuple[Kind, ...] = get_args(Kind)


def _facets(filters: Filters) -> list[tuple[str, str]]:
    typed = [("type", filters.type)] if filters.type else []
    tags = [("tags", tag.lstrip("#")) for tag in filters.tags]
    return [facet(*pair) for pair in (*typed, *tags, *filters.metadata.items())]


def _times(filters: Filters, column: str) -> list[Sql]:
    bounds = {">=": filters.since, "<": filters.until}
    return [Sql(f"{column} {test} ?", [at.timestamp()]) for test, at in bounds.items() if at]


def _author_names(filters: Filters) -> dict[str, str]:
    names = {"worker_id": filters.worker_id, "session_id": filters.session_id}
    return {name: value for name, value in names.items() if value}


def for_records(filters: Filters, viewer: Viewer) -> Sql | None:
    """Return the condition on `records`, or None if no record can match."""
    kinds = sorted(set(filters.kinds or RECORD_KINDS) - {"observation"})
    if not kinds:
        return None
    has = "EXISTS (SELECT 1 FROM facets WHERE record_id = records.id AND name = ? AND value = ?)"
    conditions = [
        Sql(f"deleted = 0 AND status <> 'proposed' AND kind IN ({placeholders(kinds)})", kinds),
        viewer.records,
    ]
    conditions += [Sql(has, pair) for pair in _facets(filters)] + _times(filters, "claimed_at")
    if names := _author_names(filters):
        own = "record_id = records.id AND life = records.life"
        reported = " AND ".join(f"source ->> '{name}' = ?" for name in names)
        theirs = f"SELECT 1 FROM sources WHERE {own} AND withdrawn_by IS NULL AND {reported}"
        values = list(names.values())
        if not filters.session_id:  # a direct write belongs to no session
            wrote = f"SELECT 1 FROM revisions WHERE {own} AND run_id IS NULL AND worker_id = ?"
            theirs, values = f"{theirs} UNION ALL {wrote}", values * 2
        conditions.append(Sql(f"EXISTS ({theirs})", values))
    return all_of(conditions)


def for_turns(filters: Filters, viewer: Viewer) -> Sql | None:
    """Return the condition on `turns`, or None if no turn can match."""
    if (filters.kinds and "observation" not in filters.kinds) or _facets(filters):
        return None
    reported = [Sql(f"{name} = ?", [value]) for name, value in _author_names(filters).items()]
    return all_of([*reported, *_times(filters, "at"), viewer.turns])
