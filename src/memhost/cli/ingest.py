"""`memhost ingest`: the main job."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent
from typing import cast

import anyio

from memhost.cli.invocation import Invocation
from memhost.cli.progress import progress_bar
from memhost.cli.terminal import complain, counted, origin, say, say_labelled, table
from memhost.client.paging import every
from memhost.client.workspace_client import WorkspaceClient
from memhost.interop.transcripts.ingest import FileReport, ingest_paths
from memhost.notes.front_matter import parse_note
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.recall import ContextItem
from memhost.types.records import Kind, Record

_LEARNING = ["record.created", "record.updated", "record.supported", "record.superseded"]
_ORDER = ["request", "decision", "pattern", "skill", "knowledge", "episode"]
_LATER = {
    Code.CONSOLIDATION_LOCK_CONFLICT: "once another caller's lease has ended",
    Code.MODEL_REQUIRED: "when a host that has this workspace's model takes them up",
    Code.MODEL_UNAVAILABLE: "once the model answers",
}
_PIPELINE_PATIENCE = 30
_RECORDS_SHOWN = 50
_REMARKS_SHOWN = 8
_SOURCES_SHOWN = 3
_PROBLEMS_SHOWN = 10


@dataclass(frozen=True)
class Outcome:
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
    """The best of those that a new session is given, if any turn was new."""
    unread: int
    """Turns that an agent could reflect on."""


async def ingest(run: Invocation, paths: Sequence[Path]) -> int:
    async with run.host() as host:
        client = host.client(run.workspace)
        offered = (await client.describe()).capabilities
        may_read, may_run = "audit.list" in offered, "pipeline.run" in offered
        paused = may_read and (await client.status()).paused
        latest = (await client.audit(newest_first=True, limit=1)).items if may_read else []
        delayed = None
        with progress_bar() as show:
            reports = await ingest_paths(
                host,
                run.workspace,
                paths,
                lambda share: show("Reading" if share < 0.9999 else "Consolidating", share),
            )
            files = [report for report in reports if report.format or report.problems]
            _complain_of(files)
            if any(file.format for file in files) and not paused:
                if may_run:
                    delayed = await run_the_pipeline(client)
                elif may_read:
                    await _wait_for_the_pipeline(client)
        stored = sum(file.stored for file in files)
        start = await client.context("") if may_read and stored else None
        outcome = Outcome(
            workspace_id=run.workspace,
            files=files,
            stored=stored,
            rejected=sum(file.rejected for file in files),
            paused=paused,
            delayed=delayed.code if delayed else None,
            learned=await _learned_since(client, latest[0].id if latest else 0)
            if may_read
            else None,
            remarks=start.remarks[:_REMARKS_SHOWN] if start else [],
            unread=start.unread if start else 0,
        )
        run.report(outcome, _print)
    return int(
        not files
        or outcome.delayed == Code.MODEL_UNAVAILABLE
        or any(file.problems for file in files)
    )


async def run_the_pipeline(client: WorkspaceClient) -> MemhostError | None:
    """Returns why the turns are not records yet, if they are not."""
    try:
        await client.run_pipeline()
    except MemhostError as error:
        if error.code not in _LATER:
            raise
        cause = f": {error.message}" if error.code == Code.MODEL_UNAVAILABLE else ""
        complain(f"the turns are stored, and become records {_LATER[error.code]}{cause}")
        return error
    return None


async def _wait_for_the_pipeline(client: WorkspaceClient) -> None:
    """A token without `maintain` cannot run it, but it runs by itself."""
    deadline = anyio.current_time() + _PIPELINE_PATIENCE
    while (status := await client.status()).pending or status.staged:
        if anyio.current_time() > deadline:
            complain("the gateway's pipeline is still at work; `memhost list` will show more later")
            return
        await anyio.sleep(0.2)


async def _learned_since(client: WorkspaceClient, audit_id: int) -> list[Record]:
    changes = await every(client.audit, actions=_LEARNING, cursor=str(audit_id))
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


def _complain_of(files: list[FileReport]) -> None:
    if not files:
        complain(
            "no transcripts found; they are .json or .jsonl files, see `memhost ingest --help`"
        )
    for file in files:
        for problem in file.problems[:_PROBLEMS_SHOWN]:
            complain(f"{file.path}: {problem}")
        if len(file.problems) > _PROBLEMS_SHOWN:
            complain(f"{file.path}: and {len(file.problems) - _PROBLEMS_SHOWN} more; see --json")
        if file.problems and file.worker_id and file.problems[0].startswith(("line ", "message ")):
            complain(f"{file.path}: read only up to there; mend it and ingest again for the rest")


def _print(outcome: Outcome) -> None:
    read = [file for file in outcome.files if file.format]
    if not read:
        return
    say(
        f"Read {counted(len(read), 'transcript')} into workspace {outcome.workspace_id}: "
        f"{counted(outcome.stored, 'new observation')}, {outcome.rejected:,} rejected.\n"
    )
    if grown := [file for file in read if file.stored]:
        rows = [(Path(file.path).name, file.format, file.stored, file.redactions) for file in grown]
        table(["transcript", "format", "new", "redactions"], rows)
        say()
    if outcome.learned is None:
        say("This token may not read what was learned.")
        return
    nothing = "No new record was made." if outcome.remarks else "Nothing new was learned."
    if outcome.paused:
        say("The pipeline is paused; `memhost call pipeline.run` runs it once.")
    elif not outcome.learned:
        say("Nothing was learned yet." if outcome.delayed else nothing)
    else:
        say(f"Learned {counted(len(outcome.learned), 'record')}:")
    for record in outcome.learned[:_RECORDS_SHOWN]:
        _print_record(record)
    if len(outcome.learned) > _RECORDS_SHOWN:
        say(f"\nAnd {len(outcome.learned) - _RECORDS_SHOWN:,} more; see `memhost list`.")
    _print_remarks(outcome)


def _print_remarks(outcome: Outcome) -> None:
    if outcome.remarks:
        say("\nNew sessions are also told what users said in passing, such as:")
    for remark in outcome.remarks:
        say(f"  {remark.at.date()}  {remark.text}")
    if outcome.unread:
        say("\nA model finds much more. Have your agent call MemoryReflect; see `memhost setup`.")


def _print_record(record: Record) -> None:
    say()
    state = f"(replaced by {record.replaced_by})" if record.replaced_by else ""
    say_labelled(f"{record.kind} {record.slug}", state)
    say(indent(parse_note(record.content).body.strip(), "  "))
    for source in record.sources[-_SOURCES_SHOWN:]:
        say(f"  from {origin(source)}", dim=True)
    if record.support > _SOURCES_SHOWN:
        say(f"  and {record.support - _SOURCES_SHOWN:,} more", dim=True)
