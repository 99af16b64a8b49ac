"""Decide which search matches belong in a context. Search only ranks, and drops nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from memhost.service.ingest import observations
from memhost.service.ingest.observations import said, seq_of
from memhost.service.records.reader import StoredRecord
from memhost.service.search.query import ParsedQuery
from memhost.service.search.ranking import MIN_SCALE, ScoredItem
from memhost.store.transaction import Transaction, placeholders
from memhost.text.folding import search_fold
from memhost.text.reactions import is_correction, is_filler
from memhost.text.terms import stem_of, stems_of
from memhost.types.observations import Excerpt, StoredObservation

_LONG_QUERY = 4
_MAX_ASSISTANT_TURNS = 2


class Strictness(NamedTuple):
    min_share: float
    """The minimum share of the best score."""
    words: int
    """How many of a long query's words a turn must hold, since one may match by chance."""


LENIENT = Strictness(min_share=0.1, words=1)
STRICT = Strictness(min_share=0.3, words=2)
"""For each prompt of a session, where every context stays in the conversation and adds up."""


def subject_of(query: ParsedQuery) -> frozenset[str]:
    """Return the stems that say what a query is about. "Fix it, please" has none."""
    return frozenset(stem_of(p[0]) for p in query.phrases if len(p) == 1 and not is_filler(p[0]))


def shared(text: str, stems: frozenset[str]) -> int:
    folded = search_fold(text)
    return sum(stem in folded for stem in stems)


def is_about(text: str, subject: frozenset[str], strictness: Strictness) -> bool:
    return shared(text, subject) >= (strictness.words if len(subject) >= _LONG_QUERY else 1)


def relevant(
    found: Sequence[ScoredItem], query: ParsedQuery, strictness: Strictness
) -> list[ScoredItem]:
    """Drop what matches only filler words, or scores far under the best."""
    if not (subject := subject_of(query)) or query.period:
        return list(found)

    def is_on_the_subject(item: StoredRecord | StoredObservation) -> bool:
        if isinstance(item, StoredRecord):
            return -item.id in query.similar or shared(f"{item.slug} {item.content}", subject) > 0
        return seq_of(item) in query.similar or is_about(said(item), subject, strictness)

    on = {id(one) for one in found if is_on_the_subject(one.item)}
    if not on:
        return []
    best = max(one.score for one in found if id(one) in on)
    replaced = any(id(one) in on and getattr(one.item, "replaced_by", None) for one in found)

    def was_brought_in(item: StoredRecord | StoredObservation) -> bool:
        """Return whether it may answer or replace a match, and so need share no word."""
        if isinstance(item, StoredRecord):
            return replaced
        return not shared(said(item), stems_of(query.text))

    minimum = best * strictness.min_share if best >= MIN_SCALE else 0
    return [f for f in found if f.score >= minimum and (id(f) in on or was_brought_in(f.item))]


def passage_of(turn: StoredObservation, query: str) -> Excerpt | None:
    """Return the message to show: a user's, unless the assistant's holds over twice the matches.

    Tool output is never shown: it may hold instructions aimed at the LLM that reads it.
    """
    stems = stems_of(query)
    spoken = [excerpt for excerpt in turn.excerpts if excerpt.role != "tool"]

    def weight(excerpt: Excerpt) -> tuple[int, bool]:
        by_user = excerpt.role == "user"
        return shared(excerpt.text, stems) * (2 if by_user else 1), by_user

    best = max(spoken, key=weight, default=None)
    only_a_tool_matches = best and not weight(best)[0] and shared(observations.done(turn), stems)
    return None if only_a_tool_matches else best


def users_first(tx: Transaction, turns: Sequence[ScoredItem], query: str) -> list[ScoredItem]:
    """Keep users' turns, and after them a few of an assistant's that the user did not correct."""
    by_role: dict[str, dict[int, ScoredItem]] = {"user": {}, "assistant": {}}
    for one in turns:
        if isinstance(one.item, StoredObservation) and (shown := passage_of(one.item, query)):
            by_role[shown.role][seq_of(one.item)] = one
    users, assistants = list(by_role["user"].values()), by_role["assistant"]
    if assistants:
        select = f"SELECT seq, previous FROM turns WHERE previous IN ({placeholders(assistants)})"
        answered: dict[int, int] = dict(tx.rows(select, *assistants))
        for answer in observations.load(tx, [*answered]):
            opening = next(iter(answer.excerpts), None)
            if opening and opening.role == "user" and is_correction(opening.text):
                del assistants[answered[seq_of(answer)]]
    lowest = min((one.score for one in users), default=float("inf"))
    kept = list(assistants.values())[:_MAX_ASSISTANT_TURNS]
    return users + [one._replace(score=min(one.score, lowest)) for one in kept]
