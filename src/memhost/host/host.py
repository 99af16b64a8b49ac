"""`open_host`, and the `Host` that it yields."""

import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, ExitStack, aclosing, asynccontextmanager, closing
from typing import TYPE_CHECKING, Any, Unpack

from pydantic import ValidationError

from memhost.actors.supervisor import ChildSpec, Supervisor, open_supervisor
from memhost.client.workspace_client import WorkspaceClient
from memhost.engines.llm.client import LlmClient
from memhost.engines.protocols import Engines
from memhost.engines.rules import RULE_ENGINES
from memhost.host.backups import Backups
from memhost.host.configuration import (
    ConfigSource,
    StoreLocation,
    StrPath,
    build_redactor,
    load_config,
    require_extra,
)
from memhost.host.links import Links
from memhost.host.routing import Endpoint, choose, resolve_backends
from memhost.host.tokens import Tokens
from memhost.host.transport import Backend, ScopedTransport
from memhost.host.workers import BatcherPool, Workers
from memhost.store.executor import StoreExecutor
from memhost.store.protocol import Clock
from memhost.types.base import as_names, clean, new_id
from memhost.types.diagnostics import Code, MemhostError, explain
from memhost.types.grants import Caller, Grant, Permission, parse_permissions
from memhost.types.settings import EmbeddingSettings, ModelSettings
from memhost.worker.context import SpawnOptions, WorkerFunction
from memhost.worker.filesystem import FilesystemAuthority
from memhost.worker.handle import Worker
from memhost.worker.turns import TurnSettings
from memhost.workspace.handlers import HANDLERS
from memhost.workspace.hook_notes import HookNotes
from memhost.workspace.registry import ActorRegistry
from memhost.workspace.resources import HostResources

if TYPE_CHECKING:
    from memhost.embeddings.index import SemanticSearch
    from memhost.host.remote.backend import RemoteBackend


class Host:
    """Gives out clients and spawns Workers. `open_host` makes one."""

    def __init__(
        self,
        directory: ActorRegistry,
        backends: Mapping[str, Backend | None],
        runtime_ids: Mapping[str, str],
        services: Supervisor,
        reports: Supervisor,
        workers: Supervisor,
        clock: Clock,
    ) -> None:
        resources = directory.resources
        self.config = config = resources.config
        self.runtime_id = runtime_ids["*"]
        self._runtime_ids = runtime_ids
        self.tokens = Tokens(resources)
        self.backups = Backups(resources, self._as_owner)
        self.redactor = resources.redactor
        self.recording = TurnSettings(
            config.limits, self.redactor, clock, config.host.delivery_seconds
        )
        self.directory = directory
        """The workspaces in this host's own store."""
        self._backends = backends
        self._supervisor = workers
        remote = {pattern: getattr(one, "batcher", None) for pattern, one in backends.items()}
        batchers = BatcherPool(services, remote, self.client, config.limits)
        self._links = Links(
            reports, self._for_reports, config.host, self.redactor, is_silent=resources.short_lived
        )
        self._workers = Workers(
            self.runtime_id, self._connect, batchers, self._links, self.recording
        )

    @property
    def open_workspaces(self) -> int:
        """How many workspaces have a running actor."""
        return len(self.directory)

    def runtime_id_in(self, workspace_id: str) -> str:
        """Return this host's Runtime id in a workspace. In a remote one, it is the token's."""
        return choose(self._runtime_ids, workspace_id)

    def is_local(self, workspace_id: str) -> bool:
        """Return whether the workspace lives in this host's own store."""
        return choose(self._backends, workspace_id) is self.directory

    async def workspaces(self) -> list[str]:
        """List the workspaces in this host's own store. Can raise `store_unavailable`."""
        resources = self.directory.resources
        return await resources.run(resources.store.workspaces, "workspaces")

    def client(
        self,
        workspace_id: str,
        *,
        permissions: Iterable[str] = Permission,
        worker_id: str | None = None,
        session_id: str | None = None,
        also_reads: Iterable[str] | None = None,
        author: str | None = None,
        trusted: bool = True,
    ) -> WorkspaceClient:
        """Return a client without a Worker. With a `worker_id`, it reports for that Worker only.

        `also_reads` names other workspaces, or prefixes such as `team-*`. By default it is all of
        them, or none if the client is narrowed by `permissions` or `worker_id`. Its tools reach
        only those that are named, and ancestors. With an `author` it speaks and reads only as that
        person, and unless `trusted` it only proposes. Raises `invalid_request` for a bad name, and
        `no_workspace` if the workspace has no backend.
        """
        others = named = as_names(also_reads or ())
        if also_reads is None and permissions is Permission and worker_id is None:
            others = ("*",)
        allowed = parse_permissions(permissions)
        transport = self._connect(
            workspace_id, allowed, worker_id, others, session_id, trusted, author
        )
        if transport is None:
            raise _no_backend()
        return WorkspaceClient(workspace_id, transport, named)

    async def spawn(
        self,
        function: WorkerFunction,
        *args: Any,
        filesystem: FilesystemAuthority | StrPath | None = None,
        **options: Unpack[SpawnOptions],
    ) -> Worker:
        """Start `function(ctx, *args)` as a supervised Worker, and return at once.

        Raises `invalid_request` for a bad or running id, and `host_closed` during shutdown. The
        Worker belongs to the host, so cancelling the caller does not stop it.
        """
        if filesystem is not None and not isinstance(filesystem, FilesystemAuthority):
            filesystem = FilesystemAuthority(filesystem)
        return self._workers.spawn(self._supervisor, None, function, args, filesystem, options)

    def _connect(
        self,
        workspace_id: str,
        permissions: frozenset[Permission],
        worker_id: str | None,
        also_reads: tuple[str, ...],
        session_id: str | None,
        trusted: bool,
        author: str | None = None,
    ) -> ScopedTransport | None:
        grant = self._grant(workspace_id, permissions, worker_id, also_reads, trusted, author)
        if session_id is not None and not 0 < len(session_id := clean(session_id)) <= 200:
            raise MemhostError(Code.INVALID_REQUEST, "a session's id has 1 to 200 characters")
        self.directory.resources.require_plain_names(session_id)
        backend = choose(self._backends, workspace_id)
        require_plain = self.directory.resources.require_plain_names
        return (
            None if backend is None else ScopedTransport(backend, grant, session_id, require_plain)
        )

    def _for_reports(self, workspace_id: str) -> ScopedTransport:
        backend, caller = self._as_owner(workspace_id)
        return ScopedTransport(
            backend, caller.grant, None, self.directory.resources.require_plain_names
        )

    def _as_owner(self, workspace_id: str) -> tuple[Backend, Caller]:
        grant = self._grant(workspace_id, frozenset(Permission), None)
        if (backend := choose(self._backends, workspace_id)) is None:
            raise _no_backend()
        return backend, Caller(grant, new_id("req"))

    def _grant(
        self,
        workspace_id: str,
        permissions: frozenset[Permission],
        worker_id: str | None,
        also_reads: tuple[str, ...] = (),
        trusted: bool = True,
        author: str | None = None,
    ) -> Grant:
        try:
            grant = Grant(
                workspace_id=workspace_id,
                permissions=permissions,
                runtime_id=self.runtime_id_in(workspace_id),
                worker_id=worker_id,
                any_runtime=worker_id is None,
                reach=(workspace_id, *also_reads),
                trusted=trusted,
                author=author,
            )
        except ValidationError as error:
            raise MemhostError(Code.INVALID_REQUEST, explain(error)) from None
        self.directory.resources.require_plain_names(
            grant.runtime_id, grant.worker_id, grant.author
        )
        return grant


def _no_backend() -> MemhostError:
    return MemhostError(Code.NO_WORKSPACE, "the configuration gives this workspace no backend")


@asynccontextmanager
async def open_host(
    data_dir: StrPath | None = None,
    *,
    database_url: str | None = None,
    url: str | None = None,
    token: str | None = None,
    config: ConfigSource = None,
    engines: Engines = RULE_ENGINES,
    clock: Clock = time.time,
    brief: bool = False,
) -> AsyncIterator[Host]:
    """Run a host, under Trio or asyncio: on a data folder, on PostgreSQL, or as a Runtime.

    A Runtime reaches its workspaces through the gateway at `url`. PostgreSQL uses its own clock. A
    `brief` host, such as a command's, calls its LLM only in `pipeline.run`, and does not report its
    Workers. Unusable settings raise `invalid_configuration`.

    Leaving the block, even by cancellation, stops the Workers, the last spawned first, and delivers
    their turns. Then each workspace commits what it admitted, and has `shutdown_seconds` to finish
    its pipeline.
    """
    settings, location = load_config(config), StoreLocation.of(data_dir, database_url)
    has_store = bool(data_dir or database_url)
    routes = resolve_backends(settings, url, token, location.folder, has_store=has_store)
    endpoints = {route for route in routes.values() if isinstance(route, Endpoint)}
    redactor = build_redactor(settings, location.folder, location.database_url, endpoints)
    threads = StoreExecutor()
    async with AsyncExitStack() as stack:
        store = stack.enter_context(closing(location.open(clock, settings.store)))
        model = await _open_llm(stack, settings.model) if settings.model else None
        semantic_search = _open_semantic_search(stack, settings.embeddings, threads)
        notes = HookNotes(location.folder, location.database_url)
        resources = HostResources(
            store, notes, threads, settings, redactor, engines, model, brief, semantic_search
        )
        services = await stack.enter_async_context(open_supervisor())
        pause = settings.host.loop_pause_seconds
        services.start(ChildSpec("store threads", lambda: threads.prevent_gil_starvation(pause)))
        services.start(ChildSpec("read stats", resources.keep_saving_read_stats))
        if not brief:
            services.start(ChildSpec("reindexing", lambda: store.keep_reindexing(threads)))
        directory = ActorRegistry(
            resources, HANDLERS, services, lambda name: choose(routes, name) == "local"
        )
        stack.callback(directory.close)
        remotes = {e: await _open_remote(stack, e, services, resources) for e in endpoints}
        backends: dict[str, Backend | None] = {}
        runtime_ids = dict.fromkeys(routes, settings.host.runtime_id)
        for pattern, route in routes.items():
            if isinstance(route, Endpoint):
                backends[pattern] = remotes[route]
                runtime_ids[pattern] = remotes[route].runtime_id or settings.host.runtime_id
            else:
                backends[pattern] = directory if route == "local" else None

        # The reports outlast the Workers, so that their ends are recorded.
        reports = await stack.enter_async_context(open_supervisor())
        after_workers = stack.enter_context(ExitStack())
        workers = await stack.enter_async_context(open_supervisor())
        if "local" in routes.values():
            await directory.resume_some()
            workers.start(ChildSpec("backlog sweep", directory.keep_sweeping))
        for remote in remotes.values():
            stack.callback(remote.start_shutdown)
        host = Host(directory, backends, runtime_ids, services, reports, workers, clock)
        after_workers.callback(host._links.close)
        yield host


async def _open_llm(stack: AsyncExitStack, settings: ModelSettings) -> LlmClient:
    from memhost.engines.llm.providers import open_chat  # imports httpx, which is slow

    return LlmClient(await stack.enter_async_context(aclosing(open_chat(settings))), settings)


def _open_semantic_search(
    stack: AsyncExitStack, settings: EmbeddingSettings | None, threads: StoreExecutor
) -> "SemanticSearch | None":
    if settings is None:
        return None
    local = ["onnxruntime", "tokenizers", "huggingface_hub"] if settings.provider == "onnx" else []
    require_extra("embeddings", "the [embeddings] section", "numpy", *local)
    from memhost.embeddings.index import SemanticSearch

    semantic_search = SemanticSearch(settings, threads)
    stack.push_async_callback(semantic_search.aclose)
    return semantic_search


async def _open_remote(
    stack: AsyncExitStack, endpoint: Endpoint, services: Supervisor, resources: HostResources
) -> "RemoteBackend":
    # httpx is slow to import, and an embedded host never needs it.
    from memhost.host.remote.backend import RemoteBackend
    from memhost.host.remote.http import HttpClient

    http = await stack.enter_async_context(aclosing(HttpClient(endpoint, resources.config.remote)))
    backend = RemoteBackend(http, services, resources.config, resources.redactor)
    stack.push_async_callback(backend.leases.drain, max(1, resources.config.host.shutdown_seconds))
    await backend.fetch_identity()
    return backend
