"""Turn staging entries into records by rule.

A repeat adds support, and a contradiction supersedes, or is proposed if its speaker may not decide.
Statements are compared only in pairs and never joined, so no record grows, and no chain of
near-matches can merge unrelated things.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from memhost.engines.changeset import ChangeSet, DraftRecord
from memhost.engines.protocols import RecordSnapshots
from memhost.engines.rules import text_checks
from memhost.engines.rules.language import (
    Comparison,
    compare,
    find_statements,
    topic_words,
)
from memhost.engines.rules.naming import slug_for
from memhost.engines.rules.text_checks import MAX_STATEMENT
from memhost.notes import authority
from memhost.notes.front_matter import Note
from memhost.notes.lint import status_of
from memhost.service.records.reader import RecordReader, StoredRecord, name_in
from memhost.service.staging.grounding import is_restated, who_may_say
from memhost.store.slices import map_in_slices
from memhost.text.terms import words
from memhost.types.observations import seq_in
from memhost.types.records import STATEMENT_KINDS
from memhost.types.staging import Change, StagingEntry

_STATEMENTS = (*STATEMENT_KINDS, "knowledge")

_Quoted = tuple[str, DraftRecord]
"""A quote from a turn, and the record that was made from it."""
_LATEST_QUOTES = 64


class RuleConsolidator:
    async def consolidate(
        self, entries: Sequence[StagingEntry], memory: RecordSnapshots
    ) -> list[Change]:
        changeset = ChangeSet()
        steps = _file_one_by_one(changeset, entries)

        def file_next(reader: RecordReader, number: int) -> list[Change]:
            if number == 0:
                changeset.at(reader)
            changeset.reader = reader  # keep what was looked up: the commit checks the revisions
            next(steps)
            return changeset.changes() if number == len(entries) - 1 else []

        planned = await map_in_slices(memory.look, file_next, range(len(entries)))
        return planned[-1] if planned else []


def file_entries(changeset: ChangeSet, entries: Sequence[StagingEntry]) -> list[Change]:
    for _ in _file_one_by_one(changeset, entries):
        pass
    return changeset.changes()


def _file_one_by_one(changeset: ChangeSet, entries: Sequence[StagingEntry]) -> Iterator[None]:
    """File the entries, and yield after each."""
    candidates = [entry.candidate for entry in entries]
    changeset.look_up(
        {(c.kind, c.slug) for c in candidates if c.slug}, {c.text for c in candidates}
    )
    statements = in_time_order([e for e in entries if e.candidate.kind in _STATEMENTS])
    quoted = _quoted_before(changeset, statements)
    by_text: dict[str, DraftRecord] = {}
    for entry in statements:
        candidate, of_its_turn = entry.candidate, quoted[entry.source.observation_id]
        if not (draft := _find_restated(changeset, entry, of_its_turn)):
            is_compared = candidate.kind in STATEMENT_KINDS or (entry.owner and not candidate.slug)
            file = _file_statement if is_compared else _file_episode_or_note
            if draft := file(changeset, entry):
                of_its_turn.append((candidate.quote, draft))
        if draft:
            if candidate.replaces and (old := _named(changeset, candidate.replaces, by_text)):
                _replace_named(changeset, old, draft, entry)
            by_text[candidate.text] = draft
        yield
    for entry in entries:
        if entry.candidate.kind not in _STATEMENTS:
            _file_episode_or_note(changeset, entry)
            yield


def in_time_order(entries: Sequence[StagingEntry]) -> list[StagingEntry]:
    return sorted(
        entries, key=lambda entry: (entry.claimed_at, seq_in(entry.source.observation_id))
    )


def _quoted_before(
    changeset: ChangeSet, entries: Sequence[StagingEntry]
) -> dict[str | None, list[_Quoted]]:
    quoted = defaultdict[str | None, list[_Quoted]](list)
    turns = {entry.source.observation_id for entry in entries if entry.source.observation_id}
    for source, record in changeset.reader.quoting(turns) if turns else ():
        quoted[source.observation_id].append((source.quote or "", changeset.open(record)))
    return quoted


def _find_restated(
    changeset: ChangeSet, entry: StagingEntry, of_its_turn: Sequence[_Quoted]
) -> DraftRecord | None:
    """Return the record already made from this quote, as when the rules and an LLM both read it.

    An LLM's wording is self-contained, so it replaces the bare sentence.
    """
    new = entry.candidate
    # A turn may hold a thousand statements, so the earlier ones get only a quick check.
    earlier, latest = of_its_turn[:-_LATEST_QUOTES], of_its_turn[-_LATEST_QUOTES:]
    said = new.quote
    for quote, draft in [*(one for one in earlier if said in one[0] or one[0] in said), *latest]:
        if new.slug or not is_restated(new.text, new.quote, draft.text, quote):
            continue
        if draft.proposed_as == "untrusted" and entry.source.trusted:
            continue
        if not _may_change(changeset, entry, draft):
            return draft
        if entry.owner and _may_reword(entry, draft):
            draft.note = authority.with_owner(draft.note, entry.owner)
        was_bare, is_bare = _is_bare(draft.text, quote), _is_bare(new.text, new.quote)
        # The bare sentence may say more than the LLM's version of a part of it.
        if is_bare and not text_checks.covers(draft.text, new.text):
            continue
        says_all = text_checks.keeps(draft.text, new.text)
        is_better = says_all or (was_bare and text_checks.covers(new.text, draft.text))
        if is_better and not is_bare and _may_reword(entry, draft):
            note = _note(entry)
            draft.note = replace(draft.note, body=note.body).with_values(dict(note.front_matter))
            draft.cite(entry)
        return draft
    return None


def _may_change(changeset: ChangeSet, entry: StagingEntry, draft: DraftRecord) -> bool:
    """Return whether the entry may alter a record: if it is held, only a proposal of its sort."""
    return changeset.held_as(entry) in (None, draft.proposed_as)


def _is_bare(text: str, quote: str) -> bool:
    """Return whether the text is just the quote, verbatim or as the rules would trim it."""
    trimmed = [statement.text for statement in find_statements(quote, "user")]
    return words(text) in map(words, [quote, *trimmed])


def _may_reword(entry: StagingEntry, draft: DraftRecord) -> bool:
    same_sort = (entry.candidate.kind == "pattern") == (draft.kind == "pattern")
    only_source = not draft.stored or draft.stored.support <= 1
    may_say_it = entry.source.role in who_may_say(draft.kind)
    return same_sort and only_source and may_say_it and not draft.protected


def _named(
    changeset: ChangeSet, replaces: str, by_text: Mapping[str, DraftRecord]
) -> DraftRecord | None:
    if name := name_in(replaces):
        return changeset.find(*name)
    same = changeset.with_body(replaces)
    same += [draft for draft in changeset.drafts.values() if draft.text == replaces]
    return by_text.get(replaces) or next((draft for draft in same if draft.is_open), None)


def _replace_named(
    changeset: ChangeSet, old: DraftRecord, new: DraftRecord, entry: StagingEntry
) -> None:
    """Apply an LLM's `replaces` if the checks pass. Otherwise leave a hint for a person."""
    if old is new or not old.is_open or new.is_gone or old.owner != new.owner:
        return
    if new.proposed_as and _may_change(changeset, entry, new):
        new.propose(new.proposed_as, [old])
    if not new.is_open or changeset.held_as(entry):
        return
    if changeset.withstands(old, entry):
        changeset.dispute(new, old)
        return
    speakers = who_may_say(old.kind if old.kind in STATEMENT_KINDS else "decision")
    said = f"{entry.candidate.text} {entry.candidate.quote}"
    if (
        entry.source.role in speakers
        and (old.kind == "pattern" or new.kind != "pattern")
        and not changeset.is_later(old, entry)
        and text_checks.overlap(old.text, said)
    ):
        _retire(changeset, old, new)
    if old.is_open:
        new.doubt(old)


def retire_contradicted(changeset: ChangeSet, filed: Sequence[StagingEntry]) -> None:
    """Retire the earlier of two records that contradict, for entries that an LLM has filed."""
    for entry in in_time_order(filed):
        claim = entry.candidate
        draft = next(
            (d for d in changeset.citing(entry) if d.is_open and _comparable(entry, d)), None
        )
        if not draft or claim.kind not in STATEMENT_KINDS:
            continue
        for rival in changeset.related(draft.text, topic_words(draft.text), draft.owner):
            comparable = rival is not draft and rival.is_open and _comparable(entry, rival)
            if comparable and compare(draft.text, rival.text) is Comparison.CONTRADICTS:
                if draft.proposed_as or changeset.withstands(rival, entry):
                    changeset.dispute(draft, rival)
                elif rival.claimed_at >= draft.claimed_at and changeset.is_later(rival, entry):
                    _retire(changeset, draft, rival)
                else:
                    _retire(changeset, rival, draft)


def apply_replacements(changeset: ChangeSet, filed: Sequence[StagingEntry]) -> None:
    """Apply each `replaces` that is still outstanding, for entries that an LLM has filed."""
    for entry in in_time_order(filed):
        old = _named(changeset, entry.candidate.replaces, {}) if entry.candidate.replaces else None
        citing = [draft for draft in changeset.citing(entry) if draft is not old]
        if old and citing:
            _replace_named(changeset, old, citing[0], entry)


def _add(changeset: ChangeSet, entry: StagingEntry, words: Sequence[str]) -> DraftRecord:
    candidate = entry.candidate
    base = candidate.slug or slug_for(candidate.kind, candidate.text, words)
    slug = _free_slug(changeset, candidate.kind, base)
    draft = changeset.add(DraftRecord(candidate.kind, slug, _note(entry)), words)
    if reason := changeset.held_as(entry):
        draft.propose(reason)
    return draft


def _free_slug(changeset: ChangeSet, kind: str, base: str) -> str:
    """Number the slug if it is taken. Thousands may begin alike, so bisect instead of counting."""

    def numbered(number: int) -> str:
        return f"{base}-{number}" if number > 1 else base

    def is_free(number: int) -> bool:
        return not changeset.find(kind, numbered(number))

    free = 1
    while not is_free(free):
        free *= 2
    return numbered(bisect_left(range(free), True, lo=free // 2 + 1, key=is_free))


def _note(entry: StagingEntry) -> Note:
    note = Note({"title": entry.candidate.title}, f"{entry.candidate.text}\n")
    return authority.with_owner(note, entry.owner) if entry.owner else note


def _file_statement(changeset: ChangeSet, entry: StagingEntry) -> DraftRecord | None:
    candidate, words = entry.candidate, topic_words(entry.candidate.text)
    comparisons = {
        draft: Comparison.REPEATS
        if draft.text == candidate.text
        else compare(candidate.text, draft.text)
        for draft in changeset.related(candidate.text, words, entry.owner)
        if _comparable(entry, draft)
    }
    same = [draft for draft, result in comparisons.items() if result is Comparison.REPEATS]
    opposed = [draft for draft, result in comparisons.items() if result is Comparison.CONTRADICTS]
    repeated = [draft for draft in same if not draft.proposed_as]
    rivals = [draft for draft in opposed if not draft.proposed_as]
    by_user = entry.source.role == "user"
    # An assistant that repeats what it was told or shown adds no support.
    if same and (entry.may_be_echo or (same[0].kind == "request" and not by_user)):
        return None
    in_force = next((draft for draft in repeated if draft.is_open), None)
    if in_force and changeset.held_as(entry):
        return _support(in_force, entry)
    successors = list(changeset.successors(repeated[0])) if repeated else []
    overturned = [] if in_force else [draft for draft in rivals + successors if draft.is_open]
    is_disputed = any(changeset.withstands(old, entry) for old in overturned)
    if reason := changeset.held_as(entry) or ("dispute" if is_disputed else None):
        waiting = next((draft for draft in same if draft.proposed_as == reason), None)
        proposal = waiting or _add(changeset, entry, words)
        proposal.propose(reason, overturned)
        proposal.cite(entry)
        return proposal
    draft = in_force or (repeated[0] if repeated else _add(changeset, entry, words))
    draft.cite(entry)
    rivals = [old for old in rivals if not (old.is_open and changeset.withstands(old, entry))]

    said_at = entry.claimed_at.timestamp()
    latest = max(rivals, key=lambda rival: rival.claimed_at, default=None)
    outdated = latest is not None and changeset.is_later(latest, entry)
    if latest and outdated and (latest.claimed_at > draft.claimed_at or not repeated):
        _retire(changeset, draft, latest)
    elif not outdated:
        times = [successor.claimed_at for successor in changeset.successors(draft)]
        if times and max(times) <= said_at and not draft.protected:
            draft.reopen()
        for rival in rivals:
            _retire(changeset, rival, draft)
    return draft


def _support(draft: DraftRecord, entry: StagingEntry) -> DraftRecord:
    """Cite a repeat. An untrusted one would lend its words, date and speaker to a real record."""
    if entry.source.trusted or draft.proposed_as == "untrusted":
        draft.cite(entry)
    return draft


def _comparable(entry: StagingEntry, draft: DraftRecord) -> bool:
    return draft.owner == entry.owner and _is_of_the_sort(entry.candidate.kind, draft)


def _is_of_the_sort(kind: str, draft: DraftRecord) -> bool:
    """Decisions and requests are compared with each other. Lessons and facts each stay apart."""
    is_alike = kind == draft.kind or {kind, draft.kind} == {"decision", "request"}
    is_statement = draft.kind in STATEMENT_KINDS or (draft.kind == "knowledge" and draft.owner)
    return bool(is_alike and is_statement) and len(draft.text) <= MAX_STATEMENT


def contradicted_by(reader: RecordReader, record: StoredRecord) -> list[StoredRecord]:
    """Return the records in force that say the opposite of this one."""
    changeset = ChangeSet().at(reader)
    own = changeset.open(record)
    if not _is_of_the_sort(own.kind, own):
        return []
    return [
        other.stored
        for other in changeset.related(own.text, topic_words(own.text), own.owner)
        if other.stored
        and other.is_open
        and other.owner == own.owner
        and _is_of_the_sort(own.kind, other)
        if compare(own.text, other.text) is Comparison.CONTRADICTS
    ]


def _retire(changeset: ChangeSet, old: DraftRecord, new: DraftRecord) -> None:
    if status_of(old.note) == "open" and not old.protected and old not in changeset.successors(new):
        old.replace_with(new)


def _file_episode_or_note(changeset: ChangeSet, entry: StagingEntry) -> DraftRecord | None:
    """File an episode or similar entry: update its record, cite an identical one, or add one."""
    candidate = entry.candidate
    draft = changeset.find(candidate.kind, candidate.slug) if candidate.slug else None
    if draft and draft.stored and draft.stored.deleted:
        return None
    if draft and draft.proposed_as != changeset.held_as(entry):
        # Nothing is mixed into a record of another standing, such as an episode once approved.
        draft = None
    if draft and not draft.protected:
        draft.note = _note(entry).with_values({"proposal": draft.proposed_as})
    draft = draft or _twin_of(changeset, entry) or _add(changeset, entry, candidate.title.split())
    return _support(draft, entry)


def _twin_of(changeset: ChangeSet, entry: StagingEntry) -> DraftRecord | None:
    candidate, standings = entry.candidate, (None, changeset.held_as(entry))
    known = changeset.with_body(candidate.text)
    body = f"{candidate.text}\n"
    known += [draft for draft in changeset.drafts.values() if draft.note.body == body]
    for draft in known:
        is_same = (draft.kind, draft.text, draft.owner) == (
            candidate.kind,
            candidate.text,
            entry.owner,
        )
        if (
            is_same
            and draft.proposed_as in standings
            and not (draft.stored and draft.stored.deleted)
        ):
            return draft
    return None
