"""Pushing observations until each has a final receipt."""

import random
from collections.abc import Sequence

import anyio

from memhost.client.workspace_client import WorkspaceClient
from memhost.model.diagnostics import MemhostError
from memhost.model.ids import new_id
from memhost.model.observations import MAX_BATCH, Bookmark, MemoryObservation, Receipt
from memhost.model.settings import Limits

_FIRST_DELAY = 0.05
_MAX_DELAY = 2.0


def batch_size(limits: Limits) -> int:
    """How many observations surely fit in one request."""
    return max(1, min(MAX_BATCH, limits.request_bytes // limits.observation_bytes))


async def deliver(
    client: WorkspaceClient,
    observations: Sequence[MemoryObservation],
    *,
    patience: float,
    bookmark: Bookmark | None = None,
) -> list[Receipt]:
    """Retry what may succeed later, for `patience` seconds. Every failure is in a receipt."""
    deadline, delay = anyio.current_time() + patience, _FIRST_DELAY
    receipts: dict[int, Receipt] = {}
    unsent = list(range(len(observations)))
    while True:
        answers = await _attempt(client, [observations[at] for at in unsent], bookmark)
        receipts.update(zip(unsent, answers, strict=True))
        problems = {at: r.diagnostic for at, r in receipts.items() if r.status == "rejected"}
        retryable = {at: p for at, p in problems.items() if p and p.retryable}
        wait = max([delay, *(problem.retry_after_seconds or 0 for problem in retryable.values())])
        if not retryable or anyio.current_time() + wait > deadline:
            return list(receipts.values())
        if len(retryable) < len(problems):
            bookmark = None  # it must not pass an observation that was refused for good
        await anyio.sleep(wait * random.uniform(1, 1.25))
        unsent, delay = list(retryable), min(delay * 2, _MAX_DELAY)


async def _attempt(
    client: WorkspaceClient, observations: list[MemoryObservation], bookmark: Bookmark | None
) -> list[Receipt]:
    try:
        return (await client.push_batch(observations, bookmark=bookmark)).items
    except MemhostError as error:
        return [rejection(error)] * len(observations)


def rejection(error: MemhostError) -> Receipt:
    return Receipt(status="rejected", correlation_id=new_id("req"), diagnostic=error.diagnostic)
