"""Pipeline administration: engine, token spend, staging, set-aside turns and tidy hints."""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from memhost.types.base import MAX_PAGE, Count, PageRequest, Value, Write
from memhost.types.records import Kind
from memhost.types.staging import StagingEntry

Engine = Literal["rules", "model"]


class Spend(Value):
    """Today's LLM usage, by the store's clock in UTC."""

    tokens: int
    """Includes the tokens reserved for running calls."""
    calls: int
    daily_tokens: int
    capped: bool


class ConfigureRequest(Write):
    engine: Engine | None = None
    daily_tokens: Count | Literal["default"] | None = None
    """`default` goes back to what the hosts' configuration says."""
    review: Annotated[bool | None, Field(exclude_if=lambda given: given is None)] = None
    """Whether all that is learned, or written without `maintain`, waits for approval."""


class Configured(Value):
    """A workspace's engine, daily token cap and review setting."""

    engine: Engine
    daily_tokens: int
    review: bool = False


class StagingRequest(PageRequest):
    invalid: bool | None = None
    """Only the invalid entries, or only the valid."""


class ListedEntry(Value):
    """A row of the staging list."""

    entry_id: int
    staged_at: AwareDatetime
    invalid: bool
    entry: StagingEntry | None
    """None if it does not parse as the current schema."""
    unparsed: str | None
    """The start of its text, if it does not parse."""
    reason: str | None = None
    """Why it is invalid."""


class DropRequest(Write):
    entry_ids: Annotated[list[Count], Field(max_length=MAX_PAGE)] = Field(default_factory=list)
    invalid: bool = False
    """Drop every invalid entry."""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not self.entry_ids and not self.invalid:
            raise ValueError("give `entry_ids`, or `invalid` for every invalid entry")
        return self


class Dropped(Value):
    dropped: int


class SetAside(Value):
    """An observation that extraction gave up on. `complaint` says why."""

    observation_id: str
    worker_id: str
    turn_id: str
    received_at: AwareDatetime
    complaint: str


class Hint(Value):
    """A record that tidying would archive, trim or merge, or that needs review."""

    kind: Kind
    slug: str
    revision: int
    reason: Literal["superseded", "outdated", "unused", "noisy", "similar_slug"]
    detail: str
    action: Literal["archive", "trim", "merge", "review"]
    """`review` is for a person: no engine removes a decision or a request that still holds."""
    other: str | None = None
    """The slug to merge it into, or the record that may have replaced it."""
    protected: str | None = None
    """Why no engine will act on it, if so."""
