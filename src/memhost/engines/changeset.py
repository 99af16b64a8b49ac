"""Track the changes that a consolidation plan makes to stored and new records."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from memhost.notes import authority
from memhost.notes.front_matter import Note
from memhost.notes.lint import replacement_of, status_of, with_successor
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.store.claim_search import ClaimSearch
from memhost.types.inbox import ProposalReason
from memhost.types.observations import seq_in
from memhost.types.records import STATEMENT_KINDS, Kind, Person
from memhost.types.staging import Change, DerivedChange, StagingEntry

_RELATED = 24
_PERSONAL = 200


@dataclass(eq=False)
class DraftRecord:
    """A record with the plan's changes so far."""

    kind: Kind
    slug: str
    note: Note
    stored: StoredRecord | None = None
    """The record as first read. If it changes before the commit, the plan is made again."""
    claimed_at: float = 0
    evidence: list[int] = field(default_factory=list)
    derived_from: list[tuple[Kind, str]] = field(default_factory=list)
    archived: bool = False
    may_replace: list[tuple[Kind, str]] = field(default_factory=list)
    last_turn: int = 0
    """The seq of the latest turn that this plan cites for it."""
    speakers: set[Person] = field(default_factory=set)
    """The people whose words this plan cites for it."""

    @property
    def name(self) -> str:
        return f"{self.kind}/{self.slug}"

    @property
    def text(self) -> str:
        return self.note.body.strip()

    @property
    def is_gone(self) -> bool:
        return self.archived or (self.stored is not None and bool(self.stored.deleted))

    @property
    def is_open(self) -> bool:
        return status_of(self.note) == "open" and not self.is_gone

    @property
    def is_direct(self) -> bool:
        return self.stored is not None and self.stored.origin == "direct"

    @property
    def protected(self) -> bool:
        return self.is_direct or authority.is_pinned_or_locked(self.note)

    @property
    def owner(self) -> Person | None:
        return authority.owner_of(self.note)

    @property
    def proposed_as(self) -> ProposalReason | None:
        return authority.proposal_reason(self.note)

    def cite(self, entry: StagingEntry) -> None:
        self.evidence.append(entry.entry_id)
        self.claimed_at = max(self.claimed_at, entry.claimed_at.timestamp())
        self.last_turn = max(self.last_turn, seq_in(entry.source.observation_id))
        if entry.source.role == "user":
            self.speakers.add(entry.source.person)

    def propose(self, reason: ProposalReason, against: Sequence["DraftRecord"] = ()) -> None:
        """Keep it out of force until a person approves it, and with that replaces `against`."""
        names = [*authority.would_replace(self.note), *(f"{d.kind}:{d.slug}" for d in against)]
        self.note = authority.as_proposal(self.note, self.proposed_as or reason, replaces=names)

    def doubt(self, old: "DraftRecord") -> None:
        """Keep both records, and add a hint that this one may replace `old`."""
        self.may_replace.append((old.kind, old.slug))

    def inherit(self, other: "DraftRecord") -> None:
        """Copy the evidence of a record that this one merges, trims or distils."""
        self.derived_from += [(other.kind, other.slug)] if other.stored else []
        if other is not self:
            self.derived_from += other.derived_from
            self.evidence += other.evidence
            self.speakers |= other.speakers
            self.claimed_at = max(self.claimed_at, other.claimed_at)

    def replace_with(self, other: "DraftRecord") -> None:
        self.note = with_successor(self.note, self.kind, (other.kind, other.slug))

    def reopen(self) -> None:
        self.note = with_successor(self.note, self.kind, None)

    def change(self) -> Change | None:
        rewritten = self.stored is None or self.note != self.stored.note
        linked = self.evidence or self.derived_from or self.may_replace
        if not (rewritten or linked or self.archived):
            return None
        return DerivedChange(
            kind=self.kind,
            slug=self.slug,
            content=self.note.render() if rewritten and not self.archived else None,
            archive=self.archived,
            expected_revision=self.stored.revision if self.stored else 0,
            evidence=list(dict.fromkeys(self.evidence)),
            derived_from=list(dict.fromkeys(self.derived_from)),
            may_replace=list(dict.fromkeys(self.may_replace)),
        )


class ChangeSet:
    reader: RecordReader

    def __init__(self) -> None:
        self.drafts: dict[tuple[str, str], DraftRecord] = {}
        self._by_id: dict[int, DraftRecord] = {}
        self._new_by_word: dict[str, list[DraftRecord]] = {}
        self._owners_opened: set[Person] = set()
        self._only_speakers: dict[tuple[DraftRecord, Person], bool] = {}

    def at(self, reader: RecordReader) -> "ChangeSet":
        """Switch to a new snapshot. A slow plan outlasts one, so each step passes its own."""
        self.reader = reader
        self._looked_up: dict[tuple[str, str], StoredRecord | None] = {}
        self._unused_bodies = set[str]()
        self._claims = ClaimSearch()
        self._under_review = reader.reviews_everything()
        return self

    def held_as(self, entry: StagingEntry) -> ProposalReason | None:
        """Return why the entry can only be proposed, whatever it says."""
        if not entry.source.trusted:
            return "untrusted"
        return "review" if self._under_review else None

    def withstands(self, old: DraftRecord, entry: StagingEntry) -> bool:
        """Return whether it takes a person's approval for the entry to overturn the record."""
        if authority.is_pinned_or_locked(old.note):
            return True
        person = entry.source.person
        if self.is_later(old, entry):  # then it is the entry that would be replaced
            is_at_stake = entry.candidate.kind == "request" and not old.is_direct
            return is_at_stake and not self.said_only_by(old, person)
        if old.is_direct or old.kind != "request":
            return old.is_direct
        return entry.source.role != "user" or not self.said_only_by(old, person)

    def said_only_by(self, draft: DraftRecord, person: Person) -> bool:
        if draft.speakers - {person}:
            return False
        if draft.stored and (draft, person) not in self._only_speakers:
            self._only_speakers[draft, person] = self.reader.said_only_by(draft.stored, person)
        return self._only_speakers.get((draft, person), True)

    def dispute(self, new: DraftRecord, old: DraftRecord) -> None:
        """Make a proposal of a record that this plan adds. One that was in force stays so."""
        if new.stored:
            new.doubt(old)
            return
        replaced = [d for d in list(self.drafts.values()) if next(self.successors(d), None) is new]
        for draft in replaced:
            draft.reopen()
        new.propose("dispute", [old, *replaced])

    def look_up(self, names: Collection[tuple[str, str]], bodies: Collection[str]) -> None:
        """Look for records with these names and bodies, in two queries instead of one for each."""
        self._looked_up = {**dict.fromkeys(names), **self.reader.named(names)}
        self._unused_bodies = set(bodies) - self.reader.stored_bodies(bodies)

    def with_body(self, text: str) -> list[DraftRecord]:
        """Return drafts of the stored records that have this body."""
        stored = [] if text in self._unused_bodies else self.reader.with_body(text)
        return [*map(self.open, stored)]

    def open(self, record: StoredRecord) -> DraftRecord:
        name = (record.kind, record.slug)
        if name not in self.drafts:
            self.drafts[name] = DraftRecord(*name, record.note, record, record.claimed_at)
        return self.drafts[name]

    def find(self, kind: str, slug: str) -> DraftRecord | None:
        name = (kind, slug)
        if draft := self.drafts.get(name):
            return draft
        if name not in self._looked_up:
            self._looked_up[name] = self.reader.find(*name)
        record = self._looked_up[name]
        if record is None or (record.deleted and self.reader.was_a_stand_in(record)):
            return None  # free the slug for the LLM's version of the same turns
        return self.open(record)

    def add(self, draft: DraftRecord, words: Sequence[str]) -> DraftRecord:
        self.drafts[draft.kind, draft.slug] = draft
        if draft.kind in STATEMENT_KINDS:  # only these are ever compared
            for word in words:
                self._new_by_word.setdefault(word[:3], []).append(draft)
        return draft

    def related(
        self, text: str, words: Sequence[str], owner: Person | None = None
    ) -> list[DraftRecord]:
        """Return the person's or the team's statements that the text may repeat or contradict."""
        if owner:
            if owner not in self._owners_opened:
                self._owners_opened.add(owner)
                for record in self.reader.personal(owner, _PERSONAL):
                    self.open(record)
            return [d for d in self.drafts.values() if d.owner == owner and not d.is_gone]
        stored = self.with_body(text)
        ids = self.reader.related_ids(words, _RELATED, self._claims)
        if unopened := [record_id for record_id in ids if record_id not in self._by_id]:
            self._by_id |= {record.id: self.open(record) for record in self.reader.live(unopened)}
        stored += [self._by_id[record_id] for record_id in ids if record_id in self._by_id]
        new = [draft for word in words for draft in self._new_by_word.get(word[:3], ())]
        return [d for d in dict.fromkeys(stored + new) if not d.archived]

    def citing(self, entry: StagingEntry) -> list[DraftRecord]:
        return [draft for draft in self.drafts.values() if entry.entry_id in draft.evidence]

    def is_later(self, draft: DraftRecord, entry: StagingEntry) -> bool:
        """Return whether the record was last stated after the entry."""
        if draft.claimed_at != (said_at := entry.claimed_at.timestamp()):
            return draft.claimed_at > said_at
        stored = self.reader.evidence(draft.stored, 1) if draft.stored else []
        last_turn = max([draft.last_turn, *(seq_in(one.source.observation_id) for one in stored)])
        return 0 < seq_in(entry.source.observation_id) < last_turn

    def successors(self, draft: DraftRecord | None) -> Iterator[DraftRecord]:
        seen = {draft}
        while draft and (name := replacement_of(draft.note)):
            kind, _, slug = name.rpartition(":")
            if (draft := self.find(kind or draft.kind, slug)) in seen:
                return
            if draft:
                seen.add(draft)
                yield draft

    def changes(self) -> list[Change]:
        return [change for draft in self.drafts.values() if (change := draft.change())]
