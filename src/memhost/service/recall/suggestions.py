"""`recall.suggestions`: what the records that match a task say to do."""

from functools import partial

from memhost.service.context import OperationContext
from memhost.service.recall.context import current, item_of
from memhost.service.search import ranking
from memhost.service.search.multi_workspace import MultiWorkspaceSearch
from memhost.service.search.query import ParsedQuery
from memhost.service.search.ranking import ScoredItem
from memhost.text.truncate import one_line
from memhost.types.recall import (
    Filters,
    RecallItem,
    SearchKind,
    Suggestion,
    Suggestions,
    SuggestionsRequest,
)

_CHARACTERS = 300
_OPENINGS: dict[SearchKind, str] = {
    "request": "Follow this request",
    "decision": "Keep to this decision",
    "pattern": "Mind this lesson",
    "skill": "Use these steps",
    "episode": "See how this went",
    "knowledge": "Read this note",
}


def suggestions(span: MultiWorkspaceSearch, request: SuggestionsRequest) -> Suggestions:
    wanted, show = Filters(kinds=[*_OPENINGS]), partial(item_of, request.query)

    def look(ctx: OperationContext, asked: ParsedQuery, _inherited: bool) -> list[ScoredItem]:
        return current(ranking.find(ctx.tx, asked, wanted, 2 * request.limit))

    items = [
        Suggestion(
            **item.model_dump(include=set(RecallItem.model_fields)),
            text=f"{_OPENINGS[item.kind]}: {one_line(item.text, _CHARACTERS)}",
        )
        for item in span.gather(request, look, show, wanted)[: request.limit]
    ]
    span.reach.count_reads(items)
    return Suggestions(items=items, **span.caveats)
