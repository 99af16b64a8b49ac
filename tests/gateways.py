"""Gateways for tests, all on loopback: in this event loop, in a thread, and as a process."""

import json
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

import httpx
import trio
from anyio.from_thread import start_blocking_portal

import memhost
from memhost.gateway.app import serve
from tests.builders import PAUSED
from tests.cli import commands

ALL = list(memhost.Permission)


@dataclass
class Gateway:
    host: memhost.Host
    url: str
    stopping: trio.Event

    @property
    def port(self):
        return int(self.url.rpartition(":")[2])

    async def token(self, permissions=ALL, workspaces=("acme",), **terms):
        return (await self.host.tokens.create("local", workspaces, permissions, **terms))[0]

    def http(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        unused = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return httpx.AsyncClient(base_url=self.url, headers=headers, verify=unused, timeout=30)


@asynccontextmanager
async def running_gateway(data_dir=None, config=PAUSED, clock=time.time, **options):
    config = config | {"gateway": {"bind": "127.0.0.1:0"} | config.get("gateway", {})}
    stopping = trio.Event()
    async with (
        memhost.open_host(data_dir, config=config, clock=clock, **options) as host,
        trio.open_nursery() as nursery,
    ):
        try:
            yield Gateway(host, await nursery.start(serve, host, stopping), stopping)
        finally:
            stopping.set()


@contextmanager
def gateway_in_a_thread(*arguments, **options):
    """Gives its URL, and a token that may do anything."""
    with (
        start_blocking_portal("trio") as portal,
        portal.wrap_async_context_manager(running_gateway(*arguments, **options)) as gateway,
    ):
        yield gateway.url, portal.call(gateway.token, ALL, ["*"])


@contextmanager
def gateway_process(data, log, *flags, port=0):
    command = [sys.executable, "-m", "memhost", "serve", "--json", "--data", data, *flags]
    with (
        log.open("ab") as errors,
        subprocess.Popen(
            [*command, "--bind", f"127.0.0.1:{port}"], stdout=subprocess.PIPE, stderr=errors
        ) as process,
    ):
        try:
            yield process, json.loads(process.stdout.readline())["url"]
        finally:
            process.kill()


def token_for(data, *flags):
    """Run `token create` in a thread, because the caller may be inside an event loop."""
    arguments = ["token", "create", "--runtime", "ci-1", "--data", str(data), *flags]
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(commands.memhost, *arguments).result().stdout.removesuffix("\n")
