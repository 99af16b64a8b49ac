"""Say why each item is in a context."""

from memhost.notes.authority import is_set
from memhost.service.context import OperationContext
from memhost.service.ingest.observations import done, said
from memhost.service.recall.standing import is_a_rule, is_marked_for_every_context
from memhost.service.records.reader import StoredRecord
from memhost.service.search.ranking import ScoredItem
from memhost.text.reactions import is_filler
from memhost.text.terms import content_words, search_words, stem_of
from memhost.text.token_count import estimate_tokens
from memhost.types.recall import ContextItem, MemoryContext

_WORDS_SHOWN = 6


def of_item(ctx: OperationContext, found: ScoredItem, task: str) -> str:
    item = found.item
    if not isinstance(item, StoredRecord):
        return _match(said(item) + done(item), task) or "It is near a match, in time or meaning."
    reasons = [_standing(item), _record_match(ctx, item, task) if found.score else None]
    return " ".join(filter(None, reasons)) or "It is among the latest of its kind."


def _standing(record: StoredRecord) -> str | None:
    if record.kind == "summary":
        return "Every context has the summary."
    if is_marked_for_every_context(record):
        return "It is marked for every context."
    if not is_a_rule(record):
        return None
    if is_set(record.note, "pinned"):
        return "It is pinned."
    if record.personal:
        return f"It is personal to {record.author or record.owner_runtime}."
    return "A request stands for every task."


def _record_match(ctx: OperationContext, record: StoredRecord, task: str) -> str:
    if matches := _match(f"{record.slug} {record.content}", task):
        return matches
    for old in ctx.records.replaced_by(record):
        if _match(old.content, task):
            return f"It replaced {old.name}, which matches the task."
    return "It is near the task in time or meaning."


def _match(text: str, task: str) -> str | None:
    stems = set(map(stem_of, search_words(text)))
    asked = dict.fromkeys(search_words(" ".join(content_words(task))))
    shared = [f"“{word}”" for word in asked if stem_of(word) in stems and not is_filler(word)]
    return f"It matches {', '.join(shared[:_WORDS_SHOWN])}." if shared else None


def of_remark(item: ContextItem, task: str) -> ContextItem:
    why = filter(None, ["A user said it, and it may be meant to last.", _match(item.text, task)])
    return item.model_copy(update={"why": " ".join(why)})


def with_tokens(context: MemoryContext) -> MemoryContext:
    """Count each item's text as it was packed, since that may have shortened it."""

    def counted(item: ContextItem) -> ContextItem:
        return item.model_copy(update={"tokens": estimate_tokens(item.text)})

    lists = {
        name: [*map(counted, value)]
        for name, value in context
        if isinstance(value, list) and value and isinstance(value[0], ContextItem)
    }
    summary = context.summary and counted(context.summary)
    return context.model_copy(update={**lists, "summary": summary})
