"""Each acknowledged observation is stored once, and took effect once."""

import json
from collections import Counter, defaultdict

from memhost.service.ingest.observations import observation_id
from tests.chaos.clients import aside

LOST, DUPLICATED = "lost", "duplicated"


def _count(found, expected, what):
    if found != expected:
        yield LOST if found < expected else DUPLICATED, f"{what}: {found}, not {expected}"


def stored_once(tx, ledger):
    stored = defaultdict(list)
    for seq, key, content in tx.rows("SELECT seq, key, content FROM observations"):
        fields = json.loads(content)
        stored[fields["turn_id"]].append((observation_id(seq, key), fields["excerpts"][0]["text"]))
    for key, pushed in ledger.pushed.items():
        copies = stored.pop(key, [])
        yield from _count(len(copies), 1, f"copies of observation {key}")
        if copies and pushed not in copies:
            yield LOST, f"observation {key} was acknowledged as {pushed}, and is {copies}"
    for key in ledger.censored:
        yield from _count(len(stored.pop(key, [])), 1, f"copies of observation {key}")
    for key in stored:
        yield "unacknowledged", f"observation {key} is stored, and was never acknowledged"
    counted = tx.value("SELECT observation_count FROM state")
    expected = len(ledger.pushed) + len(ledger.censored)
    yield from _count(counted, expected, "the workspace's count of observations")


def cited_once(tx, ledger):
    quotes, sources = defaultdict(list), Counter()
    for record_id, cited, source in tx.rows(
        "SELECT record_id, observation_id, source FROM sources"
    ):
        quotes[cited].append(json.loads(source)["quote"])
        sources[record_id] += 1
    for key, pushed in ledger.pushed.items():
        found = [quote for quote in quotes[pushed.observation_id] if quote != aside(key)]
        reflected = len(quotes[pushed.observation_id]) - len(found)
        yield from _count(reflected, ledger.reflected[key], f"reflections' sources from {key}")
        if reflected > 1:
            yield DUPLICATED, f"{reflected} reflections learned the same from {key}"
        yield from _count(len(found), 1, f"sources from observation {key}")
        if found and pushed.text not in found:
            yield LOST, f"observation {key} is quoted as {found}"
    for record_id, slug, support in tx.rows("SELECT id, slug, support FROM records"):
        yield from _count(support, sources[record_id], f"support of {slug}")


def passed_each_stage_once(tx, ledger):
    """A second source for the same record is dropped without a word. The audit's counts tell."""
    totals = Counter()
    for counts in tx.column(
        """SELECT counts FROM audit
           WHERE action IN ('extraction', 'consolidation') AND status = 'completed'"""
    ):
        totals.update(json.loads(counts or "{}"))
    totals["queued"] = tx.value("SELECT count(*) FROM audit WHERE status = 'queued'")
    for stage in ("queued", "observations", "staged", "consumed"):
        expected = len(ledger.pushed) + (stage == "consumed") * ledger.reflected.total()
        yield from _count(totals[stage], expected, f"`{stage}` in the audit log")


def nothing_left(tx, ledger):
    left = {
        table: tx.value(f"SELECT count(*) FROM {table}")
        for table in ("pending", "set_aside", "staging")
    }
    left["the count of pending"] = tx.value("SELECT pending_count FROM state")
    for where, count in left.items():
        if count:
            yield "backlog", f"{count} left in {where}"
