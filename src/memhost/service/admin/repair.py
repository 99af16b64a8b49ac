"""`workspace.repair`: making anew all that can be derived from the rest."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import starmap

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.ingest import observations, turn_index
from memhost.service.ingest.observations import done, said
from memhost.service.records import revisions
from memhost.service.records.reader import SELECT, StoredRecord
from memhost.store import search
from memhost.store.transaction import Transaction, batches
from memhost.types.base import Empty, Write
from memhost.types.diagnostics import MemhostError
from memhost.types.ids import new_id

COUNTERS = {
    "observation_count": "SELECT count(*) FROM observations",
    "observation_bytes": "SELECT coalesce(sum(size), 0) FROM observations",
    "pending_count": "SELECT count(*) FROM pending",
}
RECOUNT = ", ".join(f"{name} = ({count})" for name, count in COUNTERS.items())


def repair(ctx: OperationContext, _: Write) -> Empty:
    ctx.tx.execute("DELETE FROM vectors")  # those of earlier models too
    rebuild(ctx.tx)
    audit.record(ctx, "workspace.repair")
    return Empty()


def rebuild(tx: Transaction) -> None:
    """Rows that cannot be read stay, unindexed, for `workspace.check` to name."""
    tx.execute(f"UPDATE state SET backlog_marked = 0, {RECOUNT}")  # it will be marked anew
    tx.execute("UPDATE state SET vector_epoch = ? WHERE vector_epoch <> ''", new_id("epoch"))
    for index in (search.EVERYTHING, search.CLAIMS):
        tx.full_text.clear(index)
    for table in ("turns", "last_turns", "ticket_mentions", "facets", "links"):
        tx.execute(f"DELETE FROM {table}")
    for some in batches((n, o) for n, o in observations.every(tx) if o and o.privacy.searchable):
        turn_index.add(tx, [(seq, turn_index.features_of(o)) for seq, o in some])
        search.index_observations(tx, [(seq, said(o), done(o)) for seq, o in some])
    for texts in batches(_record_texts(tx)):
        search.index_records(tx, texts)


def _record_texts(tx: Transaction) -> Iterator[search.RecordText]:
    for record in starmap(StoredRecord, tx.stream(f"{SELECT} WHERE deleted = 0")):
        with suppress(MemhostError):
            yield revisions.index_row(record, record.note)
