"""Finding one's way before reading, and what reading has cost."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from memhost.types.base import Limit, Name, Page, Text, Value
from memhost.types.recall import Filters, Query, Search, SearchKind, SearchWarnings

Layer = Literal["episodic", "semantic", "procedural"]
Place = Annotated[str, Field(pattern=r"^-?[0-9]{1,13}\.[0-9]{1,30},-?[0-9]{1,18}$")]


class Entry(Value):
    workspace_id: str
    kind: SearchKind
    slug: str
    title: str
    at: AwareDatetime
    worker_id: str | None
    """Of an observation."""
    tokens: int
    """What reading all of it would cost."""


class Entries(SearchWarnings, Page[Entry]):
    pass


class TimelineRequest(Filters):
    around: Annotated[Text, Field(max_length=1000)] | None = None
    """An observation's id, or a record as `kind/slug`. It stands in the middle of the page."""
    newest_first: bool = False
    limit: Limit = 100
    cursor: Place | None = None


class IndexRequest(Search, Filters):
    query: Query = ""
    limit: Limit = 100
    cursor: Place | None = None
    """Only for this workspace's records without a query."""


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
