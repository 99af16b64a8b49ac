"""Find the rows that name a record, to rename its slug and empty the replies that show it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import count

from memhost.notes.front_matter import parse_note
from memhost.service import audit
from memhost.service.provenance.erasure import removal
from memhost.service.provenance.erasure.removal import Erased, keep_alive, scan
from memhost.service.records.reader import RecordReader
from memhost.store.transaction import Row, Transaction, batches, placeholders

_SLUG_IN_REPLY = re.compile(r'"(?:slug|id|replaced_by)":"(?:\w+:)?([^"]+)"')
_SUBJECTS = "SELECT id, subject FROM audit WHERE instr(subject, '/') > 0"
_REPLIES = "SELECT key, reply FROM replies WHERE reply <> ''"
_POINTERS = """SELECT id, kind, revisions.content FROM records JOIN revisions ON record_id = id
               WHERE instr(revisions.content, 'replaced_by') > 0"""
_LONGEST_WRITE_SECONDS = 60


class References:
    """These rows have no index. They are read once on a snapshot, and newer ones in each step."""

    def __init__(self, tx: Transaction, erased: Erased) -> None:
        self._erased = erased
        self._subjects = defaultdict[str, list[int]](list)
        self._replies = defaultdict[str, set[bytes]](set)
        self.pointers = defaultdict[str, set[int]](set)
        """Maps a record's name to the records that any revision says it replaced."""
        self._last_audit_id = audit.last_id(tx)
        self._replies_read_in = tx
        # A write that began before the snapshot may commit after it.
        self._replies_since = tx.now - _LONGEST_WRITE_SECONDS
        self._add_subjects(scan(tx, _SUBJECTS))
        self._add_replies(scan(tx, _REPLIES))
        self._add_pointers(scan(tx, _POINTERS))

    def _add_subjects(self, rows: Iterable[Row]) -> None:
        for entry_id, name in rows:
            self._subjects[name].append(entry_id)

    def _add_replies(self, rows: Iterable[Row]) -> None:
        for key, reply in rows:
            for slug in _SLUG_IN_REPLY.findall(reply):
                self._replies[slug].add(key)

    def _add_pointers(self, rows: Iterable[Row]) -> None:
        for record_id, kind, content in rows:
            self.pointers[_successor(kind, content)].add(record_id)

    def note_revised(self, tx: Transaction, record_ids: Iterable[int]) -> None:
        for ids in batches(record_ids):
            self._add_pointers(tx.rows(f"{_POINTERS} AND id IN ({placeholders(ids)})", *ids))

    def blank_replies(self, tx: Transaction, slug: str) -> None:
        """Empty the replies that show a record. Their keys stay, so a retry still has no effect."""
        if tx is not self._replies_read_in:
            newer = tx.rows(f"{_REPLIES} AND at >= ?", self._replies_since)
            self._add_replies(keep_alive(tx, newer))
            self._replies_read_in, self._replies_since = tx, tx.now
        for keys in batches(self._replies.pop(slug, ())):
            among = f"reply <> '' AND key IN ({placeholders(keys)})"
            emptied = tx.rows(f"UPDATE replies SET reply = '' WHERE {among} RETURNING 1", *keys)
            self._erased.counts["replies"] += len(emptied)

    def rename(self, tx: Transaction, record_id: int) -> None:
        """Replace a slug that reveals the erased text, everywhere."""
        reader = RecordReader(tx)
        [old] = reader.by_ids([record_id])
        slugs = (f"erased-{record_id}{'-' * n}" for n in count())
        slug = next(s for s in slugs if s == old.slug or not reader.find(old.kind, s))
        pointing = {record.id for record in reader.replaced_by(old, deleted_too=True)}
        removal.overwrite(tx, replace(old, slug=slug))
        self._add_subjects(tx.rows(f"{_SUBJECTS} AND id > ?", self._last_audit_id))
        self._last_audit_id = audit.last_id(tx)
        for ids in batches(self._subjects.pop(old.name, ())):
            update = f"UPDATE audit SET subject = ? WHERE id IN ({placeholders(ids)})"
            tx.execute(update, f"{old.kind}/{slug}", *ids)
        for ids in batches(pointing | self.pointers.pop(old.name, set())):
            for one in reader.by_ids(ids):
                removal.rewrite_history(tx, one.id, partial(_relinked, old.name, slug, one.kind))
                if one.id in pointing and one.replaced_by and not one.content:  # it was pruned
                    link = one.replaced_by.removesuffix(old.slug) + slug
                    tx.execute("UPDATE records SET replaced_by = ? WHERE id = ?", link, one.id)


def _successor(own_kind: str, content: str) -> str:
    kind, _, slug = (parse_note(content).text("replaced_by") or "").rpartition(":")
    return f"{kind or own_kind}/{slug}"


def _relinked(old_name: str, slug: str, own_kind: str, content: str) -> str:
    if _successor(own_kind, content) != old_name:
        return content
    note = parse_note(content)
    kind, colon, _ = (note.text("replaced_by") or "").rpartition(":")
    return note.with_values({"replaced_by": f"{kind}{colon}{slug}"}).render()
