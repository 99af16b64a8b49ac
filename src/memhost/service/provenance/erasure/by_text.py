"""Erase a piece of text. The text around it stays, unless it was learned from nothing else."""

import json
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

from memhost.notes.front_matter import parse_note
from memhost.service.context import OperationContext
from memhost.service.ingest import observations, tombstones
from memhost.service.ingest.observations import done, said
from memhost.service.ingest.turn_index import add_mentions, remove_mentions
from memhost.service.provenance.erasure import fields, removal
from memhost.service.provenance.erasure.references import References
from memhost.service.provenance.erasure.removal import Erased, Task, keep_alive, scan, statement
from memhost.service.records import revision_text
from memhost.service.staging import entries as staging
from memhost.store import search
from memhost.store.transaction import Transaction
from memhost.text.loose_match import LooseMatcher
from memhost.types.base import digest

OBSERVATION_ID = re.compile(r"obs_\d+_[0-9a-f]+")

SHORT_TEXTS = {
    "audit": (("id",), ("subject", "runtime_id", "worker_id")),
    "revisions": (("record_id", "revision"), ("runtime_id", "worker_id", "author")),
    "muted": (("run_id",), ("runtime_id", "worker_id")),
    "readers": (("key",), ("runtime_id", "worker_id", "session_id")),
    "unconfirmed": (("id",), ("runtime_id", "worker_id", "session_id", "author")),
    "ticket_claims": (("claim_id",), ("runtime_id", "worker_id", "session_id", "taken_in")),
    "hosts": (("host_id",), ("runtime_id",)),
    "workers": (("id",), ("runtime_id", "worker_id", "session_id", "last_error")),
    "messages": (("id",), ("runtime_id", "worker_id")),
    "turns": (("seq",), ("runtime_id", "worker_id", "session_id", "authors")),
    "bookmarks": (("key",), ("label",)),
    "pending": (("seq",), ("complaint",)),
    "set_aside": (("seq",), ("complaint",)),
    "state": ((), ("model_trouble", "extraction_trouble", "consolidation_trouble")),
}
"""Each table's key, and its columns of names and messages."""


def plan(tx: Transaction, matcher: LooseMatcher, erased: Erased) -> list[Task]:
    """Turns go last, because only they show which quotes may hold a part of the text."""
    erasure, turns = TextErasure(matcher, erased.turns, References(tx, erased), erased), []
    for seq, key, content in scan(tx, "SELECT seq, key, content FROM observations"):
        if erasure.holds(content):
            turns.append(seq)
            erased.turns.add(observations.observation_id(seq, key))
    return [
        *erasure.plan_candidates(tx),
        *removal.plan_loose_rows(tx, erased, erasure.holds),
        *erasure.plan_records(tx),
        *erasure.plan_short_texts(tx),
        *(partial(erasure.from_observation, seq) for seq in turns),
    ]


@dataclass(frozen=True)
class TextErasure:
    matcher: LooseMatcher
    turns: set[str]
    references: References
    erased: Erased

    def holds(self, stored: str) -> bool:
        may_be_cut = not self.turns.isdisjoint(OBSERVATION_ID.findall(stored))
        if not fields.holds(self.matcher, stored, fragments=may_be_cut):
            return False
        for text in fields.texts_in(stored):
            self._note_words(text)
        return True

    def _note_words(self, text: str) -> None:
        if self.erased.matched is not None:
            self.erased.matched.update(self.matcher.words_in(text))

    def plan_candidates(self, tx: Transaction) -> Iterator[Task]:
        delete = partial(statement, self.erased, "staging_entries")
        for number, entry in scan(tx, "SELECT id, entry FROM staging"):
            # If an entry does not parse, treat all of it as text.
            if self.holds(entry) or (
                self.matcher.is_in(entry) and not staging.parse(number, entry)
            ):
                yield delete("DELETE FROM staging WHERE id = ?", number)
        for row in scan(tx, "SELECT id, candidate FROM unconfirmed"):
            if self.holds(row[1]):
                yield delete("DELETE FROM unconfirmed WHERE id = ? AND candidate = ?", *row)

    def plan_records(self, tx: Transaction, only: Container[int] | None = None) -> list[Task]:
        def rows(select: str) -> Iterator[tuple[int, str]]:
            return ((n, text) for n, text in scan(tx, select) if only is None or n in only)

        citing, quoting, holding = set[int](), set[int](), set[int]()
        for record_id, source in rows("SELECT record_id, source FROM sources"):
            if not self.turns.isdisjoint(OBSERVATION_ID.findall(source)):
                citing.add(record_id)
            if self.holds(source):
                quoting.add(record_id)
        for record_id, slug in rows("SELECT id, slug FROM records WHERE kind <> 'summary'"):
            if self.matcher.is_in(slug):
                holding.add(record_id)
                self._note_words(slug)
        for record_id, content in rows("SELECT record_id, content FROM revisions"):
            if self._content_without(content, fragments=record_id in citing) != content:
                holding.add(record_id)
                self._note_words(content)
        return [partial(self._from_record, n, n in holding) for n in sorted(holding | quoting)]

    def _content_without(self, content: str, *, fragments: bool = True) -> str:
        matcher, before = self.matcher, parse_note(content)
        after = fields.note_without(matcher, before, fragments=fragments)
        if after != before:
            return after.render()
        # Rendering drops the front matter's comments, which the text may be in.
        in_a_comment = matcher.is_in(content) and not matcher.is_in(before.render())
        return after.render() if in_a_comment else content

    def _from_record(self, record_id: int, holds_it: bool, ctx: OperationContext) -> None:
        tx, erased = ctx.tx, self.erased
        quotes_changed = self._from_sources(tx, record_id)
        if not holds_it and not any(quotes_changed):
            return
        [record] = ctx.records.by_ids([record_id])
        erased.records.setdefault(record_id, record.name)
        self.references.blank_replies(tx, record.slug)
        revision_text.rewrite_pruned(tx, record_id, self._content_without)
        origins = tx.column("SELECT origin FROM revisions WHERE record_id = ?", record_id)
        learned = "pipeline" in origins and record.kind != "summary"
        # An LLM may have paraphrased the text, which no search would find.
        if learned and "direct" not in origins and all(quotes_changed):
            removal.blank(tx, record_id, erased)
            self.references.rename(tx, record_id)
            return
        changed = removal.rewrite_history(tx, record_id, self._content_without)
        erased.counts.update(records_changed=1, revisions=changed)
        named = record.kind != "summary" and self.matcher.is_in(record.slug)
        if named or (learned and self.matcher.shows_in(record.slug)):
            self.references.rename(tx, record_id)

    def _from_sources(self, tx: Transaction, record_id: int) -> list[bool]:
        """Erase the text from a record's sources. Return for each whether its quote changed."""
        select = "SELECT id, observation_id, source FROM sources WHERE record_id = ?"
        changed = []
        for source_id, turn, source in keep_alive(tx, tx.rows(select, record_id)):
            after = source
            if fields.holds(self.matcher, source, fragments=turn in self.turns):
                after = fields.json_without(self.matcher, source, fragments=turn in self.turns)
                tx.execute("UPDATE sources SET source = ? WHERE id = ?", after, source_id)
                self.erased.counts["quotes"] += 1
            changed.append(after != source and _quote(after) != _quote(source))
        return changed

    def plan_short_texts(self, tx: Transaction) -> Iterator[Task]:
        without = lru_cache(1024)(self._short_text_without)
        for table, (key, columns) in SHORT_TEXTS.items():
            for row in scan(tx, f"SELECT {', '.join(key + columns)} FROM {table}"):
                for column, text in zip(columns, row[len(key) :], strict=True):
                    if text and (after := without(column, text)) != text:
                        where = " AND ".join(f"{name} = ?" for name in (*key, column))
                        update = f"UPDATE {table} SET {column} = ? WHERE {where}"
                        yield statement(self.erased, "names", update, after, *row[: len(key)], text)

    def _short_text_without(self, column: str, text: str) -> str:
        if OBSERVATION_ID.fullmatch(text) or not self.matcher.is_in(text):
            return text
        if column == "label":  # a label must be hexadecimal to be read back
            return digest(text).hex()[: len(text)]
        self._note_words(text)
        return fields.name_without(self.matcher, text)

    def from_observation(self, seq: int, ctx: OperationContext) -> None:
        tx = ctx.tx
        if not (row := tx.row("SELECT key, size, content FROM observations WHERE seq = ?", seq)):
            return  # retention has removed it
        key, old_size, stored = row
        search.unindex_observations(tx, [seq])
        remove_mentions(tx, [seq])
        [before], content = observations.load(tx, [seq]), fields.json_without(self.matcher, stored)
        size = len(content.encode())
        update = "UPDATE observations SET content = ?, size = ?, digest = ? WHERE seq = ?"
        tx.execute(update, content, size, digest(content), seq)
        tx.execute("UPDATE state SET observation_bytes = observation_bytes + ?", size - old_size)
        after = before.model_validate(dict(before) | json.loads(content))
        if (said(before), done(before)) != (said(after), done(after)):
            fingerprints = tombstones.text_fingerprint(before)
        else:
            fingerprints = tombstones.occurrence_fingerprints(before)
        tombstones.add(tx, [(fingerprint, seq) for fingerprint in (key, *fingerprints)])
        if after.privacy.searchable:
            search.index_observations(tx, [(seq, said(after), done(after))])
            add_mentions(tx, [(seq, after.tickets)])
        self.erased.counts["observations"] += 1


def _quote(source: str) -> object:
    return json.loads(source).get("quote")
