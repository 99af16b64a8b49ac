"""The one body that is too large for memory: a backup, read only once its route has allowed it."""

from collections.abc import Awaitable, Callable
from typing import IO, Any

import trio

from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import Config


def is_upload(scope: dict[str, Any]) -> bool:
    return bool(scope["method"] == "PUT" and scope["path"].endswith("/backup"))


async def read_upload(
    receive: Callable[[], Awaitable[dict[str, Any]]], declared: int, config: Config, file: IO[bytes]
) -> None:
    most, patience = config.limits.backup_bytes, config.gateway.body_seconds
    while max(declared, file.tell()) <= most:
        event: dict[str, Any] = {"type": "timeout"}
        with trio.move_on_after(patience):
            event = await receive()
        if event["type"] != "http.request":
            message = f"the backup stopped arriving for {patience:g} seconds, or broke off"
            raise MemhostError(Code.REQUEST_TIMEOUT, message)
        await trio.wrap_file(file).write(event.get("body", b""))
        if not event.get("more_body"):
            return
    raise MemhostError(Code.OVERSIZED_REQUEST, f"a backup may have {most} bytes")
