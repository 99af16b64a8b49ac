"""`open_host`, and the `Host` that it gives."""

import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing
from typing import Any, Unpack

from pydantic import ValidationError

from memhost.actors.supervisor import ChildSpec, Supervisor, open_supervisor
from memhost.client.workspace_client import WorkspaceClient
from memhost.host.configuration import (
    ConfigSource,
    StrPath,
    build_redactor,
    data_folder,
    load_config,
)
from memhost.host.couriers import Couriers
from memhost.host.local import LocalTransport
from memhost.host.workers import Workers
from memhost.model.diagnostics import Code, MemhostError, explain
from memhost.model.grants import Grant, Permission, parse_permissions
from memhost.pipeline.engines import Engines
from memhost.pipeline.rules import RULE_ENGINES
from memhost.store.data_folder import DataFolder
from memhost.store.sqlite import Clock
from memhost.store.threads import StoreThreads
from memhost.worker.context import SpawnOptions, WorkerFunction
from memhost.worker.filesystem import FilesystemAuthority
from memhost.worker.handle import Worker
from memhost.worker.turns import Recording
from memhost.workspace.backend import Backend
from memhost.workspace.directory import Directory


class Host:
    def __init__(
        self,
        backend: Backend,
        directory: Directory,
        services: Supervisor,
        workers: Supervisor,
        clock: Clock,
    ) -> None:
        self.config = config = backend.config
        self.runtime_id = config.host.runtime_id
        self.redactor = backend.redactor
        self.recording = Recording(
            config.limits, self.redactor, clock, config.host.delivery_seconds
        )
        self._directory = directory
        self._supervisor = workers
        couriers = Couriers(services, self.client, self.recording)
        self._workers = Workers(self.runtime_id, self._connect, couriers, self.recording)

    @property
    def open_workspaces(self) -> int:
        """How many workspaces have a running actor."""
        return len(self._directory)

    def client(
        self,
        workspace_id: str,
        *,
        permissions: Iterable[str] = Permission,
        worker_id: str | None = None,
    ) -> WorkspaceClient:
        """A client without a Worker. With a `worker_id`, it may report for that Worker alone."""
        transport = self._connect(workspace_id, parse_permissions(permissions), worker_id)
        return WorkspaceClient(workspace_id, transport)

    async def spawn(
        self,
        function: WorkerFunction,
        *args: Any,
        filesystem: FilesystemAuthority | StrPath | None = None,
        **options: Unpack[SpawnOptions],
    ) -> Worker:
        """Run `function(ctx, *args)` as a supervised Worker."""
        if filesystem is not None and not isinstance(filesystem, FilesystemAuthority):
            filesystem = FilesystemAuthority(filesystem)
        return self._workers.spawn(self._supervisor, None, function, args, filesystem, options)

    def _connect(
        self, workspace_id: str, permissions: frozenset[Permission], worker_id: str | None
    ) -> LocalTransport:
        try:
            grant = Grant(
                workspace_id=workspace_id,
                permissions=permissions,
                runtime_id=self.runtime_id,
                worker_id=worker_id,
            )
        except ValidationError as error:
            raise MemhostError(Code.INVALID_REQUEST, explain(error)) from None
        # Names are stored as they are, in the audit log and in history.
        if any(
            self.redactor.redact(name or "").count for name in (grant.runtime_id, grant.worker_id)
        ):
            message = "a Runtime's or Worker's id may hold no secret or host path"
            raise MemhostError(Code.INVALID_REQUEST, message)
        return LocalTransport(self._directory, grant)


@asynccontextmanager
async def open_host(
    data_dir: StrPath | None = None,
    *,
    config: ConfigSource = None,
    engines: Engines = RULE_ENGINES,
    clock: Clock = time.time,
) -> AsyncIterator[Host]:
    """Run a host on a data folder, under Trio or asyncio.

    Leaving the block stops the Workers, the last spawned first, and delivers their turns. Then each
    workspace commits what it admitted, and has `shutdown_seconds` to finish its pipeline.
    """
    settings, path = load_config(config), data_folder(data_dir)
    redactor, threads = build_redactor(settings, path), StoreThreads()
    with closing(DataFolder(path, clock)) as folder:
        backend = Backend(folder, threads, settings, redactor, engines)
        async with open_supervisor() as actors:
            actors.start(ChildSpec("store threads", threads.share_the_interpreter))
            with closing(Directory(backend, actors)) as directory:
                await directory.resume_some()
                async with open_supervisor() as workers:
                    workers.start(ChildSpec("backlog sweep", directory.keep_sweeping))
                    yield Host(backend, directory, actors, workers, clock)
