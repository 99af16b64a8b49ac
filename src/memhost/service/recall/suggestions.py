"""Suggest what to do, from the records that match a task."""

from functools import partial

from memhost.service.context import OperationContext
from memhost.service.recall.context import current, item_of
from memhost.service.search import ranking
from memhost.service.search.multi_workspace import MultiWorkspaceSearch
from memhost.service.search.query import ParsedQuery
from memhost.service.search.ranking import ScoredItem
from memhost.text.truncate import one_line
from memhost.types import recall

_CHARACTERS = 300
_OPENINGS: dict[recall.SearchKind, str] = {
    "request": "Follow this request",
    "decision": "Keep to this decision",
    "pattern": "Mind this lesson",
    "skill": "Use these steps",
    "episode": "See how this went",
    "knowledge": "Read this note",
}


def suggestions(
    search: MultiWorkspaceSearch, request: recall.SuggestionsRequest
) -> recall.Suggestions:
    wanted, render = recall.Filters(kinds=[*_OPENINGS]), partial(item_of, request.query)

    def find(ctx: OperationContext, query: ParsedQuery, _inherited: bool) -> list[ScoredItem]:
        return current(ranking.find(ctx.tx, query, wanted, 2 * request.limit))

    items = [
        recall.Suggestion(
            **item.model_dump(include=set(recall.RecallItem.model_fields)),
            text=f"{_OPENINGS[item.kind]}: {one_line(item.text, _CHARACTERS)}",
        )
        for item in search.gather(request, find, render, wanted)[: request.limit]
    ]
    search.scope.count_reads(items)
    return recall.Suggestions(items=items, **search.reply_fields)
