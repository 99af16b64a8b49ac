"""Serve `memory.render`: parse a record's Markdown, and resolve its links."""

from collections.abc import Iterator
from urllib.parse import unquote

from memhost.notes import markdown
from memhost.service.context import OperationContext
from memhost.service.project.queries import texts_of
from memhost.service.records import operations, summary
from memhost.service.schemas.graph import Graph
from memhost.service.search.hits import marks_of
from memhost.types.rendering import MarkdownToken, Rendered, RenderRequest
from memhost.types.schemas import Linked

_SCHEMES = ("http://", "https://", "mailto:")


def render(ctx: OperationContext, request: RenderRequest) -> Rendered:
    latest = operations.get_even_if_deleted(ctx, request)
    record = operations.at_revision(ctx, latest, request.revision or latest.revision)
    graph, body, thread, resolution = Graph(ctx), record.note.body, [], ""
    if record.kind == "ticket":
        texts = texts_of(record.content)
        body, resolution = texts["description"], texts["resolution"] or ""
        thread = [event.text for event in texts["thread"]]
    elif record.kind == "summary" and record.revision == latest.revision:
        body = f"{body}\n\n{summary.digest_of(ctx.records)}"
    is_too_large = markdown.is_too_large("\n\n".join([body, *thread, resolution]))

    def tokens(text: str) -> list[MarkdownToken]:
        return markdown.as_written(text) if is_too_large else [*_tokens(graph, text)]

    return Rendered(
        **marks_of(record),
        body=tokens(body.lstrip("\n").removeprefix(f"# {record.title}\n")),
        thread=[tokens(text) for text in thread],
        resolution=tokens(resolution),
    )


def _tokens(graph: Graph, text: str) -> Iterator[MarkdownToken]:
    for token, target in markdown.elements(text):
        if target is None:
            yield token
        elif target.lower().startswith(_SCHEMES):
            yield token.model_copy(update={"url": target})
        else:
            yield token.model_copy(update={"record": _named(graph, unquote(target))})


def _named(graph: Graph, target: str) -> Linked | None:
    """Try the whole name first, since `#` may be part of it and not an anchor."""
    found = graph.target(target) or graph.target(target.partition("#")[0])
    return graph.linked(found.record_id) if found else None
