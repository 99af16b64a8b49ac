"""A query, taken apart."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from memhost.service.context import OperationContext
from memhost.store.search import ONE, Sql
from memhost.text.query_hints import Period, period_in
from memhost.text.terms import Phrase, search_phrases, words

SimilarityFn = Callable[[OperationContext], Mapping[int, float]]
"""From 0 to 1, for the documents whose vectors are nearest to the query's."""

_READ_OF_A_QUERY = 8000
_DAY = 86_400
# People tell of a day in the week after it, and their day need not be UTC's.
_DAYS_BEFORE, _DAYS_AFTER = 1, 7
_WITHIN, _NEAR = 3.0, 2.5
_LIKENESS = 0.5


@dataclass(frozen=True)
class ParsedQuery:
    text: str
    phrases: list[Phrase]
    words: frozenset[str]
    period: Period | None
    alike: Mapping[int, float]

    @classmethod
    def of(
        cls, ctx: OperationContext, query: str, similarity: SimilarityFn | None = None
    ) -> "ParsedQuery":
        tx, text = ctx.tx, query.strip()[:_READ_OF_A_QUERY]
        latest = "SELECT coalesce(max(at), ?) FROM turns WHERE at <= ?"
        period = period_in(text, tx.now, lambda: tx.value(latest, tx.now, tx.now))
        if period:
            # A date's parts would match every other date, so it is looked for only whole.
            cased = unicodedata.normalize("NFKC", text)  # identifiers part at their capitals
            rest = re.sub(re.escape(period.words), " ", cased, count=1, flags=re.IGNORECASE)
            phrases = [*search_phrases(rest), tuple(words(period.words))]
        else:
            phrases = search_phrases(text)
        return cls(
            text, phrases, frozenset(words(text)), period, similarity(ctx) if similarity else {}
        )

    def timeliness(self, within: Callable[[str], str]) -> Sql:
        """A factor. `within` makes a condition of a test of the time."""
        if not self.period:
            return ONE
        start, end, _ = self.period
        bounds: list[Any] = [start, end, start - _DAYS_BEFORE * _DAY, end + _DAYS_AFTER * _DAY]
        test = within("BETWEEN ? AND ?")
        return Sql(f"CASE WHEN {test} THEN {_WITHIN} WHEN {test} THEN {_NEAR} ELSE 1 END", bounds)

    def fused(self, scores: Mapping[int, float], sign: int, scale: float) -> dict[int, float]:
        """Text scores, and a share of `scale` for likeness. A record's document is negative."""
        fused = dict(scores)
        for document, similarity in self.alike.items():
            if (number := document * sign) > 0:
                fused[number] = fused.get(number, 0) + _LIKENESS * similarity * scale
        return fused
