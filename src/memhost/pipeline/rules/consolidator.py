"""Records from staging entries: a repeat adds support, and a change of mind supersedes.

Statements are only ever compared one with one and their texts are never joined, so no record can
grow, and no chain of near-matches can merge unrelated things.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from memhost.model.records import CLAIM_KINDS, Kind
from memhost.model.staging import Candidate, Change, StagingEntry
from memhost.notes.front_matter import Note
from memhost.notes.lint import replacement_of, status_of
from memhost.notes.slugs import slugify
from memhost.pipeline.engines import Memory
from memhost.pipeline.rules.language import Bearing, compare, is_negated, topic_words
from memhost.service.shelf import Shelf, Shelved

_RELATED = 24
_LONGEST_CLAIM = 1000


class RuleConsolidator:
    async def consolidate(self, entries: Sequence[StagingEntry], memory: Memory) -> list[Change]:
        return await memory.look(partial(plan, entries))


def plan(entries: Sequence[StagingEntry], shelf: Shelf) -> list[Change]:
    desk = _Desk(shelf)
    claims = [entry for entry in entries if entry.candidate.kind in CLAIM_KINDS]
    for entry in sorted(claims, key=lambda entry: entry.claimed_at):
        _weigh_claim(desk, entry)
    for entry in entries:
        if entry.candidate.kind not in CLAIM_KINDS:
            _file_account(desk, entry)
    return [change for draft in desk.drafts.values() if (change := draft.change())]


@dataclass(eq=False)
class _Draft:
    """A record as the plan has it so far."""

    kind: Kind
    slug: str
    note: Note
    stored: Shelved | None = None
    claimed_at: float = 0
    evidence: list[int] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.note.body.strip()

    @property
    def protected(self) -> bool:
        return self.stored is not None and self.stored.origin == "direct"

    def cite(self, entry: StagingEntry) -> None:
        self.evidence.append(entry.entry_id)
        self.claimed_at = max(self.claimed_at, entry.claimed_at.timestamp())

    def replace_with(self, other: "_Draft") -> None:
        name = other.slug if other.kind == self.kind else f"{other.kind}:{other.slug}"
        self.note = self.note.with_values({"status": "replaced", "replaced_by": name})

    def reopen(self) -> None:
        self.note = self.note.with_values({"status": None, "replaced_by": None})

    def change(self) -> Change | None:
        rewritten = self.stored is None or self.note != self.stored.note
        if not rewritten and not self.evidence:
            return None
        return Change(
            kind=self.kind,
            slug=self.slug,
            content=self.note.render() if rewritten else None,
            expected_revision=self.stored.revision if self.stored else 0,
            evidence=self.evidence,
        )


class _Desk:
    """The records that the plan has taken off the shelf, and those that it adds."""

    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self.drafts: dict[tuple[str, str], _Draft] = {}
        self._new_by_word: dict[str, list[_Draft]] = {}

    def open(self, record: Shelved) -> _Draft:
        name = (record.kind, record.slug)
        if name not in self.drafts:
            self.drafts[name] = _Draft(
                record.kind, record.slug, record.note, record, record.claimed_at
            )
        return self.drafts[name]

    def find(self, kind: str, slug: str) -> _Draft | None:
        record = self.shelf.find(kind, slug)
        return self.open(record) if record else self.drafts.get((kind, slug))

    def add(self, candidate: Candidate, words: Sequence[str]) -> _Draft:
        # Without it, the slug of "Never push to main" would read as its opposite.
        no = (
            ["no"]
            if candidate.kind in ("decision", "request") and is_negated(candidate.text)
            else []
        )
        base = candidate.slug or slugify([*no, *words], 40) or candidate.kind
        slugs = (f"{base}-{number}" if number > 1 else base for number in count(1))
        slug = next(slug for slug in slugs if not self.find(candidate.kind, slug))
        draft = self.drafts[candidate.kind, slug] = _Draft(candidate.kind, slug, _note(candidate))
        for word in words:
            self._new_by_word.setdefault(word[:3], []).append(draft)
        return draft

    def related(self, text: str, words: Sequence[str]) -> list[_Draft]:
        stored = self.shelf.with_body(text) + self.shelf.related_claims(words, _RELATED)
        new = [draft for word in words for draft in self._new_by_word.get(word[:3], ())]
        return list(dict.fromkeys([*map(self.open, stored), *new]))

    def successors(self, draft: _Draft | None) -> Iterator[_Draft]:
        while draft and (name := replacement_of(draft.note)):
            kind, _, slug = name.rpartition(":")
            if draft := self.find(kind or draft.kind, slug):
                yield draft


def _note(candidate: Candidate) -> Note:
    return Note({"title": candidate.title}, f"{candidate.text}\n")


def _weigh_claim(desk: _Desk, entry: StagingEntry) -> None:
    candidate, words = entry.candidate, topic_words(entry.candidate.text)
    bearings = {
        draft: Bearing.REPEATS
        if draft.text == candidate.text
        else compare(candidate.text, draft.text)
        for draft in desk.related(candidate.text, words)
        if _comparable(candidate, draft)
    }
    repeated = [draft for draft, bearing in bearings.items() if bearing is Bearing.REPEATS]
    rivals = [draft for draft, bearing in bearings.items() if bearing is Bearing.CONTRADICTS]
    by_user = entry.source.role == "user"
    # An assistant that says what it was told or shown adds nothing to it.
    if repeated and (entry.may_be_echo or (repeated[0].kind == "request" and not by_user)):
        return
    draft = repeated[0] if repeated else desk.add(candidate, words)
    draft.cite(entry)

    said_at = entry.claimed_at.timestamp()
    latest = max(rivals, key=lambda rival: rival.claimed_at, default=None)
    if latest and latest.claimed_at > draft.claimed_at:
        _retire(desk, draft, latest)
    elif latest is None or latest.claimed_at <= said_at:
        successors = [successor.claimed_at for successor in desk.successors(draft)]
        if successors and max(successors) <= said_at and not draft.protected:
            draft.reopen()
        for rival in rivals:
            if by_user or rival.kind != "request":
                _retire(desk, rival, draft)


def _comparable(candidate: Candidate, draft: _Draft) -> bool:
    """A decision and a request can be about the same thing. A lesson is neither."""
    alike = (candidate.kind == "pattern") == (draft.kind == "pattern")
    return alike and draft.kind in CLAIM_KINDS and len(draft.text) <= _LONGEST_CLAIM


def _retire(desk: _Desk, old: _Draft, new: _Draft) -> None:
    if status_of(old.note) == "open" and not old.protected and old not in desk.successors(new):
        old.replace_with(new)


def _file_account(desk: _Desk, entry: StagingEntry) -> None:
    """An episode or the like: a fuller version of a record, the same as one, or new."""
    candidate = entry.candidate
    draft = desk.find(candidate.kind, candidate.slug) if candidate.slug else None
    if draft and draft.stored and draft.stored.deleted:
        return
    if draft and not draft.protected:
        draft.note = _note(candidate)
    if draft is None:
        known = [*map(desk.open, desk.shelf.with_body(candidate.text)), *desk.drafts.values()]
        twins = (d for d in known if d.kind == candidate.kind and d.text == candidate.text)
        draft = next((d for d in twins if not (d.stored and d.stored.deleted)), None)
    (draft or desk.add(candidate, candidate.title.split())).cite(entry)
