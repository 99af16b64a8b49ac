"""Serves reads that may span workspaces, and counts what their callers were shown."""

from collections.abc import Callable
from typing import TypeVar

from memhost.service.ingest import observations
from memhost.service.search import vectors
from memhost.service.search.multi_workspace import MultiWorkspaceSearch
from memhost.service.search.scope import ReadScope
from memhost.text.token_count import estimate_tokens
from memhost.types.diagnostics import MemhostError
from memhost.types.grants import Caller
from memhost.types.observations import StoredObservation
from memhost.types.recall import Entries, Hits, MemoryContext, Search, Suggestions
from memhost.types.records import Record
from memhost.workspace.resources import HostResources

Result = TypeVar("Result")
SearchRequest = TypeVar("SearchRequest", bound=Search)


class ReadService:
    def __init__(
        self,
        resources: HostResources,
        holds: Callable[[str], bool],
        embed_soon: Callable[[str], None],
    ) -> None:
        self._resources, self._holds, self._embed_soon = resources, holds, embed_soon

    async def read(
        self, caller: Caller, function: Callable[[ReadScope], Result], *, slow: bool = False
    ) -> Result:
        """Call `function` in a thread, and count the records and tokens that it returns."""
        resources = self._resources
        scope = ReadScope(caller, resources.store, self._holds, resources.context)

        def read() -> tuple[Result, tuple[int, str, int] | None]:
            result = function(scope)
            cost = _cost(result)
            return result, (scope.erasures_seen(), *cost) if cost else None

        result, spent = await resources.in_thread(read, caller, slow=slow)
        resources.read_stats.count_reads(scope.reads)
        if spent:
            resources.read_stats.count_tokens(caller, *spent)
        return result

    async def search(
        self,
        caller: Caller,
        function: Callable[[MultiWorkspaceSearch, SearchRequest], Result],
        request: SearchRequest,
    ) -> Result:
        """Embed the query if the host can, then run the search as a read."""
        resources, similarity, warnings = self._resources, None, []
        if resources.semantic_search and request.query.strip():
            query = resources.redactor.redact(request.query).text[: vectors.CHARACTERS]
            try:
                similarity = await resources.semantic_search.similarity_to(query)
            except MemhostError as error:
                warnings.append(f"only the words were searched for: {error.message}")
        searched: list[str] = []

        def search(scope: ReadScope) -> Result:
            return function(MultiWorkspaceSearch(scope, similarity, warnings, searched), request)

        reply = await self.read(caller, search)
        for workspace_id in searched if similarity else ():
            self._embed_soon(workspace_id)
        return reply


def _cost(reply: object) -> tuple[str, int] | None:
    """Return the counter that a reply adds to, and the tokens that an agent would be shown."""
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
