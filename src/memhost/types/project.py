"""Tickets, objectives, workflows and workspace metadata, and the requests about them."""

import unicodedata
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, Field, JsonValue, model_validator

from memhost.types.base import (
    BodyText,
    Count,
    FailFast,
    FreeText,
    FrontMatter,
    Name,
    PageRequest,
    Text,
    Value,
    Write,
)

TicketState = Literal["planning", "ready", "queued", "inprogress", "done", "closed"]

MOVES: dict[str, tuple[TicketState, ...]] = {
    "planning": ("ready", "closed"),
    "ready": ("queued", "planning", "closed"),
    "queued": ("inprogress", "planning", "closed"),
    "inprogress": ("done", "closed"),
    "done": ("closed",),
    "closed": (),
}
"""The allowed moves from each state. Giving up a claim, or sending back a done ticket with a
reason, also leads to `queued`."""

METADATA_SLUG = "workspace"
"""The document whose front matter is the workspace's metadata."""


def slug_of(name: str) -> str:
    return unicodedata.normalize("NFC", name.lower())


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


Id = Annotated[Name, AfterValidator(slug_of)]
Ids = Annotated[FailFast[tuple[Id, ...]], Field(max_length=1000)]
Tags = Annotated[FailFast[tuple[Name, ...]], Field(max_length=20)]
Words = Annotated[Text, AfterValidator(_not_blank)]
Title = Annotated[Words, Field(max_length=300)]
Label = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]
ClaimSeconds = Annotated[float, Field(gt=0, le=7 * 86_400)]
Metadata = dict[str, JsonValue]


class Holder(Value):
    """Who has a ticket's claim."""

    runtime_id: str
    worker_id: str | None
    expires_at: AwareDatetime


class TicketEvent(Value):
    kind: str
    author: str | None
    at: AwareDatetime | None
    attributes: dict[str, str]
    """Its other attributes, such as `from` and `to`."""
    text: str


class TicketRelation(Value):
    """`source` depends on, blocks or is otherwise related to `target`."""

    source: str
    kind: str
    target: str
    note: str | None


class Head(Value):
    id: str
    """Its record's slug."""
    title: str
    revision: int
    created_at: AwareDatetime
    updated_at: AwareDatetime


class TicketHead(Head):
    """A ticket without its text and thread."""

    state: str
    """A `TicketState`, unless the ticket was imported with another."""
    priority: str | None
    assignee: str | None
    tags: list[str]
    holder: Holder | None


class Ticket(TicketHead):
    """A ticket with its description, comments and relations."""

    description: str
    metadata: Metadata
    thread: list[TicketEvent]
    resolution: str | None
    relations: list[TicketRelation]
    """Its own relations, then those from other tickets to it."""
    blocked_by: list[str]
    objectives: list[str]
    warnings: list[str]


class TicketClaim(Value):
    """An exclusive, expiring claim on a ticket. Only its holder is told `claim_id`."""

    claim_id: str
    expires_at: AwareDatetime
    ticket: Ticket


class NextClaim(Value):
    claim: TicketClaim | None


class Named(Value):
    id: Id


class NamedWrite(Named, Write):
    """A write to the project record with this id."""


class Revising(NamedWrite):
    expected_revision: Count | None = None


class TicketFields(Value):
    priority: FreeText[Name | None] = None
    assignee: FreeText[Name | None] = None
    tags: FrontMatter[FailFast[list[Name]] | None] = None
    metadata: FrontMatter[Metadata | None] = None
    """Further front-matter keys, replaced whole; null removes one."""


class CreateTicket(TicketFields, Write):
    title: FreeText[Title]
    description: BodyText[Text] = ""
    state: Literal["planning", "ready", "queued"] = "planning"
    id: Id | None = None


class EditTicket(TicketFields, Revising):
    title: FreeText[Title | None] = None
    description: BodyText[Text | None] = None
    claim_id: Name | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        fields = ["title", "description", *TicketFields.model_fields]
        if all(getattr(self, name) in (None, {}) for name in fields):
            raise ValueError(f"an edit needs one of: {', '.join(fields)}")
        return self


class ListTickets(PageRequest):
    states: FailFast[list[TicketState]] | None = None
    priority: FreeText[Name | None] = None
    assignee: FreeText[Name | None] = None
    tags: FreeText[Tags] = ()
    objective: Id | None = None
    claimed: bool | None = None


class Comment(NamedWrite):
    text: BodyText[Words]
    kind: Literal["comment", "plan", "decision", "implementation_report", "review"] = "comment"


class Move(Revising):
    state: TicketState
    text: BodyText[Text] = ""
    resolution: BodyText[Words | None] = None
    claim_id: Name | None = None

    @model_validator(mode="after")
    def _resolves_only_at_the_end(self) -> Self:
        if self.resolution and self.state not in ("done", "closed"):
            raise ValueError("a `resolution` goes with the state `done` or `closed`")
        return self


class Relate(NamedWrite):
    kind: Label
    target: Id
    note: FreeText[Annotated[Text, Field(max_length=1000)] | None] = None
    remove: bool = False


class ClaimTicket(NamedWrite):
    ttl_seconds: ClaimSeconds = 300


class ClaimNext(Write):
    ttl_seconds: ClaimSeconds = 300
    tags: FreeText[Tags] = ()
    objective: Id | None = None


class RenewClaim(NamedWrite):
    claim_id: Name | None = None
    ttl_seconds: ClaimSeconds | None = None
    """By default, as long as before."""


class ReleaseClaim(NamedWrite):
    claim_id: Name | None = None
    text: BodyText[Text] = ""


class Mentions(Named, PageRequest):
    """Asks for the observations that mention a ticket."""


class ObjectiveHead(Head):
    """An objective without its description."""

    state: str
    linked_tickets: list[str]


class Objective(ObjectiveHead):
    """A goal that groups tickets."""

    description: str
    tickets: list[TicketHead]
    """The linked tickets that exist."""
    warnings: list[str]


class WriteObjective(Revising):
    """Creates or updates an objective. Fields that are left out keep their values."""

    title: FreeText[Title | None] = None
    description: BodyText[Text | None] = None
    state: Label | None = None
    link: Ids = ()
    unlink: Ids = ()


class ListObjectives(PageRequest):
    state: Label | None = None


class WorkflowHead(Head):
    """A workflow without its text."""

    description: str
    model_invokation: bool
    """Whether a model may start it. Spelled as in a `.yoi` tree."""
    user_invocable: bool
    requires: list[str]


class Workflow(WorkflowHead):
    """A named procedure for agents to follow."""

    text: str
    warnings: list[str]


class WriteWorkflow(Revising):
    """Creates or updates a workflow. Fields that are left out keep their values."""

    description: FreeText[Annotated[Words, Field(max_length=1024)] | None] = None
    text: BodyText[Text | None] = None
    model_invokation: bool | None = None
    user_invocable: bool | None = None
    requires: Ids | None = None


class WorkspaceMetadata(Value):
    workspace_id: str
    metadata: Metadata
    revision: int
    """0 until some is set."""
    warnings: list[str]


class SetMetadata(Write):
    metadata: FrontMatter[Annotated[Metadata, Field(min_length=1)]]
    """Top-level keys to replace whole; null removes one."""
    expected_revision: Count | None = None
