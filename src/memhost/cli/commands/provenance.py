"""`memhost why`, `undo` and `erase`: trace a record to its sources, and take changes back."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from memhost.cli.options import (
    DRY_RUN,
    RUNTIME,
    YES,
    async_command,
    or_standard_input,
    record_words,
)
from memhost.cli.output import (
    echo,
    echo_labelled,
    evidence,
    marks,
    plural,
    quoted,
    require_consent,
    table,
    timestamp,
)
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.types.provenance import EraseReport, UndoReport, Why


_OUTCOMES = {
    "archived": "it has no other source",
    "reverted": "back to what it was",
    "restored": "no longer archived",
    "reopened": "nothing replaces it now",
    "replaced": "another record replaces it",
    "kept": "others support, wrote or promoted it",
    "conflict": "changed or pruned since; look at it yourself",
}


@main.command()
@record_words()
@async_command()
async def why(cmd: Invocation, words: str) -> None:
    """Show the quotes, people, turns and runs behind a record, and what it replaced."""
    from memhost.cli.record_names import find_record

    async with cmd.client() as client:
        kind, slug, *_ = await find_record(client, words, searcher=client)
        cmd.report(await client.why(kind, slug), _print_why)


def _print_why(found: Why) -> None:
    record = found.record
    state = "archived" if record.deleted else record.status
    echo_labelled(f"{record.kind} {record.slug}", ", ".join([state, *marks(record)]))
    echo(f"  {found.text}")
    relatives = {"Replaced": found.replaced, "Replaced by": [*filter(None, [found.replaced_by])]}
    for heading, others in relatives.items():
        for other in others:
            echo_labelled(f"\n{heading}", f"{other.kind} {other.slug}\n  {other.text}")
    if found.sources:
        echo(f"\nEvidence, from {plural(record.support, 'observation')}", bold=True)
    for source in found.sources:
        session = source.session_id and f"session {source.session_id}"
        withdrawn = source.withdrawn_by and f"withdrawn by {source.withdrawn_by}"
        by = source.submitted_by
        submitted = f"submitted by {by.worker_id or by.runtime_id}" if by else None
        echo(quoted(source.quote or ""))
        echo(f"    {evidence(source, session, submitted, source.run_id, withdrawn)}", dim=True)
    echo()
    rows = []
    for step in found.revisions:
        action = f"{step.action} (archived)" if step.deleted else step.action
        who = (step.author, step.runtime_id, step.worker_id, step.run_id)
        rows.append((step.revision, timestamp(step.at), action, *(name or "-" for name in who)))
    table(["revision", "at", "action", "author", "runtime", "worker", "run"], rows)


@main.command()
@click.option("--run", "run_id", metavar="ID", help="A run, as `why` and `audit` name it.")
@click.option("--worker", "worker_id", metavar="ID", help="All that a Worker contributed.")
@RUNTIME
@DRY_RUN
@YES
@async_command()
async def undo(cmd: Invocation, dry_run: bool, yes: bool, **which: Any) -> None:
    """Revert a run or a Worker, as new revisions. What others contributed to stays."""
    if bool(which["run_id"]) == bool(which["worker_id"]):
        raise click.UsageError("give either --run or --worker")
    if which["run_id"] and which["runtime_id"]:
        raise click.UsageError("--runtime goes with --worker")
    async with cmd.client(paused=True) as client:
        if not dry_run and not yes:
            preview = await client.undo(**which, dry_run=True)
            _confirm_preview(cmd, preview, _print_undo, "Undo this?")
        cmd.report(await client.undo(**which, dry_run=dry_run), _print_undo)


def _print_undo(report: UndoReport) -> None:
    if report.items:
        rows = [
            (item.kind, item.slug, item.outcome, _OUTCOMES[item.outcome]) for item in report.items
        ]
        table(["kind", "slug", "outcome", "why"], rows)
    if report.reinstated:
        sources, turns = plural(report.sources_restored, "source"), report.backlog_restored
        done = f"{sources} restored, {turns:,} back in the backlog"
    else:
        sources, turns = plural(report.sources_withdrawn, "source"), report.backlog_dropped
        done = f"{sources} withdrawn, {turns:,} dropped from the backlog"
    if report.dry_run:
        echo(f"A dry run: {done}. Nothing was changed.")
    elif not report.run_id:
        echo("Nothing was changed: there is nothing more that an undo can take back.")
    elif report.reinstated:
        echo(f"The undo is taken back: {done}.")
    else:
        echo(f"Undone: {done}. `memhost undo --run {report.run_id}` takes this back.")


@main.command()
@click.option("--text", callback=or_standard_input, help="`-` keeps it out of the shell's history.")
@click.option("--whole-words", is_flag=True, help="Leave longer words that contain the text.")
@click.option("--worker", "worker_id", metavar="ID")
@click.option("--session", "session_id", metavar="ID")
@click.option("--person", metavar="AUTHOR", help="Their turns, quotes and personal records.")
@RUNTIME
@DRY_RUN
@YES
@async_command()
async def erase(cmd: Invocation, dry_run: bool, yes: bool, **which: Any) -> int:
    """Remove text, a person, a Worker or a session for good, history included, and verify it."""
    given = [which["text"] is not None, which["person"], which["worker_id"] or which["session_id"]]
    if sum(map(bool, given)) != 1:
        raise click.UsageError("give either --text, or --person, or --worker or --session or both")
    if which["text"] is not None and which["runtime_id"]:
        raise click.UsageError("--runtime goes with --person, --worker or --session")
    if which["whole_words"] and which["text"] is None:
        raise click.UsageError("--whole-words goes with --text")
    if isinstance(which["text"], bytes):
        which["text"] = which["text"].decode("utf-8-sig", errors="replace")
    async with cmd.client(paused=True) as client:
        if not dry_run and not yes:
            preview = await client.erase(**which, dry_run=True)
            _confirm_preview(cmd, preview, _print_erase, "Erase this for good?")
        report = await client.erase(**which, dry_run=dry_run)
    cmd.report(report, _print_erase)
    return int(not report.verified and not dry_run)


def _print_erase(report: EraseReport) -> None:
    counts = ", ".join(f"{name.replace('_', ' ')}: {n:,}" for name, n in report.counts.items())
    echo(f"{'Would erase' if report.dry_run else 'Erased'} {counts or 'nothing: it is not there'}.")
    # Name the records only in a dry run, because a slug can reveal the erased text.
    for name in report.records if report.dry_run else ():
        echo(f"  {name}")
    _print_list("The text was found in these words:", report.matched)
    if report.dry_run:
        _print_list("And in these promoted copies:", report.copies)
    elif report.copies:
        echo(f"Promoted copies erased in other workspaces: {len(report.copies):,}.")
    _print_list(
        "Kept, as others support, wrote, changed or promoted them; erase by text if need be:",
        report.kept,
    )
    if report.verified:
        echo(f"Verified: a search of the store finds {'no more' if report.kept else 'none'} of it.")
    _print_list("Not verified. It may still be in:", report.remaining)
    _print_list("Out of reach:", report.out_of_reach)


def _print_list(heading: str, lines: list[str]) -> None:
    if lines:
        echo("\n  ".join([heading, *lines]))


def _confirm_preview(
    cmd: Invocation, preview: Any, render: Callable[[Any], None], question: str
) -> None:
    if not cmd.as_json:
        render(preview)
    require_consent(question)
