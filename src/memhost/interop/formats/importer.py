"""Imports parsed files into a workspace, in batches."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from memhost.client.workspace_client import WorkspaceClient
from memhost.interop.formats.reader import ParsedFile
from memhost.types.base import Text, Value
from memhost.types.import_export import MAX_IMPORT_BATCH, ExportedEntry, ExportedRecord

_BATCH_BYTES = 1024**2

Label = TypeVar("Label")
Part = TypeVar("Part", bound=Value)


class ImportNote(Value):
    path: Text
    message: Text


class Summary(Value):
    workspace_id: str
    dry_run: bool
    created: dict[str, int]
    """By kind."""
    updated: int
    unchanged: int
    staged: int
    problems: list[ImportNote]
    """Files that were not imported, or only in part."""
    warnings: list[ImportNote]


def in_batches(items: Iterable[tuple[Label, Part]]) -> Iterator[list[tuple[Label, Part]]]:
    """Group labelled records or entries, so that each group fits a request."""
    batch, size = list[tuple[Label, Part]](), 0
    for label, item in items:
        item_size = len(item.model_dump_json().encode())
        if batch and (len(batch) == MAX_IMPORT_BATCH or size + item_size > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append((label, item))
        size += item_size
    if batch:
        yield batch


def _parts(files: Sequence[ParsedFile]) -> Iterator[tuple[Path, ExportedRecord | ExportedEntry]]:
    """Yield the schemas first, so that the notes are checked against them."""
    for file in sorted(files, key=lambda file: file.kind != "schema"):
        yield from ((file.path, record) for record in file.records)
        yield from ((file.path, entry) for entry in file.entries)


def _drop_duplicate_and_oversized(files: Sequence[ParsedFile], max_characters: int) -> None:
    seen: dict[tuple[str, str], Path] = {}
    for file in files:
        kept = []
        for record in file.records:
            if other := seen.get((record.kind, record.slug)):
                file.problem = f"{other} also holds {record.kind}/{record.slug}"
            elif len(record.content) > max_characters:
                file.problem = f"a record has at most {max_characters:,} characters; split it"
            else:
                seen[record.kind, record.slug] = file.path
                kept.append(record)
        file.records = kept


async def import_files(
    client: WorkspaceClient,
    files: Sequence[ParsedFile],
    max_characters: int,
    *,
    dry_run: bool = False,
    replace: bool = False,
    progress: Callable[[float], None] = lambda _: None,
) -> Summary:
    _drop_duplicate_and_oversized(files, max_characters)
    problems = [ImportNote(path=str(f.path), message=f.problem) for f in files if f.problem]
    warnings = [ImportNote(path=str(f.path), message=text) for f in files for text in f.warnings]
    created, outcomes = Counter[str](), Counter[str]()
    done, total = 0, sum(len(file.records) + len(file.entries) for file in files)
    for batch in in_batches(_parts(files)):
        records = [(path, item) for path, item in batch if isinstance(item, ExportedRecord)]
        entries = [item for _, item in batch if isinstance(item, ExportedEntry)]
        report = await client.import_records(
            [item for _, item in records], entries, replace=replace, dry_run=dry_run
        )
        for (path, _), result in zip(records, report.items, strict=True):
            notes = problems if result.outcome == "refused" else warnings
            notes += [ImportNote(path=str(path), message=text) for text in result.remarks]
            outcomes[result.outcome] += 1
            created[result.kind] += result.outcome == "created"
        outcomes["staged"] += report.staged
        progress((done := done + len(batch)) / total)
    return Summary(
        workspace_id=client.workspace_id,
        dry_run=dry_run,
        created=+created,
        problems=problems,
        warnings=warnings,
        **{name: outcomes[name] for name in ("updated", "unchanged", "staged")},
    )
