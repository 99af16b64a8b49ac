"""The base class of every value, the field types that values share, and ids."""

import hashlib
import os
import random
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

WORKSPACE_ID = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
MAX_PAGE = 1000

_SURROGATE = re.compile("[\ud800-\udfff]")


class Value(BaseModel):
    """An immutable model that rejects unknown fields."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,  # a command pays only for the models that it uses
    )


def clean(text: str) -> str:
    """Replace NUL and lone surrogates, which stores and UTF-8 cannot hold, with U+FFFD."""
    try:
        text.encode()  # far quicker than a search for surrogates
    except UnicodeEncodeError:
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
    """Return the names as a tuple. A single string counts as one name."""
    return (names,) if isinstance(names, str) else tuple(names)


def covers(patterns: Iterable[str], name: str) -> bool:
    """Return whether any pattern matches a workspace id, or includes all of another pattern."""
    return any(name.startswith(one[:-1]) if one[-1] == "*" else name == one for one in patterns)


def _default_to_utc(at: datetime) -> datetime:
    return at if at.tzinfo else at.replace(tzinfo=UTC)


def _no_bare_digits(value: Any) -> Any:
    """`2026` and `20260301` would be taken for seconds since 1970."""
    if isinstance(value, str) and value.isdigit() and len(value) <= len("20260301"):
        raise ValueError("write a day as 2026-03-01, or a time in ISO 8601")
    return value


_Cleaned = BeforeValidator(_clean_if_text)

Text = Annotated[str, _Cleaned]
NAME_CHARACTERS = 200
Name = Annotated[str, Field(min_length=1, max_length=NAME_CHARACTERS), _Cleaned]
WorkspaceId = Annotated[str, AfterValidator(check_workspace_id)]
WorkspacePattern = Annotated[str, Field(pattern=r"^(?:\*|[a-z0-9][a-z0-9_-]{0,63}\*?)$")]
"""A workspace id, or a prefix followed by `*`."""
Count = Annotated[int, Field(ge=0, lt=2**62)]
Limit = Annotated[int, Field(ge=1, le=MAX_PAGE)]
Moment = Annotated[datetime, BeforeValidator(_no_bare_digits), AfterValidator(_default_to_utc)]


def _is_none(value: Any) -> bool:
    return value is None


# These are left out of JSON at their defaults, so that older versions can read what is stored.
Author = Annotated[Name | None, Field(exclude_if=_is_none)]
Trusted = Annotated[bool, Field(exclude_if=bool)]

Item = TypeVar("Item")
FailFast = Annotated[Item, Field(fail_fast=True)]
"""A list whose validation stops at the first bad item, so that a million cost no more."""


@dataclass(frozen=True)
class FreeTextMark:
    use: Literal["stored", "tickets", "search"]
    goes_into: Literal["body", "front_matter"] | None = None
    """The part of a record that must hold all of it. Text that cannot fit is refused first."""


FreeText = Annotated[Item, FreeTextMark("stored")]
"""A request's field that holds users' words. A Runtime redacts it before sending it."""
BodyText = Annotated[Item, FreeTextMark("stored", "body")]
"""Free text that a record must hold whole. In a list, each item goes into its own record."""
FrontMatter = Annotated[Item, FreeTextMark("stored", "front_matter")]
"""Free text, or a list or mapping of it, that goes into a record's front matter."""
SectionedText = Annotated[Item, FreeTextMark("tickets")]
"""Free text that may hold tickets, which are redacted a section at a time."""
SearchText = Annotated[Item, FreeTextMark("search")]
"""Free text to look for. A fragment can look like a host path, so only its secrets are hidden."""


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
    """A request or a reply without fields."""


class Write(Value):
    """A request that changes something. A retry under the same key has no second effect."""

    idempotency_key: Name | None = None


class ForPerson(Value):
    person: Name | None = None
    """An author. Other people's personal records, and the turns behind them, are left out."""


class PageRequest(Value):
    limit: Limit = 100
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] | None = None


class Page(Value, Generic[Item]):
    """Part of a list. Pass `next_cursor` as `cursor` to get the next part."""

    items: list[Item]
    next_cursor: str | None = None


# Not the shared generator, which a user may seed; nor the system's, which costs a system call.
_generator = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_generator.seed)


def new_id(prefix: str) -> str:
    """Return a unique id. It is not safe to use as a secret."""
    return f"{prefix}_{_generator.getrandbits(64):016x}"


def digest(*parts: str) -> bytes:
    """Return a 16-byte hash of the parts. They must be cleaned, as NUL separates them."""
    return hashlib.sha256("\0".join(parts).encode()).digest()[:16]
