"""Serve `memory.query`: turn ranked items into hits with excerpts."""

from memhost.notes.body import as_prose
from memhost.service.context import OperationContext
from memhost.service.records import summary
from memhost.service.records.reader import StoredRecord
from memhost.service.search.multi_workspace import MultiWorkspaceSearch
from memhost.service.search.ranking import ScoredItem
from memhost.text.folding import search_fold
from memhost.text.terms import snippet, stems_of
from memhost.text.truncate import one_line
from memhost.types.observations import Role, StoredObservation
from memhost.types.recall import Hit, Hits, QueryRequest
from memhost.types.records import Source

EXCERPT_CHARACTERS = 280
_TITLE_CHARACTERS = 80
_TOOL_WEIGHT = 0.4


def query(search: MultiWorkspaceSearch, request: QueryRequest) -> Hits:
    hits = search.matches(request, lambda ctx, found: _hit(ctx, found, request.query.strip()))
    search.scope.count_reads(hits)
    return Hits(items=hits, **search.reply_fields)


def best_passage(observation: StoredObservation, text: str) -> tuple[Role, str]:
    """Return the passage that holds most of the query. Messages win a tie with tools."""
    passages = [(excerpt.role, excerpt.text) for excerpt in observation.excerpts]
    for tool in observation.tools:
        passages += [("tool", part) for part in (tool.call, tool.result, tool.name) if part]

    def matches(passage: tuple[Role, str]) -> float:
        folded = search_fold(passage[1])
        weight = _TOOL_WEIGHT if passage[0] == "tool" else 1
        return sum(stem in folded for stem in stems_of(text)) * weight

    return max(passages, key=matches) if passages[1:] else passages[0]


def title_of(observation: StoredObservation) -> str:
    opening = observation.excerpts[0].text if observation.excerpts else observation.tools[0].name
    return one_line(opening[: 4 * _TITLE_CHARACTERS], _TITLE_CHARACTERS)


def _hit(ctx: OperationContext, found: ScoredItem, text: str) -> Hit:
    item, workspace_id = found.item, ctx.grant.workspace_id
    if isinstance(item, StoredRecord):
        reader, body = ctx.records, as_prose(item.note.body)
        if item.kind == "summary":
            body += summary.digest_of(reader)
        return Hit(
            workspace_id=workspace_id,
            kind=item.kind,
            slug=item.slug,
            title=item.title,
            at=found.at,
            score=found.score,
            excerpt=snippet(body, text, EXCERPT_CHARACTERS),
            status=item.status,
            sources=reader.sources(item),
            personal=item.personal,
            author=item.author,
        )
    role, passage = best_passage(item, text)
    excerpt = snippet(passage, text, EXCERPT_CHARACTERS)
    return Hit(
        workspace_id=workspace_id,
        kind="observation",
        slug=item.observation_id,
        title=title_of(item),
        at=found.at,
        score=found.score,
        excerpt=excerpt,
        status=None,
        sources=[Source.of(item, role, excerpt.strip("…"))],
        trusted=item.trusted,
    )
