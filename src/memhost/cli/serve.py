"""`memhost serve`."""

import gc
import json
import logging
import signal
import sys

import click
import trio

from memhost.cli.invocation import Invocation
from memhost.gateway.console.routes import CONSOLE_PATH
from memhost.gateway.request_context import JsonFormatter
from memhost.gateway.server import serve as serve_gateway
from memhost.host.configuration import load_config


async def serve(run: Invocation, **flags: str | None) -> None:
    config = load_config(run.config)
    given = {name: value for name, value in flags.items() if value is not None}
    config = config.model_copy(update={"gateway": config.gateway.model_copy(update=given)})
    for handler in logging.root.handlers:
        handler.setFormatter(JsonFormatter())
    logging.getLogger("memhost").setLevel(logging.INFO)
    # This process is ours to tune, as a library's host is not: hand the GIL to the store's threads
    # sooner, and keep what was imported out of every later garbage collection.
    sys.setswitchinterval(0.0005)
    gc.freeze()
    stopping = trio.Event()
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async with run.local_host(config, brief=False) as host, trio.open_nursery() as nursery:
            url = await nursery.start(serve_gateway, host, stopping)
            _announce(url, run.as_json)
            await anext(signals)
            stopping.set()


def _announce(url: str, as_json: bool) -> None:
    console = url + CONSOLE_PATH
    if as_json:
        click.echo(json.dumps({"url": url, "console": console}))
    else:
        click.echo(f"memhost is serving on {url}\nThe console is at {console}")
