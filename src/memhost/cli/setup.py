"""`memhost setup`."""

from pathlib import Path
from typing import Any

import click

from memhost.cli.terminal import complain, print_json, say
from memhost.interop.hooks.repository import workspace_for
from memhost.interop.hooks.setup import setup_for
from memhost.interop.hooks.target import Target
from memhost.types.base import check_workspace_id
from memhost.types.diagnostics import MemhostError


def setup(agent: str, workspace: str | None, as_json: bool, **where: Any) -> None:
    try:
        name = check_workspace_id(workspace_for(Path.cwd()) if workspace is None else workspace)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--workspace") from None
    try:
        made = setup_for(agent, Target(name, **where))
    except MemhostError as error:
        if as_json:
            print_json(error.diagnostic)
        complain(str(error))
        raise SystemExit(1) from None
    if as_json:
        print_json(made)
        return
    for path, text in made.files.items():
        say(f"# Add to {path}, for the workspace {name}:", bold=True)
        say(f"{text}\n")
    for note in made.notes:
        say(f"# {note}")
