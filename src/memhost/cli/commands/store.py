"""`memhost backup`, `restore` and `doctor`: look after the store."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from memhost.cli.options import GATEWAY, STORE, YES, Callback, UserPath, async_command
from memhost.cli.output import confirm, echo, echo_error, plural, require_consent, table, timestamp
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.host.host import Host
    from memhost.types.import_export import BackupLabel
    from memhost.types.status import Examination


_SUFFIX = ".jsonl.gz"
_TOKENS = f"_tokens{_SUFFIX}"  # no workspace id starts with an underscore


def _workspace_option(default: str) -> Callable[[Callback], Callback]:
    text = f"Workspace id.  [default: {default}]"
    return click.option("-w", "--workspace", "workspace_id", help=text)


@main.command()
@click.argument("path", type=UserPath(readable=False))  # a str keeps a trailing slash
@click.option("--all", "everything", is_flag=True, help="Every workspace and the tokens.")
@YES
@async_command()
async def backup(cmd: Invocation, path: str, everything: bool, yes: bool) -> int:
    """Save a workspace to the file PATH, or with --all everything to the folder PATH.

    Hosts can go on serving. A backup of either store can be restored to either.
    """
    place = Path(path)
    if everything:
        if click.get_current_context().get_parameter_source("workspace") != ParameterSource.DEFAULT:
            raise click.UsageError("--all saves every workspace; leave out either it or -w")
        return await _back_up_everything(cmd, place, yes)
    async with cmd.host(paused=True) as host:
        if path.endswith(("/", os.sep)) or place.is_dir():
            with _folder(place):
                label = await _save(host, cmd.workspace, place / f"{cmd.workspace}{_SUFFIX}", yes)
        else:
            label = await _save(host, cmd.workspace, place, yes)
        cmd.report(label, partial(_print_label, "Saved"))
    return 0


async def _save(host: Host, workspace_id: str, file: Path, yes: bool) -> BackupLabel:
    if file.is_file() and not yes:
        require_consent(f"Replace {file}?", f"{file} exists; --yes replaces it")
    return await host.backups.save(workspace_id, file)


@contextmanager
def _folder(folder: Path) -> Iterator[None]:
    """Create the folder if it is missing, and remove it again if nothing was saved in it."""
    from memhost.types.diagnostics import Code, MemhostError

    try:
        is_new = not folder.exists()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            yield
        finally:
            if is_new and not any(folder.iterdir()):
                folder.rmdir()
    except OSError as error:
        raise MemhostError(Code.INVALID_REQUEST, f"{folder}: {error.strerror}") from None


async def _back_up_everything(cmd: Invocation, folder: Path, yes: bool) -> int:
    from memhost.types.diagnostics import Code, MemhostError

    saved, status = [], 0
    async with cmd.host(paused=True) as host:
        if not host.is_local("*"):
            raise click.UsageError(
                "--all needs the store itself; through a gateway, name one with -w"
            )
        names = await host.workspaces()
        if not names and not await host.tokens.list():
            message = "the store is empty or not there, so there is nothing to back up"
            raise MemhostError(Code.NOT_FOUND, f"{message}; check --data or --database-url")
        with _folder(folder):
            earlier = sorted(folder.glob(f"*{_SUFFIX}"))
            if earlier and not yes:
                refusal = f"{folder} holds a backup; --yes replaces it"
                require_consent(f"Replace the backups in {folder}?", refusal)
            for name in names:
                try:
                    saved.append(await host.backups.save(name, folder / f"{name}{_SUFFIX}"))
                except MemhostError as error:
                    echo_error(f"{name}: {error}")
                    status = 1
            saved.append(await host.backups.save_tokens(folder / _TOKENS))
            for file in earlier:
                _retire_if_deleted(host, file, names)
    cmd.report_list(saved, partial(_print_labels, "Saved"))
    return status


def _retire_if_deleted(host: Host, file: Path, names: list[str]) -> None:
    """Rename the backup of a deleted workspace. It is kept, because it is the only copy."""
    from memhost.types.diagnostics import MemhostError

    try:
        name = host.backups.describe(file).workspace_id
    except MemhostError:
        return
    if name and name not in names:
        retired = file.replace(f"{file}.deleted")
        echo_error(f"{name} is no longer in the store; its last backup is now {retired}")


@main.command()
@click.argument("path", type=UserPath(path_type=Path, readable=False))
@_workspace_option("the one that was saved")
@YES
@async_command([*STORE, *GATEWAY])
async def restore(cmd: Invocation, path: Path, workspace_id: str | None, yes: bool) -> int:
    """Restore a backup, or a folder of them. It asks before it replaces a workspace."""
    from memhost.types.diagnostics import Code, MemhostError

    async with cmd.host(paused=True) as host:
        if not path.is_dir():
            label = await _restore(host, path, workspace_id, yes)
            cmd.report(label, partial(_print_label, "Restored"))
            return 0
        files = sorted(path.glob(f"{workspace_id or '*'}{_SUFFIX}"))
        if not files:
            raise MemhostError(Code.NOT_FOUND, f"{path} holds no {workspace_id or '*'}{_SUFFIX}")
        restored, status = [], 0
        for file in files:
            try:
                restored.append(await _restore(host, file, None, yes))
            except MemhostError as error:
                echo_error(f"{file.name}: {error}")
                status = 1
    cmd.report_list(restored, partial(_print_labels, "Restored"))
    return status


async def _restore(host: Host, file: Path, workspace_id: str | None, yes: bool) -> BackupLabel:
    from memhost.types.diagnostics import Code, MemhostError

    label = host.backups.describe(file)
    if label.workspace_id is None and not host.is_local("*"):
        raise MemhostError(Code.PERMISSION_DENIED, "tokens are restored only on the store itself")
    try:
        return await host.backups.restore(file, workspace_id, replace=yes)
    except MemhostError as error:
        if error.code != Code.WORKSPACE_EXISTS:
            raise
        name, made = workspace_id or label.workspace_id, timestamp(label.made_at)
        if not confirm(f"Replace all of {name} with its backup of {made}?"):
            advice = "pass --yes to do that, or another name with -w"
            raise MemhostError(error.code, f"{error.message}; {advice}") from None
    return await host.backups.restore(file, workspace_id, replace=True)


def _print_labels(verb: str, labels: Sequence[BackupLabel]) -> None:
    for label in labels:
        _print_label(verb, label)


def _print_label(verb: str, label: BackupLabel) -> None:
    counts = ", ".join(plural(n, noun.removesuffix("s")) for noun, n in label.counts.items())
    echo(f"{verb} {label.workspace_id}: {counts}." if label.workspace_id else f"{verb} {counts}.")


@main.command()
@_workspace_option("all of the store's")
@click.option("--repair", is_flag=True, help="First rebuild the search index and the counters.")
@async_command([*STORE, *GATEWAY])
async def doctor(cmd: Invocation, workspace_id: str | None, repair: bool) -> int:
    """Check the configuration, the store, stuck work and this repository's hooks."""
    from memhost.host.doctor import examine, examine_for_repository, unusable_configuration
    from memhost.interop.setup.bindings import binding_at
    from memhost.interop.setup.wiring import examine_hooks
    from memhost.types.diagnostics import Code, MemhostError

    binding = binding_at()
    try:
        # Paused, or the pipeline would work off the backlog that is to be reported.
        async with cmd.host(paused=True) as host:
            if binding and not (workspace_id or repair):
                found = await examine_for_repository(host, cmd.workspace)
            else:
                found = await examine(host, workspace_id, repair=repair)
    except MemhostError as error:
        if error.code != Code.INVALID_CONFIGURATION:
            raise
        found = unusable_configuration(error)
    runs, findings = examine_hooks(cmd, binding)
    found = found.model_copy(update={"hooks": runs, "findings": found.findings + findings})
    cmd.report(found, _print_examination)
    return int(any(finding.severity == "error" for finding in found.findings))


def _print_examination(found: Examination) -> None:
    rows = [
        (
            run.agent,
            run.event,
            timestamp(run.at),
            f"{timestamp(run.last_error_at)}  {run.last_error}" if run.last_error_at else "none",
        )
        for run in found.hooks
    ]
    if rows:
        table(["agent", "hook", "last ran", "last error"], rows)
    for finding in found.findings:
        where = f" in {finding.workspace_id}" if finding.workspace_id else ""
        colour = "red" if finding.severity == "error" else "yellow"
        echo(f"{finding.severity}: {finding.check}{where}: {finding.message}", fg=colour)
        echo(f"  To do: {finding.advice}")
    if found.repaired:
        echo(f"Repaired {', '.join(found.repaired)}.")
    if found.store:
        verdict = plural(len(found.findings), "finding") if found.findings else "all is well"
        echo(f"{found.store}, {plural(len(found.workspaces), 'workspace')}: {verdict}.")
