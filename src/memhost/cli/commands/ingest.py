"""`memhost ingest`: learns from transcripts, and prints what was learned."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, NamedTuple, cast

import click

from memhost.cli.options import async_command
from memhost.cli.output import echo, echo_error, echo_labelled, origin, plural, progress_bar, table
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.client.workspace_client import WorkspaceClient
    from memhost.interop.transcripts.ingest import FileReport
    from memhost.types.diagnostics import Code, MemhostError
    from memhost.types.recall import ContextItem
    from memhost.types.records import Record


_LEARNING_ACTIONS = ["record.created", "record.updated", "record.supported", "record.superseded"]
_ORDER = ["request", "decision", "pattern", "skill", "knowledge", "episode"]
# When stored turns become records, by the code of the error that stopped the pipeline.
_LATER = {
    "consolidation_lock_conflict": "once another caller's lease has ended",
    "model_required": "when a host that has this workspace's model processes them",
    "model_unavailable": "once the model answers",
}
_PIPELINE_TIMEOUT = 30
_RECORDS_SHOWN = 50
_REMARKS_SHOWN = 8
_SOURCES_SHOWN = 3
_PROBLEMS_SHOWN = 10


class Outcome(NamedTuple):
    workspace_id: str
    files: list[FileReport]
    stored: int
    rejected: int
    paused: bool
    delayed: Code | None
    """Why the pipeline could not finish."""
    learned: list[Record] | None
    """Records that are new, changed or better supported; None if the token may not read them."""
    remarks: list[ContextItem]
    """The best remarks that a new session would get. Empty if no turn was new."""
    unread: int
    """Turns that an agent could reflect on."""


@main.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@async_command()
async def ingest(cmd: Invocation, paths: Sequence[Path]) -> int:
    """Learn from transcripts, and print what was learned.

    PATHS are files or folders: Claude Code, Codex, OpenAI-style, Anthropic-style and plain chat
    transcripts, or JSON Lines of observations. Only what is new in them is added.
    """
    from memhost.interop.transcripts.ingest import ingest_paths
    from memhost.types.diagnostics import Code

    async with cmd.host() as host:
        client = host.client(cmd.workspace)
        offered = (await client.describe()).capabilities
        may_read, may_run = "audit.list" in offered, "pipeline.run" in offered
        paused = may_read and (await client.status()).paused
        latest = (await client.audit(newest_first=True, limit=1)).items if may_read else []
        delayed = None
        with progress_bar() as show:
            reports = await ingest_paths(
                host,
                cmd.workspace,
                paths,
                lambda share: show("Reading" if share < 0.9999 else "Consolidating", share),
            )
            files = [report for report in reports if report.format or report.problems]
            _print_problems(files)
            if any(file.format for file in files) and not paused:
                if may_run:
                    delayed = await run_pipeline_now(client)
                elif may_read:
                    await _wait_for_pipeline(client)
        stored = sum(file.stored for file in files)
        start = await client.context("") if may_read and stored else None
        learned = await _learned_since(client, latest[0].id if latest else 0) if may_read else None
        outcome = Outcome(
            workspace_id=cmd.workspace,
            files=files,
            stored=stored,
            rejected=sum(file.rejected for file in files),
            paused=paused,
            delayed=delayed.code if delayed else None,
            learned=learned,
            remarks=start.remarks[:_REMARKS_SHOWN] if start else [],
            unread=start.unread if start else 0,
        )
        cmd.report(outcome._asdict(), lambda _: _print_outcome(outcome))
    failed = not files or any(file.problems for file in files)
    return int(failed or outcome.delayed == Code.MODEL_UNAVAILABLE)


async def run_pipeline_now(client: WorkspaceClient) -> MemhostError | None:
    """Run the pipeline. If it has to wait for a lease or a model, print and return the error."""
    from memhost.types.diagnostics import Code, MemhostError

    try:
        await client.run_pipeline()
    except MemhostError as error:
        if error.code not in _LATER:
            raise
        cause = f": {error.message}" if error.code == Code.MODEL_UNAVAILABLE else ""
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


def _print_problems(files: list[FileReport]) -> None:
    if not files:
        echo_error(
            "no transcripts found; they are .json or .jsonl files, see `memhost ingest --help`"
        )
    for file in files:
        for problem in file.problems[:_PROBLEMS_SHOWN]:
            echo_error(f"{file.path}: {problem}")
        if len(file.problems) > _PROBLEMS_SHOWN:
            echo_error(f"{file.path}: and {len(file.problems) - _PROBLEMS_SHOWN} more; see --json")
        if file.problems and file.worker_id and file.problems[0].startswith(("line ", "message ")):
            echo_error(f"{file.path}: read only up to there; fix it and ingest again for the rest")


def _print_outcome(outcome: Outcome) -> None:
    read = [file for file in outcome.files if file.format]
    if not read:
        return
    echo(
        f"Read {plural(len(read), 'transcript')} into workspace {outcome.workspace_id}: "
        f"{plural(outcome.stored, 'new observation')}, {outcome.rejected:,} rejected.\n"
    )
    if grown := [file for file in read if file.stored]:
        rows = [(Path(file.path).name, file.format, file.stored, file.redactions) for file in grown]
        table(["transcript", "format", "new", "redactions"], rows)
        echo()
    if outcome.learned is None:
        echo("This token may not read what was learned.")
        return
    nothing = "No new record was made." if outcome.remarks else "Nothing new was learned."
    if outcome.paused:
        echo("The pipeline is paused; `memhost call pipeline.run` runs it once.")
    elif not outcome.learned:
        echo("Nothing was learned yet." if outcome.delayed else nothing)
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
    state = f"(replaced by {record.replaced_by})" if record.replaced_by else ""
    echo_labelled(f"{record.kind} {record.slug}", state)
    echo(indent(parse_note(record.content).body.strip(), "  "))
    for source in record.sources[-_SOURCES_SHOWN:]:
        echo(f"  from {origin(source)}", dim=True)
    if record.support > _SOURCES_SHOWN:
        echo(f"  and {record.support - _SOURCES_SHOWN:,} more", dim=True)
