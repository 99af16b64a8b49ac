"""Refuse a request that is too large, before it is redacted, parsed or queued.

Redaction can shorten text, so these bounds are loose, and the exact limits apply later. Private
blocks, private keys and binary data are quick to find, and do not count. What is still too long is
redacted whole only if a few samples of it shrink enough, as those of a list of paths do.
"""

from collections.abc import Iterator
from typing import Any

from memhost.redaction.redactor import Redactor, without_bulk
from memhost.types.base import Value, clean, free_text_fields
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import FRONT_MATTER_CHARACTERS

SMALL_CHARACTERS = 8192
"""A request of this size costs little wherever it is handled."""
SHRINKAGE = 2
"""Text may be this many times a limit, in case redaction makes it fit."""
_MAX_BULK = 64 * 1024**2
_SHORTEST_BULK = 256
_MOST_SHRINKAGE = 10
_SAMPLES, _SAMPLE_CHARACTERS = 8, 1000


def texts_in(value: Any) -> Iterator[str]:
    """Yield every text and key within a value, and an empty text for each thing of another type."""
    pending = [value]
    while pending:
        item = pending.pop()
        yield item if isinstance(item, str) else ""
        if isinstance(item, Value):
            pending += (getattr(item, name) for name in item.model_fields_set)
        elif isinstance(item, dict):
            pending += (*item, *item.values())
        elif isinstance(item, list | tuple):
            pending += item


def is_longer(value: Any, limit: int) -> bool:
    """Return whether a value has over `limit` characters, counting one more for each part."""
    size = 0
    for text in texts_in(value):
        size += len(text) + 1
        if size > limit:
            return True
    return False


def cannot_fit(value: Any, limit: int, redactor: Redactor) -> bool:
    """Return whether a value would be longer than `limit` even after redaction."""
    if not is_longer(value, limit):
        return False
    rests, size, bulk = [], 0, 0
    for text in texts_in(value):
        if bulk + len(text) > limit + _MAX_BULK:
            return True
        rest = clean(text) if len(text) < _SHORTEST_BULK else without_bulk(clean(text))
        rests.append(rest)
        size, bulk = size + len(rest) + 1, bulk + len(text) - len(rest)
        if size > _MOST_SHRINKAGE * limit or len(rests) > limit:
            return True
    if size <= limit:
        return False
    whole = "\n".join(rests)
    return _estimated_size(whole, redactor) > limit or len(redactor.redact(whole).text) > limit


def _estimated_size(text: str, redactor: Redactor) -> float:
    """Estimate a text's length after redaction, from evenly spaced samples."""
    step = max(len(text) // _SAMPLES, _SAMPLE_CHARACTERS)
    samples = [text[at : at + _SAMPLE_CHARACTERS] for at in range(0, len(text), step)]
    left = sum(len(redactor.redact(sample).text) for sample in samples)
    return len(text) * left / sum(map(len, samples))


def check(
    request: Value, request_bytes: int, record_characters: int | None, redactor: Redactor
) -> None:
    """Raise the error that the request would get later. None is an unknown limit."""
    if cannot_fit(request, request_bytes, redactor):
        raise MemhostError(Code.OVERSIZED_REQUEST, f"a request may have {request_bytes} bytes")
    for name, mark in free_text_fields(type(request)).items():
        value = getattr(request, name)
        if mark.goes_into == "front_matter":
            _check_field(name, [value], FRONT_MATTER_CHARACTERS, "front matter", redactor)
        elif mark.goes_into == "body" and record_characters:
            texts = value if isinstance(value, list) else [value]
            _check_field(name, texts, record_characters, "a record", redactor)


def _check_field(name: str, values: list[Any], limit: int, place: str, redactor: Redactor) -> None:
    if any(cannot_fit(value, SHRINKAGE * limit, redactor) for value in values):
        message = f"{place} has at most {limit} characters; shorten `{name}`, or split it"
        raise MemhostError(Code.LINT_FAILED, message)
