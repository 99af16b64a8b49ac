"""The figures of a run."""

from collections import Counter

from tests.chaos.board import Phase
from tests.chaos.checks.observations import DUPLICATED, LOST

_SHOWN = 20


class Report:
    def __init__(self, plan, ledger):
        self.plan, self.ledger = plan, ledger
        self.faults = Counter()
        self.kills_in = Counter()
        self.violations = []
        self.stored = None
        """What the checker counted, if the run got that far."""
        self.full_disk = None
        self.last_backlog = self.drain_seconds = self.seconds = 0

    def count_kill(self, phases):
        """A host can be in several phases at once."""
        self.kills_in.update(phases or [None])

    def __str__(self):
        plan, ledger = self.plan, self.ledger
        landed = {phase.name.lower(): self.kills_in[phase] for phase in Phase}
        refused = list(ledger.overstayed.values()).count(False)
        lines = [
            f"{plan.store}: {plan.writers} writers, seed {plan.seed}, {self.seconds:.0f} s",
            f"  faults: {_listed(self.faults)}",
            f"  kills landed in: {_listed(landed | {'none of them': self.kills_in[None]})}",
            f"  full disk made by: {self.full_disk}",
            f"  acknowledged: {len(ledger.pushed)} observations "
            f"({ledger.duplicate_receipts} as duplicates), {len(ledger.written)} writes and edits",
            f"  also: {ledger.reflected.total()} reflected statements, {len(ledger.erased)} erases",
            f"  messages: {sum(map(len, ledger.received.values()))} received, "
            f"{sum(map(len, ledger.unanswered.values()))} questions failed",
            f"  retries: {_listed(ledger.retries)}",
            f"  clients' commits after expiry: {len(ledger.overstayed)} tried, {refused} refused",
            f"  last backlog: {self.last_backlog}, drained in {self.drain_seconds:.1f} s",
        ]
        if self.stored:
            kinds = Counter(kind for kind, _ in self.violations)
            lines.append(f"  in the store: {_listed(self.stored)}")
            lines.append(f"  lost {kinds[LOST]}, duplicated {kinds[DUPLICATED]}")
        lines += [f"  VIOLATION, {kind}: {what}" for kind, what in self.violations[:_SHOWN]]
        lines.append(f"  FAILED: {len(self.violations)} in all" if self.violations else "  passed")
        return "\n".join(lines)


def _listed(counts):
    return "; ".join(f"{name} {count}" for name, count in sorted(counts.items()))
