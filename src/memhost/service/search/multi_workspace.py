"""Run one search over a workspace, its ancestors, and any others that the request names."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from memhost.notes.authority import is_set
from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.records.reader import StoredRecord
from memhost.service.records.sharing import MAX_ANCESTORS
from memhost.service.search import completion, filters, ranking
from memhost.service.search.query import ParsedQuery, SimilarityFn
from memhost.service.search.ranking import ScoredItem
from memhost.service.search.scope import ReadScope
from memhost.text.folding import search_fold
from memhost.text.terms import stems_of
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.recall import Filters, QueryRequest, Search

Rendered = TypeVar("Rendered")
Find = Callable[[OperationContext, ParsedQuery, bool], list[ScoredItem]]
"""Searches one workspace. The flag marks an inherited one, which gives records but no turns."""
Render = Callable[[OperationContext, ScoredItem], Rendered]

MAX_WORKSPACES = 256


@dataclass
class MultiWorkspaceSearch:
    scope: ReadScope
    similarity: SimilarityFn | None = None
    warnings: list[str] = field(default_factory=list)
    searched: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    @property
    def reply_fields(self) -> dict[str, Any]:
        return {"left_out": self.left_out, "warnings": self.warnings}

    def matches(self, request: QueryRequest, render: Render[Rendered]) -> list[Rendered]:
        def find(ctx: OperationContext, query: ParsedQuery, inherited: bool) -> list[ScoredItem]:
            wanted = records_only(request) if inherited else request
            rank = completion.find if request.complete else ranking.find
            return rank(ctx.tx, query, wanted, request.limit) if wanted else []

        return self.gather(request, find, render, request)[: request.limit]

    def gather(
        self, request: Search, find: Find, render: Render[Rendered], wanted: Filters
    ) -> list[Rendered]:
        """Return all results, best first. A child's record overrides a parent's of its name."""
        named = list(dict.fromkeys([self.scope.own, *self.scope.expand(request.workspaces)]))
        if len(named) > MAX_WORKSPACES:
            message = f"a search may span {MAX_WORKSPACES} workspaces; narrow the prefix"
            raise MemhostError(Code.INVALID_REQUEST, message)
        # Each workspace is queued with its descendants, youngest first.
        waiting, seen = deque((name, list[str]()) for name in named), set[str]()
        results: dict[tuple[str, str], tuple[ScoredItem, Rendered]] = {}
        while waiting:
            workspace_id, descendants = waiting.popleft()
            if workspace_id in seen:
                continue
            seen.add(workspace_id)
            with self.scope.open(workspace_id) as ctx:
                query = ParsedQuery.of(ctx, request.query, self.similarity)
                found = find(ctx, query, workspace_id not in named)
                self.searched.append(workspace_id)
                parent = request.inherit and ctx.tx.value("SELECT parent FROM state")
                lineage = [*descendants, workspace_id]
                if parent and parent not in seen and self._may_inherit(parent, lineage):
                    # Visit the caller's ancestors first, so that its records override theirs.
                    join = waiting.appendleft if lineage[0] == self.scope.own else waiting.append
                    join((parent, lineage))
                if len(seen) == 1 and not waiting:
                    return [render(ctx, one) for one in found]
                found = _rescaled(found, request)
                rendered = {_name(one): (one, render(ctx, one)) for one in found}
            for origin, one, item in self._with_overrides(
                workspace_id, descendants, rendered, render, wanted
            ):
                known = results.get((origin, _name(one)))
                if not known or known[0].score < one.score:
                    results[origin, _name(one)] = (one, item)
        order = sorted(results.values(), key=lambda pair: _rank(pair[0]), reverse=True)
        return [item for _, item in order]

    def _may_inherit(self, parent: str, descendants: list[str]) -> bool:
        if not self.scope.allows(parent):
            reason = "this caller may not read it"
        elif len(descendants) > MAX_ANCESTORS:  # an ancestor was given a parent later
            reason = f"{descendants[0]} has {MAX_ANCESTORS} nearer ancestors"
        else:
            return True
        if parent not in self.left_out:
            self.left_out.append(parent)
            self.warnings.append(f"the parent {parent} was left out: {reason}")
        return False

    def _with_overrides(
        self,
        workspace_id: str,
        descendants: list[str],
        rendered: dict[str, tuple[ScoredItem, Rendered]],
        render: Render[Rendered],
        wanted: Filters,
    ) -> Iterator[tuple[str, ScoredItem, Rendered]]:
        for descendant in descendants if rendered and records_only(wanted) else ():
            with self.scope.open(descendant) as ctx:
                reader, allowed = ctx.records, filters.for_records(wanted, ctx.viewer)
                assert allowed
                for name, (theirs, _) in list(rendered.items()):
                    if not isinstance(theirs.item, StoredRecord) or is_set(
                        theirs.item.note, "locked"
                    ):
                        continue
                    own = reader.find(theirs.item.kind, theirs.item.slug)
                    if not own or not _overrides(own):
                        continue
                    del rendered[name]
                    # An item with no score is filler, and the child has its own.
                    own = reader.current(own) if theirs.score else None
                    if own and reader.where(f"id = ? AND {allowed.text}", own.id, *allowed.values):
                        override = ScoredItem(own, theirs.score)
                        yield descendant, override, render(ctx, override)
        for one, item in rendered.values():
            yield workspace_id, one, item


def _overrides(own: StoredRecord) -> bool:
    return not (own.deleted or own.is_blank_summary or own.personal or own.status == "proposed")


def records_only(wanted: Filters) -> Filters | None:
    kinds = [kind for kind in wanted.kinds or filters.RECORD_KINDS if kind != "observation"]
    return wanted.model_copy(update={"kinds": kinds}) if kinds else None


def _name(found: ScoredItem) -> str:
    return found.item.name if isinstance(found.item, StoredRecord) else found.item.observation_id


def _rank(found: ScoredItem) -> tuple[float, float]:
    """Return a sort key. Equal matches keep workspace order, and unscored items sort by time."""
    return found.score, 0 if found.score else found.at.timestamp()


def _rescaled(found: list[ScoredItem], request: Search) -> list[ScoredItem]:
    """Scale scores so that a workspace's best is the share of the query's words that it has.

    Raw BM25 depends on how rare a word is in one workspace, so a small workspace would always lose.
    """
    best = max(found, key=lambda one: one.score, default=None)
    if not best or not best.score:
        return found
    if isinstance(item := best.item, StoredRecord):
        text = search_fold(f"{item.slug} {item.content}")
    else:
        text = search_fold(observations.said(item) + observations.done(item))
    stems = stems_of(request.query.strip())
    share = max(sum(stem in text for stem in stems), 0.5) / len(stems)
    return [ScoredItem(one.item, share * one.score / best.score) for one in found]
