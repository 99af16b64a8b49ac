"""One client's way to the gateways: any that is up, and another try after a failure."""

import ssl

import httpx
import trio

from memhost import MemhostError
from memhost.types.http_errors import error_from
from tests.chaos.ledger import WORKSPACE

CONNECTION_LOST = "connection lost"
_ANSWERS = {"revision_conflict", "consolidation_lock_conflict", "stale_lease"}
_VOIDED = ("reflection.submit", "not_found")
_UNUSED_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # or httpx loads certificates each time
_FIRST_TIMEOUT, _LAST_TIMEOUT = 3, 30
LEASE_WAIT = 6
"""Seconds. On a busy machine, every gateway's pipeline is ahead of a client in the queue."""


class Balancer:
    def __init__(self, gateways, token, ledger, random):
        self._gateways, self._ledger, self._random = gateways, ledger, random
        self._http = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {token}"}, verify=_UNUSED_TLS, trust_env=False
        )

    async def aclose(self):
        await self._http.aclose()

    async def call(self, operation, **fields):
        """Send the same request until it is answered. Only a conflict raises."""
        seconds = _LAST_TIMEOUT if operation == "memory.erase" else _FIRST_TIMEOUT
        seconds += LEASE_WAIT * (operation in ("staging.acquire", "staging.hand_off"))
        while True:
            if up := [gateway for gateway in self._gateways if gateway.url]:
                gateway = self._random.choice(up)
                try:
                    return await self.call_once(gateway, operation, fields, seconds)
                except MemhostError as error:
                    if error.code in _ANSWERS or (operation, error.code) == _VOIDED:
                        raise
                    if not error.retryable:
                        self._ledger.surprises[f"{operation}: {error.code}"] += 1
                    failure = str(error.code)
                except httpx.TimeoutException:
                    failure, seconds = "timed out", min(2 * seconds, _LAST_TIMEOUT)
                except httpx.TransportError:
                    failure = CONNECTION_LOST
                gateway.failures[failure] += 1
                self._ledger.retries[failure] += 1
            await trio.sleep(self._random.uniform(0.05, 0.4))

    async def call_once(self, gateway, operation, fields, seconds=_LAST_TIMEOUT):
        url = f"{gateway.url}/v1/workspaces/{WORKSPACE}/{operation}"
        response = await self._http.post(url, json=fields, timeout=seconds)
        if response.is_error:
            raise error_from(response.json())
        return response.json()
