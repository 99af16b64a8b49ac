"""Erasing a piece of text. What stands around it stays, unless it was learned from nothing else."""

import json
import re
from collections import Counter
from functools import partial

from memhost.notes.front_matter import parse_note
from memhost.service.context import OperationContext
from memhost.service.ingest import observations, tombstones
from memhost.service.ingest.observations import done, said
from memhost.service.ingest.turn_index import add_mentions, remove_mentions
from memhost.service.provenance.erasure import fields, removal
from memhost.service.provenance.erasure.removal import Erased, paced, scan
from memhost.service.records.reader import RecordReader
from memhost.service.staging import entries as staging
from memhost.store import search
from memhost.store.transaction import Transaction, batches, placeholders
from memhost.text.loose_match import LooseMatcher
from memhost.types.ids import digest

OBSERVATION_ID = re.compile(r"obs_\d+_[0-9a-f]+")

_SHORT_TEXTS = {
    "audit": ("subject", "runtime_id", "worker_id"),
    "revisions": ("runtime_id", "worker_id"),
    "muted": ("runtime_id", "worker_id"),
    "readers": ("runtime_id", "worker_id", "session_id"),
    "unconfirmed": ("runtime_id", "worker_id", "session_id"),
    "ticket_claims": ("runtime_id", "worker_id", "session_id"),
    "turns": ("worker_id", "session_id", "authors"),
    "bookmarks": ("label",),
    "pending": ("complaint",),
    "set_aside": ("complaint",),
    "state": ("model_trouble",),
}


def erase(ctx: OperationContext, wording: LooseMatcher) -> Erased:
    tx, erased = ctx.tx, Erased()
    turns = _from_observations(tx, wording)

    def holds(stored: str) -> bool:
        cut_short = not turns.isdisjoint(OBSERVATION_ID.findall(stored))
        return fields.holds(wording, stored, fragments=cut_short)

    doomed = [
        entry_id
        for entry_id, entry in scan(tx, "SELECT id, entry FROM staging")
        # Of an entry that does not parse, nothing is known to be structure.
        if holds(entry) or (wording.is_in(entry) and not staging.parse(entry_id, entry))
    ]
    erased.counts.update(observations=len(turns), staging_entries=staging.remove(tx, doomed))
    removal.drop_remarks(tx, erased, holds)
    for candidate_id, candidate in list(scan(tx, "SELECT id, candidate FROM unconfirmed")):
        if holds(candidate):
            tx.execute("DELETE FROM unconfirmed WHERE id = ?", candidate_id)
            erased.counts["staging_entries"] += 1
    _from_records(tx, wording, _from_sources(tx, wording, turns, erased), erased)
    removal.rename(tx, erased)
    _from_short_texts(tx, wording, erased)
    removal.blank_replies(tx, erased, holds)
    return erased


def _from_observations(tx: Transaction, wording: LooseMatcher) -> set[str]:
    """Returns their ids."""
    rows, turns = scan(tx, "SELECT seq, content FROM observations"), set()
    for seqs in batches([seq for seq, content in rows if fields.holds(wording, content)]):
        select = f"SELECT seq, key, content FROM observations WHERE seq IN ({placeholders(seqs)})"
        search.unindex_observations(tx, seqs)
        remove_mentions(tx, seqs)
        for seq, key, stored in paced(tx, tx.rows(select, *seqs)):
            [before], content = observations.load(tx, [seq]), fields.json_without(wording, stored)
            update = "UPDATE observations SET content = ?, size = ?, digest = ? WHERE seq = ?"
            tx.execute(update, content, len(content.encode()), digest(content), seq)
            after = before.model_validate(dict(before) | json.loads(content))
            in_its_words = (said(before), done(before)) != (said(after), done(after))
            prints = (
                tombstones.text_fingerprint(before)
                if in_its_words
                else tombstones.occurrence_fingerprints(before)
            )
            tombstones.add(tx, [(fingerprint, seq) for fingerprint in (key, *prints)])
            if after.privacy.searchable:
                search.index_observations(tx, [(seq, said(after), done(after))])
                add_mentions(tx, [(seq, after.tickets)])
            turns.add(before.observation_id)
    return turns


def _from_sources(
    tx: Transaction, wording: LooseMatcher, turns: set[str], erased: Erased
) -> Counter[int]:
    """For each record that cites a turn with the text, how many of its quotes had it."""
    quoting, updates = Counter[int](), []
    rows = scan(tx, "SELECT id, record_id, observation_id, source FROM sources")
    for source_id, record_id, turn, source in rows:
        if turn in turns:
            quoting[record_id] += 0
        if fields.holds(wording, source, fragments=turn in turns):
            after = fields.json_without(wording, source, fragments=turn in turns)
            updates.append((after, source_id))
            quoting[record_id] += json.loads(after).get("quote") != json.loads(source).get("quote")
    for update in updates:
        tx.execute("UPDATE sources SET source = ? WHERE id = ?", *update)
    erased.counts["quotes"] = len(updates)
    return quoting


def _content_without(wording: LooseMatcher, content: str, *, fragments: bool) -> str:
    before = parse_note(content)
    after = fields.note_without(wording, before, fragments=fragments)
    # Rendering drops the front matter's comments, which the text may be in.
    in_a_comment = wording.is_in(content) and not wording.is_in(before.render())
    return after.render() if after != before or in_a_comment else content


def _from_records(
    tx: Transaction, wording: LooseMatcher, quoting: Counter[int], erased: Erased
) -> None:
    slugs = scan(tx, "SELECT id, slug FROM records WHERE kind <> 'summary'")
    named = {record_id for record_id, slug in slugs if wording.is_in(slug)}
    holding = {
        record_id
        for record_id, content in scan(tx, "SELECT record_id, content FROM revisions")
        if _content_without(wording, content, fragments=record_id in quoting) != content
    }
    without = partial(_content_without, wording, fragments=True)
    for record_id in sorted(named | holding | set(+quoting)):
        [record] = RecordReader(tx).by_ids([record_id])
        erased.records[record_id] = record.name
        origins = tx.column("SELECT origin FROM revisions WHERE record_id = ?", record_id)
        evidence = tx.value("SELECT count(*) FROM sources WHERE record_id = ?", record_id)
        learned = "pipeline" in origins and record.kind != "summary"
        # A model may have put it in other words, which no search would find.
        if learned and "direct" not in origins and quoting[record_id] == evidence:
            removal.blank(tx, record_id, erased)
            continue
        changed = removal.rewrite_history(tx, record_id, without)
        erased.counts.update(records_changed=1, revisions=changed)
        if record_id in named or (learned and wording.shows_in(record.slug)):
            erased.to_rename.append(record_id)


def _from_short_texts(tx: Transaction, wording: LooseMatcher, erased: Erased) -> None:
    for table, columns in _SHORT_TEXTS.items():
        for column in columns:
            rows = scan(tx, f"SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL")
            for text in [text for (text,) in rows if wording.is_in(text)]:
                if OBSERVATION_ID.fullmatch(text):
                    continue
                after = _short_text_without(wording, column, text)
                if after != text:
                    tx.execute(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", after, text)
                    erased.counts["names"] += 1


def _short_text_without(wording: LooseMatcher, column: str, text: str) -> str:
    if column == "label":  # only hexadecimal digits can be read back
        return digest(text).hex()[: len(text)]
    return fields.name_without(wording, text)
