"""Which sources and revisions a run, a Worker or some turns are behind."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from memhost.store.transaction import Row, Transaction, placeholders

_SOURCES = "SELECT id, record_id, run_id FROM sources"


@dataclass
class Contribution:
    """Both by record id."""

    sources: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    revisions: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))

    @property
    def record_ids(self) -> list[int]:
        return sorted({*self.sources, *self.revisions})

    def add_revisions(self, tx: Transaction, where: str, *values: object) -> None:
        select = f"SELECT record_id, revision FROM revisions WHERE {where}"
        for record_id, revision in tx.rows(select, *values):
            self.revisions[record_id].add(revision)


def of_run(tx: Transaction, run_id: str) -> Contribution:
    made = Contribution()
    for source_id, record_id, _ in tx.rows(f"{_SOURCES} WHERE run_id = ?", run_id):
        made.sources[record_id].add(source_id)
    made.add_revisions(tx, "run_id = ?", run_id)
    return made


def of_observations(tx: Transaction, observation_ids: Sequence[str]) -> Contribution:
    if not observation_ids:
        return Contribution()
    among = f"observation_id IN ({placeholders(observation_ids)}) AND withdrawn_by IS NULL"
    return _of_sources(tx, tx.rows(f"{_SOURCES} WHERE {among}", *observation_ids))


def of_sources(tx: Transaction, source_ids: Sequence[int]) -> Contribution:
    return _of_sources(
        tx, tx.rows(f"{_SOURCES} WHERE id IN ({placeholders(source_ids)})", *source_ids)
    )


def of_reporter(tx: Transaction, names: dict[str, str]) -> Contribution:
    """By `worker_id`, `session_id` and `runtime_id`. A direct write belongs to no session."""
    reported = " AND ".join(f"source ->> '{name}' = ?" for name in names)
    submitted = " AND ".join(f"(source ->> 'submitted_by') ->> '{name}' = ?" for name in names)
    theirs = f"{_SOURCES} WHERE ({reported}) OR ({submitted})"
    made = _of_sources(tx, tx.rows(theirs, *names.values(), *names.values()))
    if "session_id" not in names:
        wrote = " AND ".join(f"{name} = ?" for name in names)
        # To have asked for a run is not to have said what is in it.
        made.add_revisions(tx, f"{wrote} AND run_id IS NULL", *names.values())
    return made


def _of_sources(tx: Transaction, sources: Sequence[Row]) -> Contribution:
    """A run's revision is theirs if all of its evidence is: its own, or failing that the run's."""
    made, ids = Contribution(), {source_id for source_id, _, _ in sources}
    for source_id, record_id, _ in sources:
        made.sources[record_id].add(source_id)
    summary_id = tx.value("SELECT id FROM records WHERE kind = 'summary'")
    for run_id in {run_id for _, _, run_id in sources}:
        evidence = defaultdict[int, set[int]](set)
        for source_id, record_id, _ in tx.rows(f"{_SOURCES} WHERE run_id = ?", run_id):
            evidence[record_id].add(source_id)
        of_the_run = set[int]().union(*evidence.values())
        select = "SELECT record_id, revision FROM revisions WHERE run_id = ?"
        for record_id, revision in tx.rows(select, run_id):
            # Whoever was in a run may be in the summary that it wrote.
            if record_id == summary_id or (evidence.get(record_id) or of_the_run) <= ids:
                made.revisions[record_id].add(revision)
    return made
