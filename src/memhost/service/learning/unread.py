"""Track the turns that no LLM has read, and build the reflection ids that name a range of them.

Handing out a reflection stores nothing: its id says which turns it holds. So an abandoned
reflection loses nothing, and any host can accept the submit.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from memhost.service.authority.viewer import seq_among
from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.ingest.observations import seq_of
from memhost.service.provenance import mute
from memhost.store.search import Sql, all_of
from memhost.store.transaction import Transaction, placeholders
from memhost.types.base import digest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import StoredObservation

_MAX_TURNS = 512
_ID = re.compile(r"refl_([0-9]{1,18})_([0-9]{1,18})_([0-9]{1,18})_[0-9a-f]+")
_EXTRACTED = f"SELECT seq, at FROM unread WHERE {mute.not_muted('unread.seq')}"
_PENDING = """SELECT seq, at FROM pending JOIN turns USING (seq)
              WHERE reflected = 0 AND NOT EXISTS (SELECT 1 FROM unread WHERE seq = pending.seq)"""


class TurnRange(NamedTuple):
    """The turns from `first` to `last` in order of time, of those that had arrived by `newest`."""

    first: int
    last: int
    newest: int


def add(tx: Transaction, turns: Sequence[StoredObservation]) -> None:
    rows = [(seq_of(turn), turn.observed_at.timestamp()) for turn in turns]
    tx.insert("unread (seq, at)", rows, "ON CONFLICT DO NOTHING")


def _offered(ctx: OperationContext) -> Sql:
    """Return a condition on a seq: whether the caller may reflect on that turn now."""
    turns = ctx.viewer.own_turns
    return seq_among(turns if ctx.grant.trusted else all_of([turns, Sql("skimmed = 0")]))


def count(ctx: OperationContext, limit: int = 2**62) -> int:
    offered = _offered(ctx)
    both = f"{_EXTRACTED} AND {offered.text} UNION ALL {_PENDING} AND {offered.text}"
    select = f"SELECT count(*) FROM ({both} LIMIT ?) AS waiting"
    return int(ctx.tx.value(select, *offered.values, *offered.values, limit))


def oldest(ctx: OperationContext) -> list[StoredObservation]:
    """Return the first unread turns, in order of time, that one reflection can cover."""
    tx, offered, positions = ctx.tx, _offered(ctx), []
    for select in (_EXTRACTED, _PENDING):
        first = f"SELECT at, seq FROM ({select} AND {offered.text}) AS waiting ORDER BY at, seq"
        positions += tx.rows(f"{first} LIMIT ?", *offered.values, _MAX_TURNS)
    if not positions:
        return []
    # A submit loads every turn of its range, also those in between that were read long ago.
    at, seq = min(positions)
    near = tx.column(
        "SELECT seq FROM turns WHERE at >= ? AND (at > ? OR seq >= ?) ORDER BY at, seq LIMIT ?",
        *(at, at, seq, _MAX_TURNS),
    )
    waiting = {seq for _, seq in positions}
    return observations.load_in_order(tx, [seq for seq in near if seq in waiting])


def reflection_id(tx: Transaction, turns: Sequence[StoredObservation]) -> str:
    newest = tx.value("SELECT last_seq FROM state")
    return _id_of(tx, TurnRange(seq_of(turns[0]), seq_of(turns[-1]), newest))


def _id_of(tx: Transaction, span: TurnRange) -> str:
    """Build an id. Its check digits catch a typo, another workspace's id and a removed turn.

    They change with an erase too, since an agent's candidates may repeat what it was shown before.
    """
    select = "SELECT key FROM observations WHERE seq IN (?, ?) ORDER BY seq"
    keys = [bytes(key).hex() for key in tx.column(select, span.first, span.last)]
    keys += map(str, tx.column("SELECT erasures FROM state WHERE erasures > 0"))
    numbers = "_".join(map(str, span))
    return f"refl_{numbers}_{digest(numbers, *keys)[:3].hex()}"


def turns_of(ctx: OperationContext, wanted_id: str) -> list[StoredObservation]:
    """Return a reflection's turns in order of time, read or not. Raises `not_found`."""
    tx, parts = ctx.tx, _ID.fullmatch(wanted_id)
    span = TurnRange(*map(int, parts.groups())) if parts else None
    at = "SELECT at FROM turns WHERE seq = ?"
    times = [tx.value(at, seq) for seq in span[:2]] if span else [None]
    if not span or None in times or _id_of(tx, span) != wanted_id:
        message = (
            "there is no such reflection, or a turn was removed or text erased since; "
            "copy its id exactly, or get a new one from reflection.next"
        )
        raise MemhostError(Code.NOT_FOUND, message)
    own = ctx.viewer.own_turns
    seqs = tx.column(
        f"""SELECT seq FROM turns
            WHERE at >= ? AND (at > ? OR seq >= ?) AND at <= ? AND (at < ? OR seq <= ?)
            AND seq <= ? AND {mute.not_muted("turns.seq")} AND {own.text}
            ORDER BY at, seq LIMIT ?""",
        *(times[0], times[0], span.first, times[1], times[1], span.last),
        *(span.newest, *own.values, _MAX_TURNS),
    )
    return [turn for turn in observations.load_in_order(tx, seqs) if turn.privacy.extract]


def mark_reflected(ctx: OperationContext, seqs: Sequence[int]) -> set[int]:
    """Mark turns as read by the caller, and return those that it had not read.

    An untrusted agent reads only for itself, or an empty submit would stop all learning.
    """
    if ctx.grant.trusted:
        return mark_read(ctx.tx, seqs)
    update = f"UPDATE turns SET skimmed = 1 WHERE skimmed = 0 AND seq IN ({placeholders(seqs)})"
    return set(ctx.tx.column(f"{update} RETURNING seq", *seqs))


def mark_read(tx: Transaction, seqs: Sequence[int]) -> set[int]:
    """Mark turns as read by an LLM, and drop their remarks. Return those that were unread."""
    among = f"seq IN ({placeholders(seqs)})"
    newly = tx.column(f"DELETE FROM unread WHERE {among} RETURNING seq", *seqs)
    update = f"UPDATE pending SET reflected = 1 WHERE reflected = 0 AND {among} RETURNING seq"
    newly += tx.column(update, *seqs)
    for table in ("remarks", "deferred"):
        tx.execute(f"DELETE FROM {table} WHERE {among}", *seqs)
    return set(newly)
