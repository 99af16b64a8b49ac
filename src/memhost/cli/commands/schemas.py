"""Commands for schemas, and the graph of relations."""

import click

from memhost.cli.commands.common import KINDS, choice, limit, main, runs


@main.group()
def schema() -> None:
    """Check notes against their schemas, suggest a schema, or see how notes drift from one."""


@schema.command()
@click.argument("note_type", metavar="[TYPE]", required=False)
@click.option("--slug", help="One note instead.")
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
@runs("schemas.validate")
def validate() -> None:
    """Check the notes of a type, or all that have a schema. Exits with 1 if one fails."""


@schema.command()
@click.argument("note_type", metavar="TYPE")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    default=0.25,
    show_default=True,
    help="The share of the notes that makes a field optional.",
)
@click.option("--save", metavar="SLUG", help="Write it as a new schema record.")
@runs("schemas.infer")
def infer() -> None:
    """Suggest a schema from the notes of a type."""


@schema.command()
@click.argument("note_type", metavar="TYPE")
@runs("schemas.diff")
def diff() -> None:
    """Show the fields that are new, rarely used, or repeated otherwise than declared."""


@schema.command()
@click.option("--without-schema", is_flag=True, help="Only those that have none.")
@runs("schemas.types")
def types() -> None:
    """List the note types and their schemas."""


@main.command()
@click.argument("kind", type=choice(KINDS), metavar="KIND")
@click.argument("slug")
@click.option("--direction", type=choice(["out", "in", "both"]), default="both", show_default=True)
@click.option("--depth", type=click.IntRange(1, 5), default=1, show_default=True)
@click.option("--type", "relation_types", multiple=True, help="Follow only these relations.")
@limit(100)
@runs("schemas.links")
def links() -> None:
    """Show what a record links to, and what links to it."""
