"""A Runtime's connections to its gateway."""

from contextlib import AsyncExitStack
from functools import partial

import httpx
import trio

from memhost.host.remote.http import IDLE_SECONDS, ClientPool

new_client = partial(httpx.AsyncClient, verify=False, trust_env=False)


async def at_once(connections, number):
    async with AsyncExitStack() as stack:
        return {await stack.enter_async_context(connections.borrow()) for _ in range(number)}


async def test_requests_at_once_share_no_pool_and_later_ones_reuse_theirs():
    connections = ClientPool(new_client)
    burst = await at_once(connections, 5)
    assert len(burst) == 5
    assert await at_once(connections, 5) == burst
    await connections.aclose()


async def test_what_a_burst_leaves_is_closed_under_a_steady_trickle(autojump_clock):
    connections = ClientPool(new_client)
    burst = await at_once(connections, 5)
    for _ in range(IDLE_SECONDS + 1):
        await trio.sleep(1)
        used = await at_once(connections, 1)
    assert {client for client in burst if not client.is_closed} == used
    await connections.aclose()


async def test_closing_reaches_those_in_use():
    connections = ClientPool(new_client)
    burst = await at_once(connections, 2)
    async with connections.borrow():
        await connections.aclose()
    assert all(client.is_closed for client in burst)
