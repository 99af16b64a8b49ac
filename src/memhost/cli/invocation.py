"""Runs a command: opens its host from the shared options, and reports its result or error."""

import atexit
import gc
import logging
import os
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, fields
from functools import partial
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any

import click
import trio

from memhost.cli.output import echo_error, print_json
from memhost.client.paging import every
from memhost.client.workspace_client import WorkspaceClient
from memhost.host.configuration import load_config, with_paused_pipeline
from memhost.host.host import Host, open_host
from memhost.interop.hooks.target import Target
from memhost.types.base import Item, Page, check_workspace_id
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import Config

_INTERRUPTED = 130


@dataclass(frozen=True)
class Invocation(Target):
    """The shared options of one command, and the host and output that they select."""

    as_json: bool = False

    def host(
        self, *, paused: bool = False, short_lived: bool = True
    ) -> AbstractAsyncContextManager[Host]:
        """Open a local or remote host. With `paused`, it leaves the backlog untouched."""
        config = load_config(self.config)
        if paused:
            config = with_paused_pipeline(config)
        return self.open_host(config, short_lived=short_lived)

    def local_host(
        self, config: Config | None = None, *, short_lived: bool = True
    ) -> AbstractAsyncContextManager[Host]:
        """Open the store itself, even if `MEMHOST_URL` names a gateway."""
        store, settings = self.store, config or self.config
        return open_host(
            store.folder, database_url=store.database_url, config=settings, brief=short_lived
        )

    @asynccontextmanager
    async def client(
        self, *, worker_id: str | None = None, session_id: str | None = None, paused: bool = False
    ) -> AsyncIterator[WorkspaceClient]:
        async with self.host(paused=paused) as host:
            yield host.client(self.workspace, worker_id=worker_id, session_id=session_id)

    def for_project(self) -> "Invocation":
        """Return this for the agent's project, which gets a workspace if it has none."""
        from memhost.interop.setup.automatic import bind
        from memhost.interop.setup.bindings import with_defaults

        folder = Path(os.environ.get("CLAUDE_PROJECT_DIR", ""))
        try:
            bind(folder, self)
            return Invocation(**with_defaults(vars(self), folder, names_workspace=False))
        except OSError as error:
            raise MemhostError(Code.INVALID_CONFIGURATION, str(error)) from None

    def spelled(self, *words: str) -> str:
        """Return a command that does something in this same memory, to suggest it to the user."""
        workspace = self.workspace if self.workspace != "default" else None
        options = {"-w": workspace, "--data": self.data, "--url": self.url, "--config": self.config}
        given = [word for option in options.items() if option[1] for word in option]
        return f"`{shlex.join(['memhost', *words, *map(str, given)])}`"

    def report(self, reply: Any, render: Callable[[Any], None]) -> None:
        """Print the reply as JSON under --json, and with `render` otherwise."""
        if self.as_json:
            print_json(reply)
        else:
            render(reply)

    def report_list(self, items: list[Item], render: Callable[[list[Item]], None]) -> None:
        self.report(Page(items=items), lambda _: render(items))

    async def report_all(
        self,
        method: Callable[..., Awaitable[Page[Item]]],
        render: Callable[[list[Item]], None],
        **filters: Any,
    ) -> list[Item]:
        """Fetch every page of a client's listing method, print the items, and return them."""
        items = await every(method, **filters)
        self.report_list(items, render)
        return items


def run_in_trio(work: Callable[[], Awaitable[int | None]]) -> int | None:
    return trio.run(work, restrict_keyboard_interrupt_to_checkpoints=True)


def invoke(command: Callable[..., Any], arguments: dict[str, Any]) -> None:
    """Run a command, and exit with the status that it returns."""
    common = arguments.keys() & {option.name for option in fields(Invocation)}
    invocation = Invocation(**{name: arguments.pop(name) for name in common})
    try:
        check_workspace_id(arguments.get("workspace_id") or invocation.workspace)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--workspace") from None
    logging.basicConfig(format="memhost: %(message)s")
    atexit.register(gc.freeze)  # skips a slow garbage collection of all modules at exit
    try:
        work = partial(command, invocation, **arguments)
        status = run_in_trio(work) if iscoroutinefunction(command) else work()
    except* MemhostError as group:
        failure: Any = group
        while isinstance(failure, ExceptionGroup):
            failure = failure.exceptions[0]
        if invocation.as_json:
            print_json(failure.diagnostic)
        echo_error(str(failure))
        status = 1
    except* KeyboardInterrupt:
        echo_error("interrupted; all that was acknowledged is stored")
        status = _INTERRUPTED
    raise SystemExit(status or 0)
