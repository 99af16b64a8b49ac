"""Define a stored record, and the queries that find records."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta, timezone
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

from memhost.notes.authority import owner_of
from memhost.notes.front_matter import Note, parse_note
from memhost.store import search
from memhost.store.claim_search import ClaimSearch
from memhost.store.transaction import Transaction, batches, placeholders
from memhost.text.folding import fold
from memhost.text.terms import query_phrases
from memhost.types.base import digest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import seq_in
from memhost.types.records import Kind, Origin, Person, Source, Status

SOURCES_SHOWN = 100

NOT_PLANTED = "((source ->> 'trusted') IS NULL OR (source ->> 'submitted_by') IS NULL)"
"""Leaves out what an untrusted agent quoted, which must not hide or use up another's words."""

_NAME = re.compile(r"(decision|request|pattern|knowledge|skill)[:/](\S+)")


class Evidence(NamedTuple):
    """A source of a record, with the time at which it was said."""

    source: Source
    claimed_at: datetime


@dataclass(frozen=True)
class StoredRecord:
    """A record as it is stored. Its properties do no I/O.

    `life` changes when a deleted name is written again, and only sources of the current life count.
    `support` is their number. `claimed_at` is when the text was last said or written.
    """

    id: int
    kind: Kind
    slug: str
    revision: int = 0
    life: int = 0
    deleted: bool = True
    title: str = ""
    status: Status = "open"
    replaced_by: str | None = None
    origin: Origin = "direct"
    support: int = 0
    created_at: float = 0
    updated_at: float = 0
    claimed_at: float = 0
    claimed_offset: int = 0
    digest: bytes = b""
    content: str = ""
    owner_runtime: str | None = None
    owner_author: str | None = None

    @property
    def owner(self) -> Person | None:
        """Whose personal record it is, or None if it is the team's."""
        return Person(self.owner_runtime, self.owner_author or "") if self.owner_runtime else None

    @property
    def personal(self) -> bool:
        """Whether it is one person's."""
        return self.owner_runtime is not None

    @property
    def author(self) -> str | None:
        """The author of the person whose it is."""
        return self.owner_author or None

    @property
    def name(self) -> str:
        """The record's `kind/slug`."""
        return f"{self.kind}/{self.slug}"

    @property
    def claimed(self) -> datetime:
        """`claimed_at` in the speaker's time zone, so that its date is the one they meant."""
        zone = timezone(timedelta(seconds=self.claimed_offset))
        return datetime.fromtimestamp(self.claimed_at, zone)

    @property
    def is_blank_summary(self) -> bool:
        """Whether it is the empty summary that the pipeline creates to hold the digest."""
        return self.kind == "summary" and not self.note.body.strip()

    @cached_property
    def note(self) -> Note:
        """The parsed front matter and body. Raises `MemhostError` if the content is damaged."""
        return parse_note(self.content)


COLUMNS = [field.name for field in fields(StoredRecord)]
SELECT = f"SELECT {', '.join(COLUMNS)} FROM records"
row_of = attrgetter(*COLUMNS)


def name_in(text: str | None) -> tuple[str, str] | None:
    """Return the kind and slug in `kind:slug` or `kind/slug`, or None."""
    parts = _NAME.fullmatch(text or "")
    return (parts[1], parts[2]) if parts else None


def owner_columns(note: Note) -> dict[str, Any]:
    runtime_id, author = owner_of(note) or (None, None)
    return {"owner_runtime": runtime_id, "owner_author": author}


def body_digest(body: str) -> bytes:
    return digest(" ".join(fold(body).split()).rstrip(".。"))


class RecordReader:
    """Looks records up in one transaction. It is all of the store that an engine sees.

    Every method blocks, cannot be cancelled and changes nothing. If the store cannot be read, the
    `look` call that provided the reader raises `MemhostError`.
    """

    def __init__(self, tx: Transaction, visible: search.Sql = search.ANY) -> None:
        self._tx = tx
        self._visible = visible

    def where(self, clause: str, *values: object) -> list[StoredRecord]:
        """Return the records that match an SQL clause. For memhost's own use."""
        select, visible = SELECT, self._visible
        if visible is not search.ANY:
            select = f"SELECT * FROM ({SELECT} WHERE {visible.text}) AS records"
        rows = self._tx.rows(f"{select} WHERE {clause}", *visible.values, *values)
        return [StoredRecord(*row) for row in rows]

    def find(self, kind: str, slug: str) -> StoredRecord | None:
        """Return the record of this name, even if deleted, or None."""
        return next(iter(self.where("kind = ? AND slug = ?", kind, slug)), None)

    def named(self, names: Collection[tuple[str, str]]) -> dict[tuple[str, str], StoredRecord]:
        """Return the records that have these kinds and slugs, even if deleted."""
        found: dict[tuple[str, str], StoredRecord] = {}
        for some in batches(names):
            kinds, slugs = {kind for kind, _ in some}, {slug for _, slug in some}
            clause = f"kind IN ({placeholders(kinds)}) AND slug IN ({placeholders(slugs)})"
            found |= {(one.kind, one.slug): one for one in self.where(clause, *kinds, *slugs)}
        return {name: found[name] for name in names if name in found}

    def was_a_stand_in(self, record: StoredRecord) -> bool:
        """Return whether its last change withdrew what the rules made at the daily token cap."""
        select = "SELECT action FROM revisions WHERE record_id = ? AND revision = ?"
        return bool(self._tx.value(select, record.id, record.revision) == "catch_up")

    def get(self, kind: str, slug: str) -> StoredRecord:
        """Return a live record. Raises `MemhostError` (`not_found`) if missing or deleted."""
        record = self.find(kind, slug)
        if record is None or record.deleted:
            hint = "; it was deleted, and memory.restore brings it back" if record else ""
            raise MemhostError(Code.NOT_FOUND, f"there is no {kind} with that slug{hint}")
        return record

    def by_ids(self, ids: Sequence[int]) -> list[StoredRecord]:
        """Return records, even if deleted, in the order given. Raises `KeyError` if unknown."""
        found = {record.id: record for record in self.where(f"id IN ({placeholders(ids)})", *ids)}
        return [found[record_id] for record_id in ids]

    def live(self, ids: Sequence[int]) -> list[StoredRecord]:
        """Return the records among these ids that exist and are not deleted."""
        return self.where(f"id IN ({placeholders(ids)}) AND deleted = 0", *ids)

    def latest(self, kind: Kind, limit: int) -> list[StoredRecord]:
        """Return the open records of a kind, the most recently said first."""
        is_open = "kind = ? AND deleted = 0 AND status = 'open'"
        return self.where(f"{is_open} ORDER BY claimed_at DESC, id DESC LIMIT ?", kind, limit)

    def personal(self, owner: Person, limit: int) -> list[StoredRecord]:
        """Return a person's latest live records."""
        theirs = "owner_runtime = ? AND owner_author = ? AND deleted = 0"
        return self.where(f"{theirs} ORDER BY claimed_at DESC, id DESC LIMIT ?", *owner, limit)

    def count_open(self) -> int:
        """Return the number of records that are open and not deleted."""
        select = "SELECT count(*) FROM records WHERE deleted = 0 AND status = 'open'"
        return int(self._tx.value(select))

    def with_body(self, body: str) -> list[StoredRecord]:
        """Return up to eight live records with this body, ignoring case and spacing."""
        return self.where("digest = ? AND deleted = 0 ORDER BY id LIMIT 8", body_digest(body))

    def stored_bodies(self, bodies: Collection[str]) -> set[str]:
        """Return those of the bodies for which `with_body` finds a record."""
        digests, stored = {body: body_digest(body) for body in bodies}, set[bytes]()
        for some in batches(digests.values()):
            select = f"SELECT digest FROM records WHERE digest IN ({placeholders(some)})"
            stored.update(self._tx.column(f"{select} AND deleted = 0", *some))
        return {body for body in bodies if digests[body] in stored}

    def related_claims(self, words: Sequence[str], limit: int) -> list[StoredRecord]:
        """Return the decisions, requests and patterns that share the rarest of these words."""
        return self.by_ids(self.related_ids(words, limit, ClaimSearch()))

    def related_ids(self, words: Sequence[str], limit: int, claims: ClaimSearch) -> list[int]:
        """Return the ids of `related_claims`, as one of many searches. For memhost's own use."""
        text = " ".join(words)
        phrases = query_phrases(text)
        if old := search.old_spellings(self._tx, text):  # as keys, they would equal the new ones
            return search.match_claims(self._tx, phrases + old, limit)
        return claims.best(self._tx, phrases, limit) if phrases else []

    def replacement(self, record: StoredRecord) -> StoredRecord | None:
        """Return the record that this one's `replaced_by` names, or None."""
        kind, _, slug = (record.replaced_by or "").rpartition(":")
        return self.find(kind or record.kind, slug) if slug else None

    def current(self, record: StoredRecord) -> StoredRecord | None:
        """Return the end of the record's chain of replacements, or None if deleted or broken."""
        latest, seen = record, {record.id}
        while latest.status == "replaced":
            if not (successor := self.replacement(latest)) or successor.id in seen:
                return None
            seen.add(successor.id)
            latest = successor
        return None if latest.deleted else latest

    def replaced_by(self, record: StoredRecord, *, deleted_too: bool = False) -> list[StoredRecord]:
        """Return the records that this one has replaced."""
        names_it = "replaced_by IN (?, ?) AND (kind = ? OR replaced_by <> ?)"
        values = (record.slug, f"{record.kind}:{record.slug}", record.kind, record.slug)
        return self.where(f"{names_it} AND deleted <= ? ORDER BY id", *values, deleted_too)

    def leads_back(self, record: StoredRecord, acyclic: set[int] | None = None) -> bool:
        """Return whether the record's chain of replacements has a cycle.

        `acyclic` collects the ids of records without one, so that later calls can stop at them.
        """
        acyclic = set() if acyclic is None else acyclic
        seen, successor = {record.id}, self.replacement(record)
        while successor and successor.id not in acyclic:
            if successor.id in seen:
                return True
            seen.add(successor.id)
            successor = self.replacement(successor)
        acyclic |= seen
        return False

    def matching(self, text: str, kinds: Sequence[str], limit: int) -> list[StoredRecord]:
        """Return the live records of these kinds that best match the text, except proposals."""
        phrases = query_phrases(text) + search.old_spellings(self._tx, text)
        of_kinds = search.Sql(f"kind IN ({placeholders(kinds)}) AND status <> 'proposed'", kinds)
        allowed = search.all_of([of_kinds, self._visible])
        found = search.match_records(self._tx, phrases, allowed, limit) if phrases else []
        return self.by_ids([record_id for record_id, _ in found])

    def evidence(self, record: StoredRecord, limit: int = SOURCES_SHOWN) -> list[Evidence]:
        """Return the record's latest `limit` sources with their times, oldest first."""
        select = """SELECT source, claimed_at FROM sources
                    WHERE record_id = ? AND life = ? AND revision <= ? AND withdrawn_by IS NULL
                    ORDER BY claimed_at DESC, id DESC LIMIT ?"""
        rows = self._tx.rows(select, record.id, record.life, record.revision, limit)
        found = [(Source.model_validate_json(text), at) for text, at in reversed(rows)]
        return [
            Evidence(s, datetime.fromtimestamp(at, s.observed_at.tzinfo if s.observed_at else UTC))
            for s, at in found
        ]

    def quoting(self, observation_ids: Collection[str]) -> list[tuple[Source, StoredRecord]]:
        """Return the statements learned from these observations, each after its source."""
        rows = self._tx.rows(
            f"""SELECT source, record_id FROM sources JOIN records ON records.id = record_id
                WHERE observation_id IN ({placeholders(observation_ids)}) AND kind <> 'episode'
                AND deleted = 0 AND sources.life = records.life AND withdrawn_by IS NULL""",
            *observation_ids,
        )
        records = self.by_ids([record_id for _, record_id in rows]) if rows else []
        sources = [Source.model_validate_json(source) for source, _ in rows]
        return list(zip(sources, records, strict=True))

    def sources(self, record: StoredRecord) -> list[Source]:
        """Return the record's latest 100 sources, oldest first."""
        return [one.source for one in self.evidence(record)]

    def said_only_by(self, record: StoredRecord, person: Person) -> bool:
        """Return whether no other person has stated the record."""
        stated = """record_id = ? AND life = ? AND withdrawn_by IS NULL
                    AND source ->> 'role' = 'user' AND (source ->> 'runtime_id') IS NOT NULL"""
        select = f"""SELECT source ->> 'runtime_id', source ->> 'author', observation_id
                     FROM sources WHERE {stated} AND (source ->> 'runtime_id' <> ?
                     OR coalesce(source ->> 'author', '') <> ?)"""
        return all(
            runtime_id == person.runtime_id and not author and self._may_be_by(turn, person)
            for runtime_id, author, turn in self._tx.rows(select, record.id, record.life, *person)
        )

    def _may_be_by(self, observation_id: str | None, person: Person) -> bool:
        """Return whether a turn is older than sources' authors, and names nobody else."""
        select = """SELECT 1 FROM state WHERE anonymous_seq >= ? AND NOT EXISTS (
                        SELECT 1 FROM turns WHERE seq = ? AND authors NOT IN ('', ?))"""
        seq = seq_in(observation_id)
        return bool(self._tx.value(select, seq, seq, person.author))

    def reviews_everything(self) -> bool:
        """Return whether all that the workspace learns must wait for approval."""
        return bool(self._tx.value("SELECT review FROM state"))

    def support(self, record: StoredRecord) -> int:
        """Return the number of the record's sources that have not been withdrawn."""
        counted = """SELECT count(*) FROM sources
                     WHERE record_id = ? AND life = ? AND withdrawn_by IS NULL"""
        return int(self._tx.value(counted, record.id, record.life))

    def reads(self, record: StoredRecord) -> int:
        """Return how often callers have been shown the record."""
        return int(self._tx.value("SELECT reads FROM usage WHERE record_id = ?", record.id) or 0)
