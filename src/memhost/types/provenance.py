"""Requests and replies of `why`, `undo` and `erase`."""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from memhost.types.base import Name, Text, Value, Write
from memhost.types.records import Kind, RecordHead, Source


class CitedSource(Source):
    run_id: str | None
    withdrawn_by: str | None
    """The undo run that withdrew it, if any."""


class HistoryStep(Value):
    revision: int
    at: AwareDatetime
    action: str
    deleted: bool
    worker_id: str | None
    run_id: str | None
    pruned: bool = False
    runtime_id: str | None = None
    author: str | None = None


class RelatedRecord(Value):
    kind: Kind
    slug: str
    text: str


class Why(Value):
    """Where a record came from: its sources, its revisions and what it replaced."""

    record: RecordHead
    text: str
    sources: list[CitedSource]
    """The latest hundred, oldest first; so are the revisions."""
    revisions: list[HistoryStep]
    replaced: list[RelatedRecord]
    replaced_by: RelatedRecord | None


class UndoRequest(Write):
    run_id: Name | None = None
    worker_id: Name | None = None
    runtime_id: Name | None = None
    """Needed when several Runtimes have a Worker of that id."""
    dry_run: bool = False

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if (self.run_id is None) == (self.worker_id is None):
            raise ValueError("give either `run_id` or `worker_id`")
        if self.runtime_id and self.run_id:
            raise ValueError("`runtime_id` goes with `worker_id`")
        return self


Outcome = Literal["archived", "reverted", "restored", "reopened", "replaced", "kept", "conflict"]


class Undone(Value):
    """What an undo did with one record."""

    kind: Kind
    slug: str
    outcome: Outcome
    """`kept`: others support, wrote or promoted it. `conflict`: it was changed since, or
    the text to go back to was pruned."""


class UndoReport(Value):
    run_id: str | None
    """The undo's own run. None if nothing was changed."""
    dry_run: bool
    items: list[Undone]
    sources_withdrawn: int
    backlog_dropped: int
    """The Worker's pending observations and staging entries."""
    reinstated: bool = False
    """Whether the undone run was itself an undo."""
    sources_restored: int = 0
    backlog_restored: int = 0


class EraseRequest(Value):
    """It needs no idempotency key, as it is safe to repeat."""

    text: Annotated[Text, Field(max_length=1000)] | None = None
    whole_words: bool = False
    """Whether to leave longer words that contain the text, as `Savannah` does `Anna`."""
    worker_id: Name | None = None
    session_id: Name | None = None
    person: Name | None = None
    """An author: their turns, the replies to them, their quotes and their personal records."""
    runtime_id: Name | None = None
    dry_run: bool = False

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        by_name = bool(self.worker_id or self.session_id)
        by_text = self.text is not None
        if by_text + by_name + bool(self.person) != 1 or (self.runtime_id and by_text):
            raise ValueError(
                "give either `text`, or `person`, or `worker_id` or `session_id` or both"
            )
        if self.whole_words and not by_text:
            raise ValueError("`whole_words` goes with `text`")
        return self


class EraseReport(Value):
    dry_run: bool
    counts: dict[str, int]
    records: list[str]
    """The affected records, by their names before the erase."""
    kept: list[str]
    """Records that others support, wrote, changed or promoted. They may hold a Worker's words."""
    verified: bool
    """Whether a search of the store afterwards found nothing."""
    remaining: list[str]
    """Where erased data remains, and what to do about it."""
    out_of_reach: list[str]
    matched: list[str] = Field(default_factory=list)
    """In a dry run, the hundred most frequent words in which the text was found."""
    copies: list[str] = Field(default_factory=list)
    """The affected promoted copies, each as `workspace: kind/slug`."""
