"""Compares the ledger with a store that has come to rest."""

from tests.chaos.checks import erasures, index, leases, messages, observations, revisions
from tests.chaos.ledger import WORKSPACE

_CHECKS = [
    observations.stored_once,
    observations.cited_once,
    observations.passed_each_stage_once,
    observations.nothing_left,
    erasures.nothing_erased_remains,
    leases.held_in_turn,
    leases.as_clients_saw_them,
    messages.delivered_once_in_order,
    revisions.without_gaps,
    revisions.written_once,
    index.has_the_same_rows,
    index.finds_observations,
    index.finds_records,
]
_FIGURES = {
    "observations": "observations",
    "sources": "sources",
    "revisions": "revisions",
    "leases granted": "audit WHERE action = 'staging.acquire' AND status = 'completed'",
    "consolidations": "audit WHERE action = 'consolidation' AND status = 'completed'",
    "hosts' stale commits refused": "audit WHERE status = 'failed' AND reason = 'stale_lease'",
}


async def check(host, ledger):
    """Returns the violations, and counts of what was looked at."""
    violations = [("surprise", f"{what}, {n} times") for what, n in ledger.surprises.items()]
    if not ledger.pushed:
        return [*violations, ("harness", "nothing was acknowledged")], {}
    with host.directory.resources.store.snapshot(WORKSPACE) as tx:
        violations += [violation for one in _CHECKS for violation in one(tx, ledger)]
        figures = {
            name: tx.value(f"SELECT count(*) FROM {rows}") for name, rows in _FIGURES.items()
        }
    for finding in (await host.client(WORKSPACE).call("workspace.check")).findings:
        violations.append((finding.check, f"workspace.check says: {finding.message}"))
    return violations, figures
