"""Records from staging entries: a repeat adds support, and a change of mind supersedes.

Statements are only ever compared one with one and their texts are never joined, so no record can
grow, and no chain of near-matches can merge unrelated things.
"""

from collections.abc import Sequence
from itertools import count

from memhost.model.records import CLAIM_KINDS
from memhost.model.staging import Candidate, Change, StagingEntry
from memhost.notes.front_matter import Note
from memhost.notes.lint import status_of
from memhost.notes.slugs import slugify
from memhost.pipeline.desk import Desk, Draft
from memhost.pipeline.engines import Memory
from memhost.pipeline.rules.language import Bearing, compare, is_negated, topic_words

_LONGEST_CLAIM = 1000


class RuleConsolidator:
    async def consolidate(self, entries: Sequence[StagingEntry], memory: Memory) -> list[Change]:
        return await memory.look(lambda shelf: file_entries(Desk().at(shelf), entries))


def file_entries(desk: Desk, entries: Sequence[StagingEntry]) -> list[Change]:
    claims = [entry for entry in entries if entry.candidate.kind in CLAIM_KINDS]
    for entry in sorted(claims, key=lambda entry: entry.claimed_at):
        _weigh_claim(desk, entry)
    for entry in entries:
        if entry.candidate.kind not in CLAIM_KINDS:
            _file_account(desk, entry)
    return desk.changes()


def settle_rivals(desk: Desk, filed: Sequence[StagingEntry]) -> None:
    """For what another engine has filed: of two that plainly contradict, the later holds."""
    for entry in sorted(filed, key=lambda entry: entry.claimed_at):
        claim = entry.candidate
        citing = (d for d in desk.drafts.values() if entry.entry_id in d.evidence)
        draft = next((d for d in citing if d.is_open and _comparable(claim, d)), None)
        if not draft or claim.kind not in CLAIM_KINDS:
            continue
        for rival in desk.related(draft.text, topic_words(draft.text)):
            comparable = rival is not draft and rival.is_open and _comparable(claim, rival)
            if comparable and compare(draft.text, rival.text) is Bearing.CONTRADICTS:
                if rival.claimed_at > draft.claimed_at:
                    _retire(desk, draft, rival)
                elif entry.source.role == "user" or rival.kind != "request":
                    _retire(desk, rival, draft)


def _add(desk: Desk, candidate: Candidate, words: Sequence[str]) -> Draft:
    # Without it, the slug of "Never push to main" would read as its opposite.
    negated = candidate.kind in ("decision", "request") and is_negated(candidate.text)
    base = candidate.slug or slugify(["no"] * negated + [*words], 40) or candidate.kind
    slugs = (f"{base}-{number}" if number > 1 else base for number in count(1))
    slug = next(slug for slug in slugs if not desk.find(candidate.kind, slug))
    return desk.add(Draft(candidate.kind, slug, _note(candidate)), words)


def _note(candidate: Candidate) -> Note:
    return Note({"title": candidate.title}, f"{candidate.text}\n")


def _weigh_claim(desk: Desk, entry: StagingEntry) -> None:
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
    draft = repeated[0] if repeated else _add(desk, candidate, words)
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


def _comparable(candidate: Candidate, draft: Draft) -> bool:
    """A decision and a request can be about the same thing. A lesson is neither."""
    alike = (candidate.kind == "pattern") == (draft.kind == "pattern")
    return alike and draft.kind in CLAIM_KINDS and len(draft.text) <= _LONGEST_CLAIM


def _retire(desk: Desk, old: Draft, new: Draft) -> None:
    if status_of(old.note) == "open" and not old.protected and old not in desk.successors(new):
        old.replace_with(new)


def _file_account(desk: Desk, entry: StagingEntry) -> None:
    """An episode or the like: a fuller version of a record, the same as one, or new."""
    candidate = entry.candidate
    draft = desk.find(candidate.kind, candidate.slug) if candidate.slug else None
    if draft and draft.stored and draft.stored.deleted:
        return
    if draft and not draft.protected:
        draft.note = _note(candidate)
    if draft is None:
        body = _note(candidate).body
        known = [*map(desk.open, desk.shelf.with_body(candidate.text))]
        known += [draft for draft in desk.drafts.values() if draft.note.body == body]
        twins = (d for d in known if d.kind == candidate.kind and d.text == candidate.text)
        draft = next((d for d in twins if not (d.stored and d.stored.deleted)), None)
    (draft or _add(desk, candidate, candidate.title.split())).cite(entry)
