"""The baseline for remote ingest: a Quart-Trio route that does nothing, in a process of its own."""

from typing import cast

import trio
from quart import request
from quart_trio import QuartTrio

from memhost.gateway.asgi import App
from memhost.gateway.hypercorn_compat import serve_app
from memhost.types.settings import GatewaySettings


async def main() -> None:
    app = QuartTrio("empty")

    @app.post("/")
    async def nothing() -> tuple[str, int]:
        await request.get_data()  # unread, the body would leave the connection unusable
        return "", 204

    settings = GatewaySettings(bind="127.0.0.1:0")
    await serve_app(cast(App, app), settings, trio.Event(), lambda url: print(url, flush=True))


if __name__ == "__main__":
    trio.run(main)
