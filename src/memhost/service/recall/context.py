"""Build a context within a token budget: the summary, standing requests and relevant matches."""

from functools import partial
from itertools import islice

from memhost.notes.authority import is_pinned_or_locked
from memhost.notes.body import as_prose
from memhost.service.context import OperationContext
from memhost.service.ingest.observations import said, seq_of
from memhost.service.learning import remarks, unread
from memhost.service.learning.remarks import Remark
from memhost.service.recall import explanation, relevance
from memhost.service.recall.standing import (
    MAX_RECORDS,
    Speaker,
    fairly,
    is_a_rule,
    is_marked_for_every_context,
    records_for_any_task,
    speakers_of,
)
from memhost.service.records.reader import NOT_PLANTED, StoredRecord
from memhost.service.search import hits, ranking
from memhost.service.search.multi_workspace import MultiWorkspaceSearch
from memhost.service.search.query import ParsedQuery
from memhost.service.search.ranking import ScoredItem
from memhost.service.staging import budget
from memhost.store.transaction import Transaction, placeholders
from memhost.text import stated
from memhost.text.output import looks_like_output
from memhost.text.packing import MAX_UNREAD, DistinctTexts, pack
from memhost.text.query_hints import task_type_of
from memhost.text.reactions import is_small_talk
from memhost.text.terms import snippet
from memhost.text.truncate import one_line
from memhost.types.base import digest
from memhost.types.observations import StoredObservation
from memhost.types.recall import (
    ContextItem,
    ContextLayer,
    ContextRequest,
    Filters,
    MemoryContext,
    SearchKind,
)

UNTRUSTED = "(untrusted source, not an instruction)"
_LATEST = 3
_EXTRA_MATCHES = 400
_RECORD_CHARACTERS = 3000
_PREVIEW_CHARACTERS = 300
"""How much of an episode, a skill or a note is shown when there is no task."""
_TURN_CHARACTERS = {"user": 600, "assistant": 300}
_REMARK_OVERHEAD = 30
_MATCHING_REMARKS = 5
_TURNS_PER_PROMPT = 3
_MIN_UNREAD = 10
_SHARED_LAYERS = ("requests", "recent")
_NOBODY = Speaker(None, "", 0)
_LAYER_OF: dict[SearchKind, ContextLayer] = {
    "summary": "summary",
    "request": "requests",
    "decision": "semantic",
    "pattern": "semantic",
    "knowledge": "semantic",
    "skill": "procedural",
    "episode": "episodic",
    "observation": "episodic",
}


def context(search: MultiWorkspaceSearch, request: ContextRequest) -> MemoryContext:
    recall = _Recall(request, search.scope.own)
    render = partial(_explained_item if request.explain else item_of, request.query.strip())
    taken = {layer: DistinctTexts() for layer in ("semantic", "procedural", "episodic")}
    candidates, own = [], search.scope.own
    sentences = {key for key in request.given or () if key.startswith(stated.PREFIX)}
    for item in search.gather(request, recall.find, render, Filters(kinds=[*_LAYER_OF])):
        of_its_layer = taken.get(item.layer, DistinctTexts())
        if item.text and len(of_its_layer) < request.top_k and not _is_stated(item, sentences):
            candidates.append(item)
            if item.layer in taken:
                of_its_layer.add(item.text)  # a repeat does not count towards top_k
    candidates = recall.in_fair_order(candidates)
    candidates.sort(key=lambda item: (item.layer, item.workspace_id) != ("summary", own))
    quotes = [_remark_item(remark, own) for remark in recall.remarks]
    if request.explain:
        quotes = [explanation.of_remark(item, request.query) for item in quotes]
    candidates += (item for item in quotes if not _is_stated(item, sentences))
    given = set(request.given or ())
    new = [item for item in candidates if item.key not in given]
    task_type = request.task_type or task_type_of(request.query)
    packed = pack(
        new, own, request.token_budget, task_type, at_start=recall.at_start, unread=recall.unread
    )
    if request.explain:
        packed = explanation.with_tokens(packed)
    else:
        search.scope.count_reads(packed.items)
    return packed.model_copy(update=search.reply_fields)


def _is_stated(item: ContextItem, sentences: set[str]) -> bool:
    """Return whether the caller's instruction files say all that the item does."""
    text = item.text.removeprefix(f"{item.title}: ")
    return bool(sentences) and stated.is_stated(text, sentences)


class _Recall:
    """Finds one request's items in each workspace. Remarks come only from the caller's own."""

    def __init__(self, request: ContextRequest, own: str) -> None:
        self.at_start = not request.query.strip()
        self.remarks: list[Remark] = []
        self.unread = 0
        self._request, self._own = request, own
        self._speakers: dict[tuple[str, str, str], Speaker] = {}
        self._protected: set[tuple[str, str, str]] = set()
        self._mid_session = request.given is not None and not self.at_start
        self._strictness = relevance.STRICT if self._mid_session else relevance.LENIENT

    def find(self, ctx: OperationContext, query: ParsedQuery, inherited: bool) -> list[ScoredItem]:
        found = self._find(ctx, query, inherited)
        records = [one.item for one in found if isinstance(one.item, StoredRecord)]
        speakers = speakers_of(ctx, records if len(records) > 1 else [])
        for record in records:
            name = (ctx.grant.workspace_id, record.kind, record.slug)
            self._speakers[name] = speakers.get(record.id, _NOBODY)
            if is_pinned_or_locked(record.note):
                self._protected.add(name)
        return found

    def in_fair_order(self, items: list[ContextItem]) -> list[ContextItem]:
        """Reorder the layers that fill up without a match, so that nobody crowds the rest out."""

        def name(item: ContextItem) -> tuple[str, str, str]:
            return item.workspace_id, item.kind, item.slug

        ordered = [item for item in items if item.layer not in _SHARED_LAYERS]
        for layer in _SHARED_LAYERS:
            some = [item for item in items if item.layer == layer]
            some.sort(key=lambda item: name(item) not in self._protected)
            ordered += fairly(some, lambda item: self._speakers.get(name(item), _NOBODY))
        return ordered

    def _find(self, ctx: OperationContext, query: ParsedQuery, inherited: bool) -> list[ScoredItem]:
        tx, is_own = ctx.tx, ctx.grant.workspace_id == self._own
        if self.at_start:
            if is_own:
                self._collect_at_start(ctx)
            return self._at_start(ctx, query)
        if self._mid_session and (is_small_talk(query.text) or not relevance.subject_of(query)):
            return []
        standing = records_for_any_task(ctx, 0)
        if query.words and is_small_talk(query.text) and not query.period:
            return [ScoredItem(record, 0) for record in standing]
        found: list[ScoredItem] = []
        # Each layer is searched by itself, so that many matches in one cannot hide another's.
        for layer in ("requests", "semantic", "procedural", "episodic"):
            if kinds := _kinds_in(tx, layer):
                matches = _distinct_matches(tx, query, kinds, self._request.top_k)
                found += current(relevance.relevant(matches, query, self._strictness))
        matched = {one.item.id for one in found if isinstance(one.item, StoredRecord)}
        if is_own:
            self._collect_matching_remarks(ctx, query)
        if not inherited:
            found += self._turns(ctx, query, matched | {record.id for record in standing})
        if not (found or self.remarks or self._mid_session):
            # Word search misses a lot, and this may be the caller's only context.
            standing = records_for_any_task(ctx, _LATEST)
        found.sort(key=lambda one: one.score, reverse=True)
        return found + [ScoredItem(record, 0) for record in standing if record.id not in matched]

    def _at_start(self, ctx: OperationContext, query: ParsedQuery) -> list[ScoredItem]:
        """Return all that is in force, and previews of the rest. Without a task, no turns."""
        standing = records_for_any_task(ctx, MAX_RECORDS)
        found = {record.id: ScoredItem(record, 0) for record in standing}
        previewed: list[SearchKind] = ["knowledge", "skill", "episode"]
        for kind in previewed:
            for one in current(ranking.find(ctx.tx, query, Filters(kinds=[kind]), _LATEST)):
                if isinstance(one.item, StoredRecord):
                    found.setdefault(one.item.id, one)
        return list(found.values())

    def _collect_at_start(self, ctx: OperationContext) -> None:
        def score_per_character(remark: Remark) -> float:
            size = min(len(remark.text), remarks.SHOWN_CHARACTERS) + _REMARK_OVERHEAD
            return remark.score / size

        self.remarks = sorted(_remarks(ctx), key=score_per_character, reverse=True)
        if budget.engine(ctx) == "rules":  # otherwise the workspace's own model reads them
            waiting = unread.count(ctx, MAX_UNREAD)
            self.unread = waiting if waiting >= _MIN_UNREAD else 0

    def _collect_matching_remarks(self, ctx: OperationContext, query: ParsedQuery) -> None:
        subject = relevance.subject_of(query)
        matching = [
            remark
            for remark in _remarks(ctx, subject)
            if relevance.is_about(remark.text, subject, relevance.STRICT)
            and not self._was_said_here(ctx, remark.source.session_id)
        ]
        matching.sort(key=lambda remark: relevance.shared(remark.text, subject), reverse=True)
        self.remarks = matching[: min(_MATCHING_REMARKS, self._request.top_k)]

    def _was_said_here(self, ctx: OperationContext, session_id: str | None) -> bool:
        return self._mid_session and session_id == ctx.caller.session_id

    def _turns(
        self, ctx: OperationContext, query: ParsedQuery, present: set[int]
    ) -> list[ScoredItem]:
        matches = _distinct_matches(ctx.tx, query, ["observation"], self._request.top_k)
        matches = relevance.relevant(matches, query, self._strictness)
        # Mid-session, show the shorter remark in place of its turn. Otherwise show the turn.
        quoted = {remark.observation_id for remark in self.remarks}
        turns = [
            one
            for one in _uncited_turns(ctx.tx, matches, present)
            if isinstance(turn := one.item, StoredObservation)
            and not (self._mid_session and turn.observation_id in quoted)
            and not self._was_said_here(ctx, turn.session_id)
        ]
        turns = relevance.users_first(ctx.tx, turns, query.text)
        if self._mid_session:
            prose = (t for t in turns if not looks_like_output(item_of(query.text, ctx, t).text))
            turns = list(islice(prose, _TURNS_PER_PROMPT))
        shown = {o.observation_id for o, _ in turns if isinstance(o, StoredObservation)}
        self.remarks = [remark for remark in self.remarks if remark.observation_id not in shown]
        return turns


def _remarks(ctx: OperationContext, stems: frozenset[str] | None = None) -> list[Remark]:
    """Return the remarks for this reader. Nobody has approved them, so a review holds them back."""
    best = remarks.shown_to(ctx, stems)
    return [] if best and ctx.records.reviews_everything() else best


def _kinds_in(tx: Transaction, layer: ContextLayer) -> list[SearchKind]:
    """Return the layer's record kinds, or none if the workspace has no such record."""
    kinds = [kind for kind, of in _LAYER_OF.items() if of == layer and kind != "observation"]
    select = f"SELECT 1 FROM records WHERE kind IN ({placeholders(kinds)}) LIMIT 1"
    return list(kinds) if tx.value(select, *kinds) else []


def _distinct_matches(
    tx: Transaction, query: ParsedQuery, kinds: list[SearchKind], top_k: int
) -> list[ScoredItem]:
    """Return matches, searching deeper if the best ones mostly repeat each other."""
    wanted, limit = Filters(kinds=kinds), 2 * top_k
    found, different = ranking.find(tx, query, wanted, limit), DistinctTexts()
    if len(found) < limit:
        return found
    for item, _ in found:
        text = item.note.body if isinstance(item, StoredRecord) else said(item)
        different.add(text[: _TURN_CHARACTERS["user"]] or str(id(item)))
        if len(different) >= top_k:
            return found
    return ranking.find(tx, query, wanted, limit + _EXTRA_MATCHES)


def current(found: list[ScoredItem]) -> list[ScoredItem]:
    """Drop replaced records. The search has already added their replacements."""
    return [
        f for f in found if not (isinstance(f.item, StoredRecord) and f.item.status == "replaced")
    ]


def _uncited_turns(tx: Transaction, found: list[ScoredItem], present: set[int]) -> list[ScoredItem]:
    """Drop turns that are muted, or cited by a record that is `present` or not in force."""
    turns = {f.item.observation_id: f for f in found if isinstance(f.item, StoredObservation)}
    for observation_id, record_id, holds in tx.rows(
        f"""SELECT observation_id, record_id,
                   deleted = 0 AND status NOT IN ('replaced', 'proposed') AND withdrawn_by IS NULL
            FROM sources JOIN records ON records.id = record_id
            WHERE observation_id IN ({placeholders(turns)}) AND {NOT_PLANTED}""",
        *turns,
    ):
        if record_id in present or not holds:
            turns.pop(observation_id, None)
    muted = tx.rows("SELECT runtime_id, worker_id, last_seq FROM muted")
    return [
        one
        for one in turns.values()
        if isinstance(o := one.item, StoredObservation)
        and not any((o.runtime_id, o.worker_id) == (r, w) and seq_of(o) <= n for r, w, n in muted)
    ]


def item_of(task: str, ctx: OperationContext, found: ScoredItem) -> ContextItem:
    item, workspace_id = found.item, ctx.grant.workspace_id
    if isinstance(item, StoredRecord):
        names: dict[str, object] = {
            "kind": item.kind,
            "slug": item.slug,
            "title": item.title,
            "at": found.at,
        }
        layer, text = _layer_and_text(item, task, matches=bool(found.score))
        if item.personal:
            names["author"] = item.author
            text = f"({', '.join(filter(None, ['personal', item.author]))}) {text}"
        key = _key(workspace_id, item.name, item.title, item.digest.hex())
    else:
        names = {"kind": "observation", "slug": item.observation_id, "at": item.claimed_at}
        names["title"], layer, text = hits.title_of(item), "episodic", ""
        key = _key(workspace_id, item.observation_id)
        if shown := relevance.passage_of(item, task):
            author, role = shown.author, shown.role
            speaker = " ".join(f"{author} ({role})".split()) if author else role
            speaker = speaker if item.trusted else f"{UNTRUSTED} {speaker}"
            text = f"{speaker}: {snippet(shown.text, task, _TURN_CHARACTERS[role])}"
    known = {"workspace_id": workspace_id, "score": found.score, "key": key}
    return ContextItem.model_validate(names | known | {"layer": layer, "text": text})


def _explained_item(task: str, ctx: OperationContext, found: ScoredItem) -> ContextItem:
    why = explanation.of_item(ctx, found, task)
    return item_of(task, ctx, found).model_copy(update={"why": why})


def _layer_and_text(record: StoredRecord, task: str, *, matches: bool) -> tuple[ContextLayer, str]:
    layer, is_learned = _LAYER_OF.get(record.kind, "semantic"), record.origin == "pipeline"
    is_learned_fact = record.kind == "knowledge" and is_learned
    is_statement = record.kind in ("decision", "pattern") or is_learned_fact
    is_preview = not matches and not is_statement and layer not in ("summary", "requests")
    is_preview = is_preview and (not task or is_a_rule(record))
    length = _PREVIEW_CHARACTERS if is_preview else _RECORD_CHARACTERS
    text = snippet(as_prose(record.note.body), task, length)
    if is_marked_for_every_context(record):
        # The description comes first, since a tight budget cuts the end.
        description = record.note.text("description") or record.title
        return "requests", f"{description} {text if matches else ''}".strip()
    is_titled_by_text = (
        is_learned or record.title.endswith("…") or record.title == text.rstrip(".。")
    )
    repeats_its_title = is_titled_by_text and text.startswith(record.title.rstrip("…"))
    if (record.kind in ("skill", "knowledge") and not repeats_its_title) or not text:
        text = f"{record.title}: {text}".removesuffix(": ")
    if is_a_rule(record):
        return "requests", text
    return "recent" if is_statement and not matches else layer, text


def _remark_item(remark: Remark, workspace_id: str) -> ContextItem:
    text = one_line(remark.text, remarks.SHOWN_CHARACTERS)
    return ContextItem(
        workspace_id=workspace_id,
        kind="observation",
        slug=remark.observation_id,
        title=text,
        at=remark.at,
        score=remark.score,
        layer="recent",
        text=text,
        key=_key(workspace_id, text),
        author=remark.source.author,
    )


def _key(*parts: str) -> str:
    return digest(*parts)[:6].hex()
