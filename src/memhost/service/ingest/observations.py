"""Read stored observations."""

import re
from collections.abc import Collection, Iterator, Sequence

from memhost.service.authority.viewer import seq_among
from memhost.service.context import OperationContext
from memhost.service.paging import page
from memhost.store.search import ANY
from memhost.store.transaction import Row, Transaction, batches, placeholders
from memhost.types.base import Page, PageRequest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import (
    MemoryObservation,
    StoredObservation,
    seq_in,
)

_ID = re.compile(r"obs_([0-9]{1,18})_[0-9a-f]+")
_SELECT = "SELECT seq, key, received_at, observed_at, content FROM observations"


def observation_id(seq: int, key: bytes) -> str:
    """Build an id. The seq finds the row, and the key's prefix tells workspaces apart."""
    return f"obs_{seq}_{key[:3].hex()}"


def seq_of(observation: StoredObservation) -> int:
    return seq_in(observation.observation_id)


def said(observation: MemoryObservation) -> str:
    """Return the text of the turn's messages."""
    lines = [f"{e.author}: {e.text}" if e.author else e.text for e in observation.excerpts]
    return "\n".join(lines)


def done(observation: MemoryObservation) -> str:
    """Return the text of the turn's tool calls and results."""
    return "\n".join([f"{tool.name} {tool.call}\n{tool.result}" for tool in observation.tools])


def load(tx: Transaction, seqs: Sequence[int]) -> list[StoredObservation]:
    """Return these observations, oldest first, omitting any that retention has removed."""
    rows = tx.rows(f"{_SELECT} WHERE seq IN ({placeholders(seqs)}) ORDER BY seq", *seqs)
    return [_from_row(row) for row in rows]


def load_in_order(tx: Transaction, seqs: Sequence[int]) -> list[StoredObservation]:
    found = {seq_of(turn): turn for turn in load(tx, seqs)}
    return [found[seq] for seq in seqs]


def previous_of(
    tx: Transaction, turns: Sequence[StoredObservation]
) -> dict[int, StoredObservation]:
    """Map each turn's seq to the previous turn of its session, if that may be extracted."""
    known = {seq_of(turn): turn for turn in turns}
    select = f"SELECT seq, previous FROM turns WHERE seq IN ({placeholders(known)})"
    links: dict[int, int] = dict(tx.rows(f"{select} AND previous > 0", *known))
    if missing := set(links.values()) - known.keys():
        known |= {seq_of(turn): turn for turn in load(tx, [*missing])}
    return {seq: known[n] for seq, n in links.items() if n in known and known[n].privacy.extract}


def visible(ctx: OperationContext, seqs: Sequence[int]) -> Sequence[int]:
    """Return the seqs of the turns that the caller may see."""
    turns = ctx.viewer.turns
    if turns is ANY:
        return seqs
    select = f"SELECT seq FROM turns WHERE seq IN ({placeholders(seqs)}) AND {turns.text}"
    return ctx.tx.column(select, *seqs, *turns.values)


def seqs_in(ids: Collection[str]) -> list[int]:
    """Return the seqs that a caller's ids name, leaving out any that are malformed."""
    return [*{int(parts[1]) for parts in map(_ID.fullmatch, ids) if parts}]


def load_own(ctx: OperationContext, ids: Collection[str]) -> dict[str, StoredObservation]:
    """Return those of these turns that the caller may draw statements from, by id."""
    own, found = ctx.viewer.own_turns, dict[str, StoredObservation]()
    for seqs in batches(seqs_in(ids)):
        select = f"SELECT seq FROM turns WHERE seq IN ({placeholders(seqs)}) AND {own.text}"
        turns = load(ctx.tx, ctx.tx.column(select, *seqs, *own.values))
        found |= {turn.observation_id: turn for turn in turns}
    return {name: found[name] for name in ids if name in found}


def get(ctx: OperationContext, name: str) -> StoredObservation:
    for observation in load(ctx.tx, visible(ctx, seqs_in([name]))):
        if observation.observation_id == name and observation.privacy.searchable:
            return observation
    raise MemhostError(Code.NOT_FOUND, "there is no observation with that id, or no longer")


def scan(tx: Transaction, where: str = "TRUE") -> Iterator[tuple[int, StoredObservation | None]]:
    """Yield every seq and observation, oldest first, with None for an unreadable one."""
    for row in tx.stream(f"{_SELECT} WHERE {where} ORDER BY seq"):
        try:
            yield row[0], _from_row(row)
        except (ValueError, TypeError):
            yield row[0], None


def list_observations(ctx: OperationContext, request: PageRequest) -> Page[StoredObservation]:
    shown = seq_among(ctx.viewer.turns)
    select = f"{_SELECT} WHERE searchable = 1 AND {shown.text}"
    return page(ctx.tx, request, _from_row, select, *shown.values, key="seq")


def _from_row(row: Row) -> StoredObservation:
    seq, key, received_at, observed_at, content = row
    known = f'"observation_id":"{observation_id(seq, key)}","observed_at":"{observed_at}"'
    merged = f'{{{known},"received_at":{received_at},{content[1:]}'
    return StoredObservation.model_validate_json(merged)
