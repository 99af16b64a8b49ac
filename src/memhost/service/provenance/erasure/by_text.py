"""Erase a piece of text. The text around it stays, unless it was learned from nothing else."""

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
from memhost.service.provenance.erasure.removal import Erased, keep_alive, scan
from memhost.service.records.reader import RecordReader
from memhost.service.staging import entries as staging
from memhost.store import search
from memhost.store.transaction import Transaction, batches, placeholders
from memhost.text.loose_match import LooseMatcher
from memhost.types.base import digest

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
    "state": ("model_trouble", "extraction_trouble", "consolidation_trouble"),
}


def erase(ctx: OperationContext, matcher: LooseMatcher) -> Erased:
    tx, erased = ctx.tx, Erased()
    turns = _from_observations(tx, matcher)

    def holds(stored: str) -> bool:
        may_be_cut = not turns.isdisjoint(OBSERVATION_ID.findall(stored))
        return fields.holds(matcher, stored, fragments=may_be_cut)

    to_delete = [
        entry_id
        for entry_id, entry in scan(tx, "SELECT id, entry FROM staging")
        # If an entry does not parse, treat all of it as text.
        if holds(entry) or (matcher.is_in(entry) and not staging.parse(entry_id, entry))
    ]
    erased.counts.update(observations=len(turns), staging_entries=staging.remove(tx, to_delete))
    removal.drop_remarks(tx, erased, holds)
    for candidate_id, candidate in list(scan(tx, "SELECT id, candidate FROM unconfirmed")):
        if holds(candidate):
            tx.execute("DELETE FROM unconfirmed WHERE id = ?", candidate_id)
            erased.counts["staging_entries"] += 1
    _from_records(tx, matcher, _from_sources(tx, matcher, turns, erased), erased)
    removal.rename(tx, erased)
    _from_short_texts(tx, matcher, erased)
    removal.blank_replies(tx, erased, holds)
    return erased


def _from_observations(tx: Transaction, matcher: LooseMatcher) -> set[str]:
    """Erase the text from observations, and return the ids of those that had it."""
    rows, turns = scan(tx, "SELECT seq, content FROM observations"), set()
    for seqs in batches([seq for seq, content in rows if fields.holds(matcher, content)]):
        select = f"SELECT seq, key, content FROM observations WHERE seq IN ({placeholders(seqs)})"
        search.unindex_observations(tx, seqs)
        remove_mentions(tx, seqs)
        for seq, key, stored in keep_alive(tx, tx.rows(select, *seqs)):
            [before], content = observations.load(tx, [seq]), fields.json_without(matcher, stored)
            update = "UPDATE observations SET content = ?, size = ?, digest = ? WHERE seq = ?"
            tx.execute(update, content, len(content.encode()), digest(content), seq)
            after = before.model_validate(dict(before) | json.loads(content))
            if (said(before), done(before)) != (said(after), done(after)):
                fingerprints = tombstones.text_fingerprint(before)
            else:
                fingerprints = tombstones.occurrence_fingerprints(before)
            tombstones.add(tx, [(fingerprint, seq) for fingerprint in (key, *fingerprints)])
            if after.privacy.searchable:
                search.index_observations(tx, [(seq, said(after), done(after))])
                add_mentions(tx, [(seq, after.tickets)])
            turns.add(before.observation_id)
    return turns


def _from_sources(
    tx: Transaction, matcher: LooseMatcher, turns: set[str], erased: Erased
) -> Counter[int]:
    """Erase the text from sources. Count the changed quotes of each record that cites `turns`."""
    quoting, updates = Counter[int](), []
    rows = scan(tx, "SELECT id, record_id, observation_id, source FROM sources")
    for source_id, record_id, turn, source in rows:
        if turn in turns:
            quoting[record_id] += 0
        if fields.holds(matcher, source, fragments=turn in turns):
            after = fields.json_without(matcher, source, fragments=turn in turns)
            updates.append((after, source_id))
            quoting[record_id] += json.loads(after).get("quote") != json.loads(source).get("quote")
    for update in updates:
        tx.execute("UPDATE sources SET source = ? WHERE id = ?", *update)
    erased.counts["quotes"] = len(updates)
    return quoting


def _content_without(matcher: LooseMatcher, content: str, *, fragments: bool) -> str:
    before = parse_note(content)
    after = fields.note_without(matcher, before, fragments=fragments)
    # Rendering drops the front matter's comments, which the text may be in.
    in_a_comment = matcher.is_in(content) and not matcher.is_in(before.render())
    return after.render() if after != before or in_a_comment else content


def _from_records(
    tx: Transaction, matcher: LooseMatcher, quoting: Counter[int], erased: Erased
) -> None:
    slugs = scan(tx, "SELECT id, slug FROM records WHERE kind <> 'summary'")
    named = {record_id for record_id, slug in slugs if matcher.is_in(slug)}
    holding = {
        record_id
        for record_id, content in scan(tx, "SELECT record_id, content FROM revisions")
        if _content_without(matcher, content, fragments=record_id in quoting) != content
    }
    without = partial(_content_without, matcher, fragments=True)
    for record_id in sorted(named | holding | set(+quoting)):
        [record] = RecordReader(tx).by_ids([record_id])
        erased.records[record_id] = record.name
        origins = tx.column("SELECT origin FROM revisions WHERE record_id = ?", record_id)
        evidence = tx.value("SELECT count(*) FROM sources WHERE record_id = ?", record_id)
        learned = "pipeline" in origins and record.kind != "summary"
        # An LLM may have paraphrased the text, which no search would find.
        if learned and "direct" not in origins and quoting[record_id] == evidence:
            removal.blank(tx, record_id, erased)
            continue
        changed = removal.rewrite_history(tx, record_id, without)
        erased.counts.update(records_changed=1, revisions=changed)
        if record_id in named or (learned and matcher.shows_in(record.slug)):
            erased.to_rename.append(record_id)


def _from_short_texts(tx: Transaction, matcher: LooseMatcher, erased: Erased) -> None:
    for table, columns in _SHORT_TEXTS.items():
        for column in columns:
            rows = scan(tx, f"SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL")
            for text in [text for (text,) in rows if matcher.is_in(text)]:
                if OBSERVATION_ID.fullmatch(text):
                    continue
                after = _short_text_without(matcher, column, text)
                if after != text:
                    tx.execute(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", after, text)
                    erased.counts["names"] += 1


def _short_text_without(matcher: LooseMatcher, column: str, text: str) -> str:
    if column == "label":  # a label must be hexadecimal to be read back
        return digest(text).hex()[: len(text)]
    return fields.name_without(matcher, text)
