"""No two leases overlapped, and none was used after its end."""

import math
from collections import Counter

from tests.chaos.witness import REVOKED, WITNESSED

OVERLAP, STALE = "overlap", "stale commit"
_COMMIT = ("consolidation", "completed")


def held_in_turn(tx, ledger):
    """Replays the audit log, whose order is the order of commits and whose clock is the store's."""
    holder, expires_at, grants = None, math.inf, 0
    for at, action, status, run_id, subject, reason in tx.rows(
        """SELECT at, action, status, run_id, subject, reason FROM audit
           WHERE action IN ('staging.acquire', 'staging.release', 'consolidation', ?, ?)
           AND status IN ('completed', 'failed') ORDER BY id""",
        *(WITNESSED, REVOKED),
    ):
        live = holder if at < expires_at else None
        if action == "staging.acquire":
            grants += 1
            if live:
                yield OVERLAP, f"{run_id} was granted while {live} was held"
            if run_id != f"run_{grants}":
                yield OVERLAP, f"grant {grants} has the token of {run_id}"
            # Until its transaction ends and is witnessed, no time passes.
            holder, expires_at = run_id, math.inf
        elif action == REVOKED:
            holder = None
        elif action == WITNESSED:
            if subject != live:
                yield OVERLAP, f"{subject} was renewed after its end"
            expires_at = float(reason)
        else:
            if (action, status) == _COMMIT and run_id != live:
                yield STALE, f"{run_id} committed while the lease was {live or 'free'}"
            if run_id == holder:
                holder = None


def as_clients_saw_them(tx, ledger):
    for token, holders in Counter(token for token, _ in ledger.granted).items():
        if holders > 1:
            yield OVERLAP, f"token {token} was given to {holders} clients"
    commits = Counter(
        tx.column("SELECT run_id FROM audit WHERE action = ? AND status = ?", *_COMMIT)
    )
    for token, acknowledged in ledger.overstayed.items():
        if acknowledged or commits[f"run_{token}"]:
            yield STALE, f"a client committed with token {token} after its expiry"
    for token in {token for token, _ in ledger.granted}:
        stored, acknowledged = commits[f"run_{token}"], ledger.committed.count(token)
        if stored != acknowledged:
            yield "commit", f"token {token}: {stored} commits stored, {acknowledged} acknowledged"
