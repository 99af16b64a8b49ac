"""Erasing a Worker or a session: an undo, and then the removal of all that the undo keeps."""

import json
import re

from memhost.notes.front_matter import parse_note
from memhost.service.context import OperationContext
from memhost.service.ingest import observations, tombstones, turn_index
from memhost.service.provenance import contributions, revert
from memhost.service.provenance.contributions import Contribution
from memhost.service.provenance.erasure import removal, ticket_comments
from memhost.service.provenance.erasure.removal import Erased, scan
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
    """How they stand, side by side, in the JSON of an observation, an entry or a source."""
    values = {
        name: re.escape(json.dumps(value, ensure_ascii=False)) for name, value in names.items()
    }
    any_name = r'"(?:[^"\\]|\\.)*+"'
    return re.compile(",".join(f'"{name}":{values.get(name, any_name)}' for name in NAMES))


def erase(ctx: OperationContext, names: dict[str, str]) -> Erased:
    tx, erased, theirs = ctx.tx, Erased(), signature(names).search
    entries = [n for n, entry in scan(tx, "SELECT id, entry FROM staging") if theirs(entry)]
    erased.counts["staging_entries"] = staging.remove(tx, entries)
    backlog.drop_reporter(tx, names)
    _from_records(ctx, made := contributions.of_reporter(tx, names), erased)
    if "worker_id" in names:
        ticket_comments.erase(tx, made.revisions, names, erased)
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
        _forget_the_name(tx, names, erased)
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


def _writing(content: str) -> str:
    """What a revision says. To mark it as replaced is not to write it anew."""
    return parse_note(content).with_values({"status": None, "replaced_by": None}).render()


def _from_record(tx: Transaction, record: StoredRecord, made: Contribution, erased: Erased) -> bool:
    """Returns whether any of it was theirs."""
    revisions, cited = made.revisions.get(record.id, set()), record.id in made.sources
    theirs, built_on_theirs, known = set[str](), set[str](), {_writing(BLANK)}
    others_wrote, previous = False, ""
    for revision, content, origin in removal.history(tx, record.id):
        text = _writing(content)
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
    stays = _writing(record.content) if others_said or not record.deleted else None
    if built_on_theirs or stays in theirs or (cited and others_said):
        erased.kept.append(record.name)
    changed = removal.rewrite_history(
        tx,
        record.id,
        lambda content: (
            removal.emptied(content) if _writing(content) in theirs - {stays} else content
        ),
    )
    erased.counts.update(records_changed=1, revisions=changed)
    return True


def _remove_observations(tx: Transaction, seqs: list[int]) -> None:
    among, removed = f"seq IN ({placeholders(seqs)})", observations.load(tx, seqs)
    tombstones.add(
        tx,
        [
            (p, observations.seq_of(o))
            for o in removed
            for p in tombstones.occurrence_fingerprints(o)
        ],
    )
    tombstones.add(tx, tx.rows(f"DELETE FROM observations WHERE {among} RETURNING key, seq", *seqs))
    for table in ("extracted", "unread"):
        tx.execute(f"DELETE FROM {table} WHERE {among}", *seqs)
    turn_index.remove(tx, seqs)


def _forget_the_name(tx: Transaction, names: dict[str, str], erased: Erased) -> None:
    where = " AND ".join(f"{name} = ?" for name in names)
    tx.execute(f"DELETE FROM muted WHERE {where}", *names.values())
    for table in ("audit", "revisions"):
        update = f"UPDATE {table} SET worker_id = ? WHERE {where} RETURNING 1"
        erased.counts["names"] += len(tx.rows(update, ERASED, *names.values()))
    undone = "UPDATE audit SET subject = ? WHERE action = 'undo' AND subject = ?"
    tx.execute(undone, ERASED, names["worker_id"])
