"""Serve the writes that give a process something to receive, and the poll that waits for it."""

from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial

import anyio

from memhost.service.context import OperationContext
from memhost.service.workers import messages, reports
from memhost.types import operations as op
from memhost.types.grants import Caller
from memhost.types.workers import Deliveries, PollRequest, Reported, WorkersReport
from memhost.workspace.dispatch import InTransaction
from memhost.workspace.registry import ActorRegistry

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.25
_READS_A_SECOND = 200
"""Of all waiting polls together. Past that, each looks less often for other processes' writes."""


def delivering(
    operation: op.Operation[op.Request, op.Reply],
    function: Callable[[OperationContext, op.Request], op.Reply],
) -> Callable[[ActorRegistry, Caller, op.Request], Awaitable[op.Reply]]:
    """Return a handler that commits the write, and then wakes this host's polls."""
    write = InTransaction(operation, function, creates=False)

    async def serve(registry: ActorRegistry, caller: Caller, request: op.Request) -> op.Reply:
        reply = await write.serve(registry, caller, request)
        _wake_polls(registry, caller)
        return reply

    return serve


async def report(registry: ActorRegistry, caller: Caller, request: WorkersReport) -> Reported:
    """Only a Worker's start creates the workspace, so a heartbeat cannot undo its deletion."""
    events = Counter(change.event for change in request.changes)
    write = InTransaction(op.REPORT, reports.report, creates="start" in events)
    reply = await write.serve(registry, caller, request)
    registry.resources.counters.worker_events.update(events)
    if request.changes or request.answers:
        _wake_polls(registry, caller)
    return reply


def _wake_polls(registry: ActorRegistry, caller: Caller) -> None:
    for woken in registry.resources.polls.get(caller.grant.workspace_id, ()):
        woken.set()


async def poll(registry: ActorRegistry, caller: Caller, request: PollRequest) -> Deliveries:
    resources, workspace_id = registry.resources, caller.grant.workspace_id
    deadline, pause = anyio.current_time() + request.wait_seconds, _FIRST_PAUSE
    while True:
        woken = anyio.Event()  # before the read, so that no commit falls between the two
        resources.polls.setdefault(workspace_id, set()).add(woken)
        try:
            found = await resources.read(caller, partial(messages.poll, request=request))
            left = deadline - anyio.current_time()
            if found.items or left <= 0 or resources.stopping.is_set():
                return found
            with anyio.move_on_after(min(left, max(pause, len(resources.polls) / _READS_A_SECOND))):
                await woken.wait()
            pause = min(2 * pause, _LONGEST_PAUSE)
        finally:
            resources.polls[workspace_id].remove(woken)
            if not resources.polls[workspace_id]:
                del resources.polls[workspace_id]
