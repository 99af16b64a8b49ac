"""Records from staging entries: a repeat adds support, and a change of mind supersedes.

Statements are only ever compared one with one and their texts are never joined, so no record can
grow, and no chain of near-matches can merge unrelated things.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

from memhost.notes.front_matter import Note
from memhost.notes.lint import status_of
from memhost.notes.slugs import slugify
from memhost.pipeline.desk import Desk, Draft
from memhost.pipeline.engines import Memory
from memhost.pipeline.rules import subjects
from memhost.pipeline.rules.language import (
    Bearing,
    compare,
    find_statements,
    is_negated,
    topic_words,
)
from memhost.service.grounding import is_restated, who_may_say
from memhost.service.shelf import name_in
from memhost.text.terms import words
from memhost.types.observations import seq_in
from memhost.types.records import CLAIM_KINDS
from memhost.types.staging import Candidate, Change, StagingEntry

_LONGEST_CLAIM = 1000
_SUBORDINATE = re.compile(
    r"(?<=\w{3})[;(]|, not |,? (?:so|because|which|no matter|even if) |, (?:and|but) "
)
_STATEMENTS = (*CLAIM_KINDS, "knowledge")

_Quoted = tuple[str, Draft]
"""Words of a turn, and the record that they made."""


class RuleConsolidator:
    async def consolidate(self, entries: Sequence[StagingEntry], memory: Memory) -> list[Change]:
        return await memory.look(lambda shelf: file_entries(Desk().at(shelf), entries))


def file_entries(desk: Desk, entries: Sequence[StagingEntry]) -> list[Change]:
    statements = in_order_said([e for e in entries if e.candidate.kind in _STATEMENTS])
    quoted = _quoted_before(desk, statements)
    by_text: dict[str, Draft] = {}
    for entry in statements:
        candidate, of_its_turn = entry.candidate, quoted[entry.source.observation_id]
        if not (draft := _restate(entry, of_its_turn)):
            file = _weigh_claim if candidate.kind in CLAIM_KINDS else _file_account
            if not (draft := file(desk, entry)):
                continue
            of_its_turn.append((candidate.quote, draft))
        if candidate.replaces and (old := _named(desk, candidate.replaces, by_text)):
            _replace_named(desk, old, draft, entry)
        by_text[candidate.text] = draft
    for entry in entries:
        if entry.candidate.kind not in _STATEMENTS:
            _file_account(desk, entry)
    return desk.changes()


def in_order_said(entries: Sequence[StagingEntry]) -> list[StagingEntry]:
    return sorted(
        entries, key=lambda entry: (entry.claimed_at, seq_in(entry.source.observation_id))
    )


def _quoted_before(desk: Desk, entries: Sequence[StagingEntry]) -> dict[str | None, list[_Quoted]]:
    quoted = defaultdict[str | None, list[_Quoted]](list)
    turns = {entry.source.observation_id for entry in entries if entry.source.observation_id}
    for source, record in desk.shelf.quoting(turns) if turns else ():
        quoted[source.observation_id].append((source.quote or "", desk.open(record)))
    return quoted


def _restate(entry: StagingEntry, of_its_turn: Sequence[_Quoted]) -> Draft | None:
    """Return the record that the same words already made, as when the rules and a model read them.

    A model's wording stands alone, so it takes the place of the bare sentence.
    """
    new = entry.candidate
    for quote, draft in of_its_turn:
        if new.slug or not is_restated(new.text, new.quote, draft.text, quote):
            continue
        was_bare, is_bare = _is_bare(draft.text, quote), _is_bare(new.text, new.quote)
        # A bare sentence may say more than a model made of a part of it.
        if is_bare and not subjects.covers(draft.text, new.text):
            continue
        says_all = subjects.keeps(draft.text, new.text)
        is_better = says_all or (was_bare and subjects.covers(new.text, draft.text))
        if is_better and not is_bare and _may_reword(entry, draft):
            note = _note(new)
            draft.note = replace(draft.note, body=note.body).with_values(dict(note.front_matter))
            draft.cite(entry)
        return draft
    return None


def _is_bare(text: str, quote: str) -> bool:
    """Whether the text is the quote itself, as it stands or as the rules would trim it."""
    trimmed = [statement.text for statement in find_statements(quote, "user")]
    return words(text) in map(words, [quote, *trimmed])


def _may_reword(entry: StagingEntry, draft: Draft) -> bool:
    same_sort = (entry.candidate.kind == "pattern") == (draft.kind == "pattern")
    only_source = not draft.stored or draft.stored.support <= 1
    may_say_it = entry.source.role in who_may_say(draft.kind)
    return same_sort and only_source and may_say_it and not draft.protected


def _named(desk: Desk, replaces: str, by_text: Mapping[str, Draft]) -> Draft | None:
    if name := name_in(replaces):
        return desk.find(*name)
    same = [*map(desk.open, desk.shelf.with_body(replaces))]
    same += [draft for draft in desk.drafts.values() if draft.text == replaces]
    return by_text.get(replaces) or next((draft for draft in same if draft.is_open), None)


def _replace_named(desk: Desk, old: Draft, new: Draft, entry: StagingEntry) -> None:
    """A model said so, having read both. What does not add up is left to a person, as a hint."""
    if old is new or not old.is_open or not new.is_open:
        return
    speakers = who_may_say(old.kind if old.kind in CLAIM_KINDS else "decision")
    said = f"{entry.candidate.text} {entry.candidate.quote}"
    if (
        entry.source.role in speakers
        and (old.kind == "pattern" or new.kind != "pattern")
        and not desk.is_later(old, entry)
        and subjects.overlap(old.text, said)
    ):
        _retire(desk, old, new)
    if old.is_open:
        new.doubt(old)


def settle_rivals(desk: Desk, filed: Sequence[StagingEntry]) -> None:
    """For what another engine has filed: of two that plainly contradict, the later holds."""
    for entry in in_order_said(filed):
        claim = entry.candidate
        citing = (d for d in desk.drafts.values() if entry.entry_id in d.evidence)
        draft = next((d for d in citing if d.is_open and _comparable(claim, d)), None)
        if not draft or claim.kind not in CLAIM_KINDS:
            continue
        for rival in desk.related(draft.text, topic_words(draft.text)):
            comparable = rival is not draft and rival.is_open and _comparable(claim, rival)
            if comparable and compare(draft.text, rival.text) is Bearing.CONTRADICTS:
                if rival.claimed_at >= draft.claimed_at and desk.is_later(rival, entry):
                    _retire(desk, draft, rival)
                elif entry.source.role == "user" or rival.kind != "request":
                    _retire(desk, rival, draft)


def settle_named(desk: Desk, filed: Sequence[StagingEntry]) -> None:
    """For what another engine has filed: act on each `replaces` that it left."""
    for entry in in_order_said(filed):
        old = _named(desk, entry.candidate.replaces, {}) if entry.candidate.replaces else None
        citing = [d for d in desk.drafts.values() if entry.entry_id in d.evidence and d is not old]
        if old and citing:
            _replace_named(desk, old, citing[0], entry)


def _add(desk: Desk, candidate: Candidate, words: Sequence[str]) -> Draft:
    # Without it, the slug of "Never push to main" would read as its opposite.
    point = _SUBORDINATE.split(candidate.text, maxsplit=1)[0]
    negated = candidate.kind in ("decision", "request") and is_negated(point)
    base = candidate.slug or slugify(["no"] * negated + [*words], 40) or candidate.kind
    slugs = (f"{base}-{number}" if number > 1 else base for number in count(1))
    slug = next(slug for slug in slugs if not desk.find(candidate.kind, slug))
    return desk.add(Draft(candidate.kind, slug, _note(candidate)), words)


def _note(candidate: Candidate) -> Note:
    personal = {"personal": True} if candidate.personal else {}
    return Note({"title": candidate.title} | personal, f"{candidate.text}\n")


def _weigh_claim(desk: Desk, entry: StagingEntry) -> Draft | None:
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
        return None
    draft = repeated[0] if repeated else _add(desk, candidate, words)
    draft.cite(entry)

    said_at = entry.claimed_at.timestamp()
    latest = max(rivals, key=lambda rival: rival.claimed_at, default=None)
    outdated = latest is not None and desk.is_later(latest, entry)
    if latest and outdated and (latest.claimed_at > draft.claimed_at or not repeated):
        _retire(desk, draft, latest)
    elif not outdated:
        successors = [successor.claimed_at for successor in desk.successors(draft)]
        if successors and max(successors) <= said_at and not draft.protected:
            draft.reopen()
        for rival in rivals:
            if by_user or rival.kind != "request":
                _retire(desk, rival, draft)
    return draft


def _comparable(candidate: Candidate, draft: Draft) -> bool:
    """A decision and a request can be about the same thing. A lesson is neither."""
    alike = (candidate.kind == "pattern") == (draft.kind == "pattern")
    return alike and draft.kind in CLAIM_KINDS and len(draft.text) <= _LONGEST_CLAIM


def _retire(desk: Desk, old: Draft, new: Draft) -> None:
    if status_of(old.note) == "open" and not old.protected and old not in desk.successors(new):
        old.replace_with(new)


def _file_account(desk: Desk, entry: StagingEntry) -> Draft | None:
    """An episode or the like: a fuller version of a record, the same as one, or new."""
    candidate = entry.candidate
    draft = desk.find(candidate.kind, candidate.slug) if candidate.slug else None
    if draft and draft.stored and draft.stored.deleted:
        return None
    if draft and not draft.protected:
        draft.note = _note(candidate)
    if draft is None:
        body = _note(candidate).body
        known = [*map(desk.open, desk.shelf.with_body(candidate.text))]
        known += [draft for draft in desk.drafts.values() if draft.note.body == body]
        twins = (d for d in known if d.kind == candidate.kind and d.text == candidate.text)
        draft = next((d for d in twins if not (d.stored and d.stored.deleted)), None)
    draft = draft or _add(desk, candidate, candidate.title.split())
    draft.cite(entry)
    return draft
