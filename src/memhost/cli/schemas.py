"""`memhost schema ...` and `memhost links`."""

from collections.abc import Sequence
from typing import Any

from memhost.cli.invocation import Invocation
from memhost.cli.terminal import counted, say, table, warn
from memhost.client.paging import every
from memhost.types.base import Page
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import Kind
from memhost.types.schemas import (
    Drift,
    Frequency,
    Inference,
    Linked,
    Links,
    NoteType,
    ValidatedNote,
)

_FREQUENCY = ["field", "source", "notes", "share", "repeats"]


async def validate(run: Invocation, note_type: str | None, slug: str | None, strict: bool) -> int:
    async with run.client() as client:
        notes = await every(client.validate, note_type=note_type, slug=slug)
    run.report(Page(items=notes), _print_validation)
    return any(note.errors or (strict and note.warnings) for note in notes)


def _print_validation(page: Page[ValidatedNote]) -> None:
    notes = [note for note in page.items if note.schema_entity or note.errors]
    if not notes:
        cause = "No schema applies" if page.items else "No notes to check"
        say(f"{cause}. `memhost schema types` lists the types and their schemas.")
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
    say(f"\n{counted(len(notes), 'note')}: {failed:,} failed, {warned:,} with warnings")


async def infer(run: Invocation, note_type: str, threshold: float, save: str | None) -> None:
    async with run.client() as client:
        inferred = await client.infer_schema(note_type, threshold=threshold)
        if save is not None:
            if inferred.content is None:
                raise MemhostError(Code.NOT_FOUND, "no field is common enough to make a schema of")
            saved = await client.write("schema", save, inferred.content, expected_revision=0)
            warn(saved.warnings)
    run.report(inferred, _print_inference)


def _print_inference(inferred: Inference) -> None:
    say(f"{counted(inferred.notes_analyzed, 'note')} of type {inferred.note_type}")
    bands = {name: band for band in ("required", "optional") for name in getattr(inferred, band)}
    rows = [
        (*_frequency(one), bands.get(one.name, "excluded"), one.samples[0][:60])
        for one in inferred.frequencies
    ]
    if rows:
        table([*_FREQUENCY, "suggested", "sample"], rows)
    if inferred.content:
        say(f"\n{inferred.content.rstrip()}")


def _frequency(one: Frequency) -> Sequence[object]:
    return one.name, one.source, one.count, f"{one.share:.0%}", "yes" if one.is_array else "no"


async def diff(run: Invocation, note_type: str) -> None:
    async with run.client() as client:
        run.report(await client.diff_schema(note_type), _print_drift)


def _print_drift(drift: Drift) -> None:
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
    if rows:
        table(["change", *_FREQUENCY], rows)
    else:
        say(f"No drift from {drift.schema_entity} in {counted(drift.notes_analyzed, 'note')}.")


async def types(run: Invocation, without_schema: bool) -> None:
    async with run.client() as client:
        found = await every(client.note_types, without_schema=without_schema)
    run.report(Page(items=found), _print_types)


def _print_types(page: Page[NoteType]) -> None:
    if not page.items:
        say("No such note types.")
        return
    ordered = sorted(page.items, key=lambda one: (-one.notes, one.note_type))
    table(
        ["type", "notes", "schema"], [(t.note_type, t.notes, t.schema_slug or "-") for t in ordered]
    )


async def links(run: Invocation, kind: Kind, slug: str, **options: Any) -> None:
    async with run.client() as client:
        run.report(await client.links(kind, slug, **options), _print_links)


def _print_links(found: Links) -> None:
    def name(record: Linked | None) -> str | None:
        return f"{record.kind}/{record.slug}" if record else None

    if not found.items:
        say("No links.")
        return
    rows = [
        (one.depth, name(one.source), one.type, name(one.resolved) or f"[[{one.target}]] (missing)")
        for one in found.items
    ]
    table(["depth", "from", "relation", "to"], rows)
    if found.truncated:
        warn(["there are more; raise --limit, or narrow it with --type or --direction"])
