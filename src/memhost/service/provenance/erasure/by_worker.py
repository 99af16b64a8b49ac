"""Erase a Worker, session or person: undo the contribution, then remove what an undo keeps."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, Literal

from memhost.notes import tickets
from memhost.notes.front_matter import parse_note
from memhost.notes.tickets import Event
from memhost.service.context import OperationContext
from memhost.service.ingest import observations, tombstones, turn_index
from memhost.service.ingest.observations import seq_of
from memhost.service.provenance import revert
from memhost.service.provenance.erasure import by_person, removal
from memhost.service.provenance.erasure.by_text import SHORT_TEXTS
from memhost.service.provenance.erasure.references import References
from memhost.service.provenance.erasure.removal import Erased, Task, scan, statement
from memhost.service.provenance.erasure.target import Target
from memhost.service.provenance.revert import Contribution
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.service.records.summary import BLANK
from memhost.service.staging import leases
from memhost.store.transaction import Transaction, batches, placeholders
from memhost.text.loose_match import ERASED

ACTION = "erase"

_AT_ONCE = 32


def plan(tx: Transaction, target: Target, erased: Erased) -> list[Task]:
    names, references, tasks = target.names, References(tx, erased), list[Task]()
    holds: Callable[[str], bool] = target.holds
    if "author" in names:
        turns = by_person.turns_of(tx, target)
        # The last go first, since only the earlier ones show whose they are after a crash.
        seqs, ids_of_turns = sorted(turns, reverse=True), set(turns.values())
        holds = partial(by_person.cites, target, ids_of_turns)
        made = by_person.contribution_of(tx, target, ids_of_turns)
    else:
        rows = scan(tx, "SELECT seq, content FROM observations")
        seqs = [seq for seq, content in rows if holds(content)]
        made = revert.contribution_of_worker(tx, names)
    for entry_id, entry in scan(tx, "SELECT id, entry FROM staging"):
        if holds(entry):
            delete = "DELETE FROM staging WHERE id = ?"
            tasks.append(statement(erased, "staging_entries", delete, entry_id))
    tasks += removal.plan_loose_rows(tx, erased, holds)
    run_ids = list[str]()
    for ids in _in_groups(tx, made, references):
        part = Contribution(
            {n: made.sources[n] for n in ids if n in made.sources},
            {n: made.revisions[n] for n in ids if n in made.revisions},
        )
        tasks.append(partial(_from_records, part, names, run_ids, references, erased))
    for start in range(0, len(seqs), _AT_ONCE):
        tasks.append(partial(_remove_observations, seqs[start : start + _AT_ONCE], erased))
    return [*tasks, *_plan_names(tx, names, erased)]


def _in_groups(tx: Transaction, made: Contribution, references: References) -> Iterator[list[int]]:
    """Group the records so that those that replaced each other are reverted together.

    Records without a source of theirs go first, since only the other records' sources show that
    their revisions are theirs. A long chain is split, newest first.
    """
    group_of = {record_id: [record_id] for record_id in made.record_ids}
    for record_id, kind, slug in scan(tx, "SELECT id, kind, slug FROM records"):
        for replaced in references.pointers.get(f"{kind}/{slug}", ()):
            one, other = group_of.get(record_id), group_of.get(replaced)
            if one and other and one is not other:
                small, large = sorted((one, other), key=len)
                large += small
                group_of.update(dict.fromkeys(small, large))
    groups = {id(group): group for group in group_of.values()}.values()
    for group in sorted(groups, key=lambda ids: any(n in made.sources for n in ids)):
        group.sort(reverse=True)
        yield from (group[start : start + _AT_ONCE] for start in range(0, len(group), _AT_ONCE))


def _from_records(
    made: Contribution,
    names: dict[str, str],
    run_ids: list[str],
    references: References,
    erased: Erased,
    ctx: OperationContext,
) -> None:
    """`run_ids` receives the id of the run that all of the groups share."""
    tx, blanked = ctx.tx, list[int]()
    run_ids += [] if run_ids else [leases.new_run_id(tx)]
    outcomes = revert.revert(ctx, made, ACTION, run_ids[0])
    references.note_revised(tx, outcomes)
    for some in batches(source_id for ids in made.sources.values() for source_id in ids):
        tx.execute(f"DELETE FROM sources WHERE id IN ({placeholders(some)})", *some)
        erased.counts["quotes"] += len(some)
    for record_id in sorted({*made.record_ids, *outcomes}):
        [record] = ctx.records.by_ids([record_id])
        outcome = _from_record(tx, record, made, erased)
        if outcome or record_id in outcomes or record.kind == "ticket":
            erased.records.setdefault(record_id, record.name)
            references.blank_replies(tx, record.slug)
        blanked += [record_id] * (outcome == "blanked")
    if "worker_id" in names:
        _from_tickets(tx, made.revisions, names, erased)
    for record_id in blanked:
        references.rename(tx, record_id)


def _authored_text(content: str) -> str:
    """Return a revision without its replacement status, which is not new writing."""
    return parse_note(content).with_values({"status": None, "replaced_by": None}).render()


def _from_record(
    tx: Transaction, record: StoredRecord, made: Contribution, erased: Erased
) -> Literal["blanked", "changed"] | None:
    """Erase their text from one record's history. Return None if none of it was theirs."""
    revisions, cited = made.revisions.get(record.id, set()), record.id in made.sources
    theirs, built_on_theirs, known = set[str](), set[str](), {_authored_text(BLANK)}
    others_wrote, previous, pruned = False, "", set(revisions)
    for revision, content, origin in removal.history(tx, record.id):
        pruned.discard(revision)
        text = _authored_text(content)
        if text not in known and revision in revisions:
            theirs.add(text)
        elif text not in known:
            others_wrote |= origin == "direct"
            if previous in theirs or previous in built_on_theirs:
                built_on_theirs.add(text)
        known.add(previous := text)
    if not theirs and not cited and not pruned:
        return None
    is_theirs = not record.deleted and _authored_text(record.content) in theirs
    any_pruned = "SELECT 1 FROM revisions WHERE record_id = ? AND pruned = 1 LIMIT 1"
    if pruned or (is_theirs and tx.value(any_pruned, record.id)):
        erased.unsure.append(record.name)
    others_said = tx.value("SELECT 1 FROM sources WHERE record_id = ? LIMIT 1", record.id)
    if record.deleted and not others_wrote and not others_said:
        removal.blank(tx, record.id, erased)
        return "blanked"
    stays = _authored_text(record.content) if others_said or not record.deleted else None
    # Without the text of a pruned revision, nothing shows which later words came from it.
    if pruned or built_on_theirs or stays in theirs or (cited and others_said):
        erased.kept.append(record.name)

    def without_theirs(content: str) -> str:
        return erased.empty(content) if _authored_text(content) in theirs - {stays} else content

    changed = removal.rewrite_history(tx, record.id, without_theirs)
    erased.counts.update(records_changed=1, revisions=changed)
    return "changed"


def _remove_observations(seqs: list[int], erased: Erased, ctx: OperationContext) -> None:
    tx, among = ctx.tx, f"seq IN ({placeholders(seqs)})"
    removed = observations.load(tx, seqs)
    fingerprints = [(f, seq_of(o)) for o in removed for f in tombstones.occurrence_fingerprints(o)]
    rows = tx.rows(f"DELETE FROM observations WHERE {among} RETURNING key, seq, size", *seqs)
    tombstones.add(tx, [*fingerprints, *(row[:2] for row in rows)])
    pending = tx.rows(f"DELETE FROM pending WHERE {among} RETURNING 1", *seqs)
    for table in ("set_aside", "deferred", "extracted", "unread"):
        tx.execute(f"DELETE FROM {table} WHERE {among}", *seqs)
    turn_index.remove(tx, seqs)
    tx.execute(
        """UPDATE state SET observation_count = observation_count - ?,
           observation_bytes = observation_bytes - ?, pending_count = pending_count - ?""",
        *(len(rows), sum(size for _, _, size in rows), len(pending)),
    )
    erased.counts["observations"] += len(rows)


def _plan_names(tx: Transaction, names: dict[str, str], erased: Erased) -> Iterator[Task]:
    theirs = " AND ".join(f"{name} = ?" for name in names)

    def each(table: str, change: str, counted: str | None = None) -> Iterator[Task]:
        key = SHORT_TEXTS[table][0]
        where = " AND ".join([*(f"{name} = ?" for name in key), theirs])
        for row in tx.rows(f"SELECT {', '.join(key)} FROM {table} WHERE {theirs}", *names.values()):
            yield statement(erased, counted, f"{change} WHERE {where}", *row, *names.values())

    yield from each("unconfirmed", "DELETE FROM unconfirmed")
    if "author" in names:
        yield from each("revisions", f"UPDATE revisions SET author = '{ERASED}'", "names")
        return
    yield from each("readers", "DELETE FROM readers")
    unnamed = "expires_at = 0, worker_id = NULL, session_id = NULL, taken_in = NULL"
    yield from each("ticket_claims", f"UPDATE ticket_claims SET {unnamed}")
    yield from each("workers", "DELETE FROM workers")
    if "session_id" in names:
        forget = "UPDATE ticket_claims SET taken_in = NULL WHERE taken_in = ?"
        yield statement(erased, None, forget, names["session_id"])
        return
    yield from each("messages", "DELETE FROM messages", "messages")
    yield from each("muted", "DELETE FROM muted")
    crashes = f"SELECT id FROM audit WHERE reason = 'worker_failed' AND {theirs}"
    for entry_id in tx.column(crashes, *names.values()):
        yield statement(erased, None, "UPDATE audit SET subject = NULL WHERE id = ?", entry_id)
    for table in ("audit", "revisions"):
        yield from each(table, f"UPDATE {table} SET worker_id = '{ERASED}'", "names")
    undone = """SELECT id FROM audit
                WHERE action IN ('undo', 'worker.stop', 'worker.restart') AND subject = ?"""
    for entry_id in tx.column(undone, names["worker_id"]):
        yield statement(erased, None, "UPDATE audit SET subject = ? WHERE id = ?", ERASED, entry_id)


def _from_tickets(
    tx: Transaction, record_ids: Iterable[int], names: dict[str, str], erased: Erased
) -> None:
    """Erase a Worker's events from every revision of its tickets, since each repeats them."""
    for record_id in record_ids:
        [record] = RecordReader(tx).by_ids([record_id])
        if record.kind == "ticket":
            changed = removal.rewrite_history(tx, record_id, _ticket_eraser(names))
            erased.counts["revisions"] += changed


def _ticket_eraser(names: dict[str, str]) -> Callable[[str], str]:
    """Return a function that erases from one ticket's revisions, and parses each event once."""

    def theirs(signed: Mapping[str, Any]) -> bool:
        runtime = names.get("runtime_id", signed.get("runtime"))
        return (signed.get("author"), signed.get("runtime")) == (names["worker_id"], runtime)

    @cache
    def event_without(written: str) -> tuple[str, bool | None]:
        """Also return whether they resolved the ticket, or None if the event did not."""
        event = tickets.parse_event(written)
        is_theirs = theirs(event.attributes)
        if is_theirs:
            emptied = Event(
                event.kind, event.attributes | {"author": ERASED}, event.text and ERASED
            )
            written = tickets.render_thread([emptied])
        return written, is_theirs if "resolved" in event.attributes else None

    def without(content: str) -> str:
        front_matter, body, resolution = tickets.split_ticket(content)
        note, gone = tickets.parse_ticket(front_matter), {"author": ERASED, "note": None}
        if any(map(theirs, note.relations)):
            relations = tuple(r | gone if theirs(r) else r for r in note.relations)
            front_matter = replace(note, relations=relations).render()
        written = tickets.split_events(body)[1]
        events = list(map(event_without, written))
        body = body.removesuffix("\n".join(written)) + "\n".join(text for text, _ in events)
        if next((resolved for _, resolved in reversed(events) if resolved is not None), False):
            resolution = tickets.TicketNote({}, resolution=ERASED).render()
        return front_matter + body + resolution

    return without
