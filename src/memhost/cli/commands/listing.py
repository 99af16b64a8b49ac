"""How a group's help lists its commands."""

import click

SECTIONS = {
    "Learn and recall": "ingest query context suggestions record",
    "Look around": "list show index timeline stats",
    "Trace and take back": "why explain undo erase",
    "Connect an agent": "setup hook mcp",
    "Project records": "ticket objective workflow document metadata",
    "Notes and files": "schema links import export lint discover",
    "Several workspaces": "workspaces parent promote",
    "The pipeline": "status watch audit workers staging hints",
    "The gateway and the store": "serve token backup restore doctor",
}


class Listing(click.Group):
    """Gives each command its whole first sentence, which Click would cut to fit a line."""

    def sections(self, names: list[str]) -> dict[str, list[str]]:
        return {"Commands": names}

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in self.sections(self.list_commands(ctx)).items():
            rows = [(name, self.commands[name].get_short_help_str(limit=200)) for name in names]
            with formatter.section(heading):
                formatter.write_dl(rows)


class SectionedListing(Listing):
    """For the root, which has too many commands to scan in the order of the alphabet."""

    group_class = Listing

    def sections(self, names: list[str]) -> dict[str, list[str]]:
        sections = {heading: listed.split() for heading, listed in SECTIONS.items()}
        placed = {name for listed in sections.values() for name in listed}
        return {**sections, "Other": [name for name in names if name not in placed]}
