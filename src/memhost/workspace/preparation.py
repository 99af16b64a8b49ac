"""Check a large request's size, and do its work on text, in a thread before it enters the mailbox.

The operation's function is unchanged: it finds the results in its context, and computes any that
are missing. So a failure here is left for it to report, in the order of its own checks.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from memhost.notes.tickets import SectionRedactor
from memhost.redaction.redactor import Redactor
from memhost.service import idempotency
from memhost.service.context import OperationContext
from memhost.service.records import revisions
from memhost.text import request_size
from memhost.types.base import Value, Write, clean, free_text_fields
from memhost.types.diagnostics import MemhostError
from memhost.types.import_export import MAX_IMPORT_BATCH, ExportedRecord
from memhost.types.operations import Operation
from memhost.types.records import Kind, WriteRequest
from memhost.types.settings import Limits
from memhost.types.staging import Change


def free_texts(request: Value) -> Iterator[str]:
    for field, mark in free_text_fields(type(request)).items():
        if mark.use != "search":
            yield from map(clean, request_size.texts_in(getattr(request, field)))


def check_size(request: Value, limits: Limits, redactor: Redactor) -> None:
    """Apply a host's own limits. Without HTTP, a request may be as large as the fullest import."""
    fullest = request_size.SHRINKAGE * MAX_IMPORT_BATCH * limits.record_characters
    request_bytes = max(limits.request_bytes, fullest)
    request_size.check(request, request_bytes, limits.record_characters, redactor)


class Preparation:
    """The results for one request."""

    def __init__(self, limits: Limits, redactor: Redactor) -> None:
        self._limits = limits
        self._redactor = redactor.with_cache()
        self._records: dict[tuple[str, str, str], revisions.Prepared] = {}

    def compute(
        self,
        operation: Operation[Any, Any],
        request: Value,
        texts: Iterable[str],
        records: Sequence[WriteRequest | ExportedRecord | Change],
    ) -> None:
        """Redact the texts, and prepare the records' contents."""
        if isinstance(request, Write) and request.idempotency_key:
            idempotency.identity_of(operation, request, self._redactor)
        for one in records:
            if one.content is not None and len(one.content) <= self._limits.record_characters:
                self._prepare_record(one.kind, one.slug, one.content)
        for text in set(texts) - {one.content for one in records}:
            self._redactor.redact(text)

    def _prepare_record(self, kind: Kind, slug: str, content: str) -> None:
        redactor = SectionRedactor(self._redactor) if kind == "ticket" else self._redactor
        with suppress(MemhostError):
            prepared = revisions.prepare_text(redactor, kind, slug, content)
            self._records[kind, slug, content] = prepared

    def added_to(self, ctx: OperationContext) -> OperationContext:
        return replace(ctx, redactor=self._redactor, prepared=self._records)
