"""`memhost doctor`."""

from memhost.cli.invocation import Invocation
from memhost.cli.terminal import counted, say
from memhost.host.doctor import examine, unusable_configuration
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.status import Examination


async def doctor(run: Invocation, target: str | None, repair: bool) -> int:
    try:
        async with run.host(paused=True) as host:  # or it would take up what it is to report
            found = await examine(host, target, repair=repair)
    except MemhostError as error:
        if error.code != Code.INVALID_CONFIGURATION:
            raise
        found = unusable_configuration(error)
    run.report(found, _print)
    return int(any(finding.severity == "error" for finding in found.findings))


def _print(found: Examination) -> None:
    for finding in found.findings:
        where = f" in {finding.workspace_id}" if finding.workspace_id else ""
        colour = "red" if finding.severity == "error" else "yellow"
        say(f"{finding.severity}: {finding.check}{where}: {finding.message}", fg=colour)
        say(f"  To do: {finding.advice}")
    if found.repaired:
        say(f"Repaired {', '.join(found.repaired)}.")
    if found.store:
        verdict = counted(len(found.findings), "finding") if found.findings else "all is well"
        say(f"{found.store}, {counted(len(found.workspaces), 'workspace')}: {verdict}.")
