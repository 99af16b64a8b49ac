"""`WorkerContext`: all that a Worker's function is given."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, Unpack

from memhost.actors.supervisor import Restart, RestartPolicy
from memhost.client.tools.toolset import Toolset
from memhost.client.workspace_client import WorkspaceClient
from memhost.worker.filesystem import FilesystemAuthority
from memhost.worker.handle import Worker
from memhost.worker.inbox import Message
from memhost.worker.turns import Outbox, Turn, TurnDetails

WorkerFunction = Callable[..., Awaitable[Any]]


class SpawnOptions(TypedDict, total=False):
    worker_id: str
    """By default, the function's name and a number."""
    workspace_id: str | None
    """None for a Worker that only converses. A child has its parent's unless told otherwise."""
    permissions: Iterable[str]
    """By default observe, read and write, or as many of them as the parent has."""
    also_reads: Iterable[str]
    """Other workspaces, such as a parent, or prefixes. By default none, or its spawner's."""
    trusted: bool
    """If false, all that it and its children say or write is a proposal. By default true."""
    restart: Restart | Literal["permanent", "transient", "temporary"]
    """By default transient: started again only if it raises."""
    policy: RestartPolicy
    listed: bool
    """If false, it is not reported to its workspace, and reaches only its own process."""


@dataclass(frozen=True)
class WorkerServices:
    """The host's functions by which one Worker exchanges messages and spawns children."""

    send: Callable[[str, Any], Awaitable[None]]
    ask: Callable[[str, Any], Awaitable[Any]]
    receive: Callable[[], Awaitable[Message]]
    spawn: Callable[
        [WorkerFunction, tuple[Any, ...], FilesystemAuthority | None, SpawnOptions], Worker
    ]


@dataclass(frozen=True)
class WorkerContext:
    """A Worker's identity and capabilities. It exposes no path, URL or token."""

    runtime_id: str
    worker_id: str
    session_id: str
    """New at each restart."""
    workspace_id: str | None
    workspace_client: WorkspaceClient | None
    filesystem: FilesystemAuthority | None
    _outbox: Outbox = field(repr=False)
    _services: WorkerServices = field(repr=False)

    def turn(self, **details: Unpack[TurnDetails]) -> Turn:
        """Record a turn in an `async with` block. Raises `unauthenticated` after the Worker ends.

        The turn is sent even if the block raises or is cancelled. Leaving the block waits only for
        room in the outbox; `await turn.receipt()` waits for the store.
        """
        return self._outbox.begin(details)

    async def tools(self, *, person: str | None = None) -> Toolset:
        """Return the tools that this Worker may use, which are none without a workspace.

        With a `person`, they speak as that author, and reach nobody else's personal records.
        """
        client = self.workspace_client
        return await client.tools(person=person) if client else Toolset()

    async def send(self, worker_id: str, body: Any) -> None:
        """Put a message in another Worker's inbox, waiting only for room.

        It reaches any Worker that runs in this process, and a cancelled send delivers nothing.
        Otherwise it goes through the workspace, as redacted JSON, to that Worker of any Runtime,
        and a cancelled send delivers once or not at all. Raises `not_found` for an unknown or
        ended Worker, and `invalid_request` or `oversized_request` for a body that cannot go.
        """
        await self._services.send(worker_id, body)

    async def ask(self, worker_id: str, body: Any) -> Any:
        """Send a message, and return what the other Worker passes to `message.reply`.

        Raises like `send`, and `actor_crashed` if the Worker stops before it replies. Cancelling
        does not withdraw a message that is already in the inbox.
        """
        return await self._services.ask(worker_id, body)

    async def receive(self) -> Message:
        """Wait for the next message. Cancelling loses none."""
        return await self._services.receive()

    async def spawn(
        self,
        function: WorkerFunction,
        *args: Any,
        filesystem: FilesystemAuthority | None = None,
        **options: Unpack[SpawnOptions],
    ) -> Worker:
        """Start a child named `parent/child`, which is stopped when this Worker's function ends.

        Raises like `Host.spawn`, and `permission_denied` unless its workspace, permissions and
        filesystem lie within this Worker's own.
        """
        return self._services.spawn(function, args, filesystem, options)
