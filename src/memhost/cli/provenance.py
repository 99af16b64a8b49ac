"""`memhost why`, `undo` and `erase`."""

from collections.abc import Callable
from textwrap import indent
from typing import Any

import click

from memhost.cli.invocation import Invocation
from memhost.cli.terminal import counted, moment, origin, require_consent, say, say_labelled, table
from memhost.types.provenance import EraseReport, UndoReport, Why
from memhost.types.records import Kind

_OUTCOMES = {
    "archived": "nothing else stands behind it",
    "reverted": "back to what it was",
    "restored": "no longer archived",
    "reopened": "nothing replaces it now",
    "replaced": "another record has the last word",
    "kept": "others support, wrote or promoted it",
    "conflict": "changed since; look at it yourself",
}


async def why(run: Invocation, kind: Kind, slug: str) -> None:
    async with run.client() as client:
        run.report(await client.why(kind, slug), _print_why)


def _print_why(found: Why) -> None:
    record = found.record
    say_labelled(f"{record.kind} {record.slug}", "archived" if record.deleted else record.status)
    say(f"  {found.text}")
    relatives = {"Replaced": found.replaced, "Replaced by": [*filter(None, [found.replaced_by])]}
    for heading, others in relatives.items():
        for other in others:
            say_labelled(f"\n{heading}", f"{other.kind} {other.slug}\n  {other.text}")
    if found.sources:
        say(f"\nEvidence, from {counted(record.support, 'observation')}", bold=True)
    for source in found.sources:
        session = source.session_id and f"session {source.session_id}"
        withdrawn = source.withdrawn_by and f"withdrawn by {source.withdrawn_by}"
        by = source.submitted_by
        submitted = f"submitted by {by.worker_id or by.runtime_id}" if by else None
        known = (source.role, origin(source), session, submitted, source.run_id, withdrawn)
        facts = filter(None, known)
        # Neither a quote nor a name may pass for a line of the report.
        say(indent(source.quote or "", "  > ", lambda _: True))
        say(f"    {' '.join('; '.join(facts).split())}", dim=True)
    say()
    table(
        ["revision", "at", "action", "worker", "run"],
        [
            (
                s.revision,
                moment(s.at),
                s.action + " (archived)" * s.deleted,
                s.worker_id or "-",
                s.run_id or "-",
            )
            for s in found.revisions
        ],
    )


async def undo(run: Invocation, dry_run: bool, yes: bool, **which: Any) -> None:
    if bool(which["run_id"]) == bool(which["worker_id"]):
        raise click.UsageError("give either --run or --worker")
    if which["run_id"] and which["runtime_id"]:
        raise click.UsageError("--runtime goes with --worker")
    async with run.host(paused=True) as host:
        client = host.client(run.workspace)
        if not dry_run and not yes:
            rehearsed = await client.undo(**which, dry_run=True)
            _go_ahead(run, rehearsed, _print_undo, "Undo this?")
        run.report(await client.undo(**which, dry_run=dry_run), _print_undo)


def _print_undo(report: UndoReport) -> None:
    if report.items:
        rows = [
            (item.kind, item.slug, item.outcome, _OUTCOMES[item.outcome]) for item in report.items
        ]
        table(["kind", "slug", "outcome", "why"], rows)
    if report.reinstated:
        sources, turns = counted(report.sources_restored, "source"), report.backlog_restored
        done = f"{sources} restored, {turns:,} back in the backlog"
    else:
        sources, turns = counted(report.sources_withdrawn, "source"), report.backlog_dropped
        done = f"{sources} withdrawn, {turns:,} dropped from the backlog"
    if report.dry_run:
        say(f"A dry run: {done}. Nothing was changed.")
    elif not report.run_id:
        say("Nothing was changed: there is nothing more that an undo can take back.")
    elif report.reinstated:
        say(f"The undo is taken back: {done}.")
    else:
        say(f"Undone: {done}. `memhost undo --run {report.run_id}` takes this back.")


async def erase(run: Invocation, dry_run: bool, yes: bool, **which: Any) -> int:
    if (which["text"] is None) != bool(which["worker_id"] or which["session_id"]):
        raise click.UsageError("give either --text, or --worker or --session or both")
    if which["text"] is not None and which["runtime_id"]:
        raise click.UsageError("--runtime goes with --worker or --session")
    if isinstance(which["text"], bytes):
        which["text"] = which["text"].decode("utf-8-sig", errors="replace")
    async with run.host(paused=True) as host:
        client = host.client(run.workspace)
        if not dry_run and not yes:
            rehearsed = await client.erase(**which, dry_run=True)
            _go_ahead(run, rehearsed, _print_erase, "Erase this for good?")
        report = await client.erase(**which, dry_run=dry_run)
    run.report(report, _print_erase)
    return int(not report.verified and not dry_run)


def _print_erase(report: EraseReport) -> None:
    counts = ", ".join(f"{name.replace('_', ' ')}: {n:,}" for name, n in report.counts.items())
    say(f"{'Would erase' if report.dry_run else 'Erased'} {counts or 'nothing: it is not there'}.")
    # Afterwards their names are not repeated, as a slug can give the text away.
    for name in report.records if report.dry_run else ():
        say(f"  {name}")
    _print_list(
        "Kept, as others support, wrote, changed or promoted them; erase by text if need be:",
        report.kept,
    )
    if report.verified:
        say(f"Verified: a search of the store finds {'no more' if report.kept else 'none'} of it.")
    _print_list("Not verified. It may still be in:", report.remaining)
    _print_list("Out of reach:", report.out_of_reach)


def _print_list(heading: str, lines: list[str]) -> None:
    if lines:
        say("\n  ".join([heading, *lines]))


def _go_ahead(
    run: Invocation, rehearsed: Any, render: Callable[[Any], None], question: str
) -> None:
    if not run.as_json:
        render(rehearsed)
    require_consent(question)
