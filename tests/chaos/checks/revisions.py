"""Histories have no gaps, and hold each acknowledged write once."""

from collections import defaultdict

from tests.chaos.checks.observations import DUPLICATED, LOST
from tests.chaos.clients import END

GAP = "revision gap"


def _histories(tx):
    histories = defaultdict(dict)
    for slug, revision, content in tx.rows(
        """SELECT slug, revisions.revision, revisions.content
           FROM revisions JOIN records ON records.id = record_id"""
    ):
        histories[slug][revision] = content
    return histories


def without_gaps(tx, ledger):
    histories = _histories(tx)
    for slug, revision, content in tx.rows("SELECT slug, revision, content FROM records"):
        if odd := histories[slug].keys() ^ set(range(1, revision + 1)):
            yield GAP, f"{slug} is at revision {revision}; missing or surplus: {sorted(odd)}"
        elif histories[slug][revision] != content:
            yield GAP, f"{slug} differs from its last revision"


def written_once(tx, ledger):
    histories = _histories(tx)
    for slug, revision, content, word, is_edit in ledger.written:
        before = histories[slug].get(revision - 1, "")
        if histories[slug].get(revision) != content or word not in content:
            yield LOST, f"write {word} is not revision {revision} of {slug}"
        elif is_edit and content != before.replace(END, f"{word} {END}"):
            yield LOST, f"edit {word} was not made to revision {revision - 1} of {slug}"
    acknowledged = {(written.slug, written.revision) for written in ledger.written}
    for slug in {slug for slug, _ in acknowledged}:
        for revision in histories[slug]:
            if (slug, revision) not in acknowledged:
                yield DUPLICATED, f"no client was told of revision {revision} of {slug}"
