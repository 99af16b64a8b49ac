"""Compares the block, its base and the workspace, and applies the block's changes.

    The line   Record as in the base   Record changed   Record no longer in force
    unedited   nothing                 line follows     line goes
    edited     record follows          dispute          dispute
    deleted    record is deleted       line returns     nothing

The same edit can arrive many times, from other clones or after a crash. So what a line creates has
a slug that depends only on the line, and an edit that the record's history holds is not made again.
"""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Literal

from memhost.client.workspace_client import WorkspaceClient
from memhost.engines.rules.language import Comparison
from memhost.engines.rules.text_checks import compare_short
from memhost.interop.sync.block import HEADINGS, Block, Line
from memhost.interop.sync.lines import Tag, fingerprint
from memhost.interop.sync.statements import (
    Statement,
    fingerprints_since,
    id_of,
    new_note,
    read_statements,
    text_of,
)
from memhost.notes import authority
from memhost.notes.front_matter import Note, parse_note
from memhost.notes.slugs import slugify
from memhost.redaction.redactor import Redactor
from memhost.text.stated import is_stated
from memhost.types.base import Value, digest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Permission
from memhost.types.records import Kind

Action = Literal["added", "changed", "deleted", "proposed", "refused", "unknown"]

_NEEDS_APPROVAL = "changes by this caller need approval"
_SLUG_CHARACTERS = 32
_REFUSALS = (
    Code.PERMISSION_DENIED,
    Code.REVISION_CONFLICT,
    Code.NOT_FOUND,
    Code.LINT_FAILED,
    Code.INVALID_SCHEMA,
    Code.OVERSIZED_REQUEST,
    Code.QUOTA_EXCEEDED,
)


class Change(Value):
    action: Action
    record: str | None
    """As `kind:slug`."""
    text: str
    reason: str | None = None


@dataclass
class Outcome:
    memory: list[Change] = field(default_factory=list)
    """What changed in the workspace."""
    file: list[Change] = field(default_factory=list)
    """What changed in the block."""
    left: list[Change] = field(default_factory=list)
    """What the block says and the workspace did not take. It stays in the file."""
    warnings: list[str] = field(default_factory=list)


class Merge:
    """One run. With `check` it only reads, and assumes that every change would succeed."""

    def __init__(
        self,
        client: WorkspaceClient,
        writer: WorkspaceClient,
        redactor: Redactor,
        block: Block,
        *,
        check: bool,
        adopt: bool,
    ) -> None:
        self.outcome = Outcome()
        self._client, self._writer = client, writer
        self._redactor, self._block = redactor, block
        self._check, self._adopt = check, adopt
        self._synced = {tag.id: tag for tag in sorted(block.synced)}  # a merge may leave several
        self._records: dict[str, Statement] = {}
        self._lines = defaultdict[str, list[Line]](list)  # those that stand for each record
        self._reasons: dict[str, str] = {}  # why a record's line changes
        self._kept: list[Line] = []
        self._refused: set[Tag] = set()

    async def run(self, outside: Container[str]) -> Block:
        """Return the new block. `outside` has the keys of what the rest of the file states."""
        caller = await self._client.describe()
        if "inbox.list" not in caller.capabilities:  # an older gateway would put disputes in force
            message = "a sync needs the 'read' permission, and a gateway that has an inbox"
            may_read = Permission.READ in caller.permissions
            code = Code.UNSUPPORTED_OPERATION if may_read else Code.PERMISSION_DENIED
            raise MemhostError(code, message)
        lines = _without_copied_tags(self._block.lines)
        may_add = self._adopt or not all(line.tag for line in lines)
        self._records = await read_statements(self._client, deleted_too=may_add)
        for line in sorted(lines, key=lambda line: line.tag is None):
            try:
                await (self._compare(line, line.tag) if line.tag else self._add(line))
            except MemhostError as error:
                self._refuse(error, line.tag, line.text)
                self._kept.append(line)
        present = {*self._lines, *(line.tag.id for line in lines if line.tag)}
        for tag in self._synced.values():
            record = None if tag.id in present else self._records.get(tag.id)
            if record and record.in_force and not is_stated(record.text, outside):
                await self._delete(record, tag)
        return self._new_block(outside)

    async def _compare(self, line: Line, tag: Tag) -> None:
        record = self._records.get(tag.id)
        said = await fingerprints_since(self._client, record, tag) if record else []
        if not record or not said:
            await self._add(line, is_foreign=not self._adopt)
            return
        text = line.text if fingerprint(line.text) in said else self._redacted(line.text)
        if fingerprint(text) not in said:
            await self._edit(record, tag, text)
        self._lines[record.id].append(line)

    async def _edit(self, record: Statement, tag: Tag, text: str) -> None:
        kind, slug = record.head.kind, record.head.slug
        if self._is_waiting(text):
            self._reasons[record.id] = "the edit waits in the inbox"
        elif not record.in_force:
            reason = "the line was edited, but its record is no longer in force"
            await self._dispute(kind, _against(record, text), tag, reason)
        elif await self._needs_approval():
            # The workspace makes this a proposal, which would replace the caller's last one.
            if any(other.would_revise == record.name for other in self._records.values()):
                message = "an earlier proposal for this record waits in the inbox; settle it first"
                raise MemhostError(Code.REVISION_CONFLICT, message)
            await self._save(kind, slug, record.reworded(text), record, _NEEDS_APPROVAL)
        elif objection := self._objection_to_edit(record, tag, text):
            keys = {"would_revise": record.name} | dict.fromkeys(authority.PROTECTION_KEYS)
            await self._dispute(kind, record.reworded(text).with_values(keys), tag, objection)
        else:
            await self._save(kind, slug, record.reworded(text), record)

    def _objection_to_edit(self, record: Statement, tag: Tag, text: str) -> str | None:
        if record.is_locked:
            return "the record is locked"
        if record.tag.fingerprint != tag.fingerprint:
            return "both sides changed"
        rivals = [name for name in self._protected_against(text) if name != record.name]
        return _contradicts(rivals) if rivals else None

    async def _add(self, line: Line, *, is_foreign: bool = False) -> None:
        text = self._redacted(line.text)
        same = self._saying(text)
        if twin := next((record for record in same if record.in_force), None):
            self._lines[twin.id].append(line)
            return
        if is_foreign:
            # It may have been erased, so it is not added unasked.
            self._note(self.outcome.left, "unknown", None, text)
            self._kept.append(line)
            return
        slug, earlier = self._slug_for(line.kind, text)
        retired = earlier or next((record for record in same if record.is_retired), None)
        if earlier and earlier.in_force:  # this line was synced before, and edited since
            self._lines[earlier.id].append(line)
        elif self._is_waiting(text):
            self._note(self.outcome.file, "deleted", None, text, "it waits in the inbox")
        elif retired:
            reason = f"the line repeats {retired.name}, which is no longer in force"
            await self._dispute(line.kind, _against(retired, text), None, reason)
            self._note(self.outcome.file, "deleted", None, text, "it is not in force")
        elif rivals := self._protected_against(text):
            note = new_note(text).with_values({"would_replace": rivals})
            await self._dispute(line.kind, note, None, _contradicts(rivals))
            self._note(self.outcome.file, "deleted", None, text, "it is not in force")
        elif created := await self._save(line.kind, slug, new_note(text)):
            self._lines[created.id].append(line)

    async def _delete(self, record: Statement, tag: Tag) -> None:
        if record.is_locked or record.tag != tag:
            cause = "is locked" if record.is_locked else "has changed since"
            self._reasons[record.id] = f"its line was deleted, but the record {cause}"
            return
        try:
            if not self._check:
                head = record.head
                await self._writer.delete(head.kind, head.slug, expected_revision=head.revision)
        except MemhostError as error:
            self._refuse(error, tag, record.text)
        else:
            del self._records[record.id]
            self._note(self.outcome.memory, "deleted", record.name, record.text)

    async def _dispute(self, kind: Kind, note: Note, tag: Tag | None, reason: str) -> None:
        text = text_of(note)
        slug = _slug(text, f"dispute {tag}")
        if any(record.in_force for record in self._saying(text)):
            return
        if id_of(self._client.workspace_id, kind, slug) in self._records:
            advice = "`memhost remember` or `memhost edit` changes the memory anyway"
            self.outcome.warnings.append(f'the inbox has already had "{text}"; {advice}')
        else:
            await self._save(kind, slug, note.with_values({"proposal": "dispute"}), reason=reason)

    async def _save(
        self, kind: Kind, slug: str, note: Note, old: Statement | None = None, reason: str = ""
    ) -> Statement | None:
        """Write a record, or with a `reason` a proposal. Return it, unless this is a check."""
        action: Action = "proposed" if reason else "changed" if old else "added"
        if self._check:
            self._note(
                self.outcome.memory, action, old.name if old else None, text_of(note), reason
            )
            if old and not reason:
                self._records[old.id] = replace(old, note=note)
            return None
        revision = old.head.revision if old else 0
        written = await self._writer.write(kind, slug, note.render(), expected_revision=revision)
        id_ = id_of(self._client.workspace_id, kind, written.slug)
        saved = self._records[id_] = Statement(id_, written, parse_note(written.content))
        if saved.is_proposed:
            action, reason = "proposed", reason or _NEEDS_APPROVAL
        else:
            self.outcome.warnings += [f"{saved.name}: {one}" for one in written.warnings]
        self._note(self.outcome.memory, action, saved.name, saved.text, reason)
        return saved

    def _new_block(self, outside: Container[str]) -> Block:
        ordered = [(self._place_of(line), line) for line in self._kept]
        refused = {tag.id for tag in self._refused}
        for record in sorted(self._records.values(), key=lambda record: record.name):
            if record.id not in refused and self._shows(record, outside):
                line = Line(record.head.kind, record.text, record.tag)
                ordered.append((self._place_of(line), line))
        lines = [line for _, line in sorted(ordered, key=lambda pair: pair[0])]
        synced = self._refused | {line.tag for line in lines if line.tag}
        return Block(self._client.workspace_id, lines, frozenset(synced))

    def _shows(self, record: Statement, outside: Container[str]) -> bool:
        """Return whether the block is to show the record, and note how its line changes."""
        lines, changes = self._lines.get(record.id, []), self.outcome.file
        if not record.in_force or is_stated(record.text, outside):
            reason = "the file says it elsewhere" if record.in_force else "it is not in force"
            for line in lines:
                self._note(changes, "deleted", record.name, line.text, reason)
            return False
        if not lines:
            if not record.fits_a_line and record.id not in self._synced:
                return False
            self._note(changes, "added", record.name, record.text, self._reasons.get(record.id))
        elif any(fingerprint(line.text) != record.tag.fingerprint for line in lines):
            self._note(changes, "changed", record.name, record.text, self._reasons.get(record.id))
        elif any(line.kind != record.head.kind for line in lines):
            reason = f"it belongs under {HEADINGS[record.head.kind]}"
            self._note(changes, "changed", record.name, record.text, reason)
        return True

    def _place_of(self, line: Line) -> tuple[int, bool, str]:
        """Order by slug, which edits leave alone, and which spreads new lines for git's merge."""
        record = self._records.get(line.tag.id) if line.tag else None
        return [*HEADINGS].index(line.kind), not record, record.head.slug if record else ""

    def _slug_for(self, kind: Kind, text: str) -> tuple[str, Statement | None]:
        """Return a new line's slug and any record of that name that the block has not shown."""
        slug = _slug(text, "")
        while (id_ := id_of(self._client.workspace_id, kind, slug)) in self._synced:
            if id_ not in self._records or self._records[id_].is_retired:
                break
            slug = _slug(text, slug)
        return slug, self._records.get(id_)

    async def _needs_approval(self) -> bool:
        caller = await self._client.describe()
        curates = {Permission.MAINTAIN, Permission.ADMIN}.intersection(caller.permissions)
        return not caller.trusted or (not curates and (await self._client.status()).review)

    def _saying(self, text: str) -> list[Statement]:
        mark = fingerprint(text)
        teams = (record for record in self._records.values() if not record.head.personal)
        return [record for record in teams if record.tag.fingerprint == mark]

    def _protected_against(self, text: str) -> list[str]:
        """Return the pinned and locked records that the text contradicts.

        A pinned record whose line was deleted does not count, because this run deletes it.
        """
        deleted = self._synced.keys() - {line.tag.id for line in self._block.lines if line.tag}
        return [
            record.name
            for record in self._records.values()
            if record.in_force
            and authority.is_pinned_or_locked(record.note)
            and (record.is_locked or record.id not in deleted)
            and compare_short(text, record.text) is Comparison.CONTRADICTS
        ]

    def _is_waiting(self, text: str) -> bool:
        return any(record.is_proposed for record in self._saying(text))

    def _redacted(self, text: str) -> str:
        """Redact before a slug or a title is cut from the text, which could disguise a secret."""
        redacted = self._redactor.redact(text)
        if redacted.count:
            warning = f'a secret or a host path was redacted from "{redacted.text}"'
            self.outcome.warnings.append(f"{warning}; git keeps whatever was committed")
        return redacted.text

    def _refuse(self, error: MemhostError, tag: Tag | None, text: str) -> None:
        if error.code not in _REFUSALS:
            raise error
        record = self._records.get(tag.id) if tag else None
        self._note(self.outcome.left, "refused", record.name if record else None, text, str(error))
        if tag:
            self._refused.add(tag)

    def _note(
        self,
        changes: list[Change],
        action: Action,
        name: str | None,
        text: str,
        why: str | None = None,
    ) -> None:
        text = self._redactor.redact(text).text
        changes.append(Change(action=action, record=name, text=text, reason=why or None))


def _without_copied_tags(lines: list[Line]) -> list[Line]:
    """Drop repeats. A line that was copied with its tag, and then edited, is a new line."""
    unedited = [one for one in lines if one.tag and one.tag.fingerprint == fingerprint(one.text)]
    taken, originals = {line.tag for line in unedited}, set(unedited)
    return [
        replace(line, tag=None) if line.tag in taken and line not in originals else line
        for line in dict.fromkeys(lines)
    ]


def _against(retired: Statement, text: str) -> Note:
    """Return a note that, if approved, replaces whatever has replaced the retired record."""
    is_replaced = retired.head.status == "replaced" and not retired.head.personal
    return new_note(text).with_values({"would_replace": [retired.name] if is_replaced else None})


def _contradicts(names: list[str]) -> str:
    return f"it contradicts what is pinned or locked: {', '.join(names)}"


def _slug(text: str, salt: str) -> str:
    words = slugify(text.split(), _SLUG_CHARACTERS)
    return f"{words or 'line'}-{digest(fingerprint(text), salt)[:3].hex()}"
