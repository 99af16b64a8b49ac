"""`memhost import`, `export`, `lint` and `discover`."""

import string
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from memhost.cli.ingest import run_the_pipeline
from memhost.cli.invocation import Invocation
from memhost.cli.progress import progress_bar
from memhost.cli.terminal import complain, confirmed, counted, say, table, warn
from memhost.client.paging import every
from memhost.host.configuration import data_folder
from memhost.host.host import Host
from memhost.interop.formats import detect, discovery, yoi_export
from memhost.interop.formats.detect import Store
from memhost.interop.formats.importer import ImportNote, Summary, import_files
from memhost.interop.formats.lint import Report, lint_records, lint_stores
from memhost.interop.formats.writer import Exported, export_markdown
from memhost.types.diagnostics import Code, MemhostError

_WARNINGS_SHOWN = 20


@contextmanager
def _files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MemhostError(Code.INVALID_REQUEST, f"{error.filename}: {error.strerror}") from None


async def import_path(run: Invocation, path: Path, notes: bool, **how: bool) -> int:
    with _files():
        stores = detect.to_import(path, notes)
    async with run.host(paused=how["dry_run"]) as host:
        summary = await _import(host, run.workspace, stores, **how)
    run.report(summary, _print_summary)
    return int(bool(summary.problems))


async def _import(host: Host, workspace_id: str, stores: Sequence[Store], **how: bool) -> Summary:
    client, most = host.client(workspace_id), host.config.limits.record_characters
    with progress_bar() as show:
        with _files():
            files = [file for store in stores for file in store.read()]
        if not files:
            message = f"{stores[0].path} has no .yoi or .loki store, and no Markdown notes"
            raise MemhostError(Code.NOT_FOUND, message)
        summary = await import_files(
            client, files, most, progress=partial(show, "Importing"), **how
        )
        may_run = "pipeline.run" in (await client.describe()).capabilities
        if summary.staged and may_run and not host.config.pipeline.paused:
            await run_the_pipeline(client)
    return summary


def _lines(remarks: Sequence[ImportNote]) -> list[str]:
    return [f"{remark.path}: {remark.message}" for remark in remarks]


def _print_summary(summary: Summary) -> None:
    alike = defaultdict[str, list[ImportNote]](list)
    for remark in summary.warnings:
        alike[remark.message.rstrip(string.digits)].append(remark)
    for first, *others in list(alike.values())[:_WARNINGS_SHOWN]:
        more = f" (and {counted(len(others), 'more file')})" * bool(others)
        warn([f"{first.path}: {first.message}{more}"])
    if len(alike) > _WARNINGS_SHOWN:
        warn(["there are more warnings, which --json lists"])
    for line in _lines(summary.problems):
        complain(f"not taken: {line}")
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(summary.created.items()))
    parts = [counted(sum(summary.created.values()), "new record") + f" ({kinds})" * bool(kinds)]
    counts = {"updated": summary.updated, "unchanged": summary.unchanged, "staged": summary.staged}
    parts += [f"{count:,} {what}" for what, count in counts.items() if count]
    verb = "Would import" if summary.dry_run else "Imported"
    say(f"{verb} into {summary.workspace_id}: {', '.join(parts)}.")


async def export(run: Invocation, folder: Path, layout: str, yes: bool) -> int:
    async with run.host(paused=True) as host:
        records = await every(host.client(run.workspace).export_records)
    if not records:
        raise MemhostError(Code.NOT_FOUND, f"{run.workspace} has no records; nothing was written")
    with _files():
        occupied = layout == "yoi" and (folder / ".yoi").exists()
        if occupied and not yes and not confirmed(f"Overwrite files in {folder / '.yoi'}?"):
            raise MemhostError(Code.INVALID_REQUEST, f"{folder} has a .yoi; --yes writes into it")
        if layout == "yoi":
            done = yoi_export.export(folder, records, run.workspace)
        else:
            done = export_markdown(folder, records)
    run.report(done, _print_exported)
    return int(done.records < len(records) and layout != "yoi")


def _print_exported(done: Exported) -> None:
    warn(done.warnings)
    removed = f", {done.removed:,} removed" * bool(done.removed)
    written = counted(done.written, "file")
    say(f"Exported {counted(done.records, 'record')}: {written} written{removed}.")


async def lint(run: Invocation, path: Path | None, notes: bool) -> int:
    if path:
        with _files():
            report = lint_stores(detect.to_lint(path, notes))
    else:
        async with run.host(paused=True) as host:
            records = await every(host.client(run.workspace).export_records)
        report = lint_records(run.workspace, records)
    run.report(report, _print_findings)
    return int(report.errors > 0)


def _print_findings(report: Report) -> None:
    for finding in report.findings:
        colour = "red" if finding.severity == "error" else "yellow"
        say(" ".join(f"{finding.place}: {finding.severity}: {finding.message}".split()), fg=colour)
    found = f"{counted(report.errors, 'error')}, {counted(report.warnings, 'warning')}"
    say(f"Checked {counted(report.records, 'record')} in {report.checked}: {found}.")


async def discover(
    run: Invocation, folders: Sequence[Path], depth: int, index_file: Path | None, importing: bool
) -> int:
    starts = folders or [Path(name).expanduser() for name in discovery.USUAL_FOLDERS]
    with _files():
        index = discovery.discover(
            starts, depth, index_file or data_folder(run.data) / "discovered.json"
        )
    imports = []
    if importing:
        async with run.host() as host:
            for project in index.projects:
                stores = detect.stores_of(project.path)
                if any(True for store in stores for _ in store.read()):
                    imports.append(await _import(host, project.workspace_id, stores))
    run.report(dict(index) | {"imports": imports}, lambda _: _print_index(index, imports))
    return int(any(summary.problems for summary in imports))


def _print_index(index: discovery.Index, imports: Sequence[Summary]) -> None:
    def counts(tally: discovery.Tally) -> str:
        return f"{tally.valid:,}" + f" ({tally.invalid:,} invalid)" * bool(tally.invalid)

    if not index.projects:
        say(f"No project has a store in {', '.join(map(str, index.searched))}.")
        return
    table(
        ["workspace", "format", "episodic", "semantic", "procedural", "staging", "path"],
        [
            (
                p.workspace_id,
                ",".join(p.formats),
                *map(counts, (*p.layers.values(), p.staging)),
                p.path,
            )
            for p in index.projects
        ],
    )
    for summary in imports:
        _print_summary(summary)
    if imports:
        say("Search them all with: memhost query TEXT --across '*'")
