"""`memhost backup` and `memhost restore`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click
from click.core import ParameterSource

from memhost.cli.invocation import Invocation
from memhost.cli.terminal import complain, confirmed, counted, moment, say
from memhost.host.host import Host
from memhost.types.backups import BackupLabel
from memhost.types.base import Page
from memhost.types.diagnostics import Code, MemhostError

_SUFFIX = ".jsonl.gz"
_TOKENS = f"_tokens{_SUFFIX}"  # no workspace's id starts so


async def backup(run: Invocation, path: str, everything: bool, yes: bool) -> int:
    place = Path(path)
    if everything:
        if click.get_current_context().get_parameter_source("workspace") != ParameterSource.DEFAULT:
            raise click.UsageError("--all saves every workspace; leave out either it or -w")
        return await _back_up_everything(run, place, yes)
    async with run.host(paused=True) as host:
        if path.endswith(("/", os.sep)) or place.is_dir():
            with _folder(place):
                label = await _save(host, run.workspace, place / f"{run.workspace}{_SUFFIX}", yes)
        else:
            label = await _save(host, run.workspace, place, yes)
        run.report(label, partial(_print, "Saved"))
    return 0


async def _save(host: Host, workspace_id: str, file: Path, yes: bool) -> BackupLabel:
    _may_overwrite(file, yes)
    return await host.backups.save(workspace_id, file)


@contextmanager
def _folder(folder: Path) -> Iterator[None]:
    """Made if need be, and removed again if nothing came of it."""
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


async def _back_up_everything(run: Invocation, folder: Path, yes: bool) -> int:
    saved, status = [], 0
    async with run.host(paused=True) as host:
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
            if earlier and not yes and not confirmed(f"Replace the backups in {folder}?"):
                message = f"{folder} holds a backup; --yes replaces it"
                raise MemhostError(Code.INVALID_REQUEST, message)
            for name in names:
                try:
                    saved.append(await host.backups.save(name, folder / f"{name}{_SUFFIX}"))
                except MemhostError as error:
                    complain(f"{name}: {error}")
                    status = 1
            saved.append(await host.backups.save_tokens(folder / _TOKENS))
            for file in earlier:
                _retire_if_deleted(host, file, names)
    run.report(Page(items=saved), lambda page: _print("Saved", *page.items))
    return status


def _retire_if_deleted(host: Host, file: Path, names: list[str]) -> None:
    """Renamed and not removed: if the deletion was a mistake, this is the only copy."""
    try:
        name = host.backups.describe(file).workspace_id
    except MemhostError:
        return
    if name and name not in names:
        retired = file.replace(f"{file}.deleted")
        complain(f"{name} is no longer in the store; its last backup is now {retired}")


def _may_overwrite(path: Path, yes: bool) -> None:
    if path.is_file() and not yes and not confirmed(f"Replace {path}?"):
        raise MemhostError(Code.INVALID_REQUEST, f"{path} exists; --yes replaces it")


async def restore(run: Invocation, path: Path, target: str | None, yes: bool) -> int:
    async with run.host(paused=True) as host:
        if not path.is_dir():
            run.report(await _restore(host, path, target, yes), partial(_print, "Restored"))
            return 0
        files = sorted(path.glob(f"{target or '*'}{_SUFFIX}"))
        if not files:
            raise MemhostError(Code.NOT_FOUND, f"{path} holds no {target or '*'}{_SUFFIX}")
        restored, status = [], 0
        for file in files:
            try:
                restored.append(await _restore(host, file, None, yes))
            except MemhostError as error:
                complain(f"{file.name}: {error}")
                status = 1
    run.report(Page(items=restored), lambda page: _print("Restored", *page.items))
    return status


async def _restore(host: Host, file: Path, target: str | None, yes: bool) -> BackupLabel:
    label = host.backups.describe(file)
    if label.workspace_id is None and not host.is_local("*"):
        raise MemhostError(Code.PERMISSION_DENIED, "tokens are restored only on the store itself")
    try:
        return await host.backups.restore(file, target, replace=yes)
    except MemhostError as error:
        if error.code != Code.WORKSPACE_EXISTS:
            raise
        name, made = target or label.workspace_id, moment(label.made_at)
        if not confirmed(f"Replace all of {name} with its backup of {made}?"):
            advice = "pass --yes to do that, or another name with -w"
            raise MemhostError(error.code, f"{error.message}; {advice}") from None
    return await host.backups.restore(file, target, replace=True)


def _print(verb: str, *labels: BackupLabel) -> None:
    for label in labels:
        held = ", ".join(counted(n, noun.removesuffix("s")) for noun, n in label.counts.items())
        say(f"{verb} {label.workspace_id}: {held}." if label.workspace_id else f"{verb} {held}.")
