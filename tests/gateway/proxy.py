from contextlib import asynccontextmanager, suppress
from functools import partial

import trio

import memhost


class Proxy:
    """Between a Runtime and the gateway. `tamper` may change or drop each reply."""

    def __init__(self, gateway):
        self.gateway, self.sent, self.tamper = gateway, b"", lambda reply: reply

    async def start(self, nursery):
        [listener] = await nursery.start(partial(trio.serve_tcp, self.relay, 0, host="127.0.0.1"))
        self.url = f"http://127.0.0.1:{listener.socket.getsockname()[1]}"
        return self

    async def relay(self, near):
        async def forward():
            with suppress(trio.BrokenResourceError):
                async for data in near:
                    self.sent += data
                    await far.send_all(data)
            both.cancel_scope.cancel()

        async with (
            await trio.open_tcp_stream("127.0.0.1", self.gateway.port) as far,
            trio.open_nursery() as both,
        ):
            both.start_soon(forward)
            with suppress(trio.BrokenResourceError):
                async for data in far:
                    if (data := self.tamper(data) if data.startswith(b"HTTP/") else data) is None:
                        break
                    await near.send_all(data)
            both.cancel_scope.cancel()

    @asynccontextmanager
    async def runtime(self, **config):
        token, _ = await self.gateway.host.tokens.create("ci-1", ["*"], memhost.Permission)
        async with memhost.open_host(url=self.url, token=token, config=config) as host:
            yield host
