"""Parse a query into phrases, a period and similar documents."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from memhost.service.authority.viewer import Viewer
from memhost.service.context import OperationContext
from memhost.store.search import ONE, Sql, old_spellings
from memhost.text.query_hints import Period, period_in
from memhost.text.terms import Phrase, search_phrases, search_words

SimilarityFn = Callable[[OperationContext], Mapping[int, float]]
"""Returns a similarity from 0 to 1 for each document whose vector is near the query's."""

_MAX_CHARACTERS = 8000
_DAY = 86_400
# People mention a day during the following week, and their time zone may not be UTC.
_DAYS_BEFORE, _DAYS_AFTER = 1, 7
_WITHIN_BOOST, _NEAR_BOOST = 3.0, 2.5
_SIMILARITY_WEIGHT = 0.5


@dataclass(frozen=True)
class ParsedQuery:
    text: str
    phrases: list[Phrase]
    words: frozenset[str]
    period: Period | None
    similar: Mapping[int, float]
    viewer: Viewer

    @classmethod
    def of(
        cls, ctx: OperationContext, query: str, similarity: SimilarityFn | None = None
    ) -> "ParsedQuery":
        tx, text = ctx.tx, query.strip()[:_MAX_CHARACTERS]
        latest = "SELECT coalesce(max(at), ?) FROM turns WHERE at <= ?"
        period = period_in(text, tx.now, lambda: tx.value(latest, tx.now, tx.now))
        if period:
            # A date's parts would match every other date, so search only for the whole date.
            cased = unicodedata.normalize("NFKC", text)  # identifiers split at capitals
            rest = re.sub(re.escape(period.words), " ", cased, count=1, flags=re.IGNORECASE)
            phrases = [*search_phrases(rest), tuple(search_words(period.words))]
        else:
            phrases = search_phrases(text)
        phrases += old_spellings(tx, text)
        similar = similarity(ctx) if similarity else {}
        return cls(text, phrases, frozenset(search_words(text)), period, similar, ctx.viewer)

    def time_boost(self, within: Callable[[str], str]) -> Sql:
        """Return a score factor in SQL. `within` turns a test of time into a condition."""
        if not self.period:
            return ONE
        start, end, _ = self.period
        bounds: list[Any] = [start, end, start - _DAYS_BEFORE * _DAY, end + _DAYS_AFTER * _DAY]
        test = within("BETWEEN ? AND ?")
        cases = f"WHEN {test} THEN {_WITHIN_BOOST} WHEN {test} THEN {_NEAR_BOOST}"
        return Sql(f"CASE {cases} ELSE 1 END", bounds)

    def fused(self, scores: Mapping[int, float], sign: int, scale: float) -> dict[int, float]:
        """Add a share of `scale` for similarity to text scores. `sign` is -1 for records."""
        fused = dict(scores)
        for document, similarity in self.similar.items():
            if (number := document * sign) > 0:
                fused[number] = fused.get(number, 0) + _SIMILARITY_WEIGHT * similarity * scale
        return fused
