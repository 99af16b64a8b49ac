"""The process of `memhost run`: its host, its gateway if any, and its signals."""

import os
import signal
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import trio

from memhost.cli import output
from memhost.cli.invocation import Invocation
from memhost.host.configuration import load_config
from memhost.host.host import Host
from memhost.host.routing import expanded
from memhost.host.team import Declared, Team, declared
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import Config

_SIGHUP = getattr(signal, "SIGHUP", None)  # Windows has none


@dataclass
class Service:
    cmd: Invocation
    bind: str | None
    runtime_id: str | None
    until_done: bool
    _stopping: trio.Event = field(default_factory=trio.Event)
    _changing: trio.Lock = field(default_factory=trio.Lock)

    async def run(self) -> int:
        """Return the exit status."""
        config = self._load()
        if not config.workers:
            message = "give --config a file with a [workers.NAME] table for each Worker"
            raise MemhostError(Code.INVALID_CONFIGURATION, message)
        with trio.open_signal_receiver(
            *filter(None, [signal.SIGTERM, signal.SIGINT, _SIGHUP])
        ) as signals:
            async with self._open_host(config) as host, trio.open_nursery() as gateway:
                wanted, serving = self._declared(host, config), trio.Event()
                if not wanted:
                    raise self._nothing_here(host)
                try:
                    url = await self._serve(host, gateway, serving) if self.bind else None
                    return await self._host_team(host, wanted, url, signals)
                finally:
                    serving.set()

    def _load(self) -> Config:
        config = load_config(self.cmd.config)
        given = {"host": {"runtime_id": self.runtime_id}, "gateway": {"bind": self.bind}}
        for section, values in given.items():
            if all(values.values()):
                changed = getattr(config, section).model_copy(update=values)
                config = config.model_copy(update={section: changed})
        return config

    def _open_host(self, config: Config) -> AbstractAsyncContextManager[Host]:
        if self.bind and self.cmd.url:
            raise MemhostError(
                Code.INVALID_CONFIGURATION, "--bind serves a store, so it takes no --url"
            )
        opening = self.cmd.local_host if self.bind else self.cmd.open_host
        return opening(config, short_lived=False)

    def _declared(self, host: Host, config: Config) -> dict[str, Declared]:
        file = expanded(self.cmd.config or os.environ["MEMHOST_CONFIG"])
        try:
            return declared(host, config, Path(file).absolute().parent, self.cmd.workspace)
        except MemhostError as error:  # an import's error may hold anything
            raise MemhostError(error.code, host.redactor.without_secrets(error.message)) from None

    def _nothing_here(self, host: Host) -> MemhostError:
        message = (
            f"no Worker is declared for the Runtime {host.runtime_id}; "
            "check --runtime, or the token and that its gateway is up"
        )
        return MemhostError(Code.INVALID_CONFIGURATION, message)

    async def _serve(self, host: Host, nursery: trio.Nursery, stopping: trio.Event) -> str:
        from memhost.gateway.app import serve
        from memhost.gateway.process_setup import set_up_process

        set_up_process()
        url: str = await nursery.start(serve, host, stopping)
        return url

    async def _host_team(
        self, host: Host, wanted: dict[str, Declared], url: str | None, signals: AsyncIterator[int]
    ) -> int:
        team = Team(host)
        await team.become(wanted)
        if self.cmd.as_json:
            output.print_json({"workers": list(wanted), "url": url}, compact=True)
        else:
            serving = f", and serving on {url}" if url else ""
            output.echo(f"memhost is running {output.plural(len(wanted), 'Worker')}{serving}")
        async with trio.open_nursery() as tasks:
            tasks.start_soon(self._obey, signals, host, team)
            if self.until_done:
                tasks.start_soon(self._stop_when_done, team)
            await self._stopping.wait()
            async with self._changing:
                tasks.cancel_scope.cancel()
        failed = [
            worker._hosted.child.error for worker in team.workers.values() if not worker.running
        ]
        await team.become({})
        return int(self.until_done and any(failed))

    async def _obey(self, signals: AsyncIterator[int], host: Host, team: Team) -> None:
        async for number in signals:
            if number != _SIGHUP:
                # A Worker's clean-up may hang, so the next Ctrl-C ends the process at once.
                signal.signal(signal.SIGINT, signal.SIG_DFL)
                self._stopping.set()
                return
            async with self._changing:
                await self._reload(host, team)

    async def _reload(self, host: Host, team: Team) -> None:
        try:
            config = self._load()
            wanted = self._declared(host, config)
        except MemhostError as error:
            output.echo_error(f"{error}; nothing was changed")
            return
        if config.model_copy(update={"workers": host.config.workers}) != host.config:
            output.warn(["settings outside [workers] change only when memhost is restarted"])
        stopped, started = await team.become(wanted)
        if self.cmd.as_json:
            output.print_json({"stopped": stopped, "started": started}, compact=True)
        else:
            output.echo(f"Reread the file: stopped {_listed(stopped)}; started {_listed(started)}")

    async def _stop_when_done(self, team: Team) -> None:
        while True:
            async with self._changing:
                running = next((worker for worker in team.workers.values() if worker.running), None)
            if not running:
                self._stopping.set()
                return
            with suppress(MemhostError):
                await running.wait()


def _listed(names: list[str]) -> str:
    return ", ".join(names) or "none"
