"""Back-off, and pushing observations until each has a final receipt."""

import random
from collections.abc import Iterable, Sequence
from itertools import count

import anyio

from memhost.client.workspace_client import WorkspaceClient
from memhost.types.base import new_id
from memhost.types.diagnostics import MemhostError
from memhost.types.observations import MAX_BATCH, Bookmark, MemoryObservation, Receipt
from memhost.types.settings import Limits

_FIRST_DELAY = 0.1
_MAX_DELAY = 2.0
_jitter = random.SystemRandom()


def batch_size(limits: Limits) -> int:
    """Return how many observations of the largest size fit in one request."""
    return max(1, min(MAX_BATCH, limits.request_bytes // limits.observation_bytes))


def back_off(failures: int, retry_after: float | None) -> float:
    """Return a delay of at least `retry_after`, with jitter so that callers spread out."""
    delay = min(_MAX_DELAY, _FIRST_DELAY * 2.0 ** min(failures, 16))
    return max(delay, retry_after or 0) * _jitter.uniform(1, 1.5)


def pause_before_retry(failures: int, receipts: Iterable[Receipt]) -> float:
    waits = (r.diagnostic.retry_after_seconds or 0 for r in receipts if r.diagnostic)
    return back_off(failures, max(waits, default=0))


def retryable(receipt: Receipt) -> bool:
    return receipt.diagnostic is not None and receipt.diagnostic.retryable


def rejection(error: MemhostError) -> Receipt:
    return Receipt.rejecting(error, new_id("req"))


async def attempt(
    client: WorkspaceClient, observations: list[MemoryObservation], bookmark: Bookmark | None = None
) -> list[Receipt]:
    try:
        return (await client.push_batch(observations, bookmark=bookmark)).items
    except MemhostError as error:
        return [rejection(error)] * len(observations)


async def deliver(
    client: WorkspaceClient,
    observations: Sequence[MemoryObservation],
    *,
    retry_seconds: float,
    bookmark: Bookmark | None = None,
) -> list[Receipt]:
    """Push, and retry for up to `retry_seconds`. A failure is a receipt, not an exception."""
    deadline = anyio.current_time() + retry_seconds
    receipts: dict[int, Receipt] = {}
    unsent = list(range(len(observations)))
    for failures in count():
        answers = await attempt(client, [observations[at] for at in unsent], bookmark)
        receipts.update(zip(unsent, answers, strict=True))
        unsent = [at for at in unsent if retryable(receipts[at])]
        if not unsent or anyio.current_time() >= deadline:
            break
        if any(r.status == "rejected" and not retryable(r) for r in answers):
            bookmark = None  # do not mark a refused turn as read
        await anyio.sleep(pause_before_retry(failures, answers))
    return list(receipts.values())
