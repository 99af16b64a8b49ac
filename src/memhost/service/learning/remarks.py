"""Keep remarks: users' own sentences with the ranker's score, until an LLM reads their turn."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

from memhost.service.authority.viewer import Viewer
from memhost.service.context import OperationContext
from memhost.service.ingest.observations import seq_of
from memhost.service.paging import page_by_position
from memhost.service.staging.grounding import quotes_overlap, recorded_from
from memhost.store.transaction import Row, Transaction, placeholders
from memhost.text.first_person import is_about_the_speaker
from memhost.text.terms import content_words, is_unspaced, search_words, stem_of, words
from memhost.types.base import Page, PageRequest
from memhost.types.observations import StoredObservation
from memhost.types.recall import ListedRemark
from memhost.types.records import Source

MAX_REMARKS = 1000
OUTLIVE_RETENTION = 100
SHOWN_CHARACTERS = 200

_MAX_RANKED = 300
_YEAR = 365 * 86_400
_SHARE_THAT_REPEATS = 0.6
_REPEAT_ODDS = 1.5
_MAX_REPEATS = 2
_NOT_MUTED = """NOT EXISTS (SELECT 1 FROM muted WHERE last_seq >= seq
                AND worker_id = source ->> 'worker_id' AND runtime_id = source ->> 'runtime_id')"""


class Remark(NamedTuple):
    source: Source
    score: float
    """From 0 to 1."""

    @property
    def text(self) -> str:
        return self.source.quote or ""

    @property
    def observation_id(self) -> str:
        return self.source.observation_id or ""

    @property
    def at(self) -> datetime:
        assert self.source.observed_at
        return self.source.observed_at


def rows_of(
    turn: StoredObservation, scored: Sequence[tuple[str, float]], minimum: float
) -> list[Row]:
    """Return rows for a turn's sentences that reach the minimum priority. It needs no SQL."""
    rows = []
    for ordinal, (quote, score) in enumerate(scored):
        # A year of age takes one off the log odds.
        priority = math.log(score / max(1 - score, 1e-9)) + turn.claimed_at.timestamp() / _YEAR
        if priority >= minimum:
            source = Source.of(turn, "user", quote).model_dump_json()
            rows.append((seq_of(turn), ordinal, score, priority, _searchable(quote), source))
    return rows


def _searchable(quote: str) -> str:
    return f" {' '.join(search_words(quote))}"


def reindex(tx: Transaction, after: int, up_to: int) -> None:
    select = "SELECT seq, ordinal, words, source FROM remarks WHERE seq > ? AND seq <= ?"
    for seq, ordinal, old, source in tx.rows(select, after, up_to):
        with suppress(ValueError):  # a damaged row must not stop a repair
            if (new := _searchable(Source.model_validate_json(source).quote or "")) != old:
                update = "UPDATE remarks SET words = ? WHERE seq = ? AND ordinal = ?"
                tx.execute(update, new, seq, ordinal)


def min_priority(tx: Transaction) -> float:
    """Return the priority that a new remark needs in order to be kept."""
    worst = "SELECT priority FROM remarks ORDER BY priority DESC LIMIT 1 OFFSET ?"
    return float(tx.value(worst, MAX_REMARKS - 1) or -math.inf)


def add(tx: Transaction, rows: Sequence[Row]) -> None:
    """Store remarks, and drop the lowest priorities beyond the limit."""
    if rows:
        columns = "remarks (seq, ordinal, score, priority, words, source)"
        tx.insert(columns, rows, "ON CONFLICT DO NOTHING")
        tx.execute(f"DELETE FROM remarks WHERE {_not_among_best(MAX_REMARKS)}")


def prune(tx: Transaction, seqs: Sequence[int]) -> None:
    """Drop the remarks of turns that retention removes, unless they are among the best."""
    lesser = _not_among_best(OUTLIVE_RETENTION)
    tx.execute(f"DELETE FROM remarks WHERE seq IN ({placeholders(seqs)}) AND {lesser}", *seqs)


def _not_among_best(best: int) -> str:
    return f"""(priority, seq, ordinal) <= (SELECT priority, seq, ordinal FROM remarks
               ORDER BY priority DESC, seq DESC, ordinal DESC LIMIT 1 OFFSET {best})"""


def list_remarks(ctx: OperationContext, request: PageRequest) -> Page[ListedRemark]:
    return page_by_position(shown_to(ctx), request, lambda one: ListedRemark(**one._asdict()))


def shown_to(ctx: OperationContext, stems: Collection[str] | None = None) -> list[Remark]:
    return best(ctx.tx, stems, partial(_may_see, ctx.viewer))


def sources_of(ctx: OperationContext, quote: str) -> list[Source]:
    """Return each time that the caller can see a remark was made in these words."""
    select = f"SELECT source FROM remarks WHERE words = ? AND {_NOT_MUTED} ORDER BY seq"
    found = map(Source.model_validate_json, ctx.tx.column(select, _searchable(quote)))
    return [source for source in found if _may_see(ctx.viewer, source)]


def _may_see(viewer: Viewer, source: Source) -> bool:
    if not viewer.is_another(source.person):
        return True
    return not (viewer.is_bound and source.author) and not is_about_the_speaker(source.quote or "")


def best(
    tx: Transaction, stems: Collection[str] | None = None, is_shown: Callable[[Source], bool] = bool
) -> list[Remark]:
    """Return remarks, best first; with `stems`, only those in which a word starts with one.

    A remark repeated in other sessions appears once, as it was last said, and scores higher.
    """
    matching = "TRUE" if stems is None else " OR ".join(["instr(words, ?) > 0"] * len(stems))
    select = f"""SELECT source, score FROM remarks WHERE ({matching or "FALSE"}) AND {_NOT_MUTED}
                 ORDER BY priority DESC, seq DESC, ordinal LIMIT ?"""
    needles = [stem if is_unspaced(stem) else f" {stem}" for stem in stems or ()]
    rows = tx.rows(select, *needles, _MAX_RANKED)
    if not rows:
        return []
    found = sorted(_standing(tx, rows, is_shown), key=lambda remark: remark.at, reverse=True)
    # Age counts from the newest remark, so that an idle workspace keeps its remarks.
    newest = min(found[0].at.timestamp(), tx.now) if found else 0
    aged = [
        _with_odds(remark, math.exp(min(0, remark.at.timestamp() - newest) / _YEAR))
        for remark in _merge_repeats(found)
    ]
    return sorted(aged, key=lambda remark: remark.score, reverse=True)


def between(ctx: OperationContext, after: int, up_to: int) -> list[Remark]:
    """Return the remarks that the caller can see in a range of seqs, as they were scored."""
    select = f"""SELECT source, score FROM remarks WHERE seq > ? AND seq <= ? AND {_NOT_MUTED}
                 ORDER BY seq, ordinal"""
    return _standing(ctx.tx, ctx.tx.rows(select, after, up_to), partial(_may_see, ctx.viewer))


def _standing(
    tx: Transaction, rows: Sequence[Row], is_shown: Callable[[Source], bool]
) -> list[Remark]:
    found = [Remark(Source.model_validate_json(source), score) for source, score in rows]
    found = [remark for remark in found if is_shown(remark.source)]
    # A sentence that became a record is shown as that, or not at all once the record is gone.
    recorded = recorded_from(tx, {remark.observation_id for remark in found})
    return [
        remark
        for remark in found
        if not any(quotes_overlap(remark.text, r.quote) for r in recorded[remark.observation_id])
    ]


def _with_odds(remark: Remark, factor: float) -> Remark:
    return remark._replace(score=remark.score * factor / (1 + remark.score * (factor - 1)))


def _merge_repeats(newest_first: Sequence[Remark]) -> list[Remark]:
    """Drop exact repeats, and boost each remark for other sessions that said much the same."""
    stems = [set(map(stem_of, content_words(r.text))) for r in newest_first]
    having = defaultdict[str, list[int]](list)
    for number, own in enumerate(stems):
        for stem in own:
            having[stem].append(number)
    merged, seen = [], set[tuple[str, ...]]()
    for remark, own in zip(newest_first, stems, strict=True):
        if (normalized := tuple(words(remark.text))) in seen:
            continue
        seen.add(normalized)
        sessions = {
            (source.runtime_id, source.worker_id, source.session_id)
            for other in {number for stem in own for number in having[stem]}
            if len(own & stems[other]) >= _SHARE_THAT_REPEATS * max(len(own), len(stems[other]))
            for source in [newest_first[other].source]
        }
        repeats = min(max(len(sessions) - 1, 0), _MAX_REPEATS)
        merged.append(_with_odds(remark, _REPEAT_ODDS**repeats))
    return merged
