"""`memhost schema` and `memhost links`: check notes, and follow their relations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from memhost.cli.options import RECORD, async_command, choice, limit
from memhost.cli.output import echo, plural, table, warn
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.types import schemas
    from memhost.types.records import Kind


_FREQUENCY = ["field", "source", "notes", "share", "repeats"]


@main.group()
def schema() -> None:
    """Check notes against their schemas, suggest a schema, or see how notes drift from one."""


@schema.command()
@click.argument("note_type", metavar="[TYPE]", required=False)
@click.option("--slug", help="One note instead.")
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
@async_command()
async def validate(cmd: Invocation, note_type: str | None, slug: str | None, strict: bool) -> int:
    """Check the notes of a type, or all that have a schema. Exits with 1 if one fails."""
    async with cmd.client() as client:
        notes = await cmd.report_all(
            client.validate, _print_validation, note_type=note_type, slug=slug
        )
    return any(note.errors or (strict and note.warnings) for note in notes)


def _print_validation(checked: Sequence[schemas.ValidatedNote]) -> None:
    notes = [note for note in checked if note.schema_entity or note.errors]
    if not notes:
        cause = "No schema applies" if checked else "No notes to check"
        echo(f"{cause}. `memhost schema types` lists the types and their schemas.")
        return
    rows = [
        (
            f"{note.kind}/{note.slug}",
            note.schema_entity or "-",
            "failed" if note.errors else "warning" if note.warnings else "ok",
            "; ".join(note.errors + note.warnings),
        )
        for note in notes
    ]
    table(["note", "schema", "result", "findings"], rows)
    failed, warned = sum(not n.passed for n in notes), sum(bool(n.warnings) for n in notes)
    echo(f"\n{plural(len(notes), 'note')}: {failed:,} failed, {warned:,} with warnings")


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
@async_command()
async def infer(cmd: Invocation, note_type: str, threshold: float, save: str | None) -> None:
    """Suggest a schema from the notes of a type."""
    from memhost.types.diagnostics import Code, MemhostError

    async with cmd.client() as client:
        inferred = await client.infer_schema(note_type, threshold=threshold)
        if save is not None:
            if inferred.content is None:
                raise MemhostError(Code.NOT_FOUND, "no field is common enough to make a schema of")
            saved = await client.write("schema", save, inferred.content, expected_revision=0)
            warn(saved.warnings)
    cmd.report(inferred, _print_inference)


def _print_inference(inferred: schemas.Inference) -> None:
    echo(f"{plural(inferred.notes_analyzed, 'note')} of type {inferred.note_type}")
    bands = {name: band for band in ("required", "optional") for name in getattr(inferred, band)}
    rows = [
        (*_frequency(one), bands.get(one.name, "excluded"), one.samples[0][:60])
        for one in inferred.frequencies
    ]
    if rows:
        table([*_FREQUENCY, "suggested", "sample"], rows)
    if inferred.content:
        echo(f"\n{inferred.content.rstrip()}")


def _frequency(one: schemas.Frequency) -> Sequence[object]:
    return one.name, one.source, one.count, f"{one.share:.0%}", "yes" if one.is_array else "no"


@schema.command()
@click.argument("note_type", metavar="TYPE")
@async_command()
async def diff(cmd: Invocation, note_type: str) -> None:
    """Show the fields that are new, rarely used, or not repeated as declared."""
    async with cmd.client() as client:
        cmd.report(await client.diff_schema(note_type), _print_drift)


def _print_drift(drift: schemas.Drift) -> None:
    changes = {
        "new": drift.new_fields,
        "rarely used": drift.dropped_fields,
        "cardinality": drift.cardinality_changes,
    }
    rows = [
        (change, *_frequency(one))
        for change, names in changes.items()
        for one in drift.frequencies
        if one.name in names
    ]
    no_drift = f"No drift from {drift.schema_entity} in {plural(drift.notes_analyzed, 'note')}."
    table(["change", *_FREQUENCY], rows, if_empty=no_drift)


@schema.command()
@click.option("--without-schema", is_flag=True, help="Only the types that have no schema.")
@async_command()
async def types(cmd: Invocation, without_schema: bool) -> None:
    """List the note types and their schemas."""
    async with cmd.client() as client:
        await cmd.report_all(client.note_types, _print_types, without_schema=without_schema)


def _print_types(found: Sequence[schemas.NoteType]) -> None:
    ordered = sorted(found, key=lambda one: (-one.notes, one.note_type))
    rows = [(one.note_type, one.notes, one.schema_slug or "-") for one in ordered]
    table(["type", "notes", "schema"], rows, if_empty="No such note types.")


@main.command()
@RECORD
@click.option("--direction", type=choice(["out", "in", "both"]), default="both", show_default=True)
@click.option("--depth", type=click.IntRange(1, 5), default=1, show_default=True)
@click.option("--type", "relation_types", multiple=True, help="Follow only these relations.")
@limit(100)
@async_command()
async def links(cmd: Invocation, kind: Kind, slug: str, **options: Any) -> None:
    """Show what a record links to, and what links to it."""
    async with cmd.client() as client:
        cmd.report(await client.links(kind, slug, **options), _print_links)


def _print_links(found: schemas.Links) -> None:
    def name(record: schemas.Linked | None) -> str | None:
        return f"{record.kind}/{record.slug}" if record else None

    if not found.items:
        echo("No links.")
        return
    rows = [
        (one.depth, name(one.source), one.type, name(one.resolved) or f"[[{one.target}]] (missing)")
        for one in found.items
    ]
    table(["depth", "from", "relation", "to"], rows)
    if found.truncated:
        warn(["there are more; raise --limit, or narrow it with --type or --direction"])
