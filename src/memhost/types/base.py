"""The base of every value, and the field types that they share."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

WORKSPACE_ID = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
MAX_PAGE = 1000

_SURROGATE = re.compile("[\ud800-\udfff]")


class Value(BaseModel):
    """Immutable, and closed to unknown fields."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,  # a command pays only for the models that it uses
    )


def clean(text: str) -> str:
    """Replace NUL and lone surrogates, which stores and UTF-8 cannot hold, with U+FFFD."""
    if not text.isascii():
        text = _SURROGATE.sub("\ufffd", text)
    return text.replace("\0", "\ufffd")


def _clean_if_text(value: Any) -> Any:
    if not isinstance(value, str) or (value.isascii() and "\0" not in value):
        return value
    return clean(value)


def check_workspace_id(value: str) -> str:
    if not WORKSPACE_ID.fullmatch(value):
        raise ValueError(
            "a workspace id is 1 to 64 of a-z, 0-9, '-' and '_', and starts with a letter or digit"
        )
    return value


def as_names(names: Iterable[str]) -> tuple[str, ...]:
    """One string is one name, not its letters."""
    return (names,) if isinstance(names, str) else tuple(names)


def covers(patterns: Iterable[str], name: str) -> bool:
    """Whether one of them takes in a workspace, or all that another pattern does."""
    return any(name.startswith(one[:-1]) if one[-1] == "*" else name == one for one in patterns)


_Cleaned = BeforeValidator(_clean_if_text)

Text = Annotated[str, _Cleaned]
Name = Annotated[str, Field(min_length=1, max_length=200), _Cleaned]
WorkspaceId = Annotated[str, AfterValidator(check_workspace_id)]
WorkspacePattern = Annotated[str, Field(pattern=r"^(?:\*|[a-z0-9][a-z0-9_-]{0,63}\*?)$")]
"""A workspace id, or a prefix followed by `*`."""
Count = Annotated[int, Field(ge=0, lt=2**62)]
Limit = Annotated[int, Field(ge=1, le=MAX_PAGE)]

Item = TypeVar("Item")
FailFast = Annotated[Item, Field(fail_fast=True)]
"""A list whose first bad item is reported alone, so that a million cost no more."""


@dataclass(frozen=True)
class FreeTextMark:
    by_section: bool = False


FreeText = Annotated[Item, FreeTextMark()]
"""A request's field that holds users' words. A Runtime redacts it before sending it."""
SectionedText = Annotated[Item, FreeTextMark(by_section=True)]
"""Free text that may hold tickets, which are redacted a section at a time."""


@cache
def free_text_fields(request: type[Value]) -> dict[str, FreeTextMark]:
    """Return the fields of a request type that are marked as free text."""
    return {
        name: mark
        for name, field in request.model_fields.items()
        for mark in field.metadata
        if isinstance(mark, FreeTextMark)
    }


class Empty(Value):
    """A request or a reply with nothing to say."""


class Write(Value):
    """A request that changes something. A retry under the same key has no second effect."""

    idempotency_key: Name | None = None


class PageRequest(Value):
    limit: Limit = 100
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] | None = None


class Page(Value, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = None
