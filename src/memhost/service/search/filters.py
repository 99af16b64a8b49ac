"""Translate a request's filters into SQL conditions on `records` and `turns`."""

from typing import get_args

from memhost.notes.facets import facet
from memhost.notes.lint import KINDS_WITH_A_STATE
from memhost.service.authority.viewer import Viewer
from memhost.store.search import Sql, all_of
from memhost.store.transaction import placeholders
from memhost.types.recall import Filters
from memhost.types.records import Kind

RECORD_KINDS: tuple[Kind, ...] = get_args(Kind)
ARCHIVED = "archived"

_OWN = "record_id = records.id AND life = records.life"
_SOURCES = f"SELECT 1 FROM sources WHERE {_OWN} AND withdrawn_by IS NULL AND"
_WRITES = f"SELECT 1 FROM revisions WHERE {_OWN} AND run_id IS NULL AND"
_FACETS = "SELECT 1 FROM facets WHERE record_id = records.id AND"
_VALUE = (
    "coalesce((SELECT min(value) FROM facets WHERE record_id = records.id AND name = '{}'), '{}')"
)
_CASES = [f"WHEN '{k}' THEN {_VALUE.format('state', s)}" for k, s in KINDS_WITH_A_STATE.items()]
_STATE = f"CASE kind {' '.join(_CASES)} ELSE {_VALUE.format('status', 'open')} END"


def _facets(filters: Filters) -> list[tuple[str, str]]:
    typed = [("type", filters.type)] if filters.type else []
    tags = [("tags", tag.lstrip("#")) for tag in filters.tags]
    return [facet(*pair) for pair in (*typed, *tags, *filters.metadata.items())]


def _times(filters: Filters, column: str) -> list[Sql]:
    bounds = {">=": filters.since, "<": filters.until}
    return [Sql(f"{column} {test} ?", [at.timestamp()]) for test, at in bounds.items() if at]


def _reporter(filters: Filters) -> dict[str, str]:
    names = {"worker_id": filters.worker_id, "session_id": filters.session_id}
    return {name: value for name, value in names.items() if value}


def for_records(filters: Filters, viewer: Viewer) -> Sql | None:
    """Return the condition on `records`, or None if no record can match."""
    kinds = sorted(set(filters.kinds or RECORD_KINDS) - {"observation"})
    if not kinds:
        return None
    conditions = [
        Sql(f"status <> 'proposed' AND kind IN ({placeholders(kinds)})", kinds),
        _in_state(filters.state),
        viewer.records,
    ]
    conditions += [
        Sql(f"EXISTS ({_FACETS} name = ? AND value = ?)", one) for one in _facets(filters)
    ]
    conditions += _times(filters, "claimed_at")
    if names := _reporter(filters):
        reported = " AND ".join(f"source ->> '{name}' = ?" for name in names)
        theirs, values = f"{_SOURCES} {reported}", list(names.values())
        if not filters.session_id:  # a direct write belongs to no session
            theirs, values = f"{theirs} UNION ALL {_WRITES} worker_id = ?", values * 2
        conditions.append(Sql(f"EXISTS ({theirs})", values))
    if filters.author:
        theirs = f"{_SOURCES} source ->> 'author' = ? UNION ALL {_WRITES} author = ?"
        conditions.append(Sql(f"(owner_author = ? OR EXISTS ({theirs}))", [filters.author] * 3))
    return all_of(conditions)


def _in_state(state: str | None) -> Sql:
    """Match `lint.state_of` by the facets, which hold the front matter."""
    if not state:
        return Sql("deleted = 0")
    _, wanted = facet("state", state)
    if wanted == ARCHIVED:
        return Sql(f"(deleted = 1 OR {_STATE} = '{ARCHIVED}')")
    return Sql(f"deleted = 0 AND {_STATE} = ?", [wanted])


def for_turns(filters: Filters, viewer: Viewer) -> Sql | None:
    """Return the condition on `turns`, or None if no turn can match."""
    is_for_records = filters.state or _facets(filters)
    if (filters.kinds and "observation" not in filters.kinds) or is_for_records:
        return None
    conditions = [Sql(f"{name} = ?", [value]) for name, value in _reporter(filters).items()]
    if filters.author:  # the column has a line for each
        conditions.append(
            Sql("instr(? || authors || ?, ?) > 0", [*"\n\n", f"\n{filters.author}\n"])
        )
    return all_of([*conditions, *_times(filters, "at"), viewer.turns])
