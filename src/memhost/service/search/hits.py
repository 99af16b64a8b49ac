"""Serve `memory.query`: turn ranked items into hits with excerpts."""

from typing import Any

from memhost.notes import tickets
from memhost.notes.authority import PROTECTION_KEYS, is_set
from memhost.notes.body import as_prose
from memhost.notes.lint import state_of
from memhost.service.context import OperationContext
from memhost.service.records import summary
from memhost.service.records.reader import StoredRecord
from memhost.service.search.filters import ARCHIVED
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


def marks_of(item: StoredRecord | StoredObservation) -> dict[str, Any]:
    """Return the fields of `Marks`."""
    if isinstance(item, StoredObservation):
        return {"trusted": item.trusted}
    state = ARCHIVED if item.deleted else state_of(item.kind, item.note)
    protection = {key: is_set(item.note, key) for key in PROTECTION_KEYS}
    return {"state": state, "personal": item.personal, "author": item.author, **protection}


def _text_of(record: StoredRecord) -> str:
    """Return the body, without the markers that divide a ticket's."""
    body = record.note.body
    return "\n".join(tickets.sections(f"\n{body}")[::2]) if record.kind == "ticket" else body


def _hit(ctx: OperationContext, found: ScoredItem, text: str) -> Hit:
    item, workspace_id = found.item, ctx.grant.workspace_id
    if isinstance(item, StoredRecord):
        reader, body = ctx.records, as_prose(_text_of(item))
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
            **marks_of(item),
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
        **marks_of(item),
    )
