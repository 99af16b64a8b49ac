"""Keyword arguments that several of the client's methods share."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, TypedDict

from memhost.types.observations import ToolSummary
from memhost.types.recall import SearchKind


class WriteOptions(TypedDict, total=False):
    """Options for any change to a record."""

    expected_revision: int | None
    idempotency_key: str | None


class FilterOptions(TypedDict, total=False):
    kinds: Sequence[SearchKind] | None
    type: str | None
    tags: Sequence[str]
    metadata: Mapping[str, str | bool | float]
    worker_id: str | None
    session_id: str | None
    since: date | str | None
    until: date | str | None


class ScopeOptions(TypedDict, total=False):
    workspaces: Sequence[str]
    inherit: bool


class SearchOptions(FilterOptions, ScopeOptions):
    pass


class Interaction(TypedDict, total=False):
    tools: Sequence[ToolSummary | Mapping[str, Any]]
    author: str | None
    observed_at: date | str | None
    tickets: Sequence[str]
    idempotency_key: str | None


class Episode(TypedDict, total=False):
    ok: bool | None
    tags: Sequence[str]
    observed_at: date | str | None
    idempotency_key: str | None
