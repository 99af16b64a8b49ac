"""Rewrites the names by which a replaced record or a proposal refers to others.

A record may get another name in the team's workspace, where its own may be somebody else's.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from memhost.notes import authority
from memhost.notes.front_matter import parse_note
from memhost.notes.lint import replacement_of, with_successor
from memhost.types.import_export import ExportedRecord
from memhost.types.merging import RecordToMerge

Name = tuple[str, str]
"""A kind and a slug."""


def _name_in(reference: str, kind: str) -> Name:
    named_kind, _, slug = reference.rpartition(":")
    return named_kind or kind, slug


def in_order(records: Sequence[ExportedRecord]) -> Iterator[list[ExportedRecord]]:
    """Yield groups of records, each after those that it refers to. Proposals come last."""
    group, proposals = list[ExportedRecord](), list[ExportedRecord]()
    replaced = defaultdict[Name, list[ExportedRecord]](list)
    for record in sorted(records, key=lambda record: record.kind != "schema"):
        note = parse_note(record.content)
        if successor := replacement_of(note):
            replaced[_name_in(successor, record.kind)].append(record)
        else:
            (proposals if authority.proposal_reason(note) else group).append(record)
    while group:
        yield group
        group = [old for new in group for old in replaced.pop((new.kind, new.slug), ())]
    yield proposals
    yield [old for some in replaced.values() for old in some]


class TeamNames:
    """The name that each record sent so far has in the team's workspace."""

    def __init__(self) -> None:
        self._names: dict[Name, Name] = {}

    def add(self, record: ExportedRecord, stored_as: str | None) -> None:
        if stored_as:
            kind, _, slug = stored_as.partition("/")
            self._names[record.kind, record.slug] = (kind, slug)

    def rewritten(self, record: ExportedRecord) -> RecordToMerge:
        """Return it with the team's names. A replaced one is archived if its successor is gone."""
        note, is_archived = parse_note(record.content), False
        if successor := replacement_of(note):
            name = self._names.get(_name_in(successor, record.kind))
            content, is_archived = with_successor(note, record.kind, name).render(), not name
        elif reason := authority.proposal_reason(note):
            replaces = self._references(authority.would_replace(note), record.kind)
            revises = self._references([authority.would_revise(note) or ""], record.kind)
            first = revises[0] if revises else None
            content = authority.as_proposal(note, reason, replaces=replaces, revises=first).render()
        else:
            content = record.content
        changes = {"content": content, "archived": is_archived}
        return RecordToMerge.model_validate(dict(record) | changes)

    def _references(self, references: Sequence[str], kind: str) -> list[str]:
        names = (self._names.get(_name_in(reference, kind)) for reference in references)
        return [":".join(name) for name in names if name]
