"""Syncs one file: reads it, merges its block with the workspace, and writes it atomically."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from memhost.client.workspace_client import WorkspaceClient
from memhost.host.atomic_files import draft_beside
from memhost.interop.hooks.instructions import CODEX_BYTES
from memhost.interop.sync.block import Block, parse
from memhost.interop.sync.lines import fingerprint
from memhost.interop.sync.merge import Change, Merge
from memhost.redaction.redactor import Redactor
from memhost.text.stated import keys_in
from memhost.types.base import Value, clean
from memhost.types.diagnostics import Code, MemhostError

_MAX_BYTES = 4 * 1024**2


class Report(Value):
    """What a sync did, or with `check` would do."""

    path: str
    workspace_id: str
    check: bool
    new_block: bool
    memory: list[Change]
    file: list[Change]
    left: list[Change]
    """What the block says and the workspace did not take. It stays in the file."""
    warnings: list[str]

    @property
    def differs(self) -> bool:
        return bool(self.new_block or self.memory or self.file or self.left)


def block_workspace(path: Path) -> str | None:
    """Return the workspace that the file's block is from. Raises `invalid_request`."""
    with _naming(path):
        block = parse(_read(path)).block
    return block.workspace_id if block else None


async def sync_file(
    client: WorkspaceClient,
    redactor: Redactor,
    path: Path,
    *,
    check: bool = False,
    adopt: bool = False,
    writer: WorkspaceClient | None = None,
) -> Report:
    """Bring a file's block and the workspace into step, or with `check` only compare them.

    `adopt` adds the lines that came from another workspace or store. `writer` makes the changes
    under a person's name; such a client cannot see that a record has become another's own.

    Raises `invalid_request`, with nothing changed, for a file that cannot be read as it is. After
    any other error or a cancellation the file is as it was, and the next run completes the work.
    """
    with _naming(path):
        text = _read(path)
        document = parse(text)
        old = document.block or Block()
        if old.workspace_id not in (None, client.workspace_id) and not adopt:
            advice = f"pass -w {old.workspace_id}, or --adopt to add it to {client.workspace_id}"
            raise _invalid(f"the block is from the workspace {old.workspace_id}; {advice}")
        if not check:
            _require_writable(path)
    merge = Merge(client, writer or client, redactor, old, check=check, adopt=adopt)
    new = await merge.run({*keys_in(document.before), *keys_in(document.after)})
    # A block that says the same is left as a formatter has laid it out.
    is_same = _essence(new) == _essence(old)
    written = text if is_same else document.with_block(new)
    if not check and not is_same:
        with _naming(path):
            _replace(path, text, written)
    if path.name.startswith("AGENTS.") and len(written.encode()) > CODEX_BYTES:
        limit = f"{CODEX_BYTES // 1024} KiB"
        merge.outcome.warnings.append(f"by default, Codex reads only the first {limit} of {path}")
    return Report(
        path=clean(str(path)),
        workspace_id=client.workspace_id,
        check=check,
        new_block=document.block is None,
        **vars(merge.outcome),
    )


def _essence(block: Block) -> object:
    lines = [(line.kind, fingerprint(line.text), line.tag) for line in block.lines]
    return block.workspace_id, lines, block.synced


def _read(path: Path) -> str:
    try:
        size = path.stat().st_size
    except FileNotFoundError:
        return ""
    if not path.is_file() or size > _MAX_BYTES:
        raise _invalid(f"this is no file of up to {_MAX_BYTES // 1024**2} MiB")
    data = path.read_bytes()
    try:
        if b"\0" not in data:
            return data.decode()
    except UnicodeDecodeError:
        pass
    raise _invalid("this is not UTF-8 text; save it as UTF-8")


def _require_writable(path: Path) -> None:
    target = path.resolve()
    if not target.parent.is_dir():
        raise _invalid("its folder does not exist")
    is_read_only = target.exists() and not target.stat().st_mode & stat.S_IWUSR
    if is_read_only or not os.access(target.parent, os.W_OK):
        raise _invalid("it or its folder is read-only; --check only compares")


def _replace(path: Path, old: str, new: str) -> None:
    """Replace the file that the path leads to, and keep its mode."""
    target = path.resolve()
    with draft_beside(target) as draft:
        draft.write(new.encode())
        draft.flush()
        os.fsync(draft.fileno())
        draft.close()
        if _read(path) != old:
            message = "the file changed during the sync, and was left as it is; sync again"
            raise MemhostError(Code.REVISION_CONFLICT, message)
        target.touch()  # gives a new file the usual mode
        shutil.copymode(target, draft.name)
        Path(draft.name).replace(target)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except MemhostError as error:
        raise MemhostError(error.code, f"{path}: {error.message}") from None
    except OSError as error:
        raise _invalid(f"{path}: {error.strerror}") from None


def _invalid(message: str) -> MemhostError:
    return MemhostError(Code.INVALID_REQUEST, message)
