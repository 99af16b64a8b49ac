"""`memory.erase`: one transaction, then clearing the store's files, then a search of all of it."""

import re
from contextlib import closing

from memhost.model.diagnostics import Code, MemhostError
from memhost.model.provenance import EraseReport, EraseRequest
from memhost.service import audit, repair
from memhost.service.call import Call, Caller
from memhost.service.erasure import by_reporter, by_text
from memhost.service.erasure.removal import Erased
from memhost.store import backup_file, search
from memhost.store.transaction import Transaction
from memhost.text.wording import Wording
from memhost.workspace.backend import Backend

_OUT_OF_REACH = (
    "backups, snapshots of the disk, and blocks that the file system has freed",
    "transcripts, what agents have already recalled, and what was sent to a model's provider",
)


def erase(backend: Backend, caller: Caller, request: EraseRequest) -> EraseReport:
    store, workspace_id = backend.store, caller.grant.workspace_id
    names = {name: value for name in by_reporter.NAMES if (value := getattr(request, name))}
    try:
        wording = None if request.text is None else Wording(request.text)
    except ValueError as error:
        raise MemhostError(Code.INVALID_REQUEST, str(error)) from None
    if not store.has(workspace_id):
        raise MemhostError(Code.NOT_FOUND, "nothing has been written to this workspace")
    with (
        closing(store.writer(workspace_id)) as writer,
        writer.writing(create=False) as tx,
        tx.rehearsal(request.dry_run),
    ):
        call = backend.call(tx, caller)
        erased = by_text.erase(call, wording) if wording else by_reporter.erase(call, names)
        if not request.dry_run:
            _finish(call, erased)
    remaining = []
    if not request.dry_run:
        pattern = wording.pattern if wording else by_reporter.signature(names)
        with store.snapshot(workspace_id) as tx:
            remaining += _tables_with(tx, pattern)
        remaining += store.purge(workspace_id, pattern)
    return EraseReport(
        dry_run=request.dry_run,
        counts=+erased.counts,
        records=list(erased.records.values()),
        kept=erased.kept,
        verified=not request.dry_run and not remaining,
        remaining=remaining,
        out_of_reach=[*_OUT_OF_REACH, *store.keeps_deleted_data_in],
    )


def _finish(call: Call, erased: Erased) -> None:
    tx = call.tx
    # An engine that is at work has read the text, and would write it again.
    for table in ("lease", "claim"):
        tx.execute(f"DELETE FROM {table}")
    tx.execute(f"UPDATE state SET erasures = erasures + 1, {repair.RECOUNT}")
    for index in (search.EVERYTHING, search.CLAIMS):
        tx.full_text.compact(index)
    audit.record(call, "erase", counts=+erased.counts)


def _tables_with(tx: Transaction, pattern: re.Pattern[str]) -> list[str]:
    """By the schema and not by what erasing knows of it, so that a place it missed is found."""
    found = []
    for table, columns in backup_file.layout("workspace").items():
        if texts := [name for name, kind in columns.items() if kind == "TEXT"]:
            rows = tx.stream(f"SELECT {', '.join(texts)} FROM {table}")
            if count := sum(any(text and pattern.search(text) for text in row) for row in rows):
                cause = "they were written since, or it is a word of memhost's own"
                found.append(f"rows of `{table}` that match: {count}; {cause}")
    return found
