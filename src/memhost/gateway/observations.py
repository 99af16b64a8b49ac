"""The observation endpoint's batches, which may mix workspaces and hold malformed items."""

from typing import Any

import trio

from memhost.gateway.authorization import Authorizer, CallerHeaders
from memhost.gateway.request_context import RequestContext
from memhost.gateway.responses import rejected
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import MAX_BATCH, MemoryObservation, ObservationBatch, Receipt
from memhost.types.operations import PUSH

# So that one batch cannot take every actor's slot and every writing thread.
_WORKSPACES_AT_ONCE = 4


async def push_all(
    access: Authorizer, visit: RequestContext, claims: CallerHeaders, items: list[Any]
) -> list[Receipt]:
    """A receipt for each, in order. Workspaces are served side by side."""
    if len(items) > MAX_BATCH:
        raise MemhostError(Code.OVERSIZED_OBSERVATION, f"a batch may have {MAX_BATCH} observations")
    receipts: dict[int, Receipt] = {}
    by_workspace: dict[str, dict[int, MemoryObservation]] = {}

    at_once = trio.Semaphore(_WORKSPACES_AT_ONCE)

    async def push(workspace_id: str, observations: dict[int, MemoryObservation]) -> None:
        batch = ObservationBatch.model_construct(observations=list(observations.values()))
        try:
            caller = await access.authorize(visit, claims, workspace_id, PUSH)
            async with at_once:
                answers = await access.push(visit, caller, batch)
        except MemhostError as error:
            answers = [rejected(visit, error)] * len(observations)
        receipts.update(zip(observations, answers, strict=True))

    for at, item in enumerate(items):
        try:
            observation = PUSH.parse(item)
            by_workspace.setdefault(observation.workspace_id, {})[at] = observation
        except MemhostError as error:
            receipts[at] = rejected(visit, error)
    if len(by_workspace) == 1:
        [(visit.workspace_id, observations)] = by_workspace.items()
        await push(visit.workspace_id, observations)
    else:
        async with trio.open_nursery() as nursery:
            for workspace_id, observations in by_workspace.items():
                nursery.start_soon(push, workspace_id, observations)
    return [receipts[at] for at in range(len(items))]
