"""Erase a Worker or a session: undo its contribution, then remove what an undo would keep."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from memhost.notes.front_matter import parse_note
from memhost.notes.tickets import Event, parse_ticket
from memhost.service.context import OperationContext
from memhost.service.ingest import observations, tombstones, turn_index
from memhost.service.ingest.observations import seq_of
from memhost.service.provenance import revert
from memhost.service.provenance.erasure import removal
from memhost.service.provenance.erasure.removal import Erased, scan
from memhost.service.provenance.revert import Contribution
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.service.records.summary import BLANK
from memhost.service.staging import backlog, leases
from memhost.service.staging import entries as staging
from memhost.store.transaction import Transaction, batches, placeholders
from memhost.text.loose_match import ERASED

NAMES = ("runtime_id", "worker_id", "session_id")
ACTION = "erase"

_TURNS_AT_ONCE = 32


def signature(names: dict[str, str]) -> re.Pattern[str]:
    """Return a pattern for these names in the JSON of an observation, an entry or a source."""
    values = {name: re.escape(json.dumps(names[name], ensure_ascii=False)) for name in names}
    any_name = r'"(?:[^"\\]|\\.)*+"'
    return re.compile(",".join(f'"{name}":{values.get(name, any_name)}' for name in NAMES))


def erase(ctx: OperationContext, names: dict[str, str]) -> Erased:
    tx, erased, theirs = ctx.tx, Erased(), signature(names).search
    entries = [n for n, entry in scan(tx, "SELECT id, entry FROM staging") if theirs(entry)]
    erased.counts["staging_entries"] = staging.remove(tx, entries)
    backlog.drop_worker(tx, names)
    made = revert.contribution_of_worker(tx, names)
    _from_records(ctx, made, erased)
    if "worker_id" in names:
        _from_tickets(tx, made.revisions, names, erased)
    removal.rename(tx, erased)
    rows = scan(tx, "SELECT seq, content FROM observations")
    seqs = [seq for seq, content in rows if theirs(content)]
    for start in range(0, len(seqs), _TURNS_AT_ONCE):
        _remove_observations(tx, seqs[start : start + _TURNS_AT_ONCE])
    erased.counts["observations"] = len(seqs)
    removal.drop_remarks(tx, erased, theirs)
    where = " AND ".join(f"{name} = ?" for name in names)
    tx.execute(f"DELETE FROM readers WHERE {where}", *names.values())
    unnamed = "expires_at = 0, worker_id = NULL, session_id = NULL"
    tx.execute(f"UPDATE ticket_claims SET {unnamed} WHERE {where}", *names.values())
    if "session_id" not in names:
        _erase_name(tx, names, erased)
    removal.blank_replies(tx, erased, theirs)
    return erased


def _from_records(ctx: OperationContext, made: Contribution, erased: Erased) -> None:
    tx = ctx.tx
    if not made.record_ids:
        return
    outcomes = revert.revert(ctx, made, ACTION, leases.new_run_id(tx))
    source_ids = [source_id for ids in made.sources.values() for source_id in ids]
    for some in batches(source_ids):
        tx.execute(f"DELETE FROM sources WHERE id IN ({placeholders(some)})", *some)
    erased.counts["quotes"] = len(source_ids)
    for record_id in sorted({*made.record_ids, *outcomes}):
        [record] = RecordReader(tx).by_ids([record_id])
        if _from_record(tx, record, made, erased) or record_id in outcomes:
            erased.records[record_id] = record.name


def _authored_text(content: str) -> str:
    """Return a revision without its replacement status, which is not new writing."""
    return parse_note(content).with_values({"status": None, "replaced_by": None}).render()


def _from_record(tx: Transaction, record: StoredRecord, made: Contribution, erased: Erased) -> bool:
    """Erase their text from one record's history. Return whether any of it was theirs."""
    revisions, cited = made.revisions.get(record.id, set()), record.id in made.sources
    theirs, built_on_theirs, known = set[str](), set[str](), {_authored_text(BLANK)}
    others_wrote, previous = False, ""
    for revision, content, origin in removal.history(tx, record.id):
        text = _authored_text(content)
        if text not in known and revision in revisions:
            theirs.add(text)
        elif text not in known:
            others_wrote |= origin == "direct"
            if previous in theirs or previous in built_on_theirs:
                built_on_theirs.add(text)
        known.add(previous := text)
    if not theirs and not cited:
        return False
    others_said = tx.value("SELECT 1 FROM sources WHERE record_id = ? LIMIT 1", record.id)
    if record.deleted and not others_wrote and not others_said:
        removal.blank(tx, record.id, erased)
        return True
    stays = _authored_text(record.content) if others_said or not record.deleted else None
    if built_on_theirs or stays in theirs or (cited and others_said):
        erased.kept.append(record.name)

    def without_theirs(content: str) -> str:
        return removal.emptied(content) if _authored_text(content) in theirs - {stays} else content

    changed = removal.rewrite_history(tx, record.id, without_theirs)
    erased.counts.update(records_changed=1, revisions=changed)
    return True


def _remove_observations(tx: Transaction, seqs: list[int]) -> None:
    among, removed = f"seq IN ({placeholders(seqs)})", observations.load(tx, seqs)
    fingerprints = [(f, seq_of(o)) for o in removed for f in tombstones.occurrence_fingerprints(o)]
    tombstones.add(tx, fingerprints)
    tombstones.add(tx, tx.rows(f"DELETE FROM observations WHERE {among} RETURNING key, seq", *seqs))
    for table in ("extracted", "unread"):
        tx.execute(f"DELETE FROM {table} WHERE {among}", *seqs)
    turn_index.remove(tx, seqs)


def _erase_name(tx: Transaction, names: dict[str, str], erased: Erased) -> None:
    where = " AND ".join(f"{name} = ?" for name in names)
    tx.execute(f"DELETE FROM muted WHERE {where}", *names.values())
    for table in ("audit", "revisions"):
        update = f"UPDATE {table} SET worker_id = ? WHERE {where} RETURNING 1"
        erased.counts["names"] += len(tx.rows(update, ERASED, *names.values()))
    undone = "UPDATE audit SET subject = ? WHERE action = 'undo' AND subject = ?"
    tx.execute(undone, ERASED, names["worker_id"])


def _from_tickets(
    tx: Transaction, record_ids: Iterable[int], names: dict[str, str], erased: Erased
) -> None:
    """Erase a Worker's events from every revision of its tickets, since each repeats them."""
    for record_id in record_ids:
        [record] = RecordReader(tx).by_ids([record_id])
        if record.kind == "ticket":
            changed = removal.rewrite_history(tx, record_id, partial(_ticket_without, names))
            erased.counts["revisions"] += changed
            erased.records.setdefault(record_id, record.name)


def _ticket_without(names: dict[str, str], content: str) -> str:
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
