"""Search for a query whose last word may be half typed.

PostgreSQL's index holds only hashes of stems, so the whole words are looked for in the text.
"""

import re
from collections import Counter
from dataclasses import replace

from memhost.service.authority.viewer import Viewer
from memhost.service.search import filters, ranking
from memhost.service.search.query import ParsedQuery
from memhost.service.search.ranking import ScoredItem
from memhost.store.transaction import Transaction
from memhost.text.terms import search_words
from memhost.types.recall import Filters

_LAST_WORD = re.compile(r"(?<![^\W_])[^\W_]{2,40}\Z")
_TURNS_SCANNED = 5000
_TEXTS_READ = 100
_WORDS = 12


def find(tx: Transaction, query: ParsedQuery, wanted: Filters, limit: int) -> list[ScoredItem]:
    typed = _LAST_WORD.search(query.text)
    words = _words_beginning(tx, typed[0].lower(), wanted, query.viewer) if typed else []
    longer = [(word,) for word in words if word not in query.words][:_WORDS]
    widened = ranking.find(tx, replace(query, phrases=query.phrases + longer), wanted, limit)
    if not longer or query.words.isdisjoint(words):
        return widened
    # It is a word already. A longer one is rarer, and would otherwise rank above it.
    exact = ranking.find(tx, query, wanted, limit)
    scale = min(1, exact[-1].score / widened[0].score) if exact and widened[0].score else 1
    found = [one.item for one in exact]
    more = [ScoredItem(item, score * scale) for item, score in widened if item not in found]
    return (exact + more)[:limit]


def _words_beginning(tx: Transaction, start: str, wanted: Filters, viewer: Viewer) -> list[str]:
    """Return the words that begin so, most frequent first, from texts that the search can find."""
    # SQLite lowers only ASCII letters.
    holds = "(instr(lower(content), ?) > 0 OR instr(content, ?) > 0)"
    recent = f"seq > (SELECT last_seq - {_TURNS_SCANNED} FROM state)"
    selects = []
    if records := filters.for_records(wanted, viewer):
        select = f"SELECT content FROM records WHERE {records.text} AND {holds} ORDER BY id DESC"
        selects.append((select, records.values))
    if turns := filters.for_turns(wanted, viewer):
        among = f"seq IN (SELECT seq FROM turns WHERE {recent} AND {turns.text})"
        select = f"SELECT content FROM observations WHERE {among} AND {holds} ORDER BY seq DESC"
        selects.append((select, turns.values))
    # In a turn's JSON, an escape such as `\n` may stand before a word.
    pattern = re.compile(rf"(?:(?<![^\W_])|(?<=\\[nt])){re.escape(start)}[^\W_]{{0,40}}")
    counts = Counter[str]()
    for select, values in selects:
        for text in tx.column(f"{select} LIMIT ?", *values, start, start.capitalize(), _TEXTS_READ):
            counts.update(search_words(" ".join(set(pattern.findall(text.lower())))))
    return [word for word, _ in counts.most_common()]
