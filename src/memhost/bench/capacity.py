"""`memhost bench capacity`: finds the most agents whose p99 stays within a target."""

from collections.abc import Callable, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any

from memhost.bench.agents import Team, Workload
from memhost.bench.deployment import Deployment, Store
from memhost.bench.diagnosis import Limit, count_of_agents, diagnose
from memhost.bench.harness import require_permissions
from memhost.bench.trials import ENOUGH_TURNS, Trial, failures, judge, next_step
from memhost.types.grants import Permission

_PERMISSIONS = (Permission.READ, Permission.OBSERVE, Permission.MAINTAIN, Permission.ADMIN)


class Capacity(Workload):
    agents: int
    """The most that passed a long trial, or 0 if even one agent failed."""
    at_least: bool
    """Whether the search ended at `max_agents`, or at the load generator's own limit."""
    p99_ms: float | None
    """In that trial."""
    limit: Limit
    warnings: list[str]
    via: str
    store: Store | None
    trials: list[Trial]
    """In the order that they ran."""

    @property
    def headline(self) -> str:
        agents = f"{'At least ' if self.at_least else ''}{count_of_agents(self.agents)}"
        return f"{agents} within a p99 of {self.target_ms:g} ms"

    @property
    def placement(self) -> str:
        if not self.store:
            return "through your gateway"
        return f"{'embedded' if self.via == 'embedded' else 'through a gateway'} on {self.store}"


async def find_capacity(
    deployment: Deployment, workload: Workload, on_step: Callable[[str, float], None]
) -> Capacity:
    """Run the search. `on_step` is told what begins, and roughly what share is done."""
    await require_permissions(deployment.host, *_PERMISSIONS, prefix=deployment.prefix)
    normal_backlog = deployment.pipeline.min_entries
    trials: list[Trial] = []
    async with aclosing(Team(deployment, workload)) as team:
        while step := next_step(trials, workload):
            done = len(trials) / (len(trials) + (2 if step.long else 6))
            if await team.needs_filling():
                on_step("Filling the memory", done)
                await team.fill()
            seconds = step.seconds(workload)
            agents = count_of_agents(step.agents)
            verb = "Confirming" if step.long else "Trying"
            on_step(f"{verb} {agents} for {seconds:.3g} s", done)
            samples, meter = await team.run(step.agents, seconds)
            trials.append(judge(step, workload, samples, meter.usage, normal_backlog))
    return conclude(trials, workload, deployment.via, deployment.store, team.pipeline_is_paused)


def conclude(
    trials: Sequence[Trial], workload: Workload, via: str, store: Store | None, paused: bool = False
) -> Capacity:
    """Give the answer of a finished search."""
    best = trials[-1] if trials[-1].result == "ok" else None
    limits = [diagnose(trial, via, store) for trial in failures(trials)]
    # A narrow miss may be too brief to measure, and then a heavier load shows the cause.
    known = [limit for limit in limits if limit.resource != "unknown"]
    limit = next(iter(known or limits), diagnose(None, via, store))
    return Capacity(
        **dict(workload),
        agents=best.agents if best else 0,
        at_least=best is not None and limit.resource in ("not_reached", "load_generator"),
        p99_ms=best.p99_ms if best else None,
        limit=limit,
        warnings=_warnings(trials, paused),
        via=via,
        store=store,
        trials=list(trials),
    )


def _warnings(trials: Sequence[Trial], paused: bool) -> list[str]:
    last, warnings = trials[-1], []
    if last.turns < ENOUGH_TURNS and last.misses < last.turns:
        warnings.append(
            f"a p99 needs {ENOUGH_TURNS} turns, but the last trial had {last.turns}; "
            "raise --seconds"
        )
    if (most := max((t.agents for t in trials if t.result == "ok"), default=0)) > 1.5 * last.agents:
        warnings.append(f"a short trial passed with {most:,} agents, so another run may differ")
    if last.result == "ok" and not last.context_tokens:
        warnings.append("most contexts were empty, which makes recall cheap; raise --memory-turns")
    if paused:
        warnings.append("the gateway's pipeline is paused, so the answer leaves out its work")
    return warnings


def save_plot(found: Capacity, path: Path) -> None:
    """Plot each trial's latency and CPU use against its agents."""
    from matplotlib.figure import Figure  # the `plot` extra
    from matplotlib.ticker import LogLocator

    trials = sorted(found.trials, key=lambda trial: trial.agents)
    figure = Figure(figsize=(11, 4), layout="constrained")
    latency, cpu = figure.subplots(1, 2)
    lines: dict[tuple[Any, str], list[float | None]] = {
        (latency, "p99"): [trial.p99_ms for trial in trials],
        (latency, "p50"): [trial.p50_ms for trial in trials],
        (cpu, "this process"): [trial.usage.process_cpu for trial in trials],
        (cpu, "the gateway"): [trial.usage.gateway_cpu for trial in trials],
        (cpu, "all programs"): [trial.usage.machine_cpu for trial in trials],
    }
    for (axes, name), values in lines.items():
        points = [(t.agents, v) for t, v in zip(trials, values, strict=True) if v is not None]
        if points:
            axes.plot(*zip(*points, strict=True), "o-", label=name)
    if failed := [trial for trial in trials if trial.result != "ok"]:
        heights = [trial.p99_ms or found.target_ms for trial in failed]
        latency.plot([t.agents for t in failed], heights, "rx", markersize=12, label="failed")
    latency.axhline(found.target_ms, color="red", linestyle=":", label="target")
    latency.set(title="Recall and report (ms)", yscale="log")
    latency.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    latency.yaxis.set_major_formatter("{x:,g}")
    latency.minorticks_off()
    cpu.set(title="Cores in use while turns waited", ylim=(0, None))
    for axes in (latency, cpu):
        axes.axvline(found.agents, color="gray", linestyle="--")
        axes.set(xlabel=f"Agents, each with a turn every {found.think_seconds:g} s", xlim=(0, None))
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.suptitle(f"{found.headline}. Limit: {found.limit.summary.partition('. ')[0]}")
    figure.savefig(path, dpi=90)
