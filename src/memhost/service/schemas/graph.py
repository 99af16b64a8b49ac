"""Serve `memory.links`: backlinks, and a bounded walk of the relations."""

from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from memhost.notes.facets import LINK_NAMES, type_of
from memhost.notes.schema_inference import Target
from memhost.notes.slugs import target_key
from memhost.service.context import OperationContext
from memhost.service.records.reader import RecordReader
from memhost.store.search import Sql
from memhost.store.transaction import placeholders
from memhost.types.schemas import Link, Linked, Links, LinksRequest

_NAMES = f"name IN ({', '.join(map(repr, LINK_NAMES))})"
_ROWS_PER_READ = 256


class _Edge(NamedTuple):
    source: int
    type: str
    target: str
    resolved: int | None


class Graph:
    """Resolves and caches links within one transaction."""

    def __init__(self, ctx: OperationContext) -> None:
        self._tx, visible = ctx.tx, ctx.viewer.records
        shown = "SELECT 1 FROM records WHERE id = record_id AND status <> 'proposed'"
        self._shown = Sql(f"EXISTS ({shown} AND {visible.text})", visible.values)
        self._resolve = cache(self._named)
        self._type = cache(self._type_of)
        self.linked = cache(self._linked)

    def target(self, written: str) -> Target | None:
        record_id = self._resolve(target_key(written))
        return Target(record_id, self._type(record_id)) if record_id else None

    def around(self, record_id: int, request: LinksRequest) -> Iterator[_Edge]:
        types = request.relation_types or []
        if request.direction != "in":
            yield from self._edges("record_id", record_id, types)
        if request.direction != "out":
            names = f"SELECT DISTINCT value FROM facets WHERE record_id = ? AND {_NAMES}"
            for key in sorted(self._tx.column(names, record_id)):
                if self._resolve(key) == record_id:
                    yield from self._edges("target_key", key, types)

    def _edges(self, column: str, value: int | str, types: list[str]) -> Iterator[_Edge]:
        """Yield edges, reading a batch at a time, since thousands may link to one note."""
        select = f"""
            SELECT record_id, ordinal, type, target, target_key FROM links
            WHERE {column} = ? AND (record_id, ordinal) > (?, ?) AND {self._shown.text}
            {f"AND type IN ({placeholders(types)})" if types else ""}
            ORDER BY record_id, ordinal LIMIT {_ROWS_PER_READ}"""
        after = (0, 0)
        while rows := self._tx.rows(select, value, *after, *self._shown.values, *types):
            for source, _, label, target, key in rows:
                yield _Edge(source, label, target, self._resolve(key))
            after = rows[-1][:2]

    def _named(self, key: str) -> int | None:
        """Return the id of the oldest record with this name."""
        select = f"""SELECT name, min(record_id) FROM facets
                     WHERE {_NAMES} AND value = ? AND {self._shown.text} GROUP BY 1"""
        found: dict[str, int] = dict(self._tx.rows(select, key, *self._shown.values))
        return next((found[name] for name in LINK_NAMES if name in found), None)

    def _type_of(self, record_id: int) -> str:
        [record] = RecordReader(self._tx).by_ids([record_id])
        return type_of(record.kind, record.note)

    def _linked(self, record_id: int) -> Linked:
        select = "SELECT kind, slug, title FROM records WHERE id = ?"
        [(kind, slug, title)] = self._tx.rows(select, record_id)
        return Linked(kind=kind, slug=slug, title=title)


def links(ctx: OperationContext, request: LinksRequest) -> Links:
    start = ctx.records.get(request.kind, request.slug)
    found = list(islice(_walk(Graph(ctx), start.id, request), request.limit + 1))
    return Links(items=found[: request.limit], truncated=len(found) > request.limit)


def _walk(graph: Graph, start: int, request: LinksRequest) -> Iterator[Link]:
    """Walk breadth first. Yield each link once, whatever its spelling or the end reached first."""
    waiting, reached = deque([(start, 1)]), {start}
    seen: set[tuple[int, str, int | str]] = set()
    while waiting:
        record_id, depth = waiting.popleft()
        for source, label, target, resolved in graph.around(record_id, request):
            if (identity := (source, label, resolved or target)) in seen:
                continue
            seen.add(identity)
            yield Link(
                source=graph.linked(source),
                type=label,
                target=target,
                resolved=graph.linked(resolved) if resolved else None,
                depth=depth,
            )
            other = resolved if source == record_id else source
            if other and other not in reached and depth < request.depth:
                reached.add(other)
                waiting.append((other, depth + 1))
