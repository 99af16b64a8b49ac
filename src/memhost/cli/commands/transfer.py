"""Commands for memory in files."""

from pathlib import Path

import click

from memhost.cli.commands.common import DRY_RUN, YES, choice, main, runs

_PATH = click.Path(path_type=Path, readable=False)
_NOTES = click.option(
    "--notes", is_flag=True, help="Take PATH for a folder of notes, whatever it has."
)


@main.command("import")
@click.argument("path", type=_PATH)
@_NOTES
@DRY_RUN
@click.option("--replace", is_flag=True, help="Overwrite records that were changed here.")
@runs("transfer.import_path")
def import_path() -> None:
    """Take in a .yoi project, a .loki store, or Markdown notes. PATH is never changed."""


@main.command()
@click.argument("folder", metavar="DIR", type=_PATH)
@click.option("--format", "layout", type=choice(["markdown", "yoi"]), default="markdown")
@YES
@runs("transfer.export")
def export() -> None:
    """Write the records as Markdown files, which `import` reads back."""


@main.command()
@click.argument("path", type=_PATH, required=False)
@_NOTES
@runs("transfer.lint")
def lint() -> None:
    """Check the workspace, or in place a .yoi tree or a folder of notes."""


@main.command()
@click.argument(
    "folders",
    metavar="[DIR]...",
    nargs=-1,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
@click.option("--depth", type=click.IntRange(0, 20), default=4, show_default=True)
@click.option(
    "--index", "index_file", type=_PATH, help="[default: discovered.json in the data folder]"
)
@click.option("--import", "importing", is_flag=True, help="Import each as a workspace.")
@runs("transfer.discover")
def discover() -> None:
    """Find projects that have a store, by default in ~/git, ~/projects and ~/src."""
