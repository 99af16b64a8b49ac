"""Erasing a Worker from tickets. Every later revision of a thread repeats what it wrote there."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from memhost.notes.tickets import Event, parse_ticket
from memhost.service.provenance.erasure import removal
from memhost.service.provenance.erasure.removal import Erased
from memhost.service.records.reader import RecordReader
from memhost.store.transaction import Transaction
from memhost.text.loose_match import ERASED


def erase(
    tx: Transaction, record_ids: Iterable[int], names: dict[str, str], erased: Erased
) -> None:
    for record_id in record_ids:
        [record] = RecordReader(tx).by_ids([record_id])
        if record.kind == "ticket":
            changed = removal.rewrite_history(tx, record_id, partial(_without, names))
            erased.counts["revisions"] += changed
            erased.records.setdefault(record_id, record.name)


def _without(names: dict[str, str], content: str) -> str:
    def theirs(signed: Mapping[str, Any]) -> bool:
        runtime = names.get("runtime_id", signed.get("runtime"))
        return (signed.get("author"), signed.get("runtime")) == (names["worker_id"], runtime)

    def emptied(event: Event) -> Event:
        return Event(event.kind, event.attributes | {"author": ERASED}, event.text and ERASED)

    note = parse_ticket(content)
    resolvers = [event.attributes for event in note.events if "resolved" in event.attributes]
    gone = {"author": ERASED, "note": None}
    after = replace(
        note,
        events=tuple(emptied(e) if theirs(e.attributes) else e for e in note.events),
        relations=tuple(r | gone if theirs(r) else r for r in note.relations),
        resolution=ERASED if resolvers and theirs(resolvers[-1]) else note.resolution,
    )
    return content if after == note else after.render()
