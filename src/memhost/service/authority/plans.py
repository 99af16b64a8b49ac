"""Hold any engine's plan to the rules on who may set a rule.

The rule engine applies them itself, entry by entry. Any other plan is corrected here, in its
transaction: what lacks the authority becomes a proposal, or is left out.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from memhost.notes import authority
from memhost.notes.front_matter import Note
from memhost.service.authority.direct_writes import proposal_slug
from memhost.service.context import OperationContext
from memhost.service.records import revisions
from memhost.service.records.reader import StoredRecord
from memhost.service.records.sources import Citation
from memhost.types import staging
from memhost.types.inbox import ProposalReason
from memhost.types.records import LEARNED_KINDS

Name = tuple[str, str]


@dataclass(frozen=True, slots=True)
class PreparedChange:
    change: staging.Change
    content: revisions.Prepared | None
    citations: list[Citation]
    slug_has_secret: bool

    @property
    def name(self) -> tuple[str, str]:
        return self.change.kind, self.change.slug

    @property
    def parents(self) -> Sequence[tuple[str, str]]:
        return self.change.derived_from if isinstance(self.change, staging.DerivedChange) else ()


def screen(
    ctx: OperationContext, changes: Sequence[PreparedChange], *, may_unlock: bool = False
) -> list[PreparedChange]:
    """Return the changes that may be applied.

    With `may_unlock`, a change that cites nobody is the caller's own, and may alter any record.
    """
    return _Screening(ctx, changes, may_unlock).result() if changes else []


class _Screening:
    def __init__(
        self, ctx: OperationContext, changes: Sequence[PreparedChange], may_unlock: bool
    ) -> None:
        self._ctx, self._changes, self._may_unlock = ctx, changes, may_unlock
        self._under_review = ctx.records.reviews_everything()
        self._planned = {one.name: one for one in changes}
        names = {
            name for one in changes for name in (one.name, *one.parents, _successor(one)) if name
        }
        self._live = {n: r for n, r in ctx.records.named(names).items() if not r.deleted}
        self._disputed = defaultdict[Name, list[str]](list)
        """For each successor that may not take over yet, the records that it would replace."""

    def result(self) -> list[PreparedChange]:
        allowed = [one for one in self._changes if not self._holds_back_replacement(one)]
        return [screened for one in allowed if (screened := self._screened(one))]

    def _held_as(self, one: PreparedChange) -> ProposalReason | None:
        """Return why a change can only be proposed, whatever it says."""
        if not all(citation.source.trusted for citation in one.citations):
            return "untrusted"
        for name in (one.name, *one.parents):
            if name in self._live and self._live[name].status == "proposed":
                return authority.proposal_reason(self._live[name].note)
        return "review" if self._under_review and one.citations else None

    def _withstands(self, record: StoredRecord, citations: Sequence[Citation]) -> bool:
        if authority.is_pinned_or_locked(record.note):
            return bool(citations) or not self._may_unlock
        people = {one.source.person for one in citations if one.source.role == "user"}
        if record.owner:
            return bool(people) and record.owner not in people
        is_at_stake = record.kind == "request" and bool(people)
        return is_at_stake and not any(self._ctx.records.said_only_by(record, p) for p in people)

    def _holds_back_replacement(self, one: PreparedChange) -> bool:
        old, name = self._live.get(one.name), _successor(one)
        if not (old and name and old.status != "replaced"):
            return False
        new = self._planned.get(name)
        is_proposal = name in self._live and self._live[name].status == "proposed"
        is_held = is_proposal or self._held_as(one) or (new and self._held_as(new))
        if is_held or self._withstands(old, (new and new.citations) or one.citations):
            self._disputed[name].append(f"{old.kind}:{old.slug}")
            return True
        return False

    def _screened(self, one: PreparedChange) -> PreparedChange | None:
        before, reason = self._live.get(one.name), self._held_as(one)
        if one.content is None and not one.change.archive:
            return one if not before or before.status == "proposed" else self._only_trusted(one)
        if before and before.status != "proposed":
            is_rewritten = not (
                one.content and one.content.digest == before.digest and _successor(one)
            )
            if reason or (is_rewritten and self._withstands(before, one.citations)):
                return self._as_revision(one, before, reason or "dispute")
        if one.content is None:
            return one
        if one.change.kind not in LEARNED_KINDS:
            return None if reason or any(c.owner for c in one.citations) else one
        note, replaces = _with_owner(one.content.note, one.citations), self._disputed[one.name]
        if reason or (replaces and not (before and before.status == "open")):
            replaces = [*authority.would_replace(note), *replaces]
            note = authority.as_proposal(note, reason or "dispute", replaces=replaces)
        return one if note == one.content.note else self._with_note(one, note)

    def _only_trusted(self, one: PreparedChange) -> PreparedChange | None:
        trusted = [citation for citation in one.citations if citation.source.trusted]
        is_from_proposal = any(
            self._live[n].status == "proposed" for n in one.parents if n in self._live
        )
        return None if is_from_proposal else replace(one, citations=trusted)

    def _as_revision(
        self, one: PreparedChange, before: StoredRecord, reason: ProposalReason
    ) -> PreparedChange | None:
        """Return a proposal to rewrite the record, or None if the change has no text for one."""
        if not (one.content and one.citations and before.kind in LEARNED_KINDS):
            return None
        note = authority.as_proposal(one.content.note, reason, revises=":".join(one.name))
        note = note.with_values(dict.fromkeys(authority.PROTECTION_KEYS))
        moved = {"slug": proposal_slug(self._ctx, before), "expected_revision": None}
        return self._with_note(replace(one, change=one.change.model_copy(update=moved)), note)

    def _with_note(self, one: PreparedChange, note: Note) -> PreparedChange:
        kind, slug = one.change.kind, one.change.slug
        return replace(one, content=revisions.prepare(self._ctx, kind, slug, note.render()))


def _successor(one: PreparedChange) -> Name | None:
    """Return the record that the change marks its own as replaced by."""
    if not (one.content and one.content.replaced_by):
        return None
    kind, _, slug = one.content.replaced_by.rpartition(":")
    return kind or one.change.kind, slug


def _with_owner(note: Note, citations: Sequence[Citation]) -> Note:
    """Make a record personal if all that it cites is one person's own."""
    owners = {citation.owner for citation in citations}
    owner = owners.pop() if len(owners) == 1 else None
    return authority.with_owner(note, owner) if owner and not authority.owner_of(note) else note
