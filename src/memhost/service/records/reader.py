"""Records as they are stored, and the ways to find them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta, timezone
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from memhost.notes.front_matter import Note, parse_note
from memhost.store import search
from memhost.store.transaction import Transaction, placeholders
from memhost.text.terms import fold, query_phrases
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.ids import digest
from memhost.types.records import Kind, Origin, Source, Status

SOURCES_SHOWN = 100

_NAME = re.compile(r"(decision|request|pattern|knowledge|skill)[:/](\S+)")


class Evidence(NamedTuple):
    source: Source
    claimed_at: datetime


@dataclass(frozen=True)
class StoredRecord:
    """A row of `records`."""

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

    @property
    def name(self) -> str:
        return f"{self.kind}/{self.slug}"

    @property
    def claimed(self) -> datetime:
        """In the speaker's own time zone, so that its date is the one they meant."""
        return datetime.fromtimestamp(
            self.claimed_at, timezone(timedelta(seconds=self.claimed_offset))
        )

    @property
    def is_blank_summary(self) -> bool:
        """As the pipeline makes one, to hold the digest."""
        return self.kind == "summary" and not self.note.body.strip()

    @cached_property
    def note(self) -> Note:
        return parse_note(self.content)


COLUMNS = [field.name for field in fields(StoredRecord)]
SELECT = f"SELECT {', '.join(COLUMNS)} FROM records"
row_of = attrgetter(*COLUMNS)


def name_in(text: str | None) -> tuple[str, str] | None:
    """The kind and slug in `kind:slug` or `kind/slug`."""
    parts = _NAME.fullmatch(text or "")
    return (parts[1], parts[2]) if parts else None


def body_digest(body: str) -> bytes:
    return digest(" ".join(fold(body).split()).rstrip(".。"))


class RecordReader:
    """Looks records up in one transaction. This is all of the store that an engine sees."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    def where(self, clause: str, *values: object) -> list[StoredRecord]:
        return [StoredRecord(*row) for row in self._tx.rows(f"{SELECT} WHERE {clause}", *values)]

    def find(self, kind: str, slug: str) -> StoredRecord | None:
        """Deleted or not."""
        return next(iter(self.where("kind = ? AND slug = ?", kind, slug)), None)

    def was_a_stand_in(self, record: StoredRecord) -> bool:
        """Whether its last change was the withdrawal of what the rules made at the cap."""
        select = "SELECT action FROM revisions WHERE record_id = ? AND revision = ?"
        return bool(self._tx.value(select, record.id, record.revision) == "catch_up")

    def get(self, kind: str, slug: str) -> StoredRecord:
        record = self.find(kind, slug)
        if record is None or record.deleted:
            hint = "; it was deleted, and memory.restore brings it back" if record else ""
            raise MemhostError(Code.NOT_FOUND, f"there is no {kind} with that slug{hint}")
        return record

    def by_ids(self, ids: Sequence[int]) -> list[StoredRecord]:
        """In the order given."""
        found = {record.id: record for record in self.where(f"id IN ({placeholders(ids)})", *ids)}
        return [found[record_id] for record_id in ids]

    def live(self, ids: Sequence[int]) -> list[StoredRecord]:
        return self.where(f"id IN ({placeholders(ids)}) AND deleted = 0", *ids)

    def latest(self, kind: Kind, limit: int) -> list[StoredRecord]:
        """Open records, the last claimed first."""
        return self.where(
            """kind = ? AND deleted = 0 AND status = 'open'
               ORDER BY claimed_at DESC, id DESC LIMIT ?""",
            kind,
            limit,
        )

    def count_open(self) -> int:
        return int(
            self._tx.value("SELECT count(*) FROM records WHERE deleted = 0 AND status = 'open'")
        )

    def with_body(self, body: str) -> list[StoredRecord]:
        """Those that say the same, letter case and spacing aside."""
        return self.where("digest = ? AND deleted = 0 ORDER BY id LIMIT 8", body_digest(body))

    def related_claims(self, words: Sequence[str], limit: int) -> list[StoredRecord]:
        """Decisions, requests and patterns that share the rarest of these words."""
        phrases = query_phrases(" ".join(words))
        return self.by_ids(search.match_claims(self._tx, phrases, limit)) if phrases else []

    def replacement(self, record: StoredRecord) -> StoredRecord | None:
        kind, _, slug = (record.replaced_by or "").rpartition(":")
        return self.find(kind or record.kind, slug) if slug else None

    def current(self, record: StoredRecord) -> StoredRecord | None:
        """Itself, or the end of its chain of replacements, unless that is deleted."""
        latest, seen = record, {record.id}
        while latest.status == "replaced":
            if not (successor := self.replacement(latest)) or successor.id in seen:
                return None
            seen.add((latest := successor).id)
        return None if latest.deleted else latest

    def replaced_by(self, record: StoredRecord, *, deleted_too: bool = False) -> list[StoredRecord]:
        """Those that this one has replaced."""
        return self.where(
            "replaced_by IN (?, ?) AND (kind = ? OR replaced_by <> ?) AND deleted <= ? ORDER BY id",
            record.slug,
            f"{record.kind}:{record.slug}",
            record.kind,
            record.slug,
            deleted_too,
        )

    def leads_back(self, record: StoredRecord) -> bool:
        """Whether its chain of replacements never ends."""
        seen, successor = {record.id}, self.replacement(record)
        while successor and successor.id not in seen:
            seen.add(successor.id)
            successor = self.replacement(successor)
        return successor is not None

    def matching(self, text: str, kinds: Sequence[str], limit: int) -> list[StoredRecord]:
        phrases = query_phrases(text)
        allowed = search.Sql(f"kind IN ({placeholders(kinds)})", kinds)
        found = search.match_records(self._tx, phrases, allowed, limit) if phrases else []
        return self.by_ids([record_id for record_id, _ in found])

    def evidence(self, record: StoredRecord, limit: int = SOURCES_SHOWN) -> list[Evidence]:
        """The latest, oldest first."""
        rows = self._tx.rows(
            """SELECT source, claimed_at FROM sources
               WHERE record_id = ? AND life = ? AND revision <= ? AND withdrawn_by IS NULL
               ORDER BY claimed_at DESC, id DESC LIMIT ?""",
            record.id,
            record.life,
            record.revision,
            limit,
        )
        found = [(Source.model_validate_json(text), at) for text, at in reversed(rows)]
        return [
            Evidence(s, datetime.fromtimestamp(at, s.observed_at.tzinfo if s.observed_at else UTC))
            for s, at in found
        ]

    def quoting(self, observation_ids: Collection[str]) -> list[tuple[Source, StoredRecord]]:
        """The statements that were learned from these observations, each with its source."""
        rows = self._tx.rows(
            f"""SELECT source, record_id FROM sources JOIN records ON records.id = record_id
                WHERE observation_id IN ({placeholders(observation_ids)}) AND kind <> 'episode'
                AND deleted = 0 AND sources.life = records.life AND withdrawn_by IS NULL""",
            *observation_ids,
        )
        records = self.by_ids([record_id for _, record_id in rows]) if rows else []
        return [
            (Source.model_validate_json(r[0]), one) for r, one in zip(rows, records, strict=True)
        ]

    def sources(self, record: StoredRecord) -> list[Source]:
        return [one.source for one in self.evidence(record)]

    def support(self, record: StoredRecord) -> int:
        counted = """SELECT count(*) FROM sources
                     WHERE record_id = ? AND life = ? AND withdrawn_by IS NULL"""
        return int(self._tx.value(counted, record.id, record.life))

    def reads(self, record: StoredRecord) -> int:
        return int(self._tx.value("SELECT reads FROM usage WHERE record_id = ?", record.id) or 0)
