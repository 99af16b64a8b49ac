"""Judges one trial of `bench capacity` from its samples, and chooses the next. No I/O."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean, median_low
from typing import Literal, NamedTuple

from memhost.bench.agents import Samples, Turn, Workload
from memhost.bench.harness import milliseconds
from memhost.bench.usage import Span, Usage
from memhost.types.base import Value

_FIRST_TURNS_PER_SECOND = 10
_PRECISION = 1.15
_STEP_BACK = 0.8
ENOUGH_TURNS = 300
"""With fewer, even a trial without a miss does not show at 95% confidence that under 1% miss."""
_WANTED_TURNS = 1000
"""So that ten lie beyond the p99."""
_GROWTH_SHARE = 0.05
_NARROW_MISS = 0.25


class Stages(Value):
    """Where turns spent their time, as means."""

    start_ms: float
    """From being due until this process's event loop began the turn."""
    recall_ms: float
    report_ms: float

    @property
    def total_ms(self) -> float:
        return self.start_ms + self.recall_ms + self.report_ms


class Trial(Value):
    agents: int
    seconds: float
    """As planned. A trial that is certain to miss ends sooner."""
    long: bool
    """Whether it was run to confirm an answer."""
    result: Literal["ok", "slow", "errors", "backlog"]
    turns_per_second: float
    turns: int
    misses: int
    """Turns that failed, or took longer than the target."""
    errors: int
    commonest_error: str | None
    p50_ms: float | None
    p99_ms: float | None
    """A failed turn counts as endless, and a percentile that falls on one is None."""
    context_tokens: int
    """The median."""
    backlog_growth_per_second: float
    stages: Stages
    usage: Usage
    """Like `stages`, for the turns that were too slow if they failed the trial, or else for all."""


class Step(NamedTuple):
    agents: int
    long: bool = False

    def seconds(self, workload: Workload) -> float:
        if not self.long:
            return workload.seconds
        each = workload.think_seconds / self.agents
        wanted = min(_WANTED_TURNS * each, 6 * workload.seconds)
        needed = min(ENOUGH_TURNS * each, 8 * workload.seconds)
        return max(3 * workload.seconds, wanted, needed)


def judge(
    step: Step,
    workload: Workload,
    samples: Samples,
    usage_during: Callable[[Sequence[Span]], Usage],
    normal_backlog: int,
) -> Trial:
    """Summarize a trial. Staging holds up to `normal_backlog` entries before they are due."""
    turns, seconds = samples.turns, step.seconds(workload)
    times = [math.inf if turn.error else turn.seconds for turn in turns]
    p50, p99 = milliseconds(times, 0.5), milliseconds(times, 0.99)
    errors = Counter(turn.error for turn in turns if turn.error)
    slow = [turn for turn in turns if not turn.error and turn.seconds * 1000 > workload.target_ms]
    rate = step.agents / workload.think_seconds
    growth, between = _growth(samples.backlog, seconds), seconds / 2
    arrived = rate * between / min(workload.workspaces, step.agents)
    result: Literal["ok", "slow", "errors", "backlog"] = "ok"
    if p99 > workload.target_ms:
        result = "slow" if len(slow) > errors.total() else "errors"
    elif growth > max(normal_backlog, _GROWTH_SHARE * arrived):
        result = "backlog"
    telling = slow if result == "slow" else turns
    return Trial(
        agents=step.agents,
        seconds=seconds,
        long=step.long,
        result=result,
        turns_per_second=rate,
        turns=len(turns),
        misses=len(slow) + errors.total(),
        errors=errors.total(),
        commonest_error=max(errors, key=errors.__getitem__, default=None),
        p50_ms=p50 if math.isfinite(p50) else None,
        p99_ms=p99 if math.isfinite(p99) else None,
        context_tokens=median_low(turn.context_tokens for turn in turns),
        backlog_growth_per_second=growth / between,
        stages=_stages(telling),
        usage=usage_during([(turn.due, turn.ended) for turn in telling]),
    )


def _growth(backlog: Sequence[tuple[float, int]], seconds: float) -> int:
    """Return how far the backlog's low point rose from the second quarter to the last.

    The pipeline works in batches, so peaks say little, and the first quarter starts from empty.
    """
    early = [size for at, size in backlog if seconds / 4 <= at < seconds / 2]
    late = [size for at, size in backlog if at >= seconds * 3 / 4]
    return min(late) - min(early) if early and late else 0


def _stages(turns: Sequence[Turn]) -> Stages:
    return Stages(
        start_ms=fmean(max(0, turn.started - turn.due) for turn in turns) * 1000,
        recall_ms=fmean(turn.recalled - turn.started for turn in turns) * 1000,
        report_ms=fmean(turn.ended - turn.recalled for turn in turns) * 1000,
    )


def failures(trials: Sequence[Trial]) -> list[Trial]:
    """Return the last trial of each number of agents that failed it, the fewest agents first."""
    latest = {trial.agents: trial for trial in trials}
    return [latest[agents] for agents in sorted(latest) if latest[agents].result != "ok"]


def next_step(trials: Sequence[Trial], workload: Workload) -> Step | None:
    """Double the agents until a trial fails, bisect, and confirm the best with a long trial.

    Return None once a long trial has passed, or one agent has failed.
    """
    if not trials:
        first = math.ceil(_FIRST_TURNS_PER_SECOND * workload.think_seconds)
        return Step(min(first, workload.max_agents))
    last, failed = trials[-1], failures(trials)
    if last.long:
        if last.result == "ok" or last.agents == 1:
            return None
        # Each further failure steps back further, which bounds the number of long trials.
        attempts = sum(trial.long for trial in trials)
        return Step(max(1, int(last.agents * max(0.5, _STEP_BACK**attempts))), long=True)
    if _may_be_chance(last, trials):
        return Step(last.agents)
    high = failed[0].agents if failed else math.inf
    low = max((t.agents for t in trials if t.result == "ok" and t.agents < high), default=0)
    if not failed:
        return Step(min(2 * low, workload.max_agents), long=low == workload.max_agents)
    if not low:
        return None if high == 1 else Step(max(1, failed[0].agents // 4))
    if high <= max(low + 1, low * _PRECISION):
        return Step(low, long=True)
    return Step(max(low + 1, int(math.sqrt(low * high))))


def _may_be_chance(trial: Trial, trials: Sequence[Trial]) -> bool:
    """One stall can fail a short trial. Repeat the search's first failure if it was narrow."""
    is_first = sum(one.result != "ok" for one in trials) == 1
    is_narrow = trial.misses <= max(1, _NARROW_MISS * trial.turns)
    return trial.result != "ok" and is_first and is_narrow
