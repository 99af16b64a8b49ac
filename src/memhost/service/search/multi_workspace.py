"""One search over a workspace, its ancestors, and any others that the request names."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.records.reader import StoredRecord
from memhost.service.records.sharing import MAX_ANCESTORS
from memhost.service.search import filters, ranking
from memhost.service.search.query import ParsedQuery, SimilarityFn
from memhost.service.search.ranking import ScoredItem
from memhost.service.search.scope import ReadScope
from memhost.text.terms import fold, stems_of
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.recall import Filters, QueryRequest, Search

Shown = TypeVar("Shown")
Look = Callable[[OperationContext, ParsedQuery, bool], list[ScoredItem]]
"""Told whether the workspace is only inherited from, which gives its records and no turns."""
Show = Callable[[OperationContext, ScoredItem], Shown]

MOST_WORKSPACES = 256


@dataclass
class MultiWorkspaceSearch:
    reach: ReadScope
    similarity: SimilarityFn | None = None
    warnings: list[str] = field(default_factory=list)
    searched: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    @property
    def caveats(self) -> dict[str, Any]:
        return {"left_out": self.left_out, "warnings": self.warnings}

    def search(self, request: QueryRequest, show: Show[Shown]) -> list[Shown]:
        def look(ctx: OperationContext, asked: ParsedQuery, inherited: bool) -> list[ScoredItem]:
            wanted = records_only(request) if inherited else request
            return ranking.find(ctx.tx, asked, wanted, request.limit) if wanted else []

        return self.gather(request, look, show, request)[: request.limit]

    def gather(
        self, request: Search, look: Look, show: Show[Shown], wanted: Filters
    ) -> list[Shown]:
        """Best first. Where a child has a record of the same name, it stands for its parent's."""
        named = list(dict.fromkeys([self.reach.own, *self.reach.expand(request.workspaces)]))
        if len(named) > MOST_WORKSPACES:
            message = f"a search may span {MOST_WORKSPACES} workspaces; narrow the prefix"
            raise MemhostError(Code.INVALID_REQUEST, message)
        # Each with its descendants, the youngest first.
        waiting, seen = deque((name, list[str]()) for name in named), set[str]()
        results: dict[tuple[str, str], tuple[ScoredItem, Shown]] = {}
        while waiting:
            workspace_id, heirs = waiting.popleft()
            if workspace_id in seen:
                continue
            seen.add(workspace_id)
            with self.reach.open(workspace_id) as ctx:
                asked = ParsedQuery.of(ctx, request.query, self.similarity)
                found = look(ctx, asked, workspace_id not in named)
                self.searched.append(workspace_id)
                parent = request.inherit and ctx.tx.value("SELECT parent FROM state")
                line = [*heirs, workspace_id]
                if parent and parent not in seen and self._may_inherit(parent, line):
                    # The caller's own line goes first, so that it wins over an ancestor it names.
                    join = waiting.appendleft if line[0] == self.reach.own else waiting.append
                    join((parent, line))
                if len(seen) == 1 and not waiting:
                    return [show(ctx, one) for one in found]
                shown = {_name(one): (one, show(ctx, one)) for one in _rescaled(found, request)}
            for origin, one, item in self._inherited(workspace_id, heirs, shown, show, wanted):
                known = results.get((origin, _name(one)))
                if not known or known[0].score < one.score:
                    results[origin, _name(one)] = (one, item)
        order = sorted(results.values(), key=lambda pair: _rank(pair[0]), reverse=True)
        return [item for _, item in order]

    def _may_inherit(self, parent: str, heirs: list[str]) -> bool:
        if not self.reach.allows(parent):
            reason = "this caller may not read it"
        elif len(heirs) > MAX_ANCESTORS:  # a line that was lengthened at its far end
            reason = f"{heirs[0]} has {MAX_ANCESTORS} nearer ancestors"
        else:
            return True
        if parent not in self.left_out:
            self.left_out.append(parent)
            self.warnings.append(f"the parent {parent} was left out: {reason}")
        return False

    def _inherited(
        self,
        workspace_id: str,
        heirs: list[str],
        shown: dict[str, tuple[ScoredItem, Shown]],
        show: Show[Shown],
        wanted: Filters,
    ) -> Iterator[tuple[str, ScoredItem, Shown]]:
        allowed = filters.for_records(wanted)
        for heir in heirs if shown and allowed else ():
            assert allowed
            with self.reach.open(heir) as ctx:
                reader = ctx.records
                for name, (theirs, _) in list(shown.items()):
                    if not isinstance(theirs.item, StoredRecord):
                        continue
                    own = reader.find(theirs.item.kind, theirs.item.slug)
                    if not own or own.deleted or own.is_blank_summary:
                        continue
                    del shown[name]
                    # What only fills in is no match, and the child has filled in for itself.
                    own = reader.current(own) if theirs.score else None
                    if own and reader.where(f"id = ? AND {allowed.text}", own.id, *allowed.values):
                        yield (
                            heir,
                            ScoredItem(own, theirs.score),
                            show(ctx, ScoredItem(own, theirs.score)),
                        )
        for one, item in shown.values():
            yield workspace_id, one, item


def records_only(wanted: Filters) -> Filters | None:
    kinds = [kind for kind in wanted.kinds or filters.RECORD_KINDS if kind != "observation"]
    return wanted.model_copy(update={"kinds": kinds}) if kinds else None


def _name(found: ScoredItem) -> str:
    return found.item.name if isinstance(found.item, StoredRecord) else found.item.observation_id


def _rank(found: ScoredItem) -> tuple[float, float]:
    """Equal matches keep the order of their workspaces. What only fills in goes by its time."""
    return found.score, 0 if found.score else found.at.timestamp()


def _rescaled(found: list[ScoredItem], request: Search) -> list[ScoredItem]:
    """BM25 goes by how rare a word is in one workspace, so a small one would always lose.

    Instead, each workspace's best scores the share of the query's words that it has.
    """
    best = max(found, key=lambda one: one.score, default=None)
    if not best or not best.score:
        return found
    if isinstance(item := best.item, StoredRecord):
        text = fold(f"{item.slug} {item.content}")
    else:
        text = fold(observations.said(item) + observations.done(item))
    stems = stems_of(request.query.strip())
    share = max(sum(stem in text for stem in stems), 0.5) / len(stems)
    return [ScoredItem(one.item, share * one.score / best.score) for one in found]
