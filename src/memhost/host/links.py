"""Keep each workspace informed of this host's Workers, and fetch what it holds for them.

A link sends one report at a time, with all that has happened since the last, and repeats it until
it is answered. So 1,000 Workers cost a few transactions, and no report overtakes another.
"""

import logging
import math
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count, islice, takewhile
from typing import Any, Protocol, TypeVar

import anyio
from pydantic import ValidationError

from memhost.actors.mailbox import Envelope
from memhost.actors.supervisor import ChildSpec, Restart, Supervisor
from memhost.client.batcher import back_off
from memhost.host.transport import ScopedTransport
from memhost.redaction.fields import redacted_body
from memhost.redaction.redactor import Redactor
from memhost.types import operations as op
from memhost.types import workers
from memhost.types.base import new_id
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import HostSettings
from memhost.types.workers import Delivery, Reported, WorkerChange, WorkersReport

Item = TypeVar("Item")

logger = logging.getLogger(__name__)

_MISSED_HEARTBEATS = 4
_HEARTBEATS_A_SECOND = 20
_PATIENCE_SECONDS = 2
_MAX_QUEUED = 20_000
_REFUSALS = (
    Code.UNSUPPORTED_OPERATION,
    Code.PERMISSION_DENIED,
    Code.UNAUTHENTICATED,
    Code.UNAUTHORIZED_BINDING,
)


class Member(Protocol):
    """A Worker that runs here, or that could be started again."""

    def accept(self, delivery: Delivery) -> None: ...

    def as_resumed(self) -> WorkerChange | None: ...


class Links:
    def __init__(
        self,
        supervisor: Supervisor,
        connect: Callable[[str], ScopedTransport],
        settings: HostSettings,
        redactor: Redactor,
        *,
        is_silent: bool,
    ) -> None:
        """A command's or a hook's host is silent: its Workers only carry turns, and end at once."""
        self._is_silent = is_silent
        self.host_id = f"host_{secrets.token_hex(16)}"  # whoever knows it can read the messages
        self.numbers: Iterator[int] = count(1)
        self.redactor = redactor
        self.deadline = math.inf
        """When the last reports are given up, once the host is closing."""
        self._supervisor, self._connect, self._settings = supervisor, connect, settings
        self._links: dict[str, Link] = {}

    @property
    def heartbeat_seconds(self) -> float:
        return max(self._settings.heartbeat_seconds, len(self._links) / _HEARTBEATS_A_SECOND)

    def to(self, workspace_id: str) -> "Link | None":
        """Return the workspace's link. It ends when it has no members and nothing to report."""
        if self._is_silent:
            return None
        if workspace_id not in self._links:
            link = Link(self, workspace_id, self._connect(workspace_id))
            self._supervisor.start(
                ChildSpec("Worker reports", link.run, Restart.TRANSIENT, drain=link.wake)
            )
            self._links[workspace_id] = link
        return self._links[workspace_id]

    def forget(self, workspace_id: str) -> None:
        del self._links[workspace_id]

    def close(self) -> None:
        """Have every link send its last report."""
        self.deadline = anyio.current_time() + max(1, self._settings.shutdown_seconds)
        for link in self._links.values():
            link.close()


class Link:
    def __init__(self, links: Links, workspace_id: str, transport: ScopedTransport) -> None:
        self.members: dict[str, Member] = {}
        self.host_id = links.host_id
        self.is_refused = False
        """Whether the gateway or the token allows no reports. Workers then run as if alone."""
        self._links, self._workspace_id, self._transport = links, workspace_id, transport
        self._changes = deque[WorkerChange](maxlen=_MAX_QUEUED)
        self._takes = deque[tuple[int, Callable[[bool], None]]]()
        self._answers = deque[workers.Answer]()
        self._questions: dict[str, Envelope[None, Any]] = {}
        self._stored_questions: dict[str, float] = {}
        """When each was last known to be stored, earliest first."""
        self._cursor = self._noted = self._reported = 0
        self._woken, self._settled = anyio.Event(), anyio.Event()
        self._is_failing = self._has_left = False
        self._running, self._polling = anyio.CancelScope(), anyio.CancelScope()

    def wake(self) -> None:
        self._woken.set()

    def close(self) -> None:
        self.members.clear()
        self._running.deadline = self._links.deadline
        if self._is_failing:
            self._running.cancel()
        self.wake()

    def note(self, change: WorkerChange) -> int:
        """Queue a change, and return its position for `flushed`."""
        self._changes.append(change)
        self._noted += 1
        self.wake()
        return self._noted

    def take(self, message_id: int, done: Callable[[bool], None]) -> None:
        self._takes.append((message_id, done))
        self.wake()

    def answer(self, ask_id: str, body: Any) -> None:
        body = redacted_body(body, self._links.redactor)
        try:
            self._answers.append(workers.Answer(ask_id=ask_id, body=body))
        except ValidationError:
            raise MemhostError(Code.INVALID_REQUEST, "the answer is nested too deeply") from None
        self.wake()

    @contextmanager
    def question(self) -> Iterator[tuple[str, Envelope[None, Any]]]:
        """Give a new question's id, and the envelope that gets its answer within the block."""
        ask_id = new_id("ask")
        self._questions[ask_id] = Envelope(None)
        try:
            yield ask_id, self._questions[ask_id]
        finally:
            del self._questions[ask_id]
            self._stored_questions.pop(ask_id, None)

    def watch(self, ask_id: str) -> None:
        """Fail this question if it is no longer stored after a heartbeat's time."""
        self._stored_questions.pop(ask_id, None)
        self._stored_questions[ask_id] = anyio.current_time()

    def _questions_to_check(self) -> list[str]:
        due_since = anyio.current_time() - self._links.heartbeat_seconds
        earliest = islice(self._stored_questions.items(), workers.MAX_CHANGES)
        due = [ask_id for ask_id, _ in takewhile(lambda one: one[1] <= due_since, earliest)]
        for ask_id in due:
            self.watch(ask_id)
        return due

    async def flushed(self, position: int) -> None:
        """Wait until that change is reported, but not long, and not at all while reports fail."""
        if self._reported < position:
            with anyio.move_on_after(_PATIENCE_SECONDS):
                while self._reported < position and not self._is_failing:
                    await self._settled.wait()

    @property
    def _has_news(self) -> bool:
        return bool(self._changes or self._takes or self._answers)

    async def run(self) -> None:
        self._running = anyio.CancelScope(deadline=self._links.deadline)
        with self._running:
            async with anyio.create_task_group() as tasks:
                await self._report(first=True)
                tasks.start_soon(self._keep_polling)
                while self.members or self._has_news or not self._has_left:
                    if self.members and not self._has_news:
                        self._woken = anyio.Event()
                        with anyio.move_on_after(self._links.heartbeat_seconds):
                            await self._woken.wait()
                    await self._report()
                # With no checkpoint since the test above, so that no new member is overlooked.
                self._links.forget(self._workspace_id)
                tasks.cancel_scope.cancel()

    async def _report(self, *, first: bool = False) -> None:
        answers = _first(self._answers, workers.MAX_ANSWERS)
        # A Worker's end would fail its questions, so it must not overtake their answers.
        changes = _first(self._changes, 0 if self._answers else workers.MAX_CHANGES)
        takes = dict(_first(self._takes, 0 if self._changes else workers.MAX_CHANGES))
        self._has_left = not (self.members or self._has_news)
        request = WorkersReport(
            host_id=self.host_id,
            number=next(self._links.numbers),
            ttl_seconds=_MISSED_HEARTBEATS * self._links.heartbeat_seconds,
            changes=changes,
            take=list(takes),
            answers=answers,
            awaited=self._questions_to_check(),
            seen=self._cursor,
            leaving=self._has_left,
        )
        position = self._noted - len(self._changes)
        reply = None if self.is_refused else await self._send(request)
        self._reported, self._is_failing = position, False
        for message_id, done in takes.items():
            done(reply is not None and message_id in reply.taken)
        if reply:
            self._fail(reply.vanished, "the question was erased, or its workspace replaced")
        if self.is_refused:
            self._fail(self._questions, "the token can fetch no more answers")
        elif (reply and not reply.known and not first) or (takes and not reply):
            self._resume()
        self._settle()

    async def _send(self, request: WorkersReport) -> Reported | None:
        for failures in count():
            try:
                return await self._transport.send(op.REPORT, request)
            except MemhostError as error:
                self.is_refused = error.code in _REFUSALS
                if (
                    not error.retryable
                    or error.code == Code.HOST_CLOSED
                    or self._links.deadline < math.inf
                ):
                    logger.info("Workers of %s were not reported: %s", self._workspace_id, error)
                    break
                self._is_failing = True
                self._settle()
                await anyio.sleep(back_off(failures, error.retry_after_seconds))
        return None

    def _fail(self, ask_ids: Iterable[str], cause: str) -> None:
        for question in filter(None, map(self._questions.get, ask_ids)):
            question.fail(MemhostError(Code.NOT_FOUND, cause))

    def _settle(self) -> None:
        self._settled.set()
        self._settled = anyio.Event()

    def _resume(self) -> None:
        """Introduce the Workers again, after a restore or after being taken for lost."""
        for member in self.members.values():
            if change := member.as_resumed():
                self.note(change)
        self._cursor = 0
        self._polling.cancel()

    async def _keep_polling(self) -> None:
        failures = 0
        while not self.is_refused:
            request = workers.PollRequest(
                host_id=self.host_id, after=self._cursor, wait_seconds=workers.POLL_SECONDS
            )
            with anyio.CancelScope() as self._polling:
                try:
                    found = await self._transport.send(op.POLL, request)
                except MemhostError as error:
                    await anyio.sleep(back_off(failures, error.retry_after_seconds))
                    failures += 1
                    continue
                failures = 0
                if not self._polling.cancel_called:
                    self._hand_out(found.items)
                    # An empty answer may come at once from a gateway that is shutting down.
                    await anyio.sleep(0 if found.items else back_off(0, None))

    def _hand_out(self, deliveries: list[Delivery]) -> None:
        for delivery in deliveries:
            self._cursor = delivery.id
            if delivery.kind != "answer":
                if member := self.members.get(delivery.worker_id):
                    member.accept(delivery)
            elif question := self._questions.get(delivery.ask_id or ""):
                if delivery.failure:
                    message = "the Worker stopped before it answered"
                    question.fail(MemhostError(Code(delivery.failure), message))
                question.answer(delivery.body)


def _first(queue: deque[Item], limit: int) -> list[Item]:
    return [queue.popleft() for _ in range(min(limit, len(queue)))]
