"""Search results and context."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from memhost.model.records import Kind, Source, Status
from memhost.model.values import FailFast, Limit, Text, Value

SearchKind = Kind | Literal["observation"]
TaskType = Literal["exploration", "implementation", "debugging", "review", "refactoring"]
Query = Annotated[Text, Field(max_length=100_000)]


class QueryRequest(Value):
    query: Query
    """Plain words, never a search syntax. Empty lists the newest."""
    kinds: FailFast[list[SearchKind]] | None = None
    limit: Limit = 10


class Hit(Value):
    kind: SearchKind
    slug: str
    """For an observation, its id."""
    title: str
    excerpt: str
    score: float
    status: Status | None
    at: AwareDatetime
    sources: list[Source]


class ContextRequest(Value):
    query: Query
    token_budget: Annotated[int, Field(ge=1, le=1_000_000)]
    task_type: TaskType | None = None


class MemoryContext(Value):
    text: str
    """Ready for a prompt; empty when nothing is known or nothing fits."""
    estimated_tokens: int
    token_budget: int
    task_type: TaskType | None
