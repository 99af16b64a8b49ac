"""Checks that a repository's agents still call memhost, for `memhost doctor`."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from memhost.interop.hooks.events import END, GEMINI_EVENTS, PROMPT, START, STOP
from memhost.interop.hooks.pending import PendingTranscripts
from memhost.interop.hooks.target import Target
from memhost.interop.repositories import checkout_of
from memhost.interop.setup.agents import FILES, NAMES, Settings, program_of
from memhost.interop.setup.bindings import Binding
from memhost.interop.setup.merging import own_hooks, own_server, read_settings
from memhost.interop.setup.pasted import hook_targets
from memhost.types.diagnostics import MemhostError
from memhost.types.status import Finding, HookRun


def is_wired(checkout: Path, agent: str) -> bool:
    try:
        return bool(own_hooks(read_settings(checkout, FILES[agent][0])))
    except MemhostError:
        return False


def examine_hooks(target: Target, binding: Binding | None) -> tuple[list[HookRun], list[Finding]]:
    """Check the hooks of the working folder's repository: set up, pasted, or a plugin's."""
    try:
        here = Path.cwd()
    except OSError:  # it was deleted
        return [], []
    checkout = checkout_of(here) or (Path(binding.folder) if binding else here)
    set_up = binding.agents if binding else []
    others = (agent for agent in NAMES if agent not in set_up)
    pasted = {agent: hook_targets(checkout, agent, tracked_too=True) for agent in others}
    runs = _latest_runs({target} if binding else set(), pasted)
    findings = [finding for agent in set_up for finding in _in_files(checkout, agent)]
    findings += [finding for agent in pasted for finding in _in_pasted(checkout, agent)]
    for agent in [*set_up, *filter(pasted.get, pasted)]:
        if not any(run.agent == agent for run in runs):
            message = f"no hook of {NAMES[agent]} has run yet"
            advice = "start it in this repository, and trust the folder and its hooks if it asks"
            findings.append(_finding(message, advice, "warning"))
    for run in runs:
        if run.last_error and run.last_error_at == run.at:
            message = f"the last {run.event} hook of {NAMES[run.agent]} said: {run.last_error}"
            findings.append(_finding(message, "fix that; the next hook catches up", "warning"))
    return runs, findings


def _latest_runs(bound: set[Target], pasted: dict[str, set[Target]]) -> list[HookRun]:
    noted = [run for target in bound for run in PendingTranscripts(target).runs()]
    for agent, targets in pasted.items():
        for target in targets:
            with suppress(MemhostError):  # its --data is unusable, so it cannot have left a note
                noted += [run for run in PendingTranscripts(target).runs() if run["agent"] == agent]
    runs = sorted(
        map(HookRun.model_validate, noted), key=lambda run: (run.agent, run.event, run.at)
    )
    return [*{(run.agent, run.event): run for run in runs}.values()]


def _in_files(checkout: Path, agent: str) -> Iterator[Finding]:
    advice = f"run `memhost setup {agent} --write`"
    try:
        settings = [read_settings(checkout, name) for name in FILES[agent]]
    except MemhostError as error:
        yield _finding(error.message.partition("; ")[0], "correct it")
        return
    hooks = own_hooks(settings[0])
    wired = {GEMINI_EVENTS.get(event, event) for event in hooks}
    if missing := [event for event in (START, PROMPT, STOP, END) if event not in wired]:
        yield _finding(f"{FILES[agent][0]} has no memhost hook for {', '.join(missing)}", advice)
    if not own_server(settings[-1]):
        yield _finding(f"{FILES[agent][-1]} has no memhost server", advice, "warning")
    yield from _missing_programs(agent, hooks, advice)


def _in_pasted(checkout: Path, agent: str) -> Iterator[Finding]:
    """Which hooks to paste is the user's choice, so report only what stops them all."""
    name = FILES[agent][0]
    try:
        hooks = own_hooks(read_settings(checkout, name))
    except MemhostError as error:
        with suppress(OSError):
            if (checkout / name).is_file() and b"memhost" in (checkout / name).read_bytes():
                yield _finding(error.message.partition("; ")[0], "correct it", "warning")
        return
    advice = f"paste what `memhost setup {agent}` prints now"
    for finding in _missing_programs(agent, hooks, advice):
        yield finding.model_copy(update={"severity": "warning"})


def _missing_programs(
    agent: str, hooks: dict[str, list[Settings]], advice: str
) -> Iterator[Finding]:
    for program in sorted({program_of(one) or "" for some in hooks.values() for one in some}):
        if not shutil.which(program):
            yield _finding(f"the hooks of {NAMES[agent]} run {program}, which is gone", advice)


def _finding(message: str, advice: str, severity: str = "error") -> Finding:
    fields = {"message": message, "advice": advice, "severity": severity}
    return Finding.model_validate(fields | {"check": "hooks"})
