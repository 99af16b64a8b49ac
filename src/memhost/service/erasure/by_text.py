"""Erasing a piece of text. What stands around it stays, unless it was learned from nothing else."""

import json
from collections import Counter
from functools import partial
from typing import Any

from memhost.model.ids import digest
from memhost.notes.front_matter import Note, parse_note
from memhost.service import observations, staging
from memhost.service.call import Call
from memhost.service.erasure import removal
from memhost.service.erasure.removal import Erased
from memhost.service.shelf import Shelf
from memhost.store import search
from memhost.store.transaction import Transaction
from memhost.text.terms import words
from memhost.text.wording import Wording

_STRUCTURE = frozenset(
    {"role", "kind", "trigger", "workspace_id", "observation_id", "observed_at", "claimed_at"}
)
_LINKS = ("status", "replaced_by")
_NAME_COLUMNS = {
    "audit": ("subject", "runtime_id", "worker_id"),
    "revisions": ("runtime_id", "worker_id"),
    "muted": ("runtime_id", "worker_id"),
    "bookmarks": ("label",),
}


def erase(call: Call, wording: Wording) -> Erased:
    tx, erased = call.tx, Erased()
    turns = _from_observations(tx, wording)
    entries = tx.stream("SELECT id, entry FROM staging")
    doomed = [n for n, entry in entries if _holds(wording, entry, any(t in entry for t in turns))]
    erased.counts.update(observations=len(turns), staging_entries=staging.remove(tx, doomed))
    _from_records(tx, wording, turns, erased)
    for table, columns in _NAME_COLUMNS.items():
        for column in columns:
            names = tx.stream(f"SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL")
            for name in [name for (name,) in names if wording.pattern.search(name)]:
                update = f"UPDATE {table} SET {column} = ? WHERE {column} = ?"
                tx.execute(update, wording.without_in(name, spare=None), name)
                erased.counts["names"] += 1
    removal.blank_replies(tx, erased, partial(_holds, wording))
    return erased


def _without(wording: Wording, text: str, fragments: bool) -> str | None:
    """The JSON with the text taken out; None if it was not there."""
    try:
        value: Any = json.loads(text)
    except (ValueError, RecursionError):
        value = text
    after = wording.without_in(value, spare=_STRUCTURE, fragments=fragments)
    return None if after == value else json.dumps(after, ensure_ascii=False, separators=(",", ":"))


def _holds(wording: Wording, text: str, fragments: bool = False) -> bool:
    return _without(wording, text, fragments) is not None


def _from_observations(tx: Transaction, wording: Wording) -> set[str]:
    rows = tx.stream("SELECT seq, content FROM observations")
    turns = set()
    for seq in [seq for seq, content in rows if _holds(wording, content)]:
        [before] = observations.load(tx, [seq])
        content = (
            _without(
                wording, tx.value("SELECT content FROM observations WHERE seq = ?", seq), False
            )
            or ""
        )
        update = "UPDATE observations SET content = ?, size = ?, digest = ? WHERE seq = ?"
        tx.execute(update, content, len(content.encode()), digest(content), seq)
        said, done = observations.said(before), observations.done(before)
        key = tx.value("SELECT key FROM observations WHERE seq = ?", seq)
        removal.bar(tx, seq, key)
        if wording.pattern.search(f"{said}\n{done}"):
            removal.bar(tx, seq, digest(said, done))
        if before.privacy.searchable:
            [after] = observations.load(tx, [seq])
            search.unindex_observations(tx, [seq])
            search.index_observations(
                tx, [(seq, observations.said(after), observations.done(after))]
            )
        turns.add(before.observation_id)
    return turns


def _from_records(tx: Transaction, wording: Wording, turns: set[str], erased: Erased) -> None:
    quoting, citing = Counter[int](), set[int]()
    rows = tx.stream("SELECT id, record_id, observation_id, source FROM sources")
    updates = []
    for source_id, record_id, turn, source in rows:
        citing |= {record_id} if turn in turns else set()
        if after := _without(wording, source, turn in turns):
            updates.append((after, source_id))
            quoting[record_id] += json.loads(after)["quote"] != json.loads(source)["quote"]
    for update in updates:
        tx.execute("UPDATE sources SET source = ? WHERE id = ?", *update)
    erased.counts["quotes"] = len(updates)

    def cleaned(record_id: int, note: Note) -> Note:
        cut_short = record_id in citing or record_id in quoting
        values = {key: value for key, value in note.front_matter.items() if key not in _LINKS}
        after = wording.without_in(values, spare=None, fragments=cut_short)
        links = {key: value for key, value in note.front_matter.items() if key in _LINKS}
        body = wording.without(note.body, fragments=cut_short)
        return Note(note.front_matter if after == values else after | links, body)

    named = {
        n
        for n, slug in tx.stream("SELECT id, slug FROM records WHERE kind <> 'summary'")
        if wording.pattern.search(slug)
    }
    history = (
        (n, parse_note(text)) for n, text in tx.stream("SELECT record_id, content FROM revisions")
    )
    holding = {n for n, note in history if cleaned(n, note) != note}
    for record_id in sorted(named | holding | set(+quoting)):
        [record] = Shelf(tx).by_ids([record_id])
        erased.records[record_id] = record.name
        origins = tx.column("SELECT origin FROM revisions WHERE record_id = ?", record_id)
        evidence = tx.value("SELECT count(*) FROM sources WHERE record_id = ?", record_id)
        learned = "pipeline" in origins and record.kind != "summary"
        # A model may have put it in other words, which no search would find.
        if learned and "direct" not in origins and quoting[record_id] == evidence:
            erased.counts.update(records_removed=1, revisions=removal.blank(tx, record_id))
            continue
        changed = removal.rewrite_history(tx, record_id, partial(cleaned, record_id))
        erased.counts.update(records_changed=1, revisions=changed)
        if record_id in named or (learned and set(words(record.slug)) & set(words(wording.text))):
            removal.rename(tx, record_id)
