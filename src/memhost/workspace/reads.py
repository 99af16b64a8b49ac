"""The reads that agents remember by. They may span workspaces, and are accounted for."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from memhost.service.ingest import observations
from memhost.service.recall import context, stats, suggestions, timeline
from memhost.service.records import sharing
from memhost.service.search import hits, vectors
from memhost.service.search.multi_workspace import MultiWorkspaceSearch
from memhost.service.search.scope import ReadScope
from memhost.text.token_count import estimate_tokens
from memhost.types import operations as op
from memhost.types.diagnostics import MemhostError
from memhost.types.grants import Caller
from memhost.types.observations import ObservationName, StoredObservation
from memhost.types.recall import Hits, MemoryContext, Search, Suggestions
from memhost.types.records import Record
from memhost.types.stats import Stats, StatsRequest
from memhost.types.timeline import Entries
from memhost.workspace.resources import HostResources

Result = TypeVar("Result")


def _observation(reach: ReadScope, request: ObservationName) -> StoredObservation:
    with reach.open(request.from_workspace or reach.own) as ctx:
        return observations.named(ctx.tx, request.observation_id)


def _timeline(reach: ReadScope, request: Any) -> Entries:
    with reach.open(reach.own) as ctx:
        return timeline.timeline(ctx, request)


_SEARCHES: dict[op.Operation[Any, Any], Callable[[MultiWorkspaceSearch, Any], Any]] = {
    op.QUERY: hits.query,
    op.CONTEXT: context.context,
    op.SUGGESTIONS: suggestions.suggestions,
    op.INDEX: timeline.index,
}
_LOOKS: dict[op.Operation[Any, Any], Callable[[ReadScope, Any], Any]] = {
    op.READ: sharing.read,
    op.OBSERVATION: _observation,
    op.TIMELINE: _timeline,
    op.WORKSPACES: sharing.list_workspaces,
}
SERVED = {*_SEARCHES, *_LOOKS, op.STATS}


class ReadService:
    def __init__(
        self,
        resources: HostResources,
        holds: Callable[[str], bool],
        embed_soon: Callable[[str], None],
    ) -> None:
        self._resources, self._holds, self._embed_soon = resources, holds, embed_soon

    async def serve(self, caller: Caller, operation: op.Operation[Any, Any], request: Any) -> Any:
        if operation is op.STATS:
            return await self._stats(caller, request)
        if operation in _SEARCHES:
            reply = await self._search(caller, _SEARCHES[operation], request)
        else:
            look = _LOOKS[operation]
            reply = await self.look(caller, lambda at: look(at, request), slow=operation in op.SLOW)
        if spent := _cost(reply):
            self._resources.usage.spend(caller, *spent)
        return reply

    async def look(
        self, caller: Caller, function: Callable[[ReadScope], Result], *, slow: bool = False
    ) -> Result:
        resources = self._resources
        reach = ReadScope(caller, resources.store, self._holds, resources.call)
        result = await resources.in_thread(partial(function, reach), caller, slow=slow)
        resources.usage.count_reads(reach.reads)
        return result

    async def _search(
        self, caller: Caller, search: Callable[[MultiWorkspaceSearch, Any], Any], request: Search
    ) -> Any:
        resources, similarity, warnings = self._resources, None, []
        if resources.semantic_search and request.query.strip():
            query = resources.redactor.redact(request.query).text[: vectors.CHARACTERS]
            try:
                similarity = await resources.semantic_search.similarity_to(query)
            except MemhostError as error:
                warnings.append(f"only the words were searched for: {error.message}")
        searched: list[str] = []
        reply = await self.look(
            caller,
            lambda reach: search(
                MultiWorkspaceSearch(reach, similarity, warnings, searched), request
            ),
        )
        for workspace_id in searched if similarity else ():
            self._embed_soon(workspace_id)
        return reply

    async def _stats(self, caller: Caller, request: StatsRequest) -> Stats:
        unsaved = self._resources.usage.unsaved(caller.grant.workspace_id)
        count = partial(stats.stats, request=request, unsaved=unsaved)
        return await self._resources.read(caller, count, slow=True)


def _cost(reply: object) -> tuple[str, int] | None:
    """The text that an agent would be shown of it."""
    match reply:
        case MemoryContext():
            return "read_tokens", reply.estimated_tokens
        case Record():
            return "read_tokens", estimate_tokens(reply.content)
        case StoredObservation():
            return "read_tokens", estimate_tokens(
                observations.said(reply) + observations.done(reply)
            )
        case Hits():
            lines = [f"{hit.kind}/{hit.slug} {hit.excerpt}" for hit in reply.items]
        case Suggestions():
            lines = [f"{one.kind}/{one.slug} {one.text}" for one in reply.items]
        case Entries():
            lines = [f"{entry.kind}/{entry.slug} {entry.title}" for entry in reply.items]
        case _:
            return None
    return "discovery_tokens", estimate_tokens("\n".join(lines))
