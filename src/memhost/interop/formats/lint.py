"""`memhost lint`: applies the same rules to a workspace's records and to files."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from memhost.interop.formats.detect import MemoryRoot
from memhost.notes.front_matter import Note, parse_note
from memhost.notes.lint import lint
from memhost.notes.picoschema import parse_schema
from memhost.notes.slugs import clusters
from memhost.notes.validation import Schemas, validate
from memhost.types.base import Text, Value
from memhost.types.diagnostics import MemhostError
from memhost.types.import_export import ExportedRecord

Severity = Literal["error", "warning"]
Name = tuple[str, str]

_DESCRIPTION_CHARACTERS = 1024
_LONG_BODY = 1500
_MANY_SOURCES = 10
_NUMBERED = ("episode", "ticket", "objective")
_SLUGS_NAMED = 6
_YOI_SOURCED_KINDS = ("decision", "request", "knowledge")


class Finding(Value):
    place: Text
    """A file, or a record as `kind/slug`."""
    severity: Severity
    message: Text


class Report(Value):
    checked: Text
    records: int
    errors: int
    warnings: int
    findings: list[Finding]


class _Item(NamedTuple):
    place: str
    record: ExportedRecord
    note: Note
    needs_sources: bool
    """Whether records of its kind should have sources."""


def lint_records(workspace_id: str, records: Sequence[ExportedRecord]) -> Report:
    items = [
        _Item(f"{r.kind}/{r.slug}", r, parse_note(r.content), r.kind in ("decision", "request"))
        for r in records
    ]
    return _report(workspace_id, items, [], set())


def lint_roots(roots: Sequence[MemoryRoot]) -> Report:
    items, findings, faulty = [], [], set[str]()
    for root in roots:
        for file in root.read():
            place, errors = str(file.path), [*filter(None, [file.problem]), *file.errors]
            findings += [Finding(place=place, severity="error", message=text) for text in errors]
            findings += [Finding(place=place, severity="warning", message=w) for w in file.warnings]
            faulty |= {place} if file.errors else set()
            needs_sources = root.format == "yoi" and file.kind in _YOI_SOURCED_KINDS
            items += [_Item(place, r, parse_note(r.content), needs_sources) for r in file.records]
    return _report(", ".join(str(root.path) for root in roots), items, findings, faulty)


def _report(checked: str, items: list[_Item], findings: list[Finding], faulty: set[str]) -> Report:
    schemas = Schemas.among({p.record.slug: p.note for p in items if p.record.kind == "schema"})
    successors: dict[Name, Name | None] = {
        (p.record.kind, p.record.slug): _successor(p) for p in items
    }
    cyclic, slugs = _in_cycles(successors), defaultdict[str, dict[str, str]](dict)
    for one in items:
        found = [*_record_findings(one, one.place in faulty), *_schema_findings(one, schemas)]
        name = (one.record.kind, one.record.slug)
        if successor := successors[name]:
            if successor == name or name in cyclic:
                fault = "names the record itself" if successor == name else "leads in a cycle"
                found.append(("error", f"`replaced_by` {fault}"))
            elif successor not in successors:
                found.append(("error", f"`replaced_by` names no {successor[0]} {successor[1]}"))
        findings += [Finding(place=one.place, severity=s, message=text) for s, text in found]
        slugs[one.record.kind][one.record.slug] = one.place
    for kind in slugs.keys() - _NUMBERED:
        for group in clusters(slugs[kind]):
            names = ", ".join(group[:_SLUGS_NAMED]) + ", …" * (len(group) > _SLUGS_NAMED)
            message = f"{len(group):,} slugs are within two edits of one another: {names}"
            findings.append(
                Finding(place=slugs[kind][group[0]], severity="warning", message=message)
            )
    errors = sum(finding.severity == "error" for finding in findings)
    return Report(
        checked=checked,
        records=len(items),
        errors=errors,
        warnings=len(findings) - errors,
        findings=sorted(findings, key=lambda finding: (finding.place, finding.severity)),
    )


def _successor(one: _Item) -> Name | None:
    kind, _, slug = (one.note.text("replaced_by") or "").rpartition(":")
    return (kind or one.record.kind, slug) if slug else None


def _in_cycles(successors: Mapping[Name, Name | None]) -> set[Name]:
    cyclic, visited = set[Name](), set[Name]()
    for start in successors:
        path, name = list[Name](), start
        while name not in visited:
            visited.add(name)
            path.append(name)
            name = successors.get(name) or ("", "")
        cyclic.update(path[path.index(name) :] if name in path else ())
    return cyclic


def _record_findings(one: _Item, has_errors: bool) -> Iterator[tuple[Severity, str]]:
    record, note = one.record, one.note
    try:
        lint(record.kind, record.slug, record.content)
    except MemhostError as error:
        if not has_errors:  # otherwise its format's own rules have reported it
            yield "error", error.message
    invoked = (note.text("model_invokation") or "").lower() == "true"
    if invoked and len(note.text("description") or "") > _DESCRIPTION_CHARACTERS:
        yield (
            "error",
            f"`model_invokation` allows a description of {_DESCRIPTION_CHARACTERS} characters",
        )
    if one.needs_sources and len(note.body) >= _LONG_BODY and len(record.sources) <= 1:
        yield "warning", f"{len(note.body):,} characters rest on at most one source"
    if len(record.sources) > _MANY_SOURCES:
        yield "warning", f"it has more than {_MANY_SOURCES} sources"


def _schema_findings(one: _Item, schemas: Schemas) -> Iterator[tuple[Severity, str]]:
    try:
        if one.record.kind == "schema":
            parse_schema(one.note)
        elif schema := schemas.for_note(one.note, one.record.kind):
            result = validate(one.note, schema)
            yield from (("error", f"{schema.entity}: {text}") for text in result.errors)
            yield from (("warning", f"{schema.entity}: {text}") for text in result.warnings)
    except MemhostError as error:
        yield "error", error.message
