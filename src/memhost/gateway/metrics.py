"""Prometheus metrics, summed over all workspaces: a label must not name another tenant's."""

import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample

from memhost.host.host import Host
from memhost.types.diagnostics import MemhostError
from memhost.types.observations import Receipt

_LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_BATCH_BUCKETS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 1024)
_MAX_BACKLOGS = 256


@dataclass(frozen=True)
class Snapshot(Collector):
    """The metrics of one process, or of several, at one moment."""

    families: Sequence[Metric] = ()
    open_workspaces: frozenset[str] = frozenset()
    """Their ids, so that one that is open in two processes counts once."""

    def collect(self) -> Iterable[Metric]:
        return self.families

    def without_gauges(self) -> "Snapshot":
        """Return what stays true after the process has ended."""
        return Snapshot([family for family in self.families if family.type != "gauge"])


def add_up(snapshots: Sequence[Snapshot]) -> Snapshot:
    """Sum the samples that have the same name and labels. Of creation times, keep the first."""
    totals: dict[str, tuple[Metric, dict[object, Sample]]] = {}
    for family in (family for snapshot in snapshots for family in snapshot.families):
        empty = Metric(family.name, family.documentation, family.type)
        _, samples = totals.setdefault(family.name, (empty, {}))
        for sample in family.samples:
            key = sample.name, frozenset(sample.labels.items())
            values = [sample.value, samples[key].value] if key in samples else [sample.value]
            is_time = sample.name == f"{family.name}_created"
            samples[key] = sample._replace(value=min(values) if is_time else sum(values))
    for total, samples in totals.values():
        total.samples = list(samples.values())
    open_workspaces = frozenset[str]().union(*(one.open_workspaces for one in snapshots))
    return Snapshot([total for total, _ in totals.values()], open_workspaces)


class Metrics(Collector):
    def __init__(self, host: Host, totals: Callable[[], Awaitable[Snapshot]] | None = None) -> None:
        """`totals` gives the sum of every process's `snapshot`, if there are several."""
        self._host, self._totals = host, totals
        self._registry = registry = CollectorRegistry()
        self._receipts = Counter(
            "memhost_observations", "Receipts given", ["status", "code"], registry=registry
        )
        self._latency = Histogram(
            "memhost_acknowledgement_seconds",
            "From a push's body to its receipts",
            buckets=_LATENCY_BUCKETS,
            registry=registry,
        )
        registry.register(self)

    def count(self, receipts: Sequence[Receipt], started: float) -> None:
        self._latency.observe(time.perf_counter() - started)
        outcomes = [(r.status, r.diagnostic.code if r.diagnostic else "") for r in receipts]
        for outcome in set(outcomes):
            self._receipts.labels(*outcome).inc(outcomes.count(outcome))

    async def render(self) -> bytes:
        resources, ages = self._host.directory.resources, [0.0]
        marked = await resources.threads.read(resources.store.marked_workspaces)
        for workspace_id in marked[:_MAX_BACKLOGS]:
            with suppress(MemhostError):  # one unreadable workspace must not fail the scrape
                status = await self._host.client(workspace_id).status()
                ages.append(status.backlog_age_seconds or 0)
        snapshot = await self._totals() if self._totals else self.snapshot()
        opened = len(snapshot.open_workspaces)
        not_summed = [
            GaugeMetricFamily("memhost_open_workspaces", "Workspaces with a running actor", opened),
            GaugeMetricFamily(
                "memhost_backlog_age_seconds", "Age of the oldest unfinished work", max(ages)
            ),
        ]
        return generate_latest(Snapshot([*snapshot.families, *not_summed]))

    def snapshot(self) -> Snapshot:
        return Snapshot(list(self._registry.collect()), self._host.directory.open_ids)

    def collect(self) -> Iterator[Metric]:
        """Yield this process's share of each total. Several processes' shares are added up."""
        actors = self._host.directory
        counters = actors.resources.counters
        yield GaugeMetricFamily("memhost_mailbox_depth", "Messages waiting", actors.mailbox_depth)
        yield CounterMetricFamily(
            "memhost_lease_conflicts", "Acquisitions refused", counters.lease_conflicts
        )
        yield CounterMetricFamily("memhost_actor_restarts", "Crashes of actors", counters.crashes)
        events = CounterMetricFamily(
            "memhost_worker_events", "Reported of Workers", labels=["event"]
        )
        for event in ("start", "crash", "restart", "give_up", "stop", "finish"):
            events.add_metric([event], counters.worker_events[event])
        yield events
        threads = actors.resources.threads
        yield CounterMetricFamily(
            "memhost_loop_pauses", "Pauses of a busy event loop for store threads", threads.pauses
        )
        yield CounterMetricFamily(
            "memhost_loop_pause_seconds", "Time spent in those pauses", threads.paused_seconds
        )
        sizes = counters.batch_sizes.items()
        buckets = [(str(b), sum(n for size, n in sizes if size <= b)) for b in _BATCH_BUCKETS]
        yield HistogramMetricFamily(
            "memhost_batch_size",
            "Observations and other messages in a transaction",
            buckets=[*buckets, ("+Inf", counters.batch_sizes.total())],
            sum_value=sum(size * n for size, n in sizes),
        )
