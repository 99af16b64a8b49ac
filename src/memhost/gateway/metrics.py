"""Prometheus metrics, summed over all workspaces: a label must not name another tenant's."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from memhost.host.host import Host
from memhost.types.diagnostics import MemhostError
from memhost.types.observations import Receipt

_LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_BATCH_BUCKETS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 1024)
_MAX_BACKLOGS = 256


class Metrics(Collector):
    def __init__(self, host: Host) -> None:
        self._host = host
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
        self._backlog_age = 0.0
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
        self._backlog_age = max(ages)
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        actors = self._host.directory
        counters = actors.resources.counters
        yield GaugeMetricFamily("memhost_mailbox_depth", "Messages waiting", actors.mailbox_depth)
        yield GaugeMetricFamily("memhost_open_workspaces", "Running actors", len(actors))
        yield GaugeMetricFamily(
            "memhost_backlog_age_seconds", "Age of the oldest unfinished work", self._backlog_age
        )
        yield CounterMetricFamily(
            "memhost_lease_conflicts", "Acquisitions refused", counters.lease_conflicts
        )
        yield CounterMetricFamily("memhost_actor_restarts", "Crashes of actors", counters.crashes)
        sizes = counters.batch_sizes.items()
        buckets = [(str(b), sum(n for size, n in sizes if size <= b)) for b in _BATCH_BUCKETS]
        yield HistogramMetricFamily(
            "memhost_batch_size",
            "Observations and other messages in a transaction",
            buckets=[*buckets, ("+Inf", counters.batch_sizes.total())],
            sum_value=sum(size * n for size, n in sizes),
        )
