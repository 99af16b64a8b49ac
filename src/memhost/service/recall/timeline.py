"""List names, times and sizes, so that an agent can choose what to read."""

from typing import NamedTuple

from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.records.reader import StoredRecord
from memhost.service.search import filters, hits
from memhost.service.search.multi_workspace import MultiWorkspaceSearch, records_only
from memhost.service.search.ranking import ScoredItem
from memhost.service.search.scope import ReadScope
from memhost.text.token_count import estimate_tokens
from memhost.types import recall
from memhost.types.diagnostics import Code, MemhostError


class _Position(NamedTuple):
    at: float
    document: int
    """A turn's seq, or a record's id negated."""

    @classmethod
    def of(cls, cursor: str) -> "_Position":
        at, document = cursor.split(",")
        return cls(float(at), int(document))

    @property
    def cursor(self) -> str:
        return f"{self.at:.30f},{self.document}"


def timeline(scope: ReadScope, request: recall.TimelineRequest) -> recall.Entries:
    with scope.open(scope.own) as ctx:
        return _page(ctx, request)


def _page(ctx: OperationContext, request: recall.TimelineRequest) -> recall.Entries:
    """List turns and records by time. A record's time is when it was last said or written."""
    tx, limit, backwards = ctx.tx, request.limit, request.newest_first
    positions, start = list[_Position](), _Position.of(request.cursor) if request.cursor else None
    if request.around and not start:
        start = _position_of(ctx, request.around)
        positions = [
            *reversed(_beyond(ctx, request, start, not backwards, (limit - 1) // 2)),
            start,
        ]
    positions += _beyond(ctx, request, start, backwards, limit + 1 - len(positions))
    shown = positions[:limit]
    documents = [position.document for position in shown]
    turns = observations.load(tx, [number for number in documents if number > 0])
    records = ctx.records.by_ids([-number for number in documents if number < 0])
    items = {observations.seq_of(o): ScoredItem(o, 0) for o in turns}
    items |= {-record.id: ScoredItem(record, 0) for record in records}
    return recall.Entries(
        items=[_entry(ctx, items[number]) for number in documents],
        next_cursor=shown[-1].cursor if positions[limit:] else None,
    )


def _beyond(
    ctx: OperationContext,
    wanted: recall.Filters,
    start: _Position | None,
    backwards: bool,
    limit: int,
) -> list[_Position]:
    test, order = ("<", "DESC") if backwards else (">", "ASC")
    positions = []
    for table, at, document, allowed in (
        ("turns", "at", "seq", filters.for_turns(wanted, ctx.viewer)),
        ("records", "claimed_at", "-id", filters.for_records(wanted, ctx.viewer)),
    ):
        if allowed:
            past = f"({at}, {document}) {test} (?, ?)" if start else "TRUE"
            select = f"""SELECT {at}, {document} FROM {table} WHERE {allowed.text} AND {past}
                         ORDER BY 1 {order}, 2 {order} LIMIT ?"""
            positions += ctx.tx.rows(select, *allowed.values, *(start or ()), limit)
    return [_Position(*row) for row in sorted(positions, reverse=backwards)[:limit]]


def _position_of(ctx: OperationContext, name: str) -> _Position:
    kind, has_kind, slug = name.partition("/")
    if has_kind and kind != "observation":
        record = ctx.records.get(kind, slug)
        return _Position(record.claimed_at, -record.id)
    turn = observations.get(ctx, slug or name)
    return _Position(turn.observed_at.timestamp(), observations.seq_of(turn))


def index(search: MultiWorkspaceSearch, request: recall.IndexRequest) -> recall.Entries:
    """List the best matches for a query, or without one the records, newest first."""
    if request.query.strip() or request.workspaces:
        if request.cursor:
            raise MemhostError(Code.INVALID_REQUEST, "a search has one page; raise `limit` instead")
        query = recall.QueryRequest(**request.model_dump(exclude={"cursor"}))
        if not request.query.strip() and not request.kinds:
            query = query.model_copy(update={"kinds": list(filters.RECORD_KINDS)})
        return recall.Entries(items=search.matches(query, _entry), **search.reply_fields)
    wanted = request if request.kinds else records_only(request) or request
    fields = wanted.model_dump(include=set(recall.TimelineRequest.model_fields))
    with search.scope.open(search.scope.own) as ctx:
        return _page(ctx, recall.TimelineRequest(**fields, newest_first=True))


def _entry(ctx: OperationContext, found: ScoredItem) -> recall.Entry:
    known: dict[str, object] = {"workspace_id": ctx.grant.workspace_id, "at": found.at}
    if isinstance(item := found.item, StoredRecord):
        names = {"kind": item.kind, "slug": item.slug, "title": item.title}
        text, worker_id = item.content, None
    else:
        names = {"kind": "observation", "slug": item.observation_id, "title": hits.title_of(item)}
        text, worker_id = observations.said(item) + observations.done(item), item.worker_id
    size = {"worker_id": worker_id, "tokens": estimate_tokens(text)}
    return recall.Entry.model_validate(known | names | size | hits.marks_of(item))
