"""What every command has in common: its options, its host, and how it fails."""

import atexit
import gc
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import click
import trio

from memhost.cli import terminal
from memhost.client.workspace_client import WorkspaceClient
from memhost.host.configuration import load_config
from memhost.host.host import Host, open_host
from memhost.host.store_location import StoreLocation
from memhost.types.base import check_workspace_id
from memhost.types.diagnostics import MemhostError
from memhost.types.settings import Config

_INTERRUPTED = 130


@dataclass(frozen=True)
class Invocation:
    as_json: bool
    data: str | None
    config: str | None
    database_url: str | None = field(repr=False)
    workspace: str = "default"
    url: str | None = None
    token: str | None = field(default=None, repr=False)

    def host(self, *, paused: bool = False) -> AbstractAsyncContextManager[Host]:
        """`paused` is for a command that should leave the backlog as it finds it."""
        config = load_config(self.config)
        if paused:
            pipeline = config.pipeline.model_copy(update={"paused": True})
            config = config.model_copy(update={"pipeline": pipeline})
        return open_host(
            self.data,
            database_url=self.database_url,
            url=self.url,
            token=self.token,
            config=config,
            brief=True,
        )

    def local_host(
        self, config: Config | None = None, *, brief: bool = True
    ) -> AbstractAsyncContextManager[Host]:
        """For what only the store's owner can do, whatever `MEMHOST_URL` says."""
        store = StoreLocation.of(self.data, self.database_url)
        return open_host(
            store.folder, database_url=store.database_url, config=config or self.config, brief=brief
        )

    @asynccontextmanager
    async def client(
        self, *, worker_id: str | None = None, session_id: str | None = None
    ) -> AsyncIterator[WorkspaceClient]:
        async with self.host() as host:
            yield host.client(self.workspace, worker_id=worker_id, session_id=session_id)

    def report(self, reply: Any, render: Callable[[Any], None]) -> None:
        (terminal.print_json if self.as_json else render)(reply)


def invoke(command: Callable[..., Awaitable[int | None]], arguments: dict[str, Any]) -> None:
    """Run a command, and exit with the status that it returns."""
    common = arguments.keys() & {option.name for option in fields(Invocation)}
    invocation = Invocation(**{name: arguments.pop(name) for name in common})
    try:
        check_workspace_id(arguments.get("target") or invocation.workspace)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--workspace") from None
    logging.basicConfig(format="memhost: %(message)s")
    atexit.register(gc.freeze)  # or the interpreter searches every module for garbage as it ends
    try:
        status = trio.run(
            partial(command, invocation, **arguments),
            restrict_keyboard_interrupt_to_checkpoints=True,
        )
    except* MemhostError as group:
        failure: Any = group
        while isinstance(failure, ExceptionGroup):
            failure = failure.exceptions[0]
        if invocation.as_json:
            terminal.print_json(failure.diagnostic)
        terminal.complain(str(failure))
        status = 1
    except* KeyboardInterrupt:
        terminal.complain("interrupted; all that was acknowledged is stored")
        status = _INTERRUPTED
    raise SystemExit(status or 0)
