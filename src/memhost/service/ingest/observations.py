"""Read stored observations, and keep the bookmarks that say how far a transcript was ingested."""

import re
from collections.abc import Iterator, Sequence

from memhost.service.context import OperationContext
from memhost.service.paging import page
from memhost.store.transaction import Row, Transaction, batches, placeholders
from memhost.types.base import Page, PageRequest, digest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Caller
from memhost.types.observations import (
    Bookmark,
    BookmarkRequest,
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


def get(tx: Transaction, name: str) -> StoredObservation:
    parts = _ID.fullmatch(name)
    for observation in load(tx, [int(parts[1])] if parts else []):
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
    return page(ctx.tx, request, _from_row, f"{_SELECT} WHERE searchable = 1", key="seq")


def _from_row(row: Row) -> StoredObservation:
    seq, key, received_at, observed_at, content = row
    known = f'"observation_id":"{observation_id(seq, key)}","observed_at":"{observed_at}"'
    merged = f'{{{known},"received_at":{received_at},{content[1:]}'
    return StoredObservation.model_validate_json(merged)


def _bookmark_key(caller: Caller, transcript_id: str, fingerprint: str) -> bytes:
    return digest(caller.grant.runtime_id, transcript_id, fingerprint)


def bookmark_rows(caller: Caller, bookmark: Bookmark) -> list[tuple[bytes, str]]:
    keys = [_bookmark_key(caller, bookmark.transcript_id, f) for f in bookmark.fingerprints]
    return [(key, bookmark.label) for key in keys]


def save_bookmark(tx: Transaction, caller: Caller, bookmark: Bookmark) -> None:
    tx.insert("bookmarks (key, label)", bookmark_rows(caller, bookmark), "ON CONFLICT DO NOTHING")


def last_bookmark(ctx: OperationContext, request: BookmarkRequest) -> Bookmark:
    """Return the last of the request's fingerprints that has been saved, if any."""
    name = request.transcript_id
    for fingerprint in reversed(request.fingerprints):
        key = _bookmark_key(ctx.caller, name, fingerprint)
        if row := ctx.tx.row("SELECT label FROM bookmarks WHERE key = ?", key):
            return Bookmark(transcript_id=name, fingerprints=[fingerprint], label=row[0])
    return Bookmark(transcript_id=name, fingerprints=[])


def saved_bookmarks(ctx: OperationContext, request: BookmarkRequest) -> Bookmark:
    """Return those of the request's fingerprints that have been saved."""
    name, saved = request.transcript_id, []
    by_key = {_bookmark_key(ctx.caller, name, one): one for one in request.fingerprints}
    for keys in batches(by_key):
        select = f"SELECT key FROM bookmarks WHERE key IN ({placeholders(keys)})"
        saved += [by_key[key] for key in ctx.tx.column(select, *keys)]
    return Bookmark(transcript_id=name, fingerprints=saved)
