"""Parses and sends each call of a client, and defines the options that its methods share."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, Protocol, TypedDict

from memhost.text.echo import EchoFilter
from memhost.types import operations as op
from memhost.types.base import ForPerson
from memhost.types.observations import ToolSummary
from memhost.types.recall import Entries, Hits, MemoryContext, SearchKind, Suggestions
from memhost.types.records import Record


class Transport(Protocol):
    """Has one way to send, so that every feature of the client works on every transport."""

    async def send(
        self, operation: op.Operation[op.Request, op.Reply], request: op.Request
    ) -> op.Reply:
        """Perform the operation under the transport's own grant, or raise `MemhostError`."""

    def for_author(self, author: str) -> "Transport":
        """Return a transport whose grant is also bound to the author, or raise `MemhostError`."""


class PersonTransport:
    """Acts as one person, but still recalls teammates' turns, which a bound caller is not shown."""

    def __init__(self, transport: Transport, person: str) -> None:
        self._unbound, self._bound, self._person = transport, transport.for_author(person), person

    def for_author(self, author: str) -> Transport:
        return self._bound.for_author(author)

    async def send(
        self, operation: op.Operation[op.Request, op.Reply], request: op.Request
    ) -> op.Reply:
        if isinstance(request, ForPerson) and not operation.writes:
            named = request.model_copy(update={"person": self._person})
            return await self._unbound.send(operation, named)
        return await self._bound.send(operation, request)


class BaseClient:
    def __init__(
        self, workspace_id: str, transport: Transport, also_reads: tuple[str, ...] = ()
    ) -> None:
        self.workspace_id = workspace_id
        self.recalled = EchoFilter()
        """Recently fetched text, which is left out of turns so that it is not learned again."""
        self._transport = transport
        self._tools_also_read = also_reads

    def __repr__(self) -> str:
        return f"WorkspaceClient({self.workspace_id!r})"

    async def call(self, operation: str, /, **fields: Any) -> Any:
        """Perform any operation by name. An unknown name raises `not_found`."""
        return await self._send(op.find_operation(operation), **fields)

    async def _send(
        self, operation: op.Operation[op.Request, op.Reply], /, **fields: Any
    ) -> op.Reply:
        reply = await self._transport.send(operation, operation.parse(fields))
        if isinstance(reply, MemoryContext):
            self.recalled.note(reply.text)
        elif isinstance(reply, Record) and not operation.writes:
            self.recalled.note(reply.content)
        elif isinstance(reply, Hits):
            self.recalled.note("\n".join(hit.excerpt for hit in reply.items))
        elif isinstance(reply, Suggestions):
            self.recalled.note("\n".join(one.text for one in reply.items))
        elif isinstance(reply, Entries):
            self.recalled.note("\n".join(entry.title for entry in reply.items))
        return reply


class WriteOptions(TypedDict, total=False):
    """Options for any change to a record."""

    expected_revision: int | None
    idempotency_key: str | None


class FilterOptions(TypedDict, total=False):
    kinds: Sequence[SearchKind] | None
    type: str | None
    tags: Sequence[str]
    metadata: Mapping[str, str | bool | float]
    state: str | None
    author: str | None
    worker_id: str | None
    session_id: str | None
    since: date | str | None
    until: date | str | None


class AuditFilters(TypedDict, total=False):
    status: str | None
    worker_id: str | None
    state: str | None
    author: str | None


class ScopeOptions(TypedDict, total=False):
    workspaces: Sequence[str]
    inherit: bool
    person: str | None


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
