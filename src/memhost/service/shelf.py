"""Records as they are stored, and the ways to find them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta, timezone
from functools import cached_property

from memhost.model.diagnostics import Code, MemhostError
from memhost.model.ids import digest
from memhost.model.records import Kind, Origin, Source, Status
from memhost.notes.front_matter import Note, parse_note
from memhost.store import search
from memhost.store.transaction import Row, Transaction, marks
from memhost.text.terms import fold, query_phrases

SOURCES_SHOWN = 100


@dataclass(frozen=True)
class Shelved:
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

    @cached_property
    def note(self) -> Note:
        return parse_note(self.content)


COLUMNS = [field.name for field in fields(Shelved)]
SELECT = f"SELECT {', '.join(COLUMNS)} FROM records"


def shelved(row: Row) -> Shelved:
    return Shelved(*row)


def body_digest(body: str) -> bytes:
    return digest(" ".join(fold(body).split()).rstrip(".。"))


class Shelf:
    """Looks records up in one transaction. This is all of the store that an engine sees."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    def where(self, clause: str, *values: object) -> list[Shelved]:
        return [shelved(row) for row in self._tx.rows(f"{SELECT} WHERE {clause}", *values)]

    def find(self, kind: str, slug: str) -> Shelved | None:
        """Deleted or not."""
        return next(iter(self.where("kind = ? AND slug = ?", kind, slug)), None)

    def get(self, kind: str, slug: str) -> Shelved:
        record = self.find(kind, slug)
        if record is None or record.deleted:
            hint = "; it was deleted, and memory.restore brings it back" if record else ""
            raise MemhostError(Code.NOT_FOUND, f"there is no {kind} with that slug{hint}")
        return record

    def by_ids(self, ids: Sequence[int]) -> list[Shelved]:
        """In the order given."""
        found = {record.id: record for record in self.where(f"id IN ({marks(ids)})", *ids)}
        return [found[record_id] for record_id in ids]

    def latest(self, kind: Kind, limit: int) -> list[Shelved]:
        """Open records, the last claimed first."""
        return self.where(
            """kind = ? AND deleted = 0 AND status = 'open'
               ORDER BY claimed_at DESC, id DESC LIMIT ?""",
            kind,
            limit,
        )

    def with_body(self, body: str) -> list[Shelved]:
        """Those that say the same, letter case and spacing aside."""
        return self.where("digest = ? AND deleted = 0 ORDER BY id LIMIT 8", body_digest(body))

    def related_claims(self, words: Sequence[str], limit: int) -> list[Shelved]:
        """Decisions, requests and patterns that share the rarest of these words."""
        phrases = query_phrases(" ".join(words))
        return self.by_ids(search.match_claims(self._tx, phrases, limit)) if phrases else []

    def replacement(self, record: Shelved) -> Shelved | None:
        kind, _, slug = (record.replaced_by or "").rpartition(":")
        return self.find(kind or record.kind, slug) if slug else None

    def sources(self, record: Shelved) -> list[Source]:
        texts = self._tx.column(
            """SELECT source FROM sources WHERE record_id = ? AND life = ? AND revision <= ?
               ORDER BY claimed_at DESC, id DESC LIMIT ?""",
            record.id,
            record.life,
            record.revision,
            SOURCES_SHOWN,
        )
        return [Source.model_validate_json(text) for text in reversed(texts)]

    def support(self, record: Shelved) -> int:
        counted = "SELECT count(*) FROM sources WHERE record_id = ? AND life = ?"
        return int(self._tx.value(counted, record.id, record.life))
