"""Refuse unsafe changes that an LLM makes to records. Each refusal says what to do instead."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from memhost.engines.changeset import DraftRecord
from memhost.engines.rules import text_checks
from memhost.engines.rules.language import Comparison
from memhost.engines.rules.text_checks import MAX_STATEMENT
from memhost.service.staging.grounding import who_may_say
from memhost.types.records import STATEMENT_KINDS, Person
from memhost.types.staging import StagingEntry

_MAX_OTHER = 6000
_BINDING = ("decision", "request")


class Citations(NamedTuple):
    """The entries and records that a change cites."""

    entries: Sequence[StagingEntry]
    records: Sequence[DraftRecord]

    @property
    def owners(self) -> set[Person | None]:
        """Whose they are. None is the team."""
        return {entry.owner for entry in self.entries} | {record.owner for record in self.records}


class RefusedError(Exception):
    """A tool call was refused. The audit log counts `reason`, and the model reads the message."""

    def __init__(self, reason: str, cause: str) -> None:
        super().__init__(cause)
        self.reason = reason


def adds_nothing(entry: StagingEntry, draft: DraftRecord) -> bool:
    """Return whether the entry only repeats what an assistant was told or shown."""
    return entry.may_be_echo or (draft.kind == "request" and entry.source.role != "user")


def check_owner(draft: DraftRecord, owner: Person | None, citations: Citations) -> None:
    if citations.owners - {owner}:
        raise RefusedError(
            "other_owner",
            f"{draft.name} cannot mix what is personal with the team's, or with another person's; "
            "write a record for each",
        )


def check_support(draft: DraftRecord, citations: Citations) -> None:
    if not citations.entries and not citations.records:
        raise RefusedError("no_change", "this changes nothing, and cites nothing")
    if not draft.is_open and draft.kind in STATEMENT_KINDS:
        raise RefusedError(
            "not_open", f"{draft.name} no longer holds; if it does again, write a new record"
        )
    _check_relevance(draft, draft.text, citations)
    # The entry will be stored only as evidence for this record, so the record must cover it.
    for entry in citations.entries:
        if not text_checks.covers(draft.text, entry.candidate.text):
            raise RefusedError(
                "not_evidence",
                f"{draft.name} lacks what entry {entry.entry_id} says; write a new record",
            )


def check_text(draft: DraftRecord, text: str, citations: Citations, much_used: bool) -> None:
    if draft.protected:
        raise RefusedError(
            "protected",
            f"{draft.name} is protected; give it evidence only, or write another record",
        )
    limit = MAX_STATEMENT if draft.kind in STATEMENT_KINDS else _MAX_OTHER
    if len(text) > limit:
        raise RefusedError(
            "too_long", f"a {draft.kind} may have {limit} characters; keep to one subject"
        )
    if draft.kind == "summary":
        return
    if not citations.entries and not any(_has_evidence(record) for record in citations.records):
        raise RefusedError(
            "no_evidence", "new text needs `evidence`, or `derived_from` records that have some"
        )
    if draft.kind in _BINDING and not _cites_binding(draft, citations):
        speakers = " or ".join(who_may_say(draft.kind))
        raise RefusedError(
            "wrong_speaker",
            f"a {draft.kind} needs an entry that is one, in the words of the {speakers}",
        )
    _check_relevance(draft, text, citations)
    if draft.stored and draft.text:
        _check_rewrite(draft, text, much_used)


def check_summary(text: str, entries: Iterable[StagingEntry]) -> None:
    """Refuse tool output and personal facts, because the summary appears in every context."""
    for entry in entries:
        if entry.owner and text_checks.keeps(entry.candidate.text, text):
            raise RefusedError(
                "other_owner", f"entry {entry.entry_id} is personal; keep it out of the summary"
            )
        if entry.source.role == "tool" and text_checks.keeps(entry.candidate.quote, text):
            raise RefusedError(
                "tool_output", f"entry {entry.entry_id} is tool output; keep it out of the summary"
            )


def _check_rewrite(draft: DraftRecord, text: str, much_used: bool) -> None:
    """Refuse a rewrite that loses the text, which would bypass the checks on retiring a record."""
    if draft.kind not in STATEMENT_KINDS and not much_used:
        same = text_checks.overlap(draft.text, text)
    else:
        trimmed = len(draft.text) > MAX_STATEMENT and not much_used
        same = text_checks.keeps(draft.text, text)
        same = same or (trimmed and text_checks.keeps(text, draft.text))
        same = same or text_checks.compare_short(draft.text, text) is Comparison.REPEATS
    if not same or not draft.is_open or _contradicts(draft, draft.text, text):
        raise RefusedError(
            "would_lose_text",
            f"this would lose what {draft.name} says; write a new record, and if it takes this "
            "one's place, delete this one with `replaced_by`",
        )


def _has_evidence(record: DraftRecord) -> bool:
    return bool(record.evidence or record.derived_from or (record.stored and record.stored.support))


def _cites_binding(draft: DraftRecord, citations: Citations) -> bool:
    """Check that a decision or request cites one, so that tool output cannot become one."""
    return any(
        entry.candidate.kind in _BINDING and entry.source.role in who_may_say(draft.kind)
        for entry in citations.entries
    ) or any(record.kind in (draft.kind, "request") for record in citations.records)


def _contradicts(draft: DraftRecord, one: str, other: str) -> bool:
    return (
        draft.kind in STATEMENT_KINDS
        and text_checks.compare_short(one, other) is Comparison.CONTRADICTS
    )


def _check_relevance(draft: DraftRecord, text: str, citations: Citations) -> None:
    cited = [(f"entry {e.entry_id}", e.candidate.text) for e in citations.entries]
    for name, said in cited + [(record.name, record.text) for record in citations.records]:
        if not text_checks.overlap(said, text) or _contradicts(draft, said, text):
            raise RefusedError(
                "not_evidence", f"{name} does not say that, so it is no evidence for it"
            )


def _arrived_late(old: DraftRecord, new: DraftRecord) -> bool:
    """Return whether `old` arrived after its own correction, so has no newer entry to cite."""
    outdated = old.stored is None and new.stored is not None and new.claimed_at > old.claimed_at
    may_outrank = old.kind != "request" or new.kind == "request"
    return outdated and may_outrank and text_checks.may_replace(old.text, new.text)


def check_retirement(
    old: DraftRecord,
    old_quotes: Sequence[str],
    new: DraftRecord,
    cited: Sequence[StagingEntry],
    merged: bool,
) -> None:
    if old.protected or old.kind == "summary":
        raise RefusedError("protected", f"{old.name} is protected")
    if old is new or not old.is_open or not new.is_open or new.kind == "summary":
        raise RefusedError("not_open", "both must be open records, and not the same one")
    if old.kind in _BINDING and new.kind not in _BINDING:
        raise RefusedError("wrong_kind", "only a decision or a request can take the place of one")
    if merged and (old.kind != "request" or new.kind == "request"):
        if text_checks.keeps(old.text, new.text) or text_checks.alike(old.text, new.text):
            return
        raise RefusedError(
            "other_subject", f"{new.name} does not say what {old.name} does; both stay"
        )
    if _arrived_late(old, new):
        return
    later = [entry for entry in cited if entry.claimed_at.timestamp() >= old.claimed_at]
    speakers = ("user",) if old.kind == "request" else who_may_say(old.kind)
    if not (heard := [entry for entry in later if entry.source.role in speakers]):
        raise RefusedError(
            "not_newer",
            f"cite an entry from the {' or '.join(speakers)} that is newer than {old.name}",
        )
    # "Make that 9090" names no subject, so the entry's text counts as well as its quote.
    on_its_subject = any(
        _contradicts(old, old.text, entry.candidate.text)
        or entry.candidate.replaces in (f"{old.kind}:{old.slug}", old.name, old.text)
        or any(
            text_checks.may_replace(was, now)
            for was in (old.text, *old_quotes)
            for now in (entry.candidate.quote, entry.candidate.text)
        )
        for entry in heard
    )
    if not on_its_subject or not text_checks.overlap(old.text, new.text):
        raise RefusedError(
            "other_subject",
            f"the evidence is not on the subject of {old.name}; both stay, with a hint",
        )
