"""`recall.context`: the summary, the standing requests and what bears on the task, in a budget."""

from functools import partial

from memhost.model.observations import StoredObservation
from memhost.model.recall import (
    ContextItem,
    ContextLayer,
    ContextRequest,
    Filters,
    MemoryContext,
    SearchKind,
)
from memhost.model.records import SUMMARY_SLUG
from memhost.notes.body import as_prose
from memhost.notes.facets import facet, facets_of
from memhost.service.call import Call
from memhost.service.observations import said, seq_of
from memhost.service.search import hits, ranking
from memhost.service.search.question import Question
from memhost.service.search.ranking import Found
from memhost.service.search.span import Span
from memhost.service.shelf import Shelf, Shelved
from memhost.store.transaction import Transaction, marks
from memhost.text.context import Said, pack
from memhost.text.tasks import task_type_of
from memhost.text.terms import snippet

_LATEST = 10
_REQUESTS = 100
_ALWAYS = facet("model_invokation", True)  # so spelled in the stores that are imported
_PAST_REPEATS = 400
_RECORD_CHARACTERS = 3000
_TURN_CHARACTERS = 600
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


def context(span: Span, request: ContextRequest) -> MemoryContext:
    look, show = partial(_look, request.top_k), partial(item_of, request.query.strip())
    taken = {layer: Said() for layer in ("semantic", "procedural", "episodic")}
    candidates = []
    for item in span.gather(request, look, show, Filters(kinds=[*_LAYER_OF])):
        of_its_layer = taken.get(item.layer, Said())
        if item.text and len(of_its_layer) < request.top_k:
            candidates.append(item)
            if item.layer in taken:
                of_its_layer.add(item.text)  # a repeat uses up no place
    candidates.sort(key=lambda item: (item.layer, item.workspace_id) != ("summary", span.reach.own))
    task_type = request.task_type or task_type_of(request.query)
    packed = pack(candidates, span.reach.own, request.token_budget, task_type)
    span.reach.count_reads(packed.items)
    return packed.model_copy(update=span.caveats)


def _look(top_k: int, call: Call, asked: Question, inherited: bool) -> list[Found]:
    """Each layer is searched by itself, so that many matches in one cannot hide another's."""
    tx, shelf = call.tx, Shelf(call.tx)
    found: list[Found] = []
    for layer in ("requests", "semantic", "procedural", "episodic"):
        kinds = [k for k, of in _LAYER_OF.items() if of == layer and k != "observation"]
        if tx.value(f"SELECT 1 FROM records WHERE kind IN ({marks(kinds)}) LIMIT 1", *kinds):
            found += current(_varied(tx, asked, [*kinds], top_k))
    standing = [
        *filter(None, [shelf.find("summary", SUMMARY_SLUG)]),
        *shelf.latest("request", _REQUESTS),
        *shelf.where(
            """id IN (SELECT record_id FROM facets WHERE name = ? AND value = ?)
               AND kind = 'knowledge' AND status = 'open'
               ORDER BY claimed_at DESC, id DESC LIMIT ?""",
            *_ALWAYS,
            _REQUESTS,
        ),
        *shelf.latest("decision", _LATEST),
        *shelf.latest("pattern", _LATEST),
    ]
    matched = {one.thing.id for one in found if isinstance(one.thing, Shelved)}
    if not inherited:
        turns = _varied(tx, asked, ["observation"], top_k)
        found += _unspoken(tx, turns, matched | {record.id for record in standing})
    found.sort(key=lambda one: one.score, reverse=True)
    rest = [r for r in standing if r.id not in matched and not r.deleted and not r.is_blank_summary]
    return found + [Found(record, 0) for record in rest]


def _varied(tx: Transaction, asked: Question, kinds: list[SearchKind], top_k: int) -> list[Found]:
    """Looks further when the best matches mostly repeat each other."""
    wanted, limit = Filters(kinds=kinds), 2 * top_k
    found, different = ranking.find(tx, asked, wanted, limit), Said()
    if len(found) < limit:
        return found
    for thing, _ in found:
        text = thing.note.body if isinstance(thing, Shelved) else said(thing)
        different.add(text[:_TURN_CHARACTERS] or str(id(thing)))
        if len(different) >= top_k:
            return found
    return ranking.find(tx, asked, wanted, limit + _PAST_REPEATS)


def current(found: list[Found]) -> list[Found]:
    """Without replaced records, whose replacements the search has brought in."""
    return [f for f in found if not (isinstance(f.thing, Shelved) and f.thing.status == "replaced")]


def _unspoken(tx: Transaction, found: list[Found], present: set[int]) -> list[Found]:
    """Not the turns behind a record that is there anyway, or that no longer holds."""
    turns = {f.thing.observation_id: f for f in found if isinstance(f.thing, StoredObservation)}
    for observation_id, record_id, holds in tx.rows(
        f"""SELECT observation_id, record_id,
                   deleted = 0 AND status <> 'replaced' AND withdrawn_by IS NULL
            FROM sources JOIN records ON records.id = record_id
            WHERE observation_id IN ({marks(turns)})""",
        *turns,
    ):
        if record_id in present or not holds:
            turns.pop(observation_id, None)
    muted = tx.rows("SELECT runtime_id, worker_id, last_seq FROM muted")
    return [
        one
        for one in turns.values()
        if isinstance(o := one.thing, StoredObservation)
        and not any((o.runtime_id, o.worker_id) == (r, w) and seq_of(o) <= n for r, w, n in muted)
    ]


def _is_always_shown(record: Shelved) -> bool:
    is_open_knowledge = record.kind == "knowledge" and record.status == "open"
    return is_open_knowledge and _ALWAYS in facets_of(record.kind, record.slug, record.note)


def item_of(task: str, call: Call, found: Found) -> ContextItem:
    thing, text = found.thing, ""
    if isinstance(thing, Shelved):
        names = {"kind": thing.kind, "slug": thing.slug, "title": thing.title, "at": found.at}
        layer = _LAYER_OF.get(thing.kind, "semantic")
        if thing.kind in ("decision", "pattern") and not found.score:
            layer = "recent"
        text = snippet(as_prose(thing.note.body), task, _RECORD_CHARACTERS)
        if _is_always_shown(thing):
            # The description comes first, since a tight budget cuts the end.
            layer, description = "requests", thing.note.text("description") or thing.title
            text = f"{description} {text if found.score else ''}".strip()
        elif thing.kind in ("skill", "knowledge") or not text:
            text = f"{thing.title}: {text}".removesuffix(": ")
    else:
        names = {"kind": "observation", "slug": thing.observation_id, "at": thing.claimed_at}
        names["title"], layer = hits.title_of(thing), "episodic"
        role, passage = hits.best_passage(thing, task)
        # Tool output is no one's word, and may be addressed to whichever model reads it.
        if role != "tool":
            author = next(e.author for e in thing.excerpts if e.text == passage)
            speaker = " ".join(f"{author} ({role})".split()) if author else role
            text = f"{speaker}: {snippet(passage, task, _TURN_CHARACTERS)}"
    known = {"workspace_id": call.grant.workspace_id, "score": found.score}
    return ContextItem.model_validate(names | known | {"layer": layer, "text": text})
