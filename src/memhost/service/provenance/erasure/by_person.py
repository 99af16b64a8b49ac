"""Find what is a person's. It is then erased as a Worker's contribution is."""

import json
import re
from collections.abc import Collection

from memhost.service.ingest.observations import observation_id
from memhost.service.provenance import revert
from memhost.service.provenance.erasure.removal import scan
from memhost.service.provenance.erasure.target import Target
from memhost.store.transaction import Transaction

_TURN_ID = re.compile(r'"observation_id":"([^"]+)"')


def turns_of(tx: Transaction, target: Target) -> dict[int, str]:
    """Return the ids, by seq, of their turns and of what their agents did until another spoke."""
    found, spoke_last = {}, dict[tuple[str, ...], bool]()
    for seq, key, content in scan(tx, "SELECT seq, key, content FROM observations ORDER BY seq"):
        try:
            turn = json.loads(content)
            session = (turn["runtime_id"], turn["worker_id"], turn["session_id"])
        except (ValueError, LookupError, TypeError):
            continue  # a damaged row, which the search afterwards reports if it is theirs
        if any(e["role"] == "user" or "author" in e for e in turn.get("excerpts", ())):
            spoke_last[session] = target.holds(content)
        if spoke_last.get(session):
            found[seq] = observation_id(seq, key)
    return found


def cites(target: Target, turn_ids: Collection[str], stored: str) -> bool:
    """Return whether the JSON of a source or a staging entry is theirs.

    A source names no author if it is old, or from a later part of a turn.
    """
    if target.holds(stored):
        return True
    turn = _TURN_ID.search(stored)
    return bool(turn and turn[1] in turn_ids and '"author":' not in stored)


def contribution_of(
    tx: Transaction, target: Target, turn_ids: Collection[str]
) -> revert.Contribution:
    sources = scan(tx, "SELECT id, source FROM sources")
    made = revert.contribution_of_sources(tx, [n for n, s in sources if cites(target, turn_ids, s)])
    wrote = " AND ".join(f"{name} = ?" for name in target.names)
    # An approval or a rejection holds none of their words, and the team's decision stands.
    direct = "run_id IS NULL AND action NOT IN ('inbox.approve', 'inbox.reject')"
    made.add_revisions(tx, f"{wrote} AND {direct}", *target.names.values())
    personal = (
        "SELECT record_id, revision, content FROM revisions WHERE instr(content, 'personal') > 0"
    )
    for record_id, revision, content in scan(tx, personal):
        if target.holds(content):
            made.revisions[record_id].add(revision)
    return made
