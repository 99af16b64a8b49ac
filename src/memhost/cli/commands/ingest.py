"""`memhost ingest`: learns from transcripts, and prints what was learned."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, NamedTuple, cast

import click

from memhost.cli.options import Paths, UserPath, async_command, is_given
from memhost.cli.output import (
    echo,
    echo_error,
    echo_labelled,
    marks,
    origin,
    plural,
    progress_bar,
    table,
)
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.client.workspace_client import WorkspaceClient
    from memhost.host.host import Host
    from memhost.interop.transcripts.ingest import FileReport
    from memhost.interop.transcripts.steps import Transcript
    from memhost.types.diagnostics import Code, MemhostError
    from memhost.types.recall import ContextItem
    from memhost.types.records import Record


_LEARNING_ACTIONS = ["record.created", "record.updated", "record.supported", "record.superseded"]
_ORDER = ["request", "decision", "pattern", "skill", "knowledge", "episode"]
# When stored turns become records, by the code of the error that stopped the pipeline.
_LATER = {
    "quota_exceeded": "once there is room",
    "consolidation_lock_conflict": "once another caller's lease has ended",
    "model_required": "when a host that has this workspace's model processes them",
    "model_unavailable": "once the model answers",
}
_FAILURES = ("model_unavailable", "quota_exceeded")
_PIPELINE_TIMEOUT = 30
_RECORDS_SHOWN = 50
_REMARKS_SHOWN = 8
_SOURCES_SHOWN = 3
_PROBLEMS_SHOWN = 10
_SKIPPED_SHOWN = 100


class Outcome(NamedTuple):
    workspace_id: str
    files: list[FileReport]
    stored: int
    rejected: int
    dry_run: bool
    paused: bool = False
    delayed: Code | None = None
    """Why the pipeline could not finish."""
    learned: list[Record] | None = None
    """Records that are new, changed or better supported; None if the token may not read them."""
    remarks: Sequence[ContextItem] = ()
    """The best remarks that a new session would get. Empty if no turn was new."""
    unread: int = 0
    """Turns that an agent could reflect on."""
    set_aside: int = 0
    """Turns that were set aside during this ingest."""
    model_trouble: str | None = None
    retry: str | None = None
    """The command that retries what was set aside."""


def _moment(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    from pydantic import TypeAdapter, ValidationError

    from memhost.types.base import Moment

    try:
        return TypeAdapter[datetime | None](Moment | None).validate_python(text)
    except ValidationError:
        raise click.BadParameter("write a day as 2026-03-01, or a time in ISO 8601") from None


@main.command()
@click.argument(
    "paths", cls=Paths, nargs=-1, required=True, type=UserPath(path_type=Path, readable=False)
)
@click.option("--since", metavar="TIME", callback=_moment, help="Leave out earlier turns (UTC).")
@click.option("--dry-run", is_flag=True, help="Count what is new, and store nothing.")
@click.option("--by-repository", is_flag=True, help="Give each repository its own workspace.")
@click.option("--author", metavar="NAME", help="The user's name, where a transcript has none.")
@async_command()
async def ingest(
    cmd: Invocation,
    paths: Sequence[Path],
    since: datetime | None,
    dry_run: bool,
    by_repository: bool,
    author: str | None,
) -> int:
    """Learn from transcripts, and print what was learned.

    PATHS are files or folders: transcripts of Claude Code, Codex, Gemini CLI, Cursor, SpecStory or
    aider, lists of chat messages, or JSON Lines of observations. Only what is new in them is added.
    """
    from memhost.interop.authors import author_at
    from memhost.interop.transcripts.ingest import Options, ingest_paths

    if by_repository and cmd.url and not is_given("url"):
        risk = "this would send other repositories' sessions to this one's gateway"
        raise click.UsageError(f"{risk}; give --url, or run it outside the repository")
    user = author_at(Path(), author or "")  # not git's, as the transcripts may be anybody's
    async with cmd.host(paused=dry_run) as host:
        workspaces = Workspaces(host, cmd, by_repository)
        if not by_repository:
            await workspaces.open(cmd.workspace)
        with progress_bar() as show:
            reports = await ingest_paths(
                host,
                cmd.workspace,
                paths,
                progress_on(show),
                Options(since, dry_run, workspaces.choose, lambda path, transcript: user),
            )
            files = [report for report in reports if report.format or report.problems]
            skipped = sorted(r.path for r in reports if not (r.format or r.problems))
            _print_problems(files, skipped)
            if by_repository and not dry_run:
                workspaces.save_names()
            outcomes = [
                await workspaces.outcome(name, files, dry_run)
                for name in sorted({file.workspace_id or "" for file in files} - {""})
                or [cmd.workspace]
            ]
    if by_repository:
        unreadable = [file for file in files if not file.workspace_id]
        each = [outcome._asdict() for outcome in outcomes]
        reply = {"workspaces": each, "unreadable": unreadable, "skipped": skipped}
    else:
        reply = outcomes[0]._replace(files=files)._asdict() | {"skipped": skipped}
    cmd.report(reply, lambda _: _print_outcomes(outcomes))
    if not by_repository and len(workspaces.repositories) > 1:
        echo_error(
            f"these sessions are from {len(workspaces.repositories)} repositories, whose rules mix "
            "in one workspace; --by-repository keeps them apart"
        )
    failed = not files or any(file.problems for file in files)
    failing = any(one.model_trouble or one.delayed in _FAILURES for one in outcomes)
    return int(failed or failing)


def progress_on(show: Callable[[str, float], None]) -> Callable[[float], None]:
    return lambda share: show("Reading" if share < 0.9999 else "Consolidating", share)


class Workspaces:
    """Chooses each transcript's workspace, and reports what each workspace learned."""

    def __init__(self, host: Host, cmd: Invocation, by_repository: bool) -> None:
        from memhost.interop.repositories import WorkspaceNames

        self.repositories: set[Path] = set()
        self._host, self._default, self._by_repository = host, cmd.workspace, by_repository
        self._names = WorkspaceNames(cmd.store.folder)
        self._audit_ids: dict[str, int] = {}

    async def choose(self, path: Path, transcript: Transcript | None) -> str:
        import anyio.to_thread

        from memhost.interop.repositories import repository_at
        from memhost.interop.transcripts.files import working_folder

        name = self._default
        if transcript and (folder := working_folder(path, transcript)):
            repository = await anyio.to_thread.run_sync(repository_at, folder, transcript.remote)
            self.repositories.add(repository.folder)
            if self._by_repository:
                bound = _bound_workspace(repository.folder, self._host)
                name = bound or self._names.assign(repository)
        await self.open(name)
        return name

    async def open(self, workspace_id: str) -> None:
        """Note where the workspace's audit log stands before anything is added."""
        if workspace_id not in self._audit_ids:
            client = self._host.client(workspace_id)
            may_read = "audit.list" in (await client.describe()).capabilities
            latest = (await client.audit(newest_first=True, limit=1)).items if may_read else []
            self._audit_ids.setdefault(workspace_id, latest[0].id if latest else 0)

    def save_names(self) -> None:
        try:
            self._names.save()
        except OSError as error:
            echo_error(f"the workspaces' names were not saved: {error}")

    async def outcome(self, workspace_id: str, files: list[FileReport], dry_run: bool) -> Outcome:
        """Run the workspace's pipeline on its files' turns, and return the result."""
        client = self._host.client(workspace_id)
        files = [file for file in files if file.workspace_id == workspace_id]
        stored, rejected = sum(f.stored for f in files), sum(f.rejected for f in files)
        outcome = Outcome(workspace_id, files, stored, rejected, dry_run)
        if dry_run:
            return outcome
        offered = (await client.describe()).capabilities
        may_read, may_run = "audit.list" in offered, "pipeline.run" in offered
        paused, delayed = may_read and (await client.status()).paused, None
        if files and not paused:
            if may_run:
                delayed = await run_pipeline_now(client)
            elif may_read:
                await _wait_for_pipeline(client)
        start = await client.context("") if may_read and stored else None
        await self.open(workspace_id)
        if may_read:
            audit_id = self._audit_ids[workspace_id]
            set_aside = await _set_aside_since(client, audit_id)
            outcome = outcome._replace(
                learned=await _learned_since(client, audit_id),
                set_aside=set_aside,
                model_trouble=(await client.status()).model_trouble,
                retry=f"memhost staging retry -w {workspace_id}" if set_aside else None,
            )
            _print_failures(outcome, delayed)
        return outcome._replace(
            paused=paused,
            delayed=delayed.code if delayed else None,
            remarks=start.remarks[:_REMARKS_SHOWN] if start else [],
            unread=start.unread if start else 0,
        )


def _bound_workspace(folder: Path, host: Host) -> str | None:
    from memhost.interop.setup.bindings import binding_at

    binding = binding_at(folder) if folder.is_absolute() else None
    # A gateway's workspace may have the name of another repository's on this machine.
    if not binding or (binding.url and host.is_local(binding.workspace)):
        return None
    return binding.workspace


async def run_pipeline_now(client: WorkspaceClient) -> MemhostError | None:
    """Run the pipeline. If it has to wait, as for a lease or a model, print and return why."""
    from memhost.types.diagnostics import MemhostError

    try:
        await client.run_pipeline()
    except MemhostError as error:
        if error.code not in _LATER:
            raise
        cause = f": {error.message}" if error.code in _FAILURES else ""
        echo_error(f"the turns are stored, and become records {_LATER[error.code]}{cause}")
        return error
    return None


async def _wait_for_pipeline(client: WorkspaceClient) -> None:
    """Wait for the background pipeline, which a token without `maintain` cannot start."""
    import anyio

    deadline = anyio.current_time() + _PIPELINE_TIMEOUT
    while (status := await client.status()).pending or status.staged:
        if anyio.current_time() > deadline:
            echo_error(
                "the gateway's pipeline is still running; `memhost list` will show more later"
            )
            return
        await anyio.sleep(0.2)


async def _set_aside_since(client: WorkspaceClient, audit_id: int) -> int:
    from memhost.client.paging import every

    entries = await every(client.audit, actions=["extraction"], cursor=str(audit_id))
    return len({entry.subject for entry in entries if entry.status == "failed" and entry.subject})


async def _learned_since(client: WorkspaceClient, audit_id: int) -> list[Record]:
    from memhost.client.paging import every
    from memhost.types.diagnostics import Code, MemhostError
    from memhost.types.records import Kind

    changes = await every(client.audit, actions=_LEARNING_ACTIONS, cursor=str(audit_id))
    names = dict.fromkeys(tuple(str(entry.subject).split("/", 1)) for entry in changes)
    records = []
    for kind, slug in names:
        try:
            records.append(await client.read(cast(Kind, kind), slug))
        except MemhostError as error:
            if error.code != Code.NOT_FOUND:  # archived since
                raise
    return sorted(
        records, key=lambda r: (_ORDER.index(r.kind) if r.kind in _ORDER else 0, r.claimed_at)
    )


def _print_problems(files: list[FileReport], skipped: list[str]) -> None:
    for path in skipped[:_SKIPPED_SHOWN]:
        echo_error(f"{path}: skipped, as it is not a transcript in a known format")
    if len(skipped) > _SKIPPED_SHOWN:
        echo_error(f"and {len(skipped) - _SKIPPED_SHOWN:,} more were skipped; --json names them")
    if not files:
        echo_error("no transcripts found; `memhost ingest --help` lists the formats")
    for file in files:
        for problem in file.problems[:_PROBLEMS_SHOWN]:
            echo_error(f"{file.path}: {problem}")
        if len(file.problems) > _PROBLEMS_SHOWN:
            echo_error(f"{file.path}: and {len(file.problems) - _PROBLEMS_SHOWN} more; see --json")
        if file.cut_short:
            echo_error(f"{file.path}: read only up to there; fix it and ingest again for the rest")


def _print_failures(outcome: Outcome, delayed: MemhostError | None) -> None:
    if outcome.model_trouble and not (delayed and outcome.model_trouble in delayed.message):
        echo_error(outcome.model_trouble)
    if outcome.set_aside:
        echo_error(
            f"extraction set aside {plural(outcome.set_aside, 'turn')}; see why with "
            f"`memhost staging list -w {outcome.workspace_id}`, then run `{outcome.retry}`"
        )


def _print_outcomes(outcomes: list[Outcome]) -> None:
    for number, outcome in enumerate(outcomes):
        if number:
            echo()
        _print_outcome(outcome)


def _print_outcome(outcome: Outcome) -> None:
    read = [file for file in outcome.files if file.format]
    if not read:
        return
    verb = "Would read" if outcome.dry_run else "Read"
    echo(
        f"{verb} {plural(len(read), 'transcript')} into workspace {outcome.workspace_id}: "
        f"{plural(outcome.stored, 'new observation')}, {outcome.rejected:,} rejected.\n"
    )
    if grown := [file for file in read if file.stored]:
        rows = [(Path(file.path).name, file.format, file.stored, file.redactions) for file in grown]
        table(["transcript", "format", "new", "redactions"], rows)
        echo()
    if outcome.dry_run:
        echo("This was a dry run, so nothing was stored.")
        return
    if outcome.learned is None:
        echo("This token may not read what was learned.")
        return
    nothing = "No new record was made." if outcome.remarks else "Nothing new was learned."
    if outcome.paused:
        echo("The pipeline is paused; `memhost call pipeline.run` runs it once.")
    elif not outcome.learned:
        echo("Nothing was learned yet." if outcome.delayed or outcome.set_aside else nothing)
    else:
        echo(f"Learned {plural(len(outcome.learned), 'record')}:")
    for record in outcome.learned[:_RECORDS_SHOWN]:
        _print_record(record)
    if len(outcome.learned) > _RECORDS_SHOWN:
        echo(f"\nAnd {len(outcome.learned) - _RECORDS_SHOWN:,} more; see `memhost list`.")
    _print_remarks(outcome)


def _print_remarks(outcome: Outcome) -> None:
    if outcome.remarks:
        echo("\nNew sessions are also told what users said in passing, such as:")
    for remark in outcome.remarks:
        echo(f"  {remark.at.date()}  {remark.text}")
    if outcome.unread:
        echo("\nA model finds much more. Have your agent call MemoryReflect; see `memhost setup`.")


def _print_record(record: Record) -> None:
    from memhost.notes.front_matter import parse_note

    echo()
    notes = [f"replaced by {record.replaced_by}"] if record.replaced_by else []
    notes += ["proposed; see `memhost inbox`"] * (record.status == "proposed") + marks(record)
    echo_labelled(f"{record.kind} {record.slug}", f"({', '.join(notes)})" if notes else "")
    echo(indent(parse_note(record.content).body.strip(), "  "))
    for source in record.sources[-_SOURCES_SHOWN:]:
        echo(f"  from {origin(source)}", dim=True)
    if record.support > _SOURCES_SHOWN:
        echo(f"  and {record.support - _SOURCES_SHOWN:,} more", dim=True)
