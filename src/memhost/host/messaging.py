"""Send one session's messages: directly within the process, and otherwise through the workspace."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import anyio

from memhost.client.batcher import back_off
from memhost.host.links import Link
from memhost.host.transport import ScopedTransport
from memhost.redaction.fields import redacted_body
from memhost.types import operations as op
from memhost.types.base import new_id
from memhost.types.diagnostics import Code, MemhostError
from memhost.worker.inbox import Inbox
from memhost.worker.turns import TurnSettings

_CANNOT_REACH = (Code.PERMISSION_DENIED, Code.UNSUPPORTED_OPERATION, Code.UNAUTHORIZED_BINDING)


@dataclass(frozen=True)
class Sender:
    worker_id: str
    local_inbox: Callable[[str], Inbox | None]
    transport: ScopedTransport | None
    link: Link | None
    settings: TurnSettings

    async def send(self, to: str, body: Any) -> None:
        if inbox := self.local_inbox(to):
            await inbox.send(self.worker_id, body)
        else:
            await self._store(to, body)

    async def ask(self, to: str, body: Any) -> Any:
        if inbox := self.local_inbox(to):
            return await inbox.ask(self.worker_id, body)
        if self.link is None:
            raise _not_here()
        with self.link.question() as (ask_id, answer):
            await self._store(to, body, ask_id)
            self.link.watch(ask_id)
            return await answer.outcome()

    async def _store(self, to: str, body: Any, ask_id: str | None = None) -> None:
        if self.link is None or self.link.is_refused or not (isinstance(to, str) and to):
            raise _not_here()
        fields: dict[str, Any] = {"to": to, "host_id": self.link.host_id, "ask_id": ask_id}
        try:
            fields["body"] = redacted_body(body, self.settings.redactor)
        except MemhostError:
            # Within a process any object may be sent, so an unknown Worker is the likelier mistake.
            await self._retry(fields | {"dry_run": True})
            raise
        await self._retry(fields)

    async def _retry(self, fields: dict[str, Any]) -> None:
        """Wait for room without limit, and for the store or gateway for `delivery_seconds`."""
        assert self.transport
        request = op.SEND.parse(fields | {"idempotency_key": new_id("msg")})
        deadline = anyio.current_time() + self.settings.patience
        for failures in count():
            try:
                await self.transport.send(op.SEND, request)
            except MemhostError as error:
                if error.code in _CANNOT_REACH:
                    raise _not_here(f", and it cannot reach others: {error.message}") from None
                if error.code == Code.BACKLOG_FULL:
                    deadline = anyio.current_time() + self.settings.patience
                if not error.retryable or anyio.current_time() >= deadline:
                    raise
                await anyio.sleep(back_off(failures, None))
            else:
                return


def _not_here(more: str = "") -> MemhostError:
    return MemhostError(Code.NOT_FOUND, f"no running Worker of this process has that id{more}")
