"""What a workspace holds, and how many tokens reading it has cost."""

from typing import Literal

from pydantic import AwareDatetime

from memhost.types.base import Limit, Name, Value
from memhost.types.recall import SearchKind

Layer = Literal["episodic", "semantic", "procedural"]


class ContentTotals(Value):
    """Deleted records and private turns are not counted."""

    layers: dict[Layer, int]
    total: int


class TokenUsage(Value):
    calls: int = 0
    discovery_tokens: int = 0
    """On queries, the index, the timeline and suggestions."""
    read_tokens: int = 0
    """On records and contexts."""
    saved_tokens: int = 0
    """Against reading everything once in each session."""


class SessionTokenUsage(TokenUsage):
    runtime_id: str
    worker_id: str | None
    session_id: str | None
    last_at: AwareDatetime


class StatsRequest(Value):
    session_id: Name | None = None
    limit: Limit = 20


class Stats(ContentTotals):
    kinds: dict[SearchKind, int]
    everything_tokens: int
    spending: TokenUsage
    sessions: list[SessionTokenUsage]
    """The latest first."""
