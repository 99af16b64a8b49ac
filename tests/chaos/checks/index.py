"""The index holds all that is stored, and nothing else."""

import json
import re
from collections import defaultdict

from memhost.store import search
from memhost.text.terms import query_phrases
from memhost.types.records import STATEMENT_KINDS
from tests.chaos.clients import END, TOPICS

INDEX = "index"
_ALL = 10**9


def _compare(what, found, expected):
    if sorted(found) != sorted(expected):
        missing, surplus = sorted({*expected} - {*found}), sorted({*found} - {*expected})
        yield INDEX, f"{what}: missing {missing[:5]}, surplus {surplus[:5]}"


def _by_word(texts):
    holders = defaultdict(set)
    for number, text in texts:
        for word in re.findall(r"\w+", text):
            holders[word].add(number)
    return holders


def has_the_same_rows(tx, ledger):
    rows = tx.rows("SELECT id, kind FROM records WHERE deleted = 0")
    expected = {
        "search_index": tx.column("SELECT seq FROM observations") + [-number for number, _ in rows],
        "claim_index": [number for number, kind in rows if kind in STATEMENT_KINDS],
    }
    seqs = tx.column("SELECT seq FROM observations")
    yield from _compare("rows of turns", tx.column("SELECT seq FROM turns"), seqs)
    for table, rowids in expected.items():
        yield from _compare(f"rows of {table}", tx.column(f"SELECT rowid FROM {table}"), rowids)


def finds_observations(tx, ledger):
    rows = tx.rows("SELECT seq, content FROM observations")
    holders = _by_word((seq, json.loads(content)["excerpts"][0]["text"]) for seq, content in rows)
    for word in ["decided", *(f"lib{topic}" for topic in range(TOPICS))]:
        found = [seq for seq, _ in search.match_observations(tx, query_phrases(word), _ALL)]
        yield from _compare(f"observations with {word}", found, holders[word])


def finds_records(tx, ledger):
    """The words of writes that were overwritten must find nothing."""
    rows = tx.rows("SELECT id, kind, content FROM records WHERE deleted = 0")
    holders = _by_word((record_id, content) for record_id, _, content in rows)
    claims = {record_id for record_id, kind, _ in rows if kind in STATEMENT_KINDS}
    topics = [f"lib{topic}" for topic in range(TOPICS)]
    for word in [END, "Tally", *topics, *(written.word for written in ledger.written)]:
        found = search.match_records(tx, query_phrases(word), search.ANY, _ALL)
        yield from _compare(f"records with {word}", [number for number, _ in found], holders[word])
    for word in topics:
        found = search.match_claims(tx, query_phrases(word), _ALL)
        yield from _compare(f"claims with {word}", found, holders[word] & claims)
