"""Count the bytes of records and their history, and refuse more text at `limits.record_bytes`.

A write is refused once the count has reached the limit, so the last one may pass it. Deleting,
undoing, erasing and moving a ticket are never refused.
"""

from collections.abc import Iterable

from memhost.service.context import OperationContext
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import Code, MemhostError

RECOUNT = "SELECT coalesce(sum(octet_length(content)), 0) FROM revisions"


def count(tx: Transaction, added: Iterable[str], removed: Iterable[str] = ()) -> None:
    """Count texts that were stored in `revisions`, or taken out of it."""
    if growth := _bytes(added) - _bytes(removed):
        tx.execute("UPDATE state SET record_bytes = record_bytes + ?", growth)


def _bytes(texts: Iterable[str]) -> int:
    return sum(len(text) if text.isascii() else len(text.encode()) for text in texts)


def used(tx: Transaction) -> int:
    return int(tx.value("SELECT record_bytes FROM state"))


def is_reached(ctx: OperationContext) -> bool:
    return used(ctx.tx) >= ctx.config.limits.record_bytes


def require_room(ctx: OperationContext, effect: str = "new text is refused") -> None:
    if is_reached(ctx):
        size, limit = used(ctx.tx), ctx.config.limits.record_bytes
        message = f"{usage(size, limit)}, so {effect}; {way_out(ctx.grant.workspace_id)}"
        raise MemhostError(Code.QUOTA_EXCEEDED, message)


def usage(size: int, limit: int) -> str:
    return f"records and their history take {size:,} bytes, and the quota is {limit:,}"


def way_out(workspace_id: str) -> str:
    return f"free space with `memhost prune -w {workspace_id}`, or raise `limits.record_bytes`"
