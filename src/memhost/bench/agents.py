"""Simulated agents, which recall a context and report a turn on a schedule that never waits."""

import gc
import math
import random
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count

import anyio
import anyio.to_thread

from memhost.bench.deployment import Deployment
from memhost.bench.harness import run_with_cleanup, scratch_workspace
from memhost.bench.load import observations, turn_texts
from memhost.bench.usage import CPU_SECONDS, DISK_SECONDS, Meter
from memhost.client.batcher import deliver
from memhost.client.workspace_client import WorkspaceClient
from memhost.types.base import Value
from memhost.types.diagnostics import MemhostError
from memhost.types.observations import MemoryObservation

_TEXTS = 4096
_STOP_WORDS = 100
_TASKS = (
    "Why does the {} {} fail after the {} {}?",
    "Fix the {} in the {} {}, and run the {} tests.",
    "Can you show me where the {} {} calls {} {}?",
)
_DECISION = " We decided to use {} {} for the {} {}."
_DECISION_EVERY = 10
_FILL_BATCH = 50
_DRAIN_EVERY = 500
_WARM_UP_ROUNDS = 6
_WARM_UP_AT_ONCE = 4
_REFILL_AT = 1.5
"""Recall slows as memory grows, so workspaces are replaced once they have grown by this factor."""
_MAX_IN_FLIGHT = 200
"""Each needs a socket. A turn's wait for its slot counts as part of its time."""
_HOPELESS_SHARE = 0.03
_POLL_SECONDS = 0.1
_BACKLOG_READINGS = 24


class Workload(Value):
    target_ms: float
    """The p99 allowed for a turn, from when it is due until its report is acknowledged."""
    think_seconds: float
    max_agents: int
    memory_turns: int
    workspaces: int
    seconds: float


@dataclass(slots=True)
class Turn:
    """When one turn reached each stage, in seconds since the load began."""

    due: float
    started: float
    recalled: float
    ended: float
    context_tokens: int = 0
    error: str | None = None

    @property
    def seconds(self) -> float:
        return self.ended - self.due


@dataclass
class Samples:
    turns: list[Turn] = field(default_factory=list)
    backlog: list[tuple[float, int]] = field(default_factory=list)
    """Times, and the turns and candidates that the first workspace's pipeline had yet to do."""


def schedule(agents: int, think_seconds: float, seconds: float) -> list[tuple[float, int]]:
    """Return when each turn is due, and whose it is. Independent agents make a Poisson process."""
    rng, turns = random.Random(agents), max(1, round(agents * seconds / think_seconds))
    return sorted((rng.uniform(0, seconds), rng.randrange(agents)) for _ in range(turns))


class Script:
    """What the agents say: a short task, with a decision in every tenth, and a long answer."""

    def __init__(self, memory_turns: int) -> None:
        self._texts = turn_texts(min(_TEXTS, 2 * memory_turns + 64))
        self._numbers = count()
        # Search ignores a real language's commonest words, so tasks leave these out.
        words = Counter(word for text in self._texts for word in text.user.split())
        self._stop_words = {word for word, _ in words.most_common(_STOP_WORDS)}

    def next_turn(self, agent: int, **identity: str) -> tuple[str, MemoryObservation]:
        """Return a prompt, which is also the recall's query, and its turn."""
        number = next(self._numbers)
        text, name = self._texts[number % len(self._texts)], f"agent-{agent}"
        words = [word for word in text.user.split() if word not in self._stop_words]
        prompt = _TASKS[number % len(_TASKS)].format(*words)
        if number % _DECISION_EVERY == 0:
            prompt += _DECISION.format(*reversed(words))
        answer = text.assistant + text.user[len(prompt) :]
        text = text._replace(user=prompt, assistant=answer)
        [turn] = observations([text], worker_id=name, **identity)
        ids = {"idempotency_key": str(number), "turn_id": f"t{number}", "session_id": name}
        return prompt, turn.model_copy(update=ids)


class Team:
    """The agents and their scratch workspaces, which `aclose` removes."""

    def __init__(self, deployment: Deployment, workload: Workload) -> None:
        self._deployment, self._workload = deployment, workload
        self._script = Script(workload.memory_turns)
        self._workspaces: list[WorkspaceClient] = []
        self._cleanup = AsyncExitStack()
        self._cancelled = False
        self.pipeline_is_paused = False

    async def aclose(self) -> None:
        self._workspaces = []
        await self._cleanup.aclose()

    def _cancel(self) -> None:
        self._cancelled = True

    async def _to_the_end(self, work: Callable[[], Awaitable[object]]) -> None:
        """Let the calls in flight end if cancelled, so that none recreates a deleted workspace."""
        self._cancelled = False
        await run_with_cleanup(work, self._cancel)

    def _next_turn(self, agent: int, workspace_id: str) -> tuple[str, MemoryObservation]:
        runtime_id = self._deployment.host.runtime_id_in(workspace_id)
        return self._script.next_turn(agent, workspace_id=workspace_id, runtime_id=runtime_id)

    async def needs_filling(self) -> bool:
        if not self._workspaces:
            return True
        held = (await self._workspaces[0].status()).observations
        return held > _REFILL_AT * self._workload.memory_turns

    async def fill(self) -> None:
        """Replace the workspaces with new ones that hold `memory_turns` turns, and no backlog."""
        await self.aclose()
        while len(self._workspaces) < self._workload.workspaces:
            scratch = scratch_workspace(self._deployment.host, self._deployment.prefix)
            self._workspaces.append(await self._cleanup.enter_async_context(scratch))
            await self._to_the_end(partial(self._fill_one, self._workspaces[-1]))
        self.pipeline_is_paused = (await self._workspaces[0].status()).paused

    async def _fill_one(self, client: WorkspaceClient) -> None:
        # This is stored before any turn, so no host that shares the store calls its LLM for one.
        await client.configure(engine="rules")
        wanted = self._workload.memory_turns
        for done in range(0, wanted, _FILL_BATCH):
            if self._cancelled:
                return
            agents = range(min(_FILL_BATCH, wanted - done))
            turns = [self._next_turn(agent, client.workspace_id)[1] for agent in agents]
            receipts = await deliver(client, turns, retry_seconds=10)
            for receipt in receipts:
                receipt.raise_if_rejected()
            if (done + _FILL_BATCH) % _DRAIN_EVERY == 0:
                await client.run_pipeline()
        await client.run_pipeline()
        # Without this, cold caches and new connections would fail the first trial.
        for _ in range(math.ceil(_WARM_UP_ROUNDS / self._workload.workspaces)):
            async with anyio.create_task_group() as tasks:
                for agent in range(min(_WARM_UP_AT_ONCE, self._workload.max_agents)):
                    tasks.start_soon(client.context, self._next_turn(agent, client.workspace_id)[0])

    async def run(self, agents: int, seconds: float) -> tuple[Samples, Meter]:
        """Run the load while sampling the resources, and then drain the backlog that it left."""
        due = schedule(agents, self._workload.think_seconds, seconds)
        gc.collect()
        meter = Meter(self._deployment.gateway_pid, self._deployment.folder)
        samples, start = Samples(), anyio.current_time()

        async def read_backlog() -> None:
            with suppress(MemhostError):  # an overloaded gateway may refuse
                status = await self._workspaces[0].status()
                if (at := anyio.current_time() - start) <= seconds:
                    samples.backlog.append((at, status.pending + status.staged))

        async def drive() -> None:
            async with anyio.create_task_group() as samplers:
                for read, pause in ((meter.read_cpu, CPU_SECONDS), (meter.read_disk, DISK_SECONDS)):
                    samplers.start_soon(_repeat, partial(anyio.to_thread.run_sync, read), pause)
                if not self.pipeline_is_paused:
                    pause = max(_POLL_SECONDS, seconds / _BACKLOG_READINGS)
                    samplers.start_soon(_repeat, read_backlog, pause)
                target = self._workload.target_ms / 1000
                samples.turns = await take_turns(
                    due, start, self._begin_turn, target, lambda: self._cancelled
                )
                samplers.cancel_scope.cancel()
            meter.stop()

        await self._to_the_end(drive)
        for client in self._workspaces:
            await self._to_the_end(client.run_pipeline)
        return samples, meter

    def _begin_turn(self, agent: int) -> tuple["Recall", "Report"]:
        workspace_id = self._workspaces[agent % len(self._workspaces)].workspace_id
        query, turn = self._next_turn(agent, workspace_id)
        client = self._deployment.host.client(
            workspace_id, worker_id=turn.worker_id, session_id=turn.session_id
        )

        async def recall() -> int:
            return (await client.context(query)).estimated_tokens

        return recall, partial(client.push, turn)


Recall = Callable[[], Awaitable[int]]
"""Returns the context's tokens."""
Report = Callable[[], Awaitable[object]]


async def take_turns(
    due: Sequence[tuple[float, int]],
    start: float,
    begin: Callable[[int], tuple[Recall, Report]],
    target_seconds: float,
    is_cancelled: Callable[[], bool],
) -> list[Turn]:
    """Start each turn when it is due, and time it from then, so that a stall counts for them all.

    This stops early once so many turns have missed the target that the p99 is certain to.
    """
    turns: list[Turn] = []
    slots, misses = anyio.Semaphore(_MAX_IN_FLIGHT, fast_acquire=True), 0

    def now() -> float:
        return anyio.current_time() - start

    def is_over() -> bool:
        return is_cancelled() or misses > max(10, _HOPELESS_SHARE * len(due))

    async def take_turn(at: float, agent: int) -> None:
        nonlocal misses
        recall, report = begin(agent)
        started, recalled, tokens, failure = now(), None, 0, None
        async with slots:
            if is_over():
                return
            try:
                tokens = await recall()
                recalled = now()
                await report()
            except MemhostError as error:
                failure = str(error.code)
        turn = Turn(at, started, now() if recalled is None else recalled, now(), tokens, failure)
        turns.append(turn)
        misses += bool(failure) or turn.seconds > target_seconds

    async with anyio.create_task_group() as tasks:
        for at, agent in due:
            # Overdue turns start together, or a busy event loop would slow their arrival.
            while (left := at - now()) > 1e-6 and not is_over():
                pause = min(left, _POLL_SECONDS)
                await anyio.sleep(pause)
            if is_over():
                break
            tasks.start_soon(take_turn, at, agent)
    return turns


async def _repeat(step: Callable[[], Awaitable[object]], pause: float) -> None:
    while True:
        await anyio.sleep(pause)
        await step()
