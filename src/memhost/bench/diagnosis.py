"""Names the resource that failed a trial of `bench capacity`, from its measurements. No I/O."""

from typing import Literal

from memhost.bench.deployment import Store
from memhost.bench.trials import Trial
from memhost.bench.usage import CPU_SECONDS, Usage
from memhost.types.base import Value

Resource = Literal[
    "process_cpu",
    "gateway_cpu",
    "machine_cpu",
    "load_generator",
    "readers",
    "writer",
    "disk",
    "database",
    "gateway",
    "pipeline",
    "errors",
    "unknown",
    "not_reached",
]

SUMMARIES: dict[Resource, str] = {
    "process_cpu": "this process's CPU. One process uses about one core; see `serve --processes`",
    "gateway_cpu": "the gateway's CPU. One process uses about one core; see `gateway.processes`",
    "machine_cpu": "this machine's CPUs. All were busy, and memhost had to wait for one",
    "load_generator": "the load generator, so the deployment may serve more",
    "readers": "the readers. Recalls were slow, with CPU to spare",
    "writer": "the workspace's writer, or a lock that it waits for. The CPU and disk kept up",
    "disk": "the disk, which was slow to sync",
    "database": "the database, its connections or the network. Which is not visible from here",
    "gateway": "the gateway, its store or the network to it. Which is not visible from here",
    "pipeline": "the pipeline. Turns were fast enough, but its backlog kept growing",
    "errors": "calls that failed or were rejected",
    "unknown": "unknown. The measurements single out no resource",
    "not_reached": "not reached. Raise --max-agents to find it",
}

_BUSY_CORE = 0.8
_BUSY_MACHINE = 0.9
_MAX_STOLEN = 0.5
_NOTABLY_STOLEN = 0.1
_MOST = 0.6
_SYNCS_A_REPORT = 5
"""A report waits for the commit under way, the pipeline's and its own, each with a sync or two."""


class Limit(Value):
    resource: Resource
    summary: str
    evidence: list[str]
    """The measurements behind it, as sentences."""


def count_of_agents(agents: int) -> str:
    return f"{agents:,} agent{'' if agents == 1 else 's'}"


def diagnose(trial: Trial | None, via: str, store: Store | None) -> Limit:
    """Explain a failed trial. `store` is None behind a gateway that cannot be looked into."""
    if trial is None:
        return Limit(resource="not_reached", summary=SUMMARIES["not_reached"], evidence=[])
    resource: Resource
    if trial.result == "slow":
        resource = _busy_resource(trial, via) or _awaited_resource(trial, via, store)
    else:
        resource = "errors" if trial.result == "errors" else "pipeline"
    return Limit(resource=resource, summary=SUMMARIES[resource], evidence=_evidence(trial))


def _share(trial: Trial, stage_ms: float) -> float:
    return stage_ms / trial.stages.total_ms


def _busy_resource(trial: Trial, via: str) -> Resource | None:
    """Return a resource that was measured to be fully used while the slow turns waited."""
    usage, report_ms = trial.usage, trial.stages.report_ms
    if _share(trial, report_ms) >= _MOST and (usage.sync_ms or 0) * _SYNCS_A_REPORT >= report_ms:
        return "disk"
    # A virtual machine's core is full at less than 1, if its hypervisor takes a share.
    busy = _BUSY_CORE * min(1, usage.cores) * (1 - min(usage.stolen_share, _MAX_STOLEN))
    busiest = max(usage.process_cpu, usage.gateway_cpu or 0)
    if busiest >= busy:
        if busiest > usage.process_cpu:
            return "gateway_cpu"
        return "process_cpu" if via == "embedded" else "load_generator"
    # A busy machine is no cause by itself: memhost must have wanted a core, and queued for it.
    if _machine_was_busy(usage) and busiest * (1 + (usage.queued_per_cpu or 0)) >= busy:
        return "machine_cpu"
    return None


def _machine_was_busy(usage: Usage) -> bool:
    return (usage.machine_cpu or 0) >= _BUSY_MACHINE * usage.cores


def _awaited_resource(trial: Trial, via: str, store: Store | None) -> Resource:
    """With CPU to spare, return what the slow turns spent most of their time waiting for."""
    stages, usage = trial.stages, trial.usage
    if stages.total_ms < 2 * CPU_SECONDS * 1000:
        return "unknown"  # too short for the readings to show that CPU was to spare
    if _share(trial, stages.start_ms) >= 1 - _MOST:
        return "unknown" if via == "embedded" else "load_generator"
    if via == "gateway" and usage.gateway_cpu is None:
        return "gateway"
    if store == "PostgreSQL":
        return "database"
    if _share(trial, stages.recall_ms) >= _MOST:
        return "readers"
    if _share(trial, stages.report_ms) >= _MOST and usage.sync_ms is not None:
        return "writer"
    return "unknown"


def _evidence(trial: Trial) -> list[str]:
    at = f"With {count_of_agents(trial.agents)}"
    stages, usage = trial.stages, trial.usage
    if trial.result == "errors":
        failed = f"{trial.errors:,} of {trial.turns:,} turns failed"
        return [f"{at}, {failed}, most often with {trial.commonest_error}."]
    if trial.result == "backlog":
        lines = [f"{at}, the backlog grew by {trial.backlog_growth_per_second:,.0f} a second."]
    else:
        lines = [
            f"{at}, {trial.misses:,} of {trial.turns:,} turns missed. They took "
            f"{stages.start_ms:,.0f} ms to start, {stages.recall_ms:,.0f} to recall and "
            f"{stages.report_ms:,.0f} to report, on average."
        ]
    users = {
        "this process": usage.process_cpu,
        "the gateway": usage.gateway_cpu,
        "all programs": usage.machine_cpu,
    }
    used = ", ".join(f"{name} {cores:.2f}" for name, cores in users.items() if cores is not None)
    lines.append(f"Cores in use meanwhile, of {usage.cores:g}: {used}.")
    if _machine_was_busy(usage):
        lines.append("So this machine was busy, which also slows a gateway or database on it.")
    if usage.stolen_share >= _NOTABLY_STOLEN:
        lines.append(f"The hypervisor took {usage.stolen_share:.0%} of the cores' time.")
    if usage.sync_ms is not None:
        lines.append(f"A sync of the disk took {usage.sync_ms:,.1f} ms.")
    return lines
