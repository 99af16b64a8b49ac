"""The `memhost` command, and how its help lists the subcommands."""

import io
import os
import sys
from typing import Any

import click

SECTIONS = {
    "Learn and recall": "ingest query context suggestions record",
    "Add, correct and approve": "remember edit pin unpin lock unlock forget inbox",
    "Look around": "list show index timeline stats",
    "Trace and take back": "why explain undo erase",
    "Connect an agent": "setup hook mcp sync",
    "Run a team of Workers": "run ps stop restart",
    "Project records": "ticket objective workflow document metadata",
    "Notes and files": "schema links import export lint discover",
    "Several workspaces": "workspaces parent promote",
    "The pipeline": "status watch audit workers staging hints",
    "The gateway and the store": "serve token invite join push backup restore doctor",
}


class Listing(click.Group):
    """Lists each command with its whole first sentence, which click would cut to one line."""

    def sections(self, names: list[str]) -> dict[str, list[str]]:
        return {"Commands": names}

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in self.sections(self.list_commands(ctx)).items():
            rows = [(name, self.commands[name].get_short_help_str(limit=200)) for name in names]
            with formatter.section(heading):
                formatter.write_dl(rows)


class SectionedListing(Listing):
    """Lists the commands under headings, because there are too many for one alphabetical list."""

    group_class = Listing

    def main(self, *args: Any, **options: Any) -> Any:
        # On Windows, click would expand `$NAME`, `%NAME%` and `*` in every argument, even in a
        # quoted rule or workspace pattern. Only paths are expanded, by `UserPath` and `Paths`.
        options["windows_expand_args"] = False
        return super().main(*args, **options)

    def sections(self, names: list[str]) -> dict[str, list[str]]:
        sections = {heading: listed.split() for heading, listed in SECTIONS.items()}
        placed = {name for listed in sections.values() for name in listed}
        return {**sections, "Other": [name for name in names if name not in placed]}


@click.group(
    cls=SectionedListing,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="memhost")
def main() -> None:
    """Shared long-term memory for teams of AI agents.

    Start with `memhost ingest FOLDER`, then `memhost query TEXT`.

    A RECORD is given by its slug, by KIND/SLUG or by a few of its words.
    """
    if sys.platform == "win32":
        # Otherwise a `git.exe` that came with the working folder would be run in place of git.
        os.environ.setdefault("NoDefaultCurrentDirectoryInExePath", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.encoding.lower() != "utf-8":
            # Windows gives a pipe or a file a code page, which cannot hold most of Unicode.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
