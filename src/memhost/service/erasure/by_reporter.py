"""Erasing a Worker or a session: an undo, and then the removal of all that the undo keeps."""

import json
import re
from functools import partial

from memhost.model.ids import digest
from memhost.notes.front_matter import Note, parse_note
from memhost.service import (
    backlog,
    contributions,
    leases,
    observations,
    reverting,
    staging,
)
from memhost.service.call import Call
from memhost.service.erasure import removal
from memhost.service.erasure.removal import Erased
from memhost.service.shelf import Shelf, Shelved
from memhost.store import search
from memhost.store.transaction import Transaction
from memhost.text.wording import ERASED

NAMES = ("runtime_id", "worker_id", "session_id")


def signature(names: dict[str, str]) -> re.Pattern[str]:
    """How they stand, side by side, in the JSON of an observation, an entry or a source."""
    values = {
        name: re.escape(json.dumps(value, ensure_ascii=False)) for name, value in names.items()
    }
    any_name = r'"(?:[^"\\]|\\.){1,200}"'
    return re.compile(",".join(f'"{name}":{values.get(name, any_name)}' for name in NAMES))


def erase(call: Call, names: dict[str, str]) -> Erased:
    tx, erased, theirs = call.tx, Erased(), signature(names).search
    entries = [n for n, entry in tx.stream("SELECT id, entry FROM staging") if theirs(entry)]
    erased.counts["staging_entries"] = staging.remove(tx, entries)
    backlog.drop_reporter(tx, names)
    made = contributions.of_reporter(tx, names)
    if made.record_ids:
        reverting.revert(call, made, "erase", leases.new_run_id(tx))
    for record_id in made.record_ids:
        for source_id in made.sources.get(record_id, ()):
            tx.execute("DELETE FROM sources WHERE id = ?", source_id)
            erased.counts["quotes"] += 1
        [record] = Shelf(tx).by_ids([record_id])
        erased.records[record_id] = record.name
        _from_record(tx, record, made.revisions.get(record_id, set()), erased)
    rows = tx.stream("SELECT seq, content FROM observations")
    for seq in [seq for seq, content in rows if theirs(content)]:
        _remove_observation(tx, seq)
        erased.counts["observations"] += 1
    if "session_id" not in names:
        where = " AND ".join(f"{name} = ?" for name in names)
        tx.execute(f"DELETE FROM muted WHERE {where}", *names.values())
        for table in ("audit", "revisions"):
            tx.execute(f"UPDATE {table} SET worker_id = ? WHERE {where}", ERASED, *names.values())
        undone = "UPDATE audit SET subject = ? WHERE action = 'undo' AND subject = ?"
        tx.execute(undone, ERASED, names["worker_id"])
    removal.blank_replies(tx, erased, lambda reply: bool(theirs(reply)))
    return erased


def _from_record(tx: Transaction, record: Shelved, revisions: set[int], erased: Erased) -> None:
    select = "SELECT revision, content, origin FROM revisions WHERE record_id = ? ORDER BY revision"
    history = [(n, parse_note(text).body, origin) for n, text, origin in tx.rows(select, record.id)]
    first_by = {body: (n, origin) for n, body, origin in reversed(history)}
    their_texts = {body for body, (n, _) in first_by.items() if n in revisions and body.strip()}
    others_wrote = any(origin == "direct" and n not in revisions for n, origin in first_by.values())
    others_said = tx.value("SELECT 1 FROM sources WHERE record_id = ? LIMIT 1", record.id)
    if record.deleted and not others_wrote and not others_said:
        erased.counts.update(records_removed=1, revisions=removal.blank(tx, record.id))
        return
    if not record.deleted and their_texts:
        last_of_theirs = max(first_by[body][0] for body in their_texts)
        if first_by[record.note.body][0] >= last_of_theirs:
            erased.kept.append(record.name)
        their_texts.discard(record.note.body)
    changed = removal.rewrite_history(tx, record.id, partial(_unless_in, their_texts))
    erased.counts.update(records_changed=1, revisions=changed)


def _unless_in(texts: set[str], note: Note) -> Note:
    return removal.emptied(note) if note.body in texts else note


def _remove_observation(tx: Transaction, seq: int) -> None:
    [o] = observations.load(tx, [seq])
    [key] = tx.column("DELETE FROM observations WHERE seq = ? RETURNING key", seq)
    # With its time, since another Worker may well say the same.
    content = digest(observations.said(o), observations.done(o), o.observed_at.isoformat())
    removal.bar(tx, seq, key, content)
    tx.execute("DELETE FROM extracted WHERE seq = ?", seq)
    search.unindex_observations(tx, [seq])
