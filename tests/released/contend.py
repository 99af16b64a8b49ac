"""A Runtime's program that every release can run: `python contend.py URL TOKEN`."""

import json
import sys

import trio

import memhost


async def contend(url, token):
    """Let six callers each report a turn under the lease. Return their fencing tokens in order."""
    holders, tokens = [], []

    async def take_turn(client, number):
        lease = await client.acquire(30, wait_seconds=60)
        holders.append(lease)
        await client.record_interaction(f"Turn {number}")
        assert holders == [lease]
        tokens.append(holders.pop().fencing_token)
        await (client.release if number % 3 else client.commit)(lease.lease_id)

    async with memhost.open_host(url=url, token=token) as host:
        client = host.client("acme")
        async with trio.open_nursery() as tasks:
            for number in range(6):
                tasks.start_soon(take_turn, client, number)
        status = await client.status()
    assert (status.observations, status.lease_expires_at) == (6, None)
    return tokens


if __name__ == "__main__":
    print(json.dumps({"source": memhost.__file__, "tokens": trio.run(contend, *sys.argv[1:])}))
