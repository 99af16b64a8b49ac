"""Edits a record in the person's editor. Their text stays in a file until it has been saved."""

import os
import tempfile
from difflib import unified_diff
from pathlib import Path

import click

from memhost.cli.output import ask, can_ask, echo_aside, echo_error
from memhost.cli.person import Person, is_set, name_of
from memhost.client.workspace_client import WorkspaceClient
from memhost.engines.rules.naming import title_for
from memhost.notes.front_matter import normalize, parse_note
from memhost.types import operations as op
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import Record, WrittenRecord


async def edit_record(
    person: Person, client: WorkspaceClient, record: Record, draft: Path | None
) -> WrittenRecord | None:
    """Return the saved record, or None if the text is unchanged. A given `draft` is not removed."""
    _check_editable(person, record)
    path, is_done = draft or _new_draft(record), False
    try:
        saved = await _edit_until_saved(client, record, path)
        is_done = True
        return saved
    finally:
        if not is_done and _holds_changes(path, record):
            again = person.cmd.spelled("edit", name_of(record), "--draft", str(path))
            echo_aside(f"Your text is kept in {path}. Go on with {again}.")
        elif not draft:
            path.unlink(missing_ok=True)


def _check_editable(person: Person, record: Record) -> None:
    """Refuse before the person types, where a refusal is sure to come."""
    permissions = frozenset(person.described.permissions)
    op.WRITE.require(permissions)
    if record.kind == "ticket":
        raise MemhostError(Code.INVALID_REQUEST, "a ticket is changed with `memhost ticket`")
    if is_set(record, "locked") and person.described.trusted and "maintain" not in permissions:
        message = f"{name_of(record)} is locked, so changing it needs the 'maintain' permission"
        raise MemhostError(Code.PERMISSION_DENIED, message)
    if not (can_ask() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise MemhostError(Code.INVALID_REQUEST, "there is no terminal, and no $EDITOR is set")


def _new_draft(record: Record) -> Path:
    try:
        descriptor, name = tempfile.mkstemp(prefix=f"memhost-{record.kind}-", suffix=".md")
        with os.fdopen(descriptor, "wb") as file:
            file.write(record.content.encode())
    except OSError as error:
        message = f"no temporary file can be written: {error.strerror}; check $TMPDIR"
        raise MemhostError(Code.INVALID_CONFIGURATION, message) from None
    return Path(name)


def _holds_changes(path: Path, record: Record) -> bool:
    try:
        return path.read_bytes().strip() not in (b"", record.content.encode().strip())
    except OSError:
        return os.path.lexists(path)


async def _edit_until_saved(
    client: WorkspaceClient, record: Record, path: Path
) -> WrittenRecord | None:
    while True:
        _run_editor(path)
        try:
            content = _read(path)
            if content.rstrip() == record.content.rstrip():
                return None
            content = _retitled(content, record)
            return await client.write(
                record.kind, record.slug, content, expected_revision=record.revision
            )
        except MemhostError as error:
            problem = error
        if problem.code == Code.REVISION_CONFLICT:
            before, record = record, await client.read(record.kind, record.slug)
            lines = unified_diff(before.content.splitlines(), record.content.splitlines(), n=1)
            changes = [f"  {line}" for line in list(lines)[2:] if not line.startswith("@@")]
            echo_aside("\n".join(["While you edited, someone else changed it:", *changes]))
            message = "nothing was saved; add their change to your text, which will replace theirs"
            problem = MemhostError(problem.code, message)
        if not can_ask() or problem.code == Code.PERMISSION_DENIED:
            raise problem
        echo_error(str(problem))
        if ask("[e]dit it again, or [q]uit?", ["edit", "quit"]) == "quit":
            raise MemhostError(problem.code, "nothing was saved")


def _run_editor(path: Path) -> None:
    try:
        click.edit(filename=str(path.absolute()))
    except (click.ClickException, ValueError) as error:
        message = f"{error}, so nothing was saved; check $VISUAL and $EDITOR"
        raise MemhostError(Code.INVALID_REQUEST, message) from None


def _read(path: Path) -> str:
    try:
        content = normalize(path.read_text("utf-8"))
    except UnicodeDecodeError:
        raise MemhostError(Code.INVALID_REQUEST, "the file is not UTF-8; save it so") from None
    except OSError as error:
        message = f"the file cannot be read: {error.strerror}"
        raise MemhostError(Code.INVALID_REQUEST, message) from None
    if not content.strip():
        message = "the text is empty; `memhost forget` deletes a record"
        raise MemhostError(Code.INVALID_REQUEST, message)
    return content


def _retitled(content: str, record: Record) -> str:
    """Renew a title that only repeated the old text. Lists would go on showing the old rule."""
    old, new = parse_note(record.content), parse_note(content)
    title = title_for(new.body)
    if title and title != new.text("title") == old.text("title") == title_for(old.body):
        return new.with_values({"title": title}).render()
    return content
