"""Find the texts that have no vector yet, and store new vectors."""

from collections.abc import Sequence
from typing import NamedTuple

from memhost.notes.body import as_prose
from memhost.service.ingest import observations
from memhost.service.records.reader import RecordReader
from memhost.store.transaction import Transaction
from memhost.types.base import new_id

CHARACTERS = 2000
"""How much of a text is embedded. A small model reads no more, and an endpoint may refuse more."""


class Text(NamedTuple):
    document: int
    text: str


def _texts(tx: Transaction, documents: Sequence[int]) -> list[Text]:
    ids = [-document for document in documents if document < 0]
    found = [(-r.id, f"{r.title}\n{as_prose(r.note.body)}") for r in RecordReader(tx).live(ids)]
    for o in observations.load(tx, [document for document in documents if document > 0]):
        found.append((observations.seq_of(o), observations.said(o).strip() or observations.done(o)))
    return [Text(document, text[:CHARACTERS]) for document, text in found]


def lacking(tx: Transaction, model: bytes, past_seq: int, limit: int) -> list[Text]:
    """Return texts without a vector: records first, then the turns after `past_seq`."""
    no_vector = "NOT EXISTS (SELECT 1 FROM vectors WHERE document = {} AND model = ?)"
    of_records = f"SELECT -id FROM records WHERE deleted = 0 AND {no_vector.format('-records.id')}"
    of_turns = f"SELECT seq FROM turns WHERE seq > ? AND {no_vector.format('seq')} ORDER BY seq"
    documents = tx.column(f"{of_records} LIMIT ?", model, limit)
    documents += tx.column(f"{of_turns} LIMIT ?", past_seq, model, limit - len(documents))
    return _texts(tx, documents)


def keep(tx: Transaction, model: bytes, made: Sequence[tuple[Text, bytes]]) -> None:
    """Store vectors, except those whose text was changed or erased in the meantime."""
    unchanged = set(_texts(tx, [text.document for text, _ in made]))
    [(epoch, last_id)] = tx.rows("SELECT vector_epoch, last_vector_id FROM state")
    rows = [
        (number, text.document, model, vector)
        for number, (text, vector) in enumerate(made, last_id + 1)
        if text in unchanged
    ]
    tx.insert("vectors (id, document, model, vector)", rows, "ON CONFLICT DO NOTHING")
    update = "UPDATE state SET vector_epoch = ?, last_vector_id = ?"
    tx.execute(update, epoch or new_id("epoch"), last_id + len(made))
