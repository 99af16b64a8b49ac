"""The places where an operation can run. Each is one kind of row in `handlers.py`.

A row is generic in its operation's request and reply, so mypy checks that its function fits.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Generic

from memhost.service.context import OperationContext
from memhost.service.idempotency import perform
from memhost.service.search.multi_workspace import MultiWorkspaceSearch
from memhost.service.search.scope import ReadScope
from memhost.text.request_size import SMALL_CHARACTERS, is_longer
from memhost.types.grants import Caller
from memhost.types.operations import Operation, Reply, Request
from memhost.workspace.actor import WorkspaceActor
from memhost.workspace.committer import Job
from memhost.workspace.preparation import Preparation, free_texts
from memhost.workspace.reads import SearchRequest
from memhost.workspace.registry import ActorRegistry
from memhost.workspace.resources import HostResources


@dataclass(frozen=True)
class OnSnapshot(Generic[Request, Reply]):
    """A read of the caller's workspace. It runs in a thread and starts no actor."""

    operation: Operation[Request, Reply]
    function: Callable[[OperationContext, Request], Reply]

    async def serve(self, registry: ActorRegistry, caller: Caller, request: Request) -> Reply:
        return await registry.resources.read(
            caller, lambda ctx: self.function(ctx, request), slow=self.operation.slow
        )


@dataclass(frozen=True)
class InReadScope(Generic[Request, Reply]):
    """A read that may open any workspace that the caller can read. It counts in `recall.stats`."""

    operation: Operation[Request, Reply]
    function: Callable[[ReadScope, Request], Reply]

    async def serve(self, registry: ActorRegistry, caller: Caller, request: Request) -> Reply:
        return await registry.reads.read(
            caller, lambda scope: self.function(scope, request), slow=self.operation.slow
        )


@dataclass(frozen=True)
class AsSearch(Generic[SearchRequest, Reply]):
    """Like `InReadScope`, after the query has been embedded if the host has embeddings."""

    operation: Operation[SearchRequest, Reply]
    function: Callable[[MultiWorkspaceSearch, SearchRequest], Reply]

    async def serve(self, registry: ActorRegistry, caller: Caller, request: SearchRequest) -> Reply:
        return await registry.reads.search(caller, self.function, request)


@dataclass(frozen=True)
class InTransaction(Generic[Request, Reply]):
    """A write. It passes the actor's mailbox, and is undone alone if it fails."""

    operation: Operation[Request, Reply]
    function: Callable[[OperationContext, Request], Reply]
    _: KW_ONLY
    creates: bool = True
    """Whether it creates the workspace if there is none."""
    frees_lease: bool = False
    adds_work: bool = False
    """Whether it can leave work for any stage of the pipeline."""
    stages: bool = False
    """Whether it adds staging entries, which should be consolidated before the reply."""
    texts: Callable[[Request], Iterable[str]] = free_texts
    """The texts that the function redacts. In a long request, that is done before the mailbox."""
    records: Callable[[Request], Sequence[Any]] = lambda _: ()
    """The parts that hold a record's whole content, which is likewise linted and parsed."""

    async def serve(self, registry: ActorRegistry, caller: Caller, request: Request) -> Reply:
        resources, prepared = registry.resources, None
        if is_longer(request, SMALL_CHARACTERS):
            prepared = Preparation(resources.config.limits, resources.redactor)
            parts = (self.texts(request), self.records(request))
            work = partial(prepared.compute, self.operation, request, *parts)
            await resources.in_thread(work, caller, slow=True)

        def write(ctx: OperationContext) -> Reply:
            ctx = prepared.added_to(ctx) if prepared else ctx
            return perform(ctx, self.operation, self.function, request)

        job = Job(caller, write, self.operation.name, self.creates, self.frees_lease)
        with registry.actor(caller.grant.workspace_id) as actor:
            reply = await actor.committer.submit(job)
            actor.pipeline.texts_changed()
            if self.adds_work:
                actor.pipeline.look_for_work()
            if self.stages:
                await actor.pipeline.entries_arrived()
            return reply


@dataclass(frozen=True)
class InActor(Generic[Request, Reply]):
    """A coroutine that uses the workspace's actor, which stays open meanwhile."""

    operation: Operation[Request, Reply]
    function: Callable[[WorkspaceActor, Caller, Request], Awaitable[Reply]]

    async def serve(self, registry: ActorRegistry, caller: Caller, request: Request) -> Reply:
        with registry.actor(caller.grant.workspace_id) as actor:
            return await self.function(actor, caller, request)


@dataclass(frozen=True)
class InThread(Generic[Request, Reply]):
    """Long work with transactions of its own. It runs beside the actor, like another process."""

    operation: Operation[Request, Reply]
    function: Callable[[HostResources, Caller, Request], Reply]

    async def serve(self, registry: ActorRegistry, caller: Caller, request: Request) -> Reply:
        resources = registry.resources
        return await resources.run(
            lambda: self.function(resources, caller, request), caller.correlation_id
        )


@dataclass(frozen=True)
class InSteps(Generic[Request, Reply]):
    """A coroutine that combines the other kinds, such as a read and then a write."""

    operation: Operation[Request, Reply]
    function: Callable[[ActorRegistry, Caller, Request], Awaitable[Reply]]

    async def serve(self, registry: ActorRegistry, caller: Caller, request: Request) -> Reply:
        return await self.function(registry, caller, request)
