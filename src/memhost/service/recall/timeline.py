"""`recall.timeline` and `recall.index`: names, times and sizes, to choose what is worth reading."""

from typing import NamedTuple

from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.service.search import filters, hits
from memhost.service.search.multi_workspace import MultiWorkspaceSearch, records_only
from memhost.service.search.ranking import ScoredItem
from memhost.service.search.scope import ReadScope
from memhost.store.transaction import Transaction
from memhost.text.token_count import estimate_tokens
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.recall import Filters, QueryRequest
from memhost.types.timeline import Entries, Entry, IndexRequest, TimelineRequest


class _Place(NamedTuple):
    at: float
    document: int
    """A turn's seq, or a record's id negated."""

    @classmethod
    def of(cls, cursor: str) -> "_Place":
        at, document = cursor.split(",")
        return cls(float(at), int(document))

    @property
    def cursor(self) -> str:
        return f"{self.at:.30f},{self.document}"


def timeline(scope: ReadScope, request: TimelineRequest) -> Entries:
    with scope.open(scope.own) as ctx:
        return _page(ctx, request)


def _page(ctx: OperationContext, request: TimelineRequest) -> Entries:
    """A record stands at the time when it was last said or written."""
    tx, limit, backwards = ctx.tx, request.limit, request.newest_first
    places, start = list[_Place](), _Place.of(request.cursor) if request.cursor else None
    if request.around and not start:
        start = _place_of(tx, request.around)
        places = [*reversed(_beyond(tx, request, start, not backwards, (limit - 1) // 2)), start]
    places += _beyond(tx, request, start, backwards, limit + 1 - len(places))
    shown = places[:limit]
    turns = observations.load(tx, [place.document for place in shown if place.document > 0])
    records = RecordReader(tx).by_ids([-place.document for place in shown if place.document < 0])
    things = {observations.seq_of(o): ScoredItem(o, 0) for o in turns}
    things |= {-record.id: ScoredItem(record, 0) for record in records}
    return Entries(
        items=[_entry(ctx, things[place.document]) for place in shown],
        next_cursor=shown[-1].cursor if places[limit:] else None,
    )


def _beyond(
    tx: Transaction, wanted: Filters, start: _Place | None, backwards: bool, limit: int
) -> list[_Place]:
    test, order = ("<", "DESC") if backwards else (">", "ASC")
    places = []
    for table, at, document, allowed in (
        ("turns", "at", "seq", filters.for_turns(wanted)),
        ("records", "claimed_at", "-id", filters.for_records(wanted)),
    ):
        if allowed:
            past = f"({at}, {document}) {test} (?, ?)" if start else "TRUE"
            select = f"""SELECT {at}, {document} FROM {table} WHERE {allowed.text} AND {past}
                         ORDER BY 1 {order}, 2 {order} LIMIT ?"""
            places += tx.rows(select, *allowed.values, *(start or ()), limit)
    return [_Place(*row) for row in sorted(places, reverse=backwards)[:limit]]


def _place_of(tx: Transaction, name: str) -> _Place:
    kind, is_a_record, slug = name.partition("/")
    if is_a_record and kind != "observation":
        record = RecordReader(tx).get(kind, slug)
        return _Place(record.claimed_at, -record.id)
    turn = observations.get(tx, slug or name)
    return _Place(turn.observed_at.timestamp(), observations.seq_of(turn))


def index(search: MultiWorkspaceSearch, request: IndexRequest) -> Entries:
    """With a query, the best matches. Without, the records, newest first."""
    if request.query.strip() or request.workspaces:
        if request.cursor:
            raise MemhostError(Code.INVALID_REQUEST, "a search has one page; raise `limit` instead")
        asked = QueryRequest(**request.model_dump(exclude={"cursor"}))
        if not request.query.strip() and not request.kinds:
            asked = asked.model_copy(update={"kinds": list(filters.RECORD_KINDS)})
        return Entries(items=search.matches(asked, _entry), **search.reply_fields)
    wanted = request if request.kinds else records_only(request) or request
    fields = wanted.model_dump(include=set(TimelineRequest.model_fields))
    with search.scope.open(search.scope.own) as ctx:
        return _page(ctx, TimelineRequest(**fields, newest_first=True))


def _entry(ctx: OperationContext, found: ScoredItem) -> Entry:
    known = {"workspace_id": ctx.grant.workspace_id, "at": found.at}
    if isinstance(item := found.item, StoredRecord):
        names = {"kind": item.kind, "slug": item.slug, "title": item.title}
        text, worker_id = item.content, None
    else:
        names = {"kind": "observation", "slug": item.observation_id, "title": hits.title_of(item)}
        text, worker_id = observations.said(item) + observations.done(item), item.worker_id
    size = {"worker_id": worker_id, "tokens": estimate_tokens(text)}
    return Entry.model_validate(known | names | size)
