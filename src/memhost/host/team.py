"""Host the Workers that a configuration file declares, and follow changes to that file."""

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from memhost.actors.supervisor import RestartPolicy
from memhost.host.host import Host
from memhost.host.routing import expanded
from memhost.types.base import NAME_CHARACTERS
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import WORKER_PERMISSIONS
from memhost.types.settings import Config, WorkerSettings
from memhost.worker.context import WorkerContext, WorkerFunction
from memhost.worker.filesystem import FilesystemAuthority
from memhost.worker.handle import Worker


@dataclass(frozen=True)
class Declared:
    """One Worker, ready to be spawned. Two are equal if the file says the same of them."""

    settings: WorkerSettings
    function: WorkerFunction = field(compare=False)
    filesystem: FilesystemAuthority | None = field(compare=False)


def declared(host: Host, config: Config, folder: Path, workspace_id: str) -> dict[str, Declared]:
    """Return this Runtime's Workers by id. Raises `invalid_configuration`, naming the table."""
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    workers: dict[str, Declared] = {}
    for name, table in config.workers.items():
        settings = table.model_copy(
            update={"workspace": table.workspace or workspace_id, "count": None}
        )
        if settings.runtime not in (None, host.runtime_id_in(table.workspace or workspace_id)):
            continue
        ids = [name] if table.count is None else [f"{name}-{n + 1}" for n in range(table.count)]
        try:
            if taken := workers.keys() & ids:
                raise _invalid(f"another table has a Worker {min(taken)}")
            if len(max(ids, key=len, default="")) > NAME_CHARACTERS:
                raise _invalid(f"a Worker's id may have {NAME_CHARACTERS} characters")
            host.directory.resources.require_plain_names(name)
            one = Declared(settings, _function_of(settings), _filesystem_of(settings, folder))
        except MemhostError as error:
            raise _invalid(f"[workers.{name}]: {error.message}") from None
        workers |= dict.fromkeys(ids, one)
    return workers


def _invalid(message: str) -> MemhostError:
    return MemhostError(Code.INVALID_CONFIGURATION, message)


def _function_of(settings: WorkerSettings) -> WorkerFunction:
    target = settings.target
    try:
        function = pkgutil.resolve_name(target)
    except (Exception, SystemExit) as error:  # importing runs the user's code
        raise _invalid(f"cannot load {target}: {type(error).__name__}: {error}") from None
    is_async = inspect.iscoroutinefunction
    if not (is_async(function) or is_async(getattr(function, "__call__", None))):  # noqa: B004
        raise _invalid(f"{target} is not an async function")
    try:
        inspect.signature(function).bind(None, *settings.args, **settings.kwargs)
    except TypeError as error:
        raise _invalid(
            f"{target} cannot be called with a context, `args` and `kwargs`: {error}"
        ) from None

    async def run(ctx: WorkerContext, *args: object) -> object:
        try:
            return await function(ctx, *args, **settings.kwargs)
        except SystemExit as error:  # it would end every other Worker too
            raise RuntimeError(f"it called sys.exit({error.code!r})") from None

    return run


def _filesystem_of(settings: WorkerSettings, folder: Path) -> FilesystemAuthority | None:
    if not settings.filesystem:
        return None
    root = folder / expanded(settings.filesystem.root)
    return FilesystemAuthority(root, writable=settings.filesystem.writable)


class Team:
    def __init__(self, host: Host) -> None:
        self.workers: dict[str, Worker] = {}
        """In order of starting."""
        self._host = host
        self._declared: dict[str, Declared] = {}

    async def become(self, wanted: Mapping[str, Declared]) -> tuple[list[str], list[str]]:
        """Stop, last first, the Workers that differ, and start the rest. Return both lists."""
        stopped = [
            name for name in reversed(self.workers) if wanted.get(name) != self._declared[name]
        ]
        for worker_id in stopped:
            del self._declared[worker_id]
            await self.workers.pop(worker_id)._hosted.dismiss()
        started = [worker_id for worker_id in wanted if worker_id not in self.workers]
        for worker_id in started:
            await self._start(worker_id, wanted[worker_id])
        return stopped, started

    async def _start(self, worker_id: str, one: Declared) -> None:
        settings = one.settings
        worker = await self._host.spawn(
            one.function,
            *settings.args,
            filesystem=one.filesystem,
            worker_id=worker_id,
            workspace_id=settings.workspace,
            permissions=WORKER_PERMISSIONS
            if settings.permissions is None
            else settings.permissions,
            also_reads=settings.also_reads,
            trusted=settings.trusted,
            restart=settings.restart,
            policy=RestartPolicy(**dict(settings.policy)),
        )
        worker._hosted.stays_revivable = True
        self.workers[worker_id], self._declared[worker_id] = worker, one
