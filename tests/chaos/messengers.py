"""Two real Runtimes whose Workers message each other, through whichever gateway is up."""

import itertools
from contextlib import asynccontextmanager, suppress
from functools import partial
from random import Random

import trio

import memhost
from memhost import MemhostError, RestartPolicy
from tests.chaos.ledger import MESSENGERS, WORKSPACE
from tests.chaos.waiting import until

_CONFIG = {
    "host": {"delivery_seconds": 3600, "shutdown_seconds": 600},
    "remote": {"timeout_seconds": 3},
}
_ASK_EVERY, _CRASH_EVERY, _REST_SECONDS = 5, 11, 0.4
_UNTIRING = RestartPolicy(max_restarts=10**6, within_seconds=0)


async def _forward(scene, random, client):
    """Join a connection to any gateway that is up, as a load balancer does."""

    async def copy(source, sink):
        with suppress(trio.BrokenResourceError):
            async for data in source:
                await sink.send_all(data)
        both.cancel_scope.cancel()

    up = [gateway.url for gateway in scene.everyone if gateway.url]
    async with client:
        with suppress(OSError, IndexError):  # it has just died, or none is up
            port = int(random.choice(up).rpartition(":")[2])
            async with (
                await trio.open_tcp_stream("127.0.0.1", port) as server,
                trio.open_nursery() as both,
            ):
                both.start_soon(copy, client, server)
                both.start_soon(copy, server, client)


async def _sender(ctx, ledger, receiver, stopping):
    sent = ledger.sent[ctx.worker_id]
    for number in itertools.count():
        if stopping.is_set():
            return
        try:
            if number % _ASK_EVERY:
                await ctx.send(receiver, number)
            elif (answer := await ctx.ask(receiver, number)) != -number:
                ledger.surprises[f"question {number} was answered {answer}"] += 1
            sent.append(number)
        except MemhostError as error:
            # Its receiver crashed or was taken for lost. The question may have reached it or not.
            if error.code == "actor_crashed" and not number % _ASK_EVERY:
                ledger.unanswered[ctx.worker_id].add(number)
            elif error.code != "not_found" or sent:  # at first, the receiver may not be listed
                ledger.surprises[f"message.send: {error.code}"] += 1
        await trio.sleep(_REST_SECONDS)


async def _receiver(ctx, ledger):
    while True:
        message = await ctx.receive()
        ledger.received[message.sender].append(message.body)
        if not message.body % _CRASH_EVERY:
            raise RuntimeError("planted")
        message.reply(-message.body)


@asynccontextmanager
async def exchanging_messages(scene, stopping):
    """Leaving the block waits until all that was sent has arrived."""
    ledger = scene.ledger

    def all_arrived():
        return all(set(sent) <= set(ledger.received[name]) for name, sent in ledger.sent.items())

    async with trio.open_nursery() as balancer:
        serve = partial(trio.serve_tcp, host="127.0.0.1")
        [listener] = await balancer.start(
            serve, partial(_forward, scene, Random(scene.random.random())), 0
        )
        url = f"http://127.0.0.1:{listener.socket.getsockname()[1]}"
        north, south = (
            memhost.open_host(url=url, token=scene.tokens[name], config=_CONFIG)
            for name in MESSENGERS
        )
        async with north as one, south as other:
            senders = []
            for host, own, theirs in zip(
                (one, other), MESSENGERS, reversed(MESSENGERS), strict=True
            ):
                spawn = partial(host.spawn, workspace_id=WORKSPACE, policy=_UNTIRING)
                await spawn(_receiver, ledger, worker_id=f"{own}-receiver")
                senders.append(
                    await spawn(
                        _sender, ledger, f"{theirs}-receiver", stopping, worker_id=f"{own}-sender"
                    )
                )
            yield
            for sender in senders:
                await sender.wait()
            await until("every message has arrived", all_arrived)
        balancer.cancel_scope.cancel()
