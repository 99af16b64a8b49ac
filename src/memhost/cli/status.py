"""`memhost status`."""

from memhost.cli.invocation import Invocation
from memhost.cli.terminal import counted, moment, say_labelled
from memhost.types.status import AuditEntry, WorkspaceStatus


async def status(run: Invocation) -> None:
    async with run.client() as client:
        run.report(await client.status(), _print_status)


def details(entry: AuditEntry) -> str:
    counts = entry.counts | {"invalid": entry.invalid}
    tallies = (f"{name}={count}" for name, count in counts.items() if count)
    return " ".join(filter(None, [entry.subject, entry.reason, *tallies]))


def _print_status(status: WorkspaceStatus) -> None:
    run, lease, spend = status.last_run, status.lease_expires_at, status.spend
    backlog = f"{status.pending:,} to extract, {status.staged:,} staged"
    if status.backlog_age_seconds is not None:
        backlog += f", the oldest for {status.backlog_age_seconds:,.0f} s"
    if status.deferred:
        backlog += f"; {status.deferred:,} for the model to catch up on"
    calls = counted(spend.calls, "call")
    spent = f"{spend.tokens:,} of {spend.daily_tokens:,} tokens today, in {calls}"
    stuck = (
        f"{status.set_aside:,} set aside, {status.invalid:,} invalid; see `memhost staging list`"
    )
    lines = {
        "workspace": status.workspace_id,
        "records": ", ".join(f"{n:,} {kind}" for kind, n in status.records.items()) or "none",
        "observations": f"{status.observations:,}",
        "unread": status.unread and f"{counted(status.unread, 'turn')} that no model has read",
        "remarks": status.remarks and f"{status.remarks:,}",
        "unconfirmed": status.unconfirmed and f"{status.unconfirmed:,} wait for their quote",
        "engine": status.engine + (f"; {status.model_trouble}" if status.model_trouble else ""),
        "spend": (status.engine == "model" or spend.calls)
        and spent + ("; at the cap, the rules stand in" if spend.capped else ""),
        "backlog": backlog + (" (the pipeline is paused)" if status.paused else ""),
        "lease": f"held until {moment(lease)}" if lease else "free",
        "last run": f"{run.run_id} {run.status} at {moment(run.at)}; {details(run)}"
        if run
        else "none",
        "attention": (status.set_aside or status.invalid) and stuck,
    }
    for label, text in lines.items():
        if text:
            say_labelled(label.ljust(12), str(text))
