"""Find records in force that look stale, for the inbox. They stay in force until one is rejected.

A record is stale if an LLM doubted it, or if it names something that has since been removed.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from memhost.notes.body import as_prose
from memhost.service.authority import removals
from memhost.service.authority.removals import Removal
from memhost.service.context import OperationContext
from memhost.service.records.reader import StoredRecord
from memhost.service.staging import tidy
from memhost.service.staging.grounding import quotes_overlap
from memhost.store.transaction import batches
from memhost.text.mentions import ascii_words, relies_on, relies_on_file
from memhost.types.inbox import InboxItem
from memhost.types.observations import seq_in

_IN_FORCE = """deleted = 0 AND status = 'open'
               AND kind IN ('decision', 'request', 'pattern', 'skill', 'knowledge')"""

_ByWord = dict[bytes, list[Removal]]


def items(ctx: OperationContext) -> list[InboxItem]:
    """Return an item for each stale record that the caller may see, with its latest evidence."""
    found = {old.id: _doubted(old, new) for old, new in tidy.doubts(ctx)}
    by_word = _by_word(removals.standing(ctx.tx))
    for record in _naming_any(ctx, by_word):
        if record.id not in found and (removal := _evidence(ctx, record, by_word)):
            found[record.id] = _removed(ctx, record, removal)
    return [found[record_id] for record_id in sorted(found)]


def dismiss(ctx: OperationContext, record: StoredRecord) -> bool:
    """Take a record out of the inbox until there is later evidence. Return whether it was there."""
    was_doubted = any(old.id == record.id for old, _ in tidy.doubts(ctx))
    ctx.tx.execute("DELETE FROM doubts WHERE old_id = ?", record.id)
    in_force = ctx.records.where(f"id = ? AND {_IN_FORCE}", record.id)
    removal = _evidence(ctx, record, _by_word(removals.standing(ctx.tx))) if in_force else None
    if removal:
        ctx.tx.insert("usage (record_id)", [(record.id,)], "ON CONFLICT DO NOTHING")
        update = "UPDATE usage SET confirmed_at = ?, confirmed_seq = ? WHERE record_id = ?"
        ctx.tx.execute(update, *_order(removal), record.id)
    return was_doubted or removal is not None


def _order(removal: Removal) -> tuple[float, int]:
    return removal.at, max(removal.seq, 0)


def _by_word(standing: Iterable[Removal]) -> _ByWord:
    """Index the removals by their names' longest words, the latest first."""
    by_word = defaultdict[bytes, list[Removal]](list)
    for removal in sorted(standing, key=_order, reverse=True):
        by_word[max(ascii_words(removal.name), key=len, default=b"")].append(removal)
    return by_word


def _naming_any(ctx: OperationContext, by_word: _ByWord) -> Iterator[StoredRecord]:
    """Scan the records. The search index would also visit every turn that has one of the words."""
    if by_word:
        rows = ctx.tx.stream(f"SELECT id, content FROM records WHERE {_IN_FORCE}")
        ids = [n for n, content in rows if not by_word.keys().isdisjoint(ascii_words(content))]
        for some in batches(ids):
            yield from ctx.records.live(some)


def _evidence(ctx: OperationContext, record: StoredRecord, by_word: _ByWord) -> Removal | None:
    """Return the latest removal that makes the record stale, if a person has not ruled on it."""
    text, seen = f"{record.title}\n{record.note.body}", set[tuple[str, str, str]]()
    named = (one for word in by_word.keys() & ascii_words(text) for one in by_word[word])
    for removal in sorted(named, key=_order, reverse=True):
        if removal.at < record.claimed_at:
            break
        key = (removal.name, removal.scope, removal.successor)
        if key in seen or record.owner not in (None, removal.source.person):
            continue
        seen.add(key)
        if removal.is_file:
            is_stale = relies_on_file(text, removal.path, removal.successor)
        else:
            is_stale = relies_on(text, removal.name, removal.successor, removal.scope)
        if is_stale:
            return removal if _is_news(ctx, record, removal) else None
    return None


def _is_news(ctx: OperationContext, record: StoredRecord, removal: Removal) -> bool:
    """Return whether it is later than the record's last statement, edit and confirmation."""
    select = "SELECT confirmed_at, confirmed_seq FROM usage WHERE record_id = ?"
    if _order(removal) <= (ctx.tx.row(select, record.id) or (0, 0)):
        return False
    if removal.at > record.claimed_at:
        return True
    # The turns of one transcript may share their time.
    said = filter(None, (seq_in(source.observation_id) for source in ctx.records.sources(record)))
    return record.origin == "pipeline" and removal.seq > max(said, default=removal.seq)


def _doubted(old: StoredRecord, new: StoredRecord) -> InboxItem:
    return _item(old, new, f"A model took {new.name} to replace it.", new.claimed)


def _removed(ctx: OperationContext, record: StoredRecord, removal: Removal) -> InboxItem:
    source, viewer = removal.source, ctx.viewer
    zone = source.observed_at.tzinfo if source.observed_at else UTC
    at = datetime.fromtimestamp(removal.at, zone)
    if viewer.is_bound and source.person != (viewer.runtime_id, viewer.author):
        what = "moved or deleted" if removal.is_file else "dropped"
        return _item(record, None, f'On {at.date()}, "{removal.name}" was {what}.', at)
    quote = " ".join((source.quote or "").split())
    told = f"{quote}." if removal.is_file else f'{source.author or "a user"} said: "{quote}"'
    detail = f"On {at.date()}, {told}"
    item = _item(record, _made_from(ctx, removal), detail, at)
    return item.model_copy(update={"author": source.author, "runtime_id": source.runtime_id})


def _made_from(ctx: OperationContext, removal: Removal) -> StoredRecord | None:
    """Return the episode that moved the file, or the record that quotes the sentence."""
    if removal.seq < 0:
        ids = [-removal.seq]
    else:
        select = """SELECT record_id, source ->> 'quote' FROM sources
                    WHERE observation_id = ? AND withdrawn_by IS NULL"""
        cited = ctx.tx.rows(select, removal.source.observation_id)
        ids = [n for n, q in cited if removal.is_file or quotes_overlap(q, removal.source.quote)]
    records = (one for some in batches(ids) for one in ctx.records.live(some))
    return next((one for one in records if (one.kind == "episode") == removal.is_file), None)


def _item(old: StoredRecord, new: StoredRecord | None, detail: str, at: datetime) -> InboxItem:
    return InboxItem(
        kind=old.kind,
        slug=old.slug,
        reason="stale",
        other=f"{new.kind}:{new.slug}" if new else None,
        revision=old.revision,
        title=old.title,
        text=as_prose(old.note.body).strip(),
        other_text=as_prose(new.note.body).strip() if new else None,
        detail=detail,
        at=at,
    )
