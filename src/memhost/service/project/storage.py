"""Save and find project records of any kind."""

import math
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from memhost.notes.facets import facet
from memhost.notes.front_matter import Note
from memhost.redaction.fields import redacted_json, redaction_warnings
from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.paging import page
from memhost.service.records import revisions
from memhost.service.records.reader import SELECT, RecordReader, StoredRecord
from memhost.store.search import Sql, all_of
from memhost.store.transaction import Transaction, placeholders
from memhost.types.base import Item, Page, PageRequest, Value, clean
from memhost.types.project import Head, slug_of
from memhost.types.records import Kind

Request = TypeVar("Request", bound=Value)

_FREE_TEXT = {"title", "description", "text", "resolution", "note"}
_FREE_TEXT |= {"priority", "assignee", "tags", "metadata"}


def redacted(ctx: OperationContext, request: Request) -> tuple[Request, list[str]]:
    """Redact each field alone, before YAML quoting hides a secret or makes a false one."""
    counts: list[int] = []
    texts = {name: value for name, value in request if name in _FREE_TEXT}
    cleaned = request.model_copy(update=redacted_json(texts, ctx.redactor, counts))
    return cleaned, redaction_warnings(sum(counts))


def given(request: Value, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(request, name)) is not None}


def save(
    ctx: OperationContext, before: StoredRecord, content: str, action: str
) -> tuple[StoredRecord, list[str]]:
    # A ticket can be closed even if it is older than a strict schema, or the workspace is full.
    resolves = action == "ticket.move"
    record, warnings = revisions.save(
        ctx, before, content, action, lenient=resolves, past_quota=resolves
    )
    audit.record(ctx, action, subject=record.name)
    return record, warnings


def head(record: StoredRecord) -> dict[str, Any]:
    return {name: getattr(record, name) for name in Head.model_fields} | {"id": record.slug}


def ids_in(note: Note, key: str) -> list[str]:
    value = note.metadata.get(key)
    names = value if isinstance(value, list) else [value]
    return list(dict.fromkeys(slug_of(name) for name in names if name and isinstance(name, str)))


def as_json(value: Any) -> Any:
    """Convert a YAML value to JSON. Values that JSON lacks, such as dates, become text."""
    if isinstance(value, dict):
        return {clean(str(key)): as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if isinstance(value, int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return clean(str(value))


def having(key: str, *values: str) -> Sql:
    """Return a condition for records whose front matter has any of these values under `key`."""
    select = f"SELECT record_id FROM facets WHERE name = ? AND value IN ({placeholders(values)})"
    return Sql(f"id IN ({select})", [key, *(facet(key, value)[1] for value in values)])


def where_live(kind: Kind, conditions: Iterable[Sql]) -> Sql:
    # `|| ''` avoids the index on `kind`, which would scan a whole kind to find a few.
    return all_of([Sql("kind || '' = ? AND deleted = 0", [kind]), *conditions])


def find(tx: Transaction, kind: Kind, *conditions: Sql) -> list[StoredRecord]:
    where = where_live(kind, conditions)
    return RecordReader(tx).where(f"{where.text} ORDER BY id", *where.values)


def by_slugs(tx: Transaction, kind: Kind, slugs: Iterable[str]) -> list[StoredRecord]:
    """Return the live records among these slugs, in the order given."""
    names = [(kind, slug) for slug in slugs]
    found = RecordReader(tx).named(names)
    return [found[name] for name in names if name in found and not found[name].deleted]


def list_page(
    tx: Transaction,
    kind: Kind,
    conditions: Iterable[Sql],
    request: PageRequest,
    build: Callable[[StoredRecord], Item],
) -> Page[Item]:
    where = where_live(kind, conditions)
    select = f"{SELECT} WHERE {where.text}"
    return page(tx, request, lambda row: build(StoredRecord(*row)), select, *where.values)
