"""Searches, the context for a task, the timeline and the index."""

from datetime import date, datetime, time, timedelta
from operator import not_
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BeforeValidator, Field

from memhost.types.base import (
    FailFast,
    ForPerson,
    FreeText,
    Limit,
    Moment,
    Name,
    Page,
    SearchText,
    Text,
    Value,
    WorkspacePattern,
)
from memhost.types.records import Kind, Source, Status

SearchKind = Kind | Literal["observation"]
TaskType = Literal["exploration", "implementation", "debugging", "review", "refactoring"]
ContextLayer = Literal["summary", "requests", "semantic", "procedural", "episodic", "recent"]
Query = Annotated[Text, Field(max_length=100_000)]
MAX_TOKEN_BUDGET = 1_000_000
MAX_GIVEN = 10_000


def _end_of_day(value: Any) -> Any:
    if isinstance(value, str) and len(value) == len("2026-03-01") and value.count("-") == 2:
        value = date.fromisoformat(value)
    if type(value) is date and value < date.max:
        return datetime.combine(value + timedelta(1), time())
    return value


class Filters(Value):
    """Conditions that must all hold. Only records have a type, tags or front matter."""

    kinds: FailFast[list[SearchKind]] | None = None
    type: FreeText[Name | None] = None
    tags: FreeText[Annotated[list[Name], Field(max_length=32)]] = Field(default_factory=list)
    metadata: FreeText[Annotated[dict[Name, Text | bool | int | float], Field(max_length=32)]] = (
        Field(default_factory=dict)
    )
    """Top-level front-matter values, ignoring case. A list matches by any of its items."""
    state: Name | None = None
    """A record's `state`, ignoring case. `archived` lists deleted records, which no query finds."""
    author: Name | None = None
    """Keeps their turns, and the records that they stated, wrote or own."""
    worker_id: Name | None = None
    session_id: Name | None = None
    since: Moment | None = None
    until: Annotated[Moment, BeforeValidator(_end_of_day)] | None = None
    """Before this time, or through this day."""


class Search(ForPerson):
    query: SearchText[Query]
    """Plain words, never a search syntax. Empty lists the newest."""
    workspaces: Annotated[list[WorkspacePattern], Field(max_length=256)] = Field(
        default_factory=list
    )
    """Other workspaces to search, by id or by a prefix such as `team-*`."""
    inherit: bool = True


class QueryRequest(Search, Filters):
    limit: Limit = 10
    complete: bool = False
    """Also find words that begin with the last one, in records and the latest 5,000 turns."""


class Marks(Value):
    """What a reader of a list must know before relying on a record or a turn."""

    state: str | None = None
    """A ticket's or objective's state, a note's own `status`, `archived`, or else `open`."""
    pinned: bool = False
    locked: bool = False
    trusted: bool = True
    """False for a turn of an untrusted source."""
    personal: bool = False
    author: str | None = None
    """Whose it is, if it is a personal record."""


class RecallItem(Value):
    workspace_id: str
    kind: SearchKind
    slug: str
    """For an observation, its id."""
    title: str
    at: AwareDatetime
    score: float


class Hit(Marks, RecallItem):
    """A record or turn that matches a search."""

    excerpt: str
    status: Status | None
    sources: list[Source]


class SearchWarnings(Value):
    left_out: list[str] = Field(default_factory=list)
    """Parent workspaces that were not searched."""
    warnings: list[str] = Field(default_factory=list)
    """Why the answer may be incomplete."""


class Hits(SearchWarnings, Page[Hit]):
    """The results of a search."""


class ContextRequest(Search):
    token_budget: Annotated[int, Field(ge=1, le=MAX_TOKEN_BUDGET)]
    task_type: TaskType | None = None
    top_k: Annotated[int, Field(ge=1, le=200)] = 20
    """The maximum number of matches in each layer."""
    given: Annotated[FailFast[list[Name]], Field(max_length=MAX_GIVEN)] | None = None
    """The `key`s of the items that this session has already received. With a list, even an empty
    one, the context leaves out those items and all filler."""
    explain: bool = False
    """Give each item's `why` and `tokens`. Such a preview does not count as reading them."""


class ContextItem(RecallItem):
    """A record or turn in a `MemoryContext`."""

    layer: ContextLayer
    """`recent` is for remarks, and for the latest statements, which need not match."""
    text: str
    key: str = ""
    """For `given`. It changes when the record's text does."""
    author: str | None = None
    """Who said it, if it is a personal record or a remark."""
    why: Annotated[str, Field(exclude_if=not_)] = ""
    """With `explain`: why it is in the context."""
    tokens: Annotated[int, Field(exclude_if=not_)] = 0

    @property
    def is_remark(self) -> bool:
        """Whether it is a remark. These reuse a kind and a layer that older clients can parse."""
        return (self.kind, self.layer) == ("observation", "recent")


class RetrievalStats(Value):
    candidates: dict[ContextLayer, int]
    included: dict[ContextLayer, int]
    shortened: int
    duplicates: int


class MemoryContext(SearchWarnings):
    """What memory holds for a task, packed into a token budget."""

    text: str
    """Ready for a prompt; empty when nothing is known or nothing fits."""
    estimated_tokens: int
    token_budget: int
    task_type: TaskType
    summary: ContextItem | None
    standing_requests: list[ContextItem]
    """Requests, and records that are pinned, personal or marked for every context."""
    applicable_patterns: list[ContextItem]
    """Decisions, lessons, knowledge, and the summaries of further workspaces."""
    suggested_skills: list[ContextItem]
    relevant_episodes: list[ContextItem]
    """Episodes and turns."""
    retrieval_stats: RetrievalStats
    remarks: list[ContextItem] = Field(default_factory=list)
    """Users' own sentences, which may have been one-offs."""
    unread: int = 0
    """The number of unread turns that the text mentions, or 0."""

    @property
    def items(self) -> list[ContextItem]:
        """Every item in the text."""
        lists = (self.standing_requests, self.applicable_patterns, self.suggested_skills)
        first = [self.summary] if self.summary else []
        rest = (*lists, self.remarks, self.relevant_episodes)
        return [*first, *(item for some in rest for item in some)]


class SuggestionsRequest(Search):
    limit: Annotated[int, Field(ge=1, le=100)] = 5


class Suggestion(RecallItem):
    """Advice for a task. `kind` and `slug` name the record behind it."""

    text: str


class Suggestions(SearchWarnings, Page[Suggestion]):
    """The suggestions for a task."""


_Cursor = Annotated[str, Field(pattern=r"^-?[0-9]{1,13}\.[0-9]{1,30},-?[0-9]{1,18}$")]


class Entry(Marks):
    """A short line of the timeline or the index, to browse before reading in full."""

    workspace_id: str
    kind: SearchKind
    slug: str
    title: str
    at: AwareDatetime
    worker_id: str | None
    """Set for an observation."""
    tokens: int
    """What reading all of it would cost."""


class Entries(SearchWarnings, Page[Entry]):
    """A page of the timeline or the index."""


class TimelineRequest(Filters, ForPerson):
    around: Annotated[Text, Field(max_length=1000)] | None = None
    """An observation's id, or a record as `kind/slug`. The page is centred on it."""
    newest_first: bool = False
    limit: Limit = 100
    cursor: _Cursor | None = None


class IndexRequest(Search, Filters):
    query: SearchText[Query] = ""
    limit: Limit = 100
    cursor: _Cursor | None = None
    """Only for this workspace's records without a query."""


class Names(Value):
    """What the filters `author`, `worker_id` and `state` can be given, up to 1,000 of each."""

    authors: list[str]
    worker_ids: list[str]
    statuses: list[str]
    """Those that notes have in their front matter."""


class ListedRemark(Value):
    """A user's own sentence that may be worth keeping."""

    source: Source
    score: float
    """From 0 to 1."""
