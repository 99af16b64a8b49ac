"""Pushing observations until each has a final receipt."""

import random
from collections.abc import Iterable, Sequence
from itertools import count

import anyio

from memhost.client.workspace_client import WorkspaceClient
from memhost.types.diagnostics import MemhostError
from memhost.types.ids import new_id
from memhost.types.observations import MAX_BATCH, Bookmark, MemoryObservation, Receipt
from memhost.types.settings import Limits

_FIRST_DELAY = 0.1
_MAX_DELAY = 2.0
_jitter = random.SystemRandom()


def batch_size(limits: Limits) -> int:
    """How many observations surely fit in one request."""
    return max(1, min(MAX_BATCH, limits.request_bytes // limits.observation_bytes))


def back_off(failures: int, asked_for: float | None) -> float:
    """Never sooner than was asked for, and spread out, so that callers do not return together."""
    delay = min(_MAX_DELAY, _FIRST_DELAY * 2.0 ** min(failures, 16))
    return max(delay, asked_for or 0) * _jitter.uniform(1, 1.5)


def pause_before_retry(failures: int, receipts: Iterable[Receipt]) -> float:
    asked = (r.diagnostic.retry_after_seconds or 0 for r in receipts if r.diagnostic)
    return back_off(failures, max(asked, default=0))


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
    patience: float,
    bookmark: Bookmark | None = None,
) -> list[Receipt]:
    """Retry what may succeed later, for `patience` seconds. Every failure is in a receipt."""
    deadline = anyio.current_time() + patience
    receipts: dict[int, Receipt] = {}
    unsent = list(range(len(observations)))
    for failures in count():
        answers = await attempt(client, [observations[at] for at in unsent], bookmark)
        receipts.update(zip(unsent, answers, strict=True))
        unsent = [at for at in unsent if retryable(receipts[at])]
        if not unsent or anyio.current_time() >= deadline:
            break
        if any(r.status == "rejected" and not retryable(r) for r in answers):
            bookmark = None  # it must not pass an observation that was refused for good
        await anyio.sleep(pause_before_retry(failures, answers))
    return list(receipts.values())
