"""The verdicts, the search and the diagnosis, on given samples."""

import math
import os
import sys
import time

import pytest
import trio

from memhost.bench.agents import Samples, Script, Turn, Workload, schedule, take_turns
from memhost.bench.capacity import conclude
from memhost.bench.diagnosis import diagnose
from memhost.bench.trials import Step, judge, next_step
from memhost.bench.usage import CpuReading, Meter, Usage, usage_during
from memhost.types.diagnostics import Code, MemhostError

WORKLOAD = Workload(
    target_ms=100, think_seconds=5, max_agents=10_000, memory_turns=10, workspaces=1, seconds=4
)


def turn(start=0, recall=0.01, report=0.01, error=None):
    return Turn(0, start, start + recall, start + recall + report, 500, error)


FAST, SLOW, FAILED = turn(), turn(recall=1), turn(error="backlog_full")


def trial(turns, step=None, backlog=(), **usage):
    measured = Usage(**{"cores": 4, "process_cpu": 0.2} | usage)
    samples = Samples(turns, list(backlog))
    return judge(step or Step(500), WORKLOAD, samples, lambda _: measured, 32)


def search(passes, workload=WORKLOAD, via="embedded", turns=400, **usage):
    trials = []
    while step := next_step(trials, workload):
        outcome = passes(step)
        samples = [FAST if outcome else SLOW] * turns if isinstance(outcome, bool) else outcome
        trials.append(trial(samples, step, **usage))
        assert len(trials) < 30
    return conclude(trials, workload, via, "SQLite")


@pytest.mark.parametrize(
    ("bad", "result", "p99_ms"),
    [
        ([SLOW] * 9, "ok", 20),
        ([SLOW] * 11, "slow", 1010),
        ([FAILED] * 11, "errors", None),
        ([SLOW] * 6 + [FAILED] * 5, "slow", 1010),
    ],
)
def test_one_turn_in_a_hundred_may_miss_and_a_quick_error_is_a_miss(bad, result, p99_ms):
    judged = trial([FAST] * (1000 - len(bad)) + bad)
    assert (judged.result, judged.p99_ms, judged.misses) == (result, p99_ms, len(bad))


@pytest.mark.parametrize(
    ("size_at", "result"),
    [
        (lambda at: 30 * at, "backlog"),
        (lambda at: 300 * (at % 1), "ok"),
        (lambda at: min(200, 400 * at), "ok"),
        (lambda at: 8 * at, "ok"),
    ],
    ids=["growing", "batches", "level after a start", "staging that is not yet due"],
)
def test_only_a_backlog_that_keeps_growing_fails(size_at, result):
    backlog = [(tenth / 10, int(size_at(tenth / 10))) for tenth in range(40)]
    assert trial([FAST] * 400, backlog=backlog).result == result


@pytest.mark.parametrize("capacity", [1, 2, 7, 49, 50, 51, 333, 9999])
def test_the_search_ends_just_under_the_capacity_with_a_long_trial(capacity):
    found = search(lambda step: step.agents <= capacity)
    assert capacity / 1.15 <= found.agents <= capacity
    assert (found.trials[-1].agents, found.trials[-1].long) == (found.agents, True)
    assert (found.at_least, found.warnings) == (False, [])


def test_the_answer_is_zero_if_one_agent_misses():
    found = search(lambda step: False)
    assert (found.headline, found.p99_ms) == ("0 agents within a p99 of 100 ms", None)
    assert found.limit.evidence[0].startswith("With 1 agent, 400 of 400 turns missed")


@pytest.mark.parametrize("ceiling", [1, 50, 70])
def test_the_ceiling_gives_a_lower_bound(ceiling):
    found = search(lambda step: True, WORKLOAD.model_copy(update={"max_agents": ceiling}))
    assert (found.agents, found.at_least, found.limit.resource) == (ceiling, True, "not_reached")


def test_a_busy_load_generator_gives_a_lower_bound():
    found = search(lambda step: step.agents <= 200, via="gateway", process_cpu=1)
    assert found.headline.startswith("At least 200 agents")


def test_a_load_that_passes_only_briefly_is_not_the_answer():
    found = search(lambda step: step.agents <= (100 if step.long else 400))
    assert 50 <= found.agents <= 100
    assert "a short trial passed with 400 agents" in found.warnings[0]


def test_one_stall_does_not_end_the_search():
    stalls = [[FAST] * 390 + [SLOW] * 10]
    assert search(lambda step: stalls.pop() if stalls else step.agents <= 400).agents == 400


def test_too_few_turns_for_a_p99_are_pointed_out():
    [warning] = search(lambda step: step.agents <= 10, turns=40).warnings
    assert "the last trial had 40" in warning


REPORTS, LATE = turn(report=1), turn(start=1)


@pytest.mark.parametrize(
    ("slow", "via", "store", "usage", "resource"),
    [
        (SLOW, "embedded", "SQLite", {"process_cpu": 1.1}, "process_cpu"),
        (SLOW, "embedded", "SQLite", {"process_cpu": 0.5, "cores": 0.5}, "process_cpu"),
        (SLOW, "embedded", "SQLite", {"process_cpu": 3.8, "machine_cpu": 4}, "process_cpu"),
        (SLOW, "embedded", "SQLite", {"machine_cpu": 3.9, "queued_per_cpu": 4}, "machine_cpu"),
        (SLOW, "embedded", "PostgreSQL", {"machine_cpu": 3.9, "queued_per_cpu": 1}, "database"),
        (SLOW, "embedded", "SQLite", {"sync_ms": 400}, "readers"),
        (REPORTS, "embedded", "SQLite", {"sync_ms": 400}, "disk"),
        (REPORTS, "embedded", "SQLite", {"sync_ms": 2}, "writer"),
        (REPORTS, "embedded", "SQLite", {}, "unknown"),
        (REPORTS, "embedded", "PostgreSQL", {}, "database"),
        (LATE, "embedded", "PostgreSQL", {}, "unknown"),
        (turn(0, 0.5, 0.5), "embedded", "SQLite", {"sync_ms": 2}, "unknown"),
        (SLOW, "gateway", "SQLite", {"gateway_cpu": 1}, "gateway_cpu"),
        (SLOW, "gateway", "PostgreSQL", {"gateway_cpu": 0.3}, "database"),
        (SLOW, "gateway", "PostgreSQL", {}, "gateway"),
        (SLOW, "gateway", None, {"process_cpu": 0.6}, "gateway"),
        (SLOW, "gateway", None, {"process_cpu": 0.6, "stolen_share": 0.3}, "load_generator"),
        (SLOW, "gateway", None, {"process_cpu": 0.95}, "load_generator"),
        (LATE, "gateway", None, {}, "load_generator"),
        (FAILED, "gateway", None, {}, "errors"),
    ],
)
def test_the_limit_follows_from_the_measurements(slow, via, store, usage, resource):
    assert diagnose(trial([FAST] * 90 + [slow] * 10, **usage), via, store).resource == resource


def test_a_growing_backlog_is_put_down_to_the_pipeline():
    limit = diagnose(trial([FAST] * 400, backlog=[(1, 0), (3, 100)]), "embedded", "SQLite")
    assert limit.resource == "pipeline"
    assert limit.evidence[0] == "With 500 agents, the backlog grew by 50 a second."


def test_usage_is_that_of_the_slow_stretches():
    cpu = [CpuReading(at, used) for at, used in enumerate([0, 0.1, 1.1, 2.1, 2.2])]
    usage = usage_during([(1.1, 2), (1.5, 2.9)], cpu, [(0.1, 0.2), (2, 2.5)], cores=2)
    assert (usage.process_cpu, usage.sync_ms, usage.gateway_cpu) == (pytest.approx(1), 500, None)


def test_a_gateway_of_several_processes_is_as_busy_as_its_busiest():
    cpu = [CpuReading(0, 0, (1, 5, 5), 100), CpuReading(2, 0, (1, 6, 7), 103)]
    usage = usage_during([(0, 2)], cpu, [], cores=4)
    assert (usage.gateway_cpu, usage.machine_cpu, usage.sync_ms) == (1, 1.5, None)


def test_the_schedule_has_each_agent_s_rate_and_at_least_one_turn():
    due = schedule(agents=10, think_seconds=2, seconds=60)
    assert (len(due), {agent for _, agent in due}) == (300, set(range(10)))
    assert due == sorted(due)
    assert len(schedule(agents=1, think_seconds=3600, seconds=1)) == 1


def test_every_text_makes_a_different_prompt():
    script = Script(memory_turns=10**6)
    prompts = {script.next_turn(0, workspace_id="a", runtime_id="r")[0] for _ in range(4096)}
    assert len(prompts) == 4096


async def nothing():
    return 0


async def turns_of(due, recall=nothing, report=nothing, target=math.inf):
    everyone = [(at, 0) for at in due]
    return await take_turns(everyone, 0, lambda _: (recall, report), target, lambda: False)


async def test_a_stalled_store_does_not_hold_back_later_turns(autojump_clock):
    turns = await turns_of([0, 1, 2, 3], report=lambda: trio.sleep_until(4))
    assert sorted(one.seconds for one in turns) == pytest.approx([1, 2, 3, 4])


async def test_a_stalled_event_loop_counts_for_the_turns_that_were_due(autojump_clock):
    async def stall_once():
        if not trio.current_time():
            autojump_clock.jump(4)

    turns = await turns_of([0, 1, 2, 3], report=stall_once)
    assert sorted(one.seconds for one in turns) == pytest.approx([1, 2, 3, 4])


async def test_rejections_are_kept_and_end_a_hopeless_trial_early(autojump_clock):
    async def reject():
        raise MemhostError(Code.BACKLOG_FULL, "full")

    turns = await turns_of(range(100), report=reject)
    assert [one.error for one in turns] == ["backlog_full"] * 11


@pytest.mark.skipif(sys.platform != "linux" or not os.getppid(), reason="needs a parent in /proc")
def test_the_meter_counts_a_gateway_s_child_processes():
    meter = Meter(gateway_pid=os.getppid(), folder=None)
    until = time.process_time() + 0.1
    while time.process_time() < until:
        pass
    meter.stop()
    usage = meter.usage([])
    assert usage.gateway_cpu > usage.process_cpu / 2 > 0
