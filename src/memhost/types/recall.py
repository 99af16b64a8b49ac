"""Searching, and the context for a task."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field

from memhost.types.base import FailFast, FreeText, Limit, Name, Page, Text, Value, WorkspacePattern
from memhost.types.records import Kind, Source, Status

SearchKind = Kind | Literal["observation"]
TaskType = Literal["exploration", "implementation", "debugging", "review", "refactoring"]
ContextLayer = Literal["summary", "requests", "semantic", "procedural", "episodic", "recent"]
Query = Annotated[Text, Field(max_length=100_000)]
MOST_TOKENS = 1_000_000
MAX_GIVEN = 10_000


def _utc_unless_said(at: datetime) -> datetime:
    return at if at.tzinfo else at.replace(tzinfo=UTC)


def _end_of_a_day(value: Any) -> Any:
    if isinstance(value, str) and len(value) == len("2026-03-01") and value.count("-") == 2:
        value = date.fromisoformat(value)
    if type(value) is date and value < date.max:
        return datetime.combine(value + timedelta(1), time())
    return value


def _no_bare_digits(value: Any) -> Any:
    """`2026` and `20260301` would be taken for seconds since 1970."""
    if isinstance(value, str) and value.isdigit() and len(value) <= len("20260301"):
        raise ValueError("write a day as 2026-03-01, or a time in ISO 8601")
    return value


Moment = Annotated[datetime, BeforeValidator(_no_bare_digits), AfterValidator(_utc_unless_said)]


class Filters(Value):
    """All must hold. Only records have a type, tags or front matter."""

    kinds: FailFast[list[SearchKind]] | None = None
    type: FreeText[Name | None] = None
    tags: FreeText[Annotated[list[Name], Field(max_length=32)]] = Field(default_factory=list)
    metadata: FreeText[Annotated[dict[Name, Text | bool | int | float], Field(max_length=32)]] = (
        Field(default_factory=dict)
    )
    """Top-level front-matter values, letter case aside. A list matches by any of its items."""
    worker_id: Name | None = None
    session_id: Name | None = None
    since: Moment | None = None
    until: Annotated[Moment, BeforeValidator(_end_of_a_day)] | None = None
    """Before this time, or through this day."""


class Search(Value):
    query: FreeText[Query]
    """Plain words, never a search syntax. Empty lists the newest."""
    workspaces: Annotated[list[WorkspacePattern], Field(max_length=256)] = Field(
        default_factory=list
    )
    """Others to search as well, by id or by a prefix such as `team-*`."""
    inherit: bool = True


class QueryRequest(Search, Filters):
    limit: Limit = 10


class RecallItem(Value):
    workspace_id: str
    kind: SearchKind
    slug: str
    """For an observation, its id."""
    title: str
    at: AwareDatetime
    score: float


class Hit(RecallItem):
    excerpt: str
    status: Status | None
    sources: list[Source]


class SearchWarnings(Value):
    left_out: list[str] = Field(default_factory=list)
    """Parents that were not searched."""
    warnings: list[str] = Field(default_factory=list)
    """Why the answer may be incomplete."""


class Hits(SearchWarnings, Page[Hit]):
    pass


class ContextRequest(Search):
    token_budget: Annotated[int, Field(ge=1, le=MOST_TOKENS)]
    task_type: TaskType | None = None
    top_k: Annotated[int, Field(ge=1, le=200)] = 20
    """The most matches of each layer."""
    given: Annotated[FailFast[list[Name]], Field(max_length=MAX_GIVEN)] | None = None
    """The `key`s of the items that this session has had. With a list, even an empty one, the
    context holds nothing of those, and nothing that merely fills it."""


class ContextItem(RecallItem):
    layer: ContextLayer
    """`recent` is for remarks, and for the latest statements, which need not match."""
    text: str
    key: str = ""
    """For `given`. It changes when the record's text does."""

    @property
    def is_remark(self) -> bool:
        return (self.kind, self.layer) == ("observation", "recent")


class RetrievalStats(Value):
    candidates: dict[ContextLayer, int]
    included: dict[ContextLayer, int]
    shortened: int
    duplicates: int


class MemoryContext(SearchWarnings):
    text: str
    """Ready for a prompt; empty when nothing is known or nothing fits."""
    estimated_tokens: int
    token_budget: int
    task_type: TaskType
    summary: ContextItem | None
    standing_requests: list[ContextItem]
    """And the knowledge that asks to be in every context."""
    applicable_patterns: list[ContextItem]
    """Decisions, lessons, knowledge, and the summaries of further workspaces."""
    suggested_skills: list[ContextItem]
    relevant_episodes: list[ContextItem]
    """Episodes and turns."""
    retrieval_stats: RetrievalStats
    remarks: list[ContextItem] = Field(default_factory=list)
    """Users' own sentences, which may have been one-offs."""
    unread: int = 0
    """How many turns the text says that no model has read, if it says so."""

    @property
    def items(self) -> list[ContextItem]:
        """All that the text holds."""
        lists = (self.standing_requests, self.applicable_patterns, self.suggested_skills)
        first = [self.summary] if self.summary else []
        rest = (*lists, self.remarks, self.relevant_episodes)
        return [*first, *(item for some in rest for item in some)]


class SuggestionsRequest(Search):
    limit: Annotated[int, Field(ge=1, le=100)] = 5


class Suggestion(RecallItem):
    """Its names are those of the record behind it."""

    text: str


class Suggestions(SearchWarnings, Page[Suggestion]):
    pass
