"""Add, list and drop staging entries, and retry what the pipeline has set aside."""

from collections.abc import Sequence

from pydantic import ValidationError
from pydantic_core import from_json

from memhost.notes.lint import lint
from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.ingest import observations
from memhost.service.paging import page
from memhost.store.transaction import Row, Transaction, placeholders
from memhost.types.base import Page, PageRequest
from memhost.types.diagnostics import Code, MemhostError, explain
from memhost.types.pipeline_admin import Dropped, DropRequest, ListedEntry, SetAside, StagingRequest
from memhost.types.records import Source
from memhost.types.staging import StagingEntry

_UNPARSED_CHARACTERS = 300


def add(tx: Transaction, entries: Sequence[StagingEntry]) -> None:
    add_texts(tx, [*map(text_of, entries)])


def text_of(entry: StagingEntry) -> str:
    return entry.model_dump_json(exclude={"entry_id"})


def add_texts(tx: Transaction, texts: Sequence[str]) -> None:
    if texts:
        _insert(tx, texts)


def add_invalid(ctx: OperationContext, text: str) -> None:
    flag_invalid(ctx, _insert(ctx.tx, [text]))


def _insert(tx: Transaction, texts: Sequence[str]) -> list[int]:
    [used] = tx.rows("SELECT last_entry_id, (SELECT coalesce(max(id), 0) FROM staging) FROM state")
    rows = [(n, tx.now, len(text.encode()), text) for n, text in enumerate(texts, max(used) + 1)]
    tx.insert("staging (id, staged_at, size, entry)", rows)
    tx.execute("UPDATE state SET last_entry_id = ?", rows[-1][0])
    return [row[0] for row in rows]


def parse(entry_id: int, text: str) -> StagingEntry | None:
    try:
        return _parsed(entry_id, text)
    except (ValueError, TypeError):
        return None


def _parsed(entry_id: int, text: str) -> StagingEntry:
    return StagingEntry.model_validate({**from_json(text), "entry_id": entry_id})


def _fault(entry_id: int, text: str) -> str:
    try:
        candidate = _parsed(entry_id, text).candidate
        lint(candidate.kind, candidate.slug or candidate.kind, candidate.text)
    except ValidationError as error:
        return f"it is no staging entry: {explain(error)}"
    except (ValueError, TypeError):
        return "it is not a JSON object"
    except MemhostError as error:
        return error.message
    return "its record was refused, as by a strict schema; the failed run has the code"


def oldest(tx: Transaction, last_entry_id: int, limit: int) -> list[tuple[int, str]]:
    """Return the ids and texts of the first entries that are not flagged as invalid."""
    select = "SELECT id, entry FROM staging WHERE invalid = 0 AND id <= ? ORDER BY id LIMIT ?"
    return tx.rows(select, last_entry_id, limit)


def of_observation(tx: Transaction, observation_id: str) -> list[StagingEntry]:
    select = "SELECT id, entry FROM staging WHERE instr(entry, ?) > 0"
    entries = (parse(*row) for row in tx.rows(select, f'"observation_id":"{observation_id}"'))
    return [entry for entry in entries if entry]


def sources(tx: Transaction) -> list[Source]:
    """Return the source of every entry that can be read."""
    entries = (parse(*row) for row in tx.stream("SELECT id, entry FROM staging"))
    return [entry.source for entry in entries if entry]


def flag_invalid(ctx: OperationContext, entry_ids: Sequence[int]) -> None:
    """Flag entries as invalid and audit that once. They are kept, and block nothing."""
    if entry_ids:
        update = f"UPDATE staging SET invalid = 1 WHERE id IN ({placeholders(entry_ids)})"
        ctx.tx.execute(update, *entry_ids)
        reason, counts = Code.INVALID_EXTRACTED_PAYLOAD, {"invalid": len(entry_ids)}
        audit.record(ctx, "staging", "invalid", reason=reason, counts=counts)


def count_attempt(ctx: OperationContext, entries: Sequence[StagingEntry], step: int = 1) -> None:
    """Count an LLM's attempt at these entries. Past the limit, the rules file them."""
    update = f"UPDATE staging SET attempts = attempts + ? WHERE id IN ({placeholders(entries)})"
    ctx.tx.execute(update, step, *(entry.entry_id for entry in entries))


def out_of_attempts(ctx: OperationContext, entries: Sequence[StagingEntry]) -> list[StagingEntry]:
    select = "SELECT id FROM staging WHERE invalid = 0 AND id <= ? AND attempts >= ?"
    last = entries[-1].entry_id if entries else 0
    spent = set(ctx.tx.column(select, last, ctx.config.pipeline.attempts))
    return [entry for entry in entries if entry.entry_id in spent]


def remove(tx: Transaction, entry_ids: Sequence[int]) -> int:
    """Remove entries outside a commit, and void any lease whose snapshot has one of them."""
    removed = 0
    for entry_id in entry_ids:
        for invalid in tx.column("DELETE FROM staging WHERE id = ? RETURNING invalid", entry_id):
            removed += 1
            if not invalid:
                tx.execute("DELETE FROM lease WHERE last_entry_id >= ?", entry_id)
    return removed


def list_entries(ctx: OperationContext, request: StagingRequest) -> Page[ListedEntry]:
    def listed(row: Row) -> ListedEntry:
        entry_id, staged_at, invalid, text = row
        entry = parse(entry_id, text)
        return ListedEntry(
            entry_id=entry_id,
            staged_at=staged_at,
            invalid=invalid or not entry,
            entry=entry,
            unparsed=None if entry else ctx.redactor.redact(text).text[:_UNPARSED_CHARACTERS],
            reason=_fault(entry_id, text) if invalid or not entry else None,
        )

    flags = [0, 1] if request.invalid is None else [request.invalid]
    where = f"invalid IN ({placeholders(flags)})"
    select = f"SELECT id, staged_at, invalid, entry FROM staging WHERE {where}"
    return page(ctx.tx, request, listed, select, *flags)


def drop(ctx: OperationContext, request: DropRequest) -> Dropped:
    tx, named = ctx.tx, set(request.entry_ids)
    if remove(tx, sorted(named)) < len(named):
        raise MemhostError(Code.NOT_FOUND, "not all of these are in staging; none was dropped")
    rows = tx.stream("SELECT id, invalid, entry FROM staging") if request.invalid else ()
    invalid = [entry_id for entry_id, flag, text in rows if flag or not parse(entry_id, text)]
    dropped = len(named) + remove(tx, invalid)
    audit.record(ctx, "staging.drop", counts={"entries": dropped})
    return Dropped(dropped=dropped)


def list_set_aside(ctx: OperationContext, request: PageRequest) -> Page[SetAside]:
    def listed(row: Row) -> SetAside:
        [observation] = observations.load(ctx.tx, [row[0]])
        shown = SetAside.model_fields.keys() - {"complaint"}
        return SetAside(**observation.model_dump(include=shown), complaint=row[1])

    select = "SELECT seq, complaint FROM set_aside WHERE TRUE"
    return page(ctx.tx, request, listed, select, key="seq")


def retry_set_aside(ctx: OperationContext) -> None:
    tx = ctx.tx
    rows = tx.rows("DELETE FROM set_aside RETURNING seq, received_at")
    tx.insert("pending (seq, received_at)", rows)
    tx.execute("UPDATE state SET pending_count = pending_count + ?", len(rows))
    # Wait until no lease is held, or its commit would consume entries that it never saw.
    if not tx.value("SELECT 1 FROM lease WHERE expires_at > ?", tx.now):
        for entry_id, text in tx.rows("SELECT id, entry FROM staging WHERE invalid = 1"):
            if parse(entry_id, text):
                tx.execute("UPDATE staging SET invalid = 0, attempts = 0 WHERE id = ?", entry_id)
