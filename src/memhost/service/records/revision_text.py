"""Store and read the text of revisions, so that adding to a record takes only the room it adds.

The newest revision is whole. An earlier one whose body begins the next one's body keeps only its
front matter, a ticket's resolution, and that body's length as `shared`. No text is cut in two, so a
search of `revisions.content` still finds whatever any revision says.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from memhost.notes.tickets import split_ticket
from memhost.service.records import quota
from memhost.service.records.reader import StoredRecord
from memhost.store.transaction import Transaction

_MIN_SHARED = 512
_UPDATE = "UPDATE revisions SET content = ?, shared = ? WHERE record_id = ? AND revision = ?"


class _Stored(NamedTuple):
    content: str
    shared: int = 0


def _stored(content: str, following: str) -> _Stored:
    """Return how to store a revision, given the content of the next."""
    front_matter, body, resolution = split_ticket(content)
    if len(body) < _MIN_SHARED:
        return _Stored(content)
    longer = split_ticket(following).body
    splits_a_word = not body[-1].isspace() and longer[len(body) : len(body) + 1].strip()
    if splits_a_word or not longer.startswith(body):
        return _Stored(content)
    return _Stored(front_matter + resolution, len(body))


def shorten(tx: Transaction, before: StoredRecord, following: str) -> None:
    """Drop from the newest revision what the one that is about to follow it repeats."""
    stored = _stored(before.content, following)
    if stored.shared:
        tx.execute(_UPDATE, *stored, before.id, before.revision)
        quota.count(tx, added=[stored.content], removed=[before.content])


def _newest_first(
    tx: Transaction, record_id: int, first: int, last: int
) -> Iterator[tuple[int, _Stored, str]]:
    rows = tx.rows(
        """SELECT revision, content, shared FROM revisions
           WHERE record_id = ? AND pruned = 0 AND revision >= ? AND revision <= coalesce(
               (SELECT min(revision) FROM revisions
                WHERE record_id = ? AND revision >= ? AND shared = 0), ?)
           ORDER BY revision DESC""",
        *(record_id, first, record_id, last, last),
    )
    whole = ""
    for revision, content, shared in rows:
        stored = _Stored(content, shared)
        if not shared:
            whole = split_ticket(content).body
        if revision > last:
            continue
        if shared:
            front_matter, _, resolution = split_ticket(content)
            content = front_matter + whole[:shared] + resolution
        yield revision, stored, content


def read(tx: Transaction, record_id: int, first: int = 1, last: int = 2**62) -> dict[int, str]:
    """Return the content of each revision from `first` to `last`, except the pruned."""
    return {number: content for number, _, content in _newest_first(tx, record_id, first, last)}


def rewrite(tx: Transaction, record_id: int, change: Callable[[str], str]) -> int:
    """Apply `change` in place to each revision's content, and return how many it changed."""
    changed, following, before, after = 0, "", list[str](), list[str]()
    for revision, old, content in _newest_first(tx, record_id, 1, 2**62):
        rewritten = change(content)
        changed += rewritten != content
        new, following = _stored(rewritten, following), rewritten
        # Also if it is unchanged, because PostgreSQL ends a transaction that is long idle.
        tx.execute(_UPDATE, *new, record_id, revision)
        before.append(old.content)
        after.append(new.content)
    quota.count(tx, added=after, removed=before)
    return changed


def rewrite_pruned(tx: Transaction, record_id: int, change: Callable[[str], str]) -> None:
    """Apply `change` to what pruned revisions keep, which is where a copy came from."""
    kept = "SELECT revision, content FROM revisions WHERE record_id = ? AND pruned = 1"
    for revision, content in tx.rows(f"{kept} AND content <> ''", record_id):
        rewritten = change(content)
        tx.execute(_UPDATE, rewritten, 0, record_id, revision)
        quota.count(tx, added=[rewritten], removed=[content])
