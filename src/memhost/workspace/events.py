"""Serve all of a workspace's event subscribers from one poller.

Any host on the store may write events, so the poller reads on a schedule. A local commit, or a
subscriber that may be behind, makes it read sooner. Nothing is cached: each read is one snapshot
for all subscribers, after which they share one cursor.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import anyio

from memhost.actors.supervisor import ChildSpec, Restart, Supervisor, SupervisorClosedError
from memhost.service.audit import list_events
from memhost.service.context import OperationContext
from memhost.types.base import MAX_PAGE
from memhost.types.diagnostics import MemhostError, host_closed
from memhost.types.grants import Caller
from memhost.types.status import Events, EventsRequest
from memhost.workspace.resources import HostResources, diagnose

POLL_SECONDS = 0.2
MIN_POLL_SECONDS = 0.02
"""The rest after each read, so that a flood of commits does not become a flood of reads."""


@dataclass(eq=False)
class _Subscriber:
    caller: Caller
    after: int
    outcome: Events | MemhostError | None = None
    """Its events or error. None while there are neither."""
    polled: anyio.Event = field(default_factory=anyio.Event)
    """Set once a read has covered it."""
    answered: anyio.Event = field(default_factory=anyio.Event)

    def take(self, outcome: Events | MemhostError) -> None:
        """Keep a copy of the outcome, which others share, or only advance if it is empty."""
        self.polled.set()
        if isinstance(outcome, MemhostError):
            self.outcome = MemhostError.of(outcome.diagnostic)
        elif outcome.items:
            self.outcome = outcome.model_copy(update={"items": list(outcome.items)})
        else:
            self.after = outcome.last_id
            return
        self.answered.set()


class EventPollers:
    """Runs a poller for each workspace that has subscribers."""

    def __init__(self, resources: HostResources, supervisor: Supervisor) -> None:
        self._resources = resources
        self._supervisor = supervisor
        self._pollers: dict[str, _Poller] = {}

    async def serve(self, caller: Caller, request: EventsRequest) -> Events:
        """Return the events after the request's id, waiting up to its time for the first."""
        deadline, after = anyio.current_time() + request.wait_seconds, request.after
        if after is None or not request.wait_seconds:  # "now" cannot wait for the next poll
            found = await self._resources.read(caller, lambda ctx: list_events(ctx, request))
            if anyio.current_time() >= deadline:
                return found
            after = found.last_id
        return await self._poller(caller.grant.workspace_id).wait(caller, after, deadline)

    def _poller(self, workspace_id: str) -> "_Poller":
        if workspace_id not in self._pollers:
            poller = _Poller(self._resources, partial(self._forget, workspace_id))
            try:
                self._supervisor.start(ChildSpec("event poller", poller.run, Restart.TEMPORARY))
            except SupervisorClosedError:
                raise host_closed() from None
            self._pollers[workspace_id] = poller
            self._resources.event_wakers[workspace_id] = poller.wake
        return self._pollers[workspace_id]

    def _forget(self, workspace_id: str) -> None:
        del self._pollers[workspace_id], self._resources.event_wakers[workspace_id]


class _Poller:
    def __init__(self, resources: HostResources, on_exit: Callable[[], None]) -> None:
        self._resources = resources
        self._on_exit = on_exit
        self._subscribers: set[_Subscriber] = set()
        self._last_id: int | None = None  # the end of the log at the last read
        self._woken = anyio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def wait(self, caller: Caller, after: int, deadline: float) -> Events:
        subscriber = _Subscriber(caller, after)
        self._subscribers.add(subscriber)
        if after != self._last_id or deadline < anyio.current_time() + POLL_SECONDS:
            self.wake()
        try:
            await subscriber.polled.wait()
            with anyio.CancelScope(deadline=deadline):
                await subscriber.answered.wait()
        finally:
            self._subscribers.discard(subscriber)
        if isinstance(subscriber.outcome, MemhostError):
            raise subscriber.outcome
        return subscriber.outcome or Events(items=[], last_id=subscriber.after)

    async def run(self) -> None:
        """Poll until a read is due and nobody waits for it."""
        try:
            while self._subscribers:
                self._woken = anyio.Event()
                await self._poll(list(self._subscribers))
                await anyio.sleep(MIN_POLL_SECONDS)
                with anyio.move_on_after(POLL_SECONDS - MIN_POLL_SECONDS):
                    await self._woken.wait()
        finally:
            self._on_exit()
            for subscriber in self._subscribers:
                subscriber.take(host_closed())

    async def _poll(self, subscribers: list[_Subscriber]) -> None:
        cursors = {subscriber.after for subscriber in subscribers}
        try:
            found = await self._resources.read(subscribers[0].caller, partial(_read, cursors))
        except MemhostError as error:
            found = dict.fromkeys(cursors, error)
        self._last_id = None
        for outcome in found.values():
            if isinstance(outcome, Events) and len(outcome.items) < MAX_PAGE:
                self._last_id = outcome.last_id
        for subscriber in subscribers:
            subscriber.take(found[subscriber.after])
            if subscriber.outcome:
                self._subscribers.discard(subscriber)


def _read(cursors: set[int], ctx: OperationContext) -> dict[int, Events | MemhostError]:
    found: dict[int, Events | MemhostError] = {}
    for after in cursors:
        try:
            found[after] = list_events(ctx, EventsRequest(after=after))
        except ValueError as error:  # an unreadable entry fails only those who have yet to pass it
            found[after] = diagnose(error, ctx.caller.correlation_id)
    return found
