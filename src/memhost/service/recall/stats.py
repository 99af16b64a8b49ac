"""Report what a workspace holds, and how many tokens each session was shown."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from memhost.service.context import OperationContext
from memhost.store.transaction import Transaction
from memhost.types import status
from memhost.types.base import digest
from memhost.types.recall import SearchKind

_COUNTS = ("calls", "discovery_tokens", "read_tokens")
_LAYER_OF: dict[str, status.Layer] = {
    "episode": "episodic",
    "observation": "episodic",
    "skill": "procedural",
}
_CHARACTERS_PER_TOKEN = 3
"""A rough ratio for the whole workspace, which is too large for `estimate_tokens`."""


class Reader(NamedTuple):
    runtime_id: str
    worker_id: str | None
    session_id: str | None


Spent = Mapping[Reader, Counter[str]]
Unsaved = dict[tuple[int, Reader], Counter[str]]
"""Each reader comes after the `state.erasures` that its read saw."""


def since_last_erase(tx: Transaction, unsaved: Unsaved) -> Spent:
    """Drop the counts of reads before an erase, in any process: their names may be erased ones."""
    erasures = tx.value("SELECT erasures FROM state")
    return {reader: counts for (seen, reader), counts in unsaved.items() if seen == erasures}


def add(tx: Transaction, spent: Spent) -> None:
    for reader, counts in spent.items():
        key = digest(*(name or "" for name in reader))
        known = tx.row(f"DELETE FROM readers WHERE key = ? RETURNING {', '.join(_COUNTS)}", key)
        sums = (counts[name] + n for name, n in zip(_COUNTS, known or (0, 0, 0), strict=True))
        columns = ", ".join(("key", *Reader._fields, *_COUNTS, "last_at"))
        tx.insert(f"readers ({columns})", [(key, *reader, *sums, tx.now)])


def kinds_in(tx: Transaction) -> dict[SearchKind, int]:
    records = tx.rows("SELECT kind, count(*) FROM records WHERE deleted = 0 GROUP BY kind")
    return dict([*records, ("observation", tx.value("SELECT count(*) FROM turns"))])


def totals_of(kinds: Mapping[SearchKind, int]) -> status.ContentTotals:
    layers: dict[status.Layer, int] = {"episodic": 0, "semantic": 0, "procedural": 0}
    for kind, count in kinds.items():
        layers[_LAYER_OF.get(kind, "semantic")] += count
    return status.ContentTotals(layers=layers, total=sum(layers.values()))


def stats(ctx: OperationContext, request: status.StatsRequest, unsaved: Unsaved) -> status.Stats:
    tx, kinds = ctx.tx, kinds_in(ctx.tx)
    characters = tx.value(
        """SELECT (SELECT coalesce(sum(length(content)), 0) FROM records WHERE deleted = 0)
                + (SELECT coalesce(sum(length), 0) FROM turns)"""
    )
    everything = int(characters) // _CHARACTERS_PER_TOKEN
    recent = since_last_erase(tx, unsaved)
    spent = {reader: (Counter(counts), tx.now) for reader, counts in recent.items()}
    for row in tx.stream(f"SELECT {', '.join((*Reader._fields, *_COUNTS))}, last_at FROM readers"):
        counts, _ = spent.setdefault(Reader(*row[:3]), (Counter(), row[-1]))
        counts.update(dict(zip(_COUNTS, row[3:-1], strict=True)))
    chosen = [(r, *spent[r]) for r in spent if request.session_id in (None, r.session_id)]
    total = Counter[str]()
    for _, counts, _ in chosen:
        shown = counts["discovery_tokens"] + counts["read_tokens"]
        counts["saved_tokens"] = max(0, everything - shown)
        total.update(counts)
    latest = sorted(chosen, key=lambda session: session[2], reverse=True)[: request.limit]
    return status.Stats(
        **dict(totals_of(kinds)),
        kinds=kinds,
        everything_tokens=everything,
        spending=status.TokenUsage(**total),
        sessions=[
            status.SessionTokenUsage.model_validate({**reader._asdict(), **counts, "last_at": at})
            for reader, counts, at in latest
        ],
    )
