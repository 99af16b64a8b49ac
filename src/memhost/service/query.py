"""`memory.query`: records and observations in one ranking."""

from collections.abc import Sequence
from typing import get_args

from memhost.model.observations import Role, StoredObservation
from memhost.model.recall import Hit, QueryRequest
from memhost.model.records import Kind, Source
from memhost.model.values import Page
from memhost.notes.body import as_prose
from memhost.service import observations, summary
from memhost.service.call import Call
from memhost.service.shelf import Shelf, Shelved
from memhost.store import search
from memhost.store.transaction import Transaction, marks
from memhost.text.terms import query_phrases, snippet, stems_of
from memhost.text.truncate import one_line

RECORD_KINDS: tuple[Kind, ...] = get_args(Kind)
EXCERPT_CHARACTERS = 280
_TITLE_CHARACTERS = 80
_OBSERVATIONS_SCANNED = 1000


def query(call: Call, request: QueryRequest) -> Page[Hit]:
    tx, text, limit = call.tx, request.query.strip(), request.limit
    wanted = set(request.kinds or (*RECORD_KINDS, "observation"))
    hits = [
        _record_hit(Shelf(tx), record, score, text)
        for record, score in find_records(tx, text, sorted(wanted - {"observation"}), limit)
    ]
    if "observation" in wanted:
        hits += [
            _observation_hit(observation, score, text)
            for observation, score in find_observations(tx, text, limit)
        ]
    hits.sort(key=lambda hit: (hit.score, hit.at), reverse=True)
    call.reads.extend((hit.kind, hit.slug) for hit in hits[:limit] if hit.kind != "observation")
    return Page(items=hits[:limit])


def find_records(
    tx: Transaction, text: str, kinds: Sequence[str], limit: int
) -> list[tuple[Shelved, float]]:
    """Text without words, such as `*` or nothing, is looked for as it is, newest first."""
    if not kinds:
        return []
    if phrases := query_phrases(text):
        scores = dict(search.match_records(tx, phrases, kinds, limit))
        return [(record, scores[record.id]) for record in Shelf(tx).by_ids(list(scores))]
    holding = Shelf(tx).where(
        f"""deleted = 0 AND kind IN ({marks(kinds)}) AND instr(content, ?) > 0
            ORDER BY claimed_at DESC, id DESC LIMIT ?""",
        *kinds,
        text,
        limit,
    )
    return [(record, 0) for record in holding]


def find_observations(
    tx: Transaction, text: str, limit: int
) -> list[tuple[StoredObservation, float]]:
    if phrases := query_phrases(text):
        scores = dict(search.match_observations(tx, phrases, limit))
        found = {observations.seq_of(o): o for o in observations.load(tx, list(scores))}
        return [(found[seq], score) for seq, score in scores.items()]
    recent = observations.newest(tx, _OBSERVATIONS_SCANNED if text else limit)
    return [(o, 0.0) for o in recent if text in observations.said(o) + observations.done(o)][:limit]


def best_passage(observation: StoredObservation, text: str) -> tuple[Role, str]:
    """The part that holds most of the query; people's words win a tie."""
    passages = [(excerpt.role, excerpt.text) for excerpt in observation.excerpts]
    for tool in observation.tools:
        passages += [("tool", part) for part in (tool.call, tool.result, tool.name) if part]
    stems = stems_of(text)

    def matches(passage: tuple[Role, str]) -> float:
        folded = passage[1].lower()
        return sum(stem in folded for stem in stems) * (0.4 if passage[0] == "tool" else 1)

    return max(passages, key=matches)


def _record_hit(shelf: Shelf, record: Shelved, score: float, text: str) -> Hit:
    body = as_prose(record.note.body)
    if record.kind == "summary":
        body += summary.digest_of(shelf)
    return Hit(
        kind=record.kind,
        slug=record.slug,
        title=record.title,
        excerpt=snippet(body, text, EXCERPT_CHARACTERS),
        score=score,
        status=record.status,
        at=record.claimed,
        sources=shelf.sources(record),
    )


def _observation_hit(observation: StoredObservation, score: float, text: str) -> Hit:
    role, passage = best_passage(observation, text)
    excerpt = snippet(passage, text, EXCERPT_CHARACTERS)
    opening = observation.excerpts[0].text if observation.excerpts else observation.tools[0].name
    return Hit(
        kind="observation",
        slug=observation.observation_id,
        title=one_line(opening, _TITLE_CHARACTERS),
        excerpt=excerpt,
        score=score,
        status=None,
        at=observation.observed_at,
        sources=[Source.of(observation, role, excerpt.strip("…"))],
    )
