"""`memhost import`, `export`, `lint` and `discover`: memory in files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memhost.cli.commands.ingest import run_pipeline_now
from memhost.cli.options import DRY_RUN, YES, Paths, UserPath, async_command, choice
from memhost.cli.output import echo, echo_error, plural, progress_bar, require_consent, table, warn
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.host.host import Host
    from memhost.interop.formats import discovery
    from memhost.interop.formats.detect import MemoryRoot
    from memhost.interop.formats.importer import Summary
    from memhost.interop.formats.lint import Report
    from memhost.interop.formats.writer import Exported


_PATH = UserPath(path_type=Path, readable=False)
_NOTES = click.option("--notes", is_flag=True, help="Always read PATH as a folder of notes.")

_WARNINGS_SHOWN = 20


@contextmanager
def _file_errors() -> Iterator[None]:
    """Turn an `OSError` into an error that is printed without a traceback."""
    from memhost.types.diagnostics import Code, MemhostError

    try:
        yield
    except OSError as error:
        raise MemhostError(Code.INVALID_REQUEST, f"{error.filename}: {error.strerror}") from None


@main.command("import")
@click.argument("path", type=_PATH)
@_NOTES
@DRY_RUN
@click.option("--replace", is_flag=True, help="Overwrite records that were changed here.")
@async_command()
async def import_path(cmd: Invocation, path: Path, notes: bool, **flags: bool) -> int:
    """Import a .yoi project, a .loki store, or Markdown notes. PATH is never changed."""
    from memhost.interop.formats import detect

    with _file_errors():
        roots = detect.to_import(path, notes)
    async with cmd.host(paused=flags["dry_run"]) as host:
        summary = await _import(host, cmd.workspace, roots, **flags)
    cmd.report(summary, _print_summary)
    return int(bool(summary.problems))


async def _import(
    host: Host, workspace_id: str, roots: Sequence[MemoryRoot], **flags: bool
) -> Summary:
    from memhost.interop.formats.importer import import_files
    from memhost.types.diagnostics import Code, MemhostError

    client = host.client(workspace_id)
    max_characters = host.config.limits.record_characters
    with progress_bar() as show:
        with _file_errors():
            files = [file for root in roots for file in root.read()]
        if not files:
            message = f"{roots[0].path} has no .yoi or .loki store, and no Markdown notes"
            raise MemhostError(Code.NOT_FOUND, message)
        summary = await import_files(
            client, files, max_characters, progress=partial(show, "Importing"), **flags
        )
        may_run = "pipeline.run" in (await client.describe()).capabilities
        if summary.staged and may_run and not host.config.pipeline.paused:
            await run_pipeline_now(client)
    return summary


def _print_summary(summary: Summary) -> None:
    alike = defaultdict(list)
    for warning in summary.warnings:
        alike[warning.message.rstrip("0123456789")].append(warning)
    for first, *others in list(alike.values())[:_WARNINGS_SHOWN]:
        more = f" (and {plural(len(others), 'more file')})" * bool(others)
        warn([f"{first.path}: {first.message}{more}"])
    if len(alike) > _WARNINGS_SHOWN:
        warn(["there are more warnings, which --json lists"])
    for problem in summary.problems:
        echo_error(f"not imported: {problem.path}: {problem.message}")
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(summary.created.items()))
    parts = [plural(sum(summary.created.values()), "new record") + f" ({kinds})" * bool(kinds)]
    counts = {"updated": summary.updated, "unchanged": summary.unchanged, "staged": summary.staged}
    parts += [f"{count:,} {what}" for what, count in counts.items() if count]
    verb = "Would import" if summary.dry_run else "Imported"
    echo(f"{verb} into {summary.workspace_id}: {', '.join(parts)}.")


@main.command()
@click.argument("folder", metavar="DIR", type=_PATH)
@click.option("--format", "layout", type=choice(["markdown", "yoi"]), default="markdown")
@YES
@async_command()
async def export(cmd: Invocation, folder: Path, layout: str, yes: bool) -> int:
    """Write the records as Markdown files, which `import` reads back."""
    from memhost.client.paging import every
    from memhost.interop.formats import yoi_export
    from memhost.interop.formats.writer import export_markdown
    from memhost.types.diagnostics import Code, MemhostError

    async with cmd.client(paused=True) as client:
        records = await every(client.export_records)
    if not records:
        raise MemhostError(Code.NOT_FOUND, f"{cmd.workspace} has no records; nothing was written")
    with _file_errors():
        if layout == "yoi":
            if (folder / ".yoi").exists() and not yes:
                refusal = f"{folder} has a .yoi; --yes writes into it"
                require_consent(f"Overwrite files in {folder / '.yoi'}?", refusal)
            done = yoi_export.export(folder, records, cmd.workspace)
        else:
            done = export_markdown(folder, records)
    cmd.report(done, _print_exported)
    return int(done.records < len(records) and layout != "yoi")


def _print_exported(done: Exported) -> None:
    warn(done.warnings)
    removed = f", {done.removed:,} removed" * bool(done.removed)
    written = plural(done.written, "file")
    echo(f"Exported {plural(done.records, 'record')}: {written} written{removed}.")


@main.command()
@click.argument("path", type=_PATH, required=False)
@_NOTES
@async_command()
async def lint(cmd: Invocation, path: Path | None, notes: bool) -> int:
    """Check the workspace, or in place a .yoi tree or a folder of notes."""
    from memhost.client.paging import every
    from memhost.interop.formats import detect
    from memhost.interop.formats.lint import lint_records, lint_roots

    if path:
        with _file_errors():
            report = lint_roots(detect.to_lint(path, notes))
    else:
        async with cmd.client(paused=True) as client:
            records = await every(client.export_records)
        report = lint_records(cmd.workspace, records)
    cmd.report(report, _print_findings)
    return int(report.errors > 0)


def _print_findings(report: Report) -> None:
    for finding in report.findings:
        colour = "red" if finding.severity == "error" else "yellow"
        echo(" ".join(f"{finding.place}: {finding.severity}: {finding.message}".split()), fg=colour)
    found = f"{plural(report.errors, 'error')}, {plural(report.warnings, 'warning')}"
    echo(f"Checked {plural(report.records, 'record')} in {report.checked}: {found}.")


@main.command()
@click.argument(
    "folders",
    cls=Paths,
    metavar="[DIR]...",
    nargs=-1,
    type=UserPath(exists=True, file_okay=False, path_type=Path),
)
@click.option("--depth", type=click.IntRange(0, 20), default=4, show_default=True)
@click.option(
    "--index", "index_file", type=_PATH, help="[default: discovered.json in the data folder]"
)
@click.option("--import", "importing", is_flag=True, help="Import each as a workspace.")
@async_command()
async def discover(
    cmd: Invocation, folders: Sequence[Path], depth: int, index_file: Path | None, importing: bool
) -> int:
    """Find projects that have a store, by default in ~/git, ~/projects and ~/src."""
    from memhost.host.configuration import data_folder
    from memhost.interop.formats import detect, discovery

    starts = folders or [Path(name).expanduser() for name in discovery.DEFAULT_FOLDERS]
    with _file_errors():
        index = discovery.discover(
            starts, depth, index_file or data_folder(cmd.data) / "discovered.json"
        )
    imports = []
    if importing:
        async with cmd.host() as host:
            for project in index.projects:
                roots = detect.roots_of(project.path)
                if any(True for root in roots for _ in root.read()):
                    imports.append(await _import(host, project.workspace_id, roots))
    cmd.report(dict(index) | {"imports": imports}, lambda _: _print_index(index, imports))
    return int(any(summary.problems for summary in imports))


def _print_index(index: discovery.Index, imports: Sequence[Summary]) -> None:
    def counts(files: discovery.FileCounts) -> str:
        return f"{files.valid:,}" + f" ({files.invalid:,} invalid)" * bool(files.invalid)

    rows = [
        (p.workspace_id, ",".join(p.formats), *map(counts, (*p.layers.values(), p.staging)), p.path)
        for p in index.projects
    ]
    table(
        ["workspace", "format", "episodic", "semantic", "procedural", "staging", "path"],
        rows,
        if_empty=f"No project has a store in {', '.join(map(str, index.searched))}.",
    )
    for summary in imports:
        _print_summary(summary)
    if imports:
        echo("Search them all with: memhost query TEXT --across '*'")
