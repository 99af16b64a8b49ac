"""Observations, records, recall, the pipeline, schemas, and the workspace itself."""

from memhost.types import (
    import_export,
    inbox,
    merging,
    observations,
    pipeline_admin,
    provenance,
    recall,
    records,
    reflection,
    rendering,
    schemas,
    staging,
    status,
)
from memhost.types.base import Empty, Page, PageRequest, Write
from memhost.types.grants import Permission
from memhost.types.operations.table import Operation, reads, writes

DESCRIBE = reads("workspace.describe", None, Empty, status.Description)
"""Says who the caller is, and which operations both its grant and its token allow."""
STATUS = reads("workspace.status", "read", Empty, status.WorkspaceStatus)
"""Gives counts, the backlog, the lease, the last run that was not skipped, and the spend."""
AUDIT = reads("audit.list", "read", status.AuditRequest, Page[status.AuditEntry])
"""Lists the audit log. A run is skipped for `no_staging_entries`, `no_valid_staging_entries`,
`threshold_not_reached` or `consolidation_lock_conflict`. A repeated skip is not logged again."""
EVENTS = reads("events.poll", "read", status.EventsRequest, status.Events, long_poll=True)
"""Waits briefly for events. `client.events()` repeats it, and resumes after a failure."""
WORKERS = reads("worker.list", "read", PageRequest, Page[status.WorkerActivity])
"""Counts each Worker's activity from the audit log, so only as far back as that goes."""

PUSH = writes(
    "observation.push", "observe", observations.MemoryObservation, observations.Receipt, pushes=True
)
"""Stores one turn, with an excerpt or a tool summary. `privacy.extract: false` keeps it out of the
pipeline (`accepted`, not `queued`), and `privacy.searchable: false` also out of every read. A key
that the same Runtime and Worker repeat here gets the first id and `duplicate_observation`, or
`idempotency_conflict` if the redacted content differs in more than `observed_at`."""
PUSH_BATCH = writes(
    "observation.batch",
    "observe",
    observations.ObservationBatch,
    Page[observations.Receipt],
    pushes=True,
)
"""Stores several turns, and gives their receipts in order. A bad turn is rejected alone."""
BOOKMARK = reads(
    "observation.bookmark", "observe", observations.BookmarkRequest, observations.Bookmark
)
"""Finds the last of a transcript's fingerprints that a batch has saved."""
BOOKMARKS = reads(
    "observation.bookmarks", "observe", observations.BookmarkRequest, observations.Bookmark
)
"""Finds all of a transcript's fingerprints that a batch has saved."""
OBSERVATIONS = reads("observation.list", "read", PageRequest, Page[observations.StoredObservation])
"""Lists the stored turns."""
OBSERVATION = reads(
    "observation.read", "read", observations.ObservationName, observations.StoredObservation
)
"""Reads one stored turn."""

QUERY = reads("memory.query", "read", recall.QueryRequest, recall.Hits)
"""Ranks records and turns together, by the query's first 48 terms. A query with no letter or digit,
such as `*`, is matched literally in the records and the latest 1,000 turns. `worker_id` and
`session_id` keep their turns, and the records that they support or wrote."""
LIST = reads("memory.list", "read", records.ListRequest, Page[records.RecordHead])
"""Lists records without their content."""
READ = reads("memory.read", "read", records.ReadRequest, records.Record)
"""Reads a record, or one of its earlier revisions."""
RENDER = reads("memory.render", "read", rendering.RenderRequest, rendering.Rendered, slow=True)
"""Parses a record's Markdown for display, even if it is archived. Raw HTML stays text."""
HISTORY = reads("memory.history", "read", records.HistoryRequest, Page[records.Revision])
"""Lists a record's revisions. Every change is one, and so is a deletion."""
WRITE = writes("memory.write", "write", records.WriteRequest, records.WrittenRecord)
"""Creates or replaces a record. Repeating another record's text gives a warning."""
ADD = writes("memory.add", "write", records.AddRequest, records.WrittenRecord)
"""Creates a record under a slug made from its words. One that contradicts a record in force becomes
a dispute in the inbox."""
EDIT = writes("memory.edit", "write", records.EditRequest, records.WrittenRecord)
"""Replaces `old`, which must occur exactly once, or changes the front matter."""
DELETE = writes("memory.delete", "write", records.RecordWrite, records.RecordHead)
"""Deletes a record of any kind, and keeps its history."""
RESTORE = writes("memory.restore", "write", records.RestoreRequest, records.WrittenRecord)
"""Brings back a deleted or archived record, or an earlier revision. A ticket can only be brought
back as it was when deleted."""
PRUNE = writes("memory.prune", "admin", records.PruneRequest, records.PruneReport, slow=True)
"""Frees space under `record_bytes` by dropping the text of old revisions for good. The history
still lists them, but they cannot be read, restored or undone to. Other writes go on meanwhile."""
CONTEXT = reads("recall.context", "read", recall.ContextRequest, recall.MemoryContext)
"""Gives what an agent should know for a task. Without `task_type`, the type is guessed from the
query's English, Japanese or Chinese wording, and is otherwise `exploration`."""
SUGGESTIONS = reads("recall.suggestions", "read", recall.SuggestionsRequest, recall.Suggestions)
"""Gives one line for each current record that matches."""
TIMELINE = reads("recall.timeline", "read", recall.TimelineRequest, recall.Entries)
"""Lists turns and records in order of time, with the tokens that reading each would cost."""
INDEX = reads("recall.index", "read", recall.IndexRequest, recall.Entries)
"""Names the best matches, or without a query this workspace's records, newest first."""
NAMES = reads("recall.names", "read", Empty, recall.Names, slow=True)
"""Lists the authors and Workers that turns and records can be filtered by."""
REMARKS = reads("recall.remarks", "read", PageRequest, Page[recall.ListedRemark])
"""Lists up to 300 remarks, best first. `memory.add` makes a record of one."""
STATS = reads("recall.stats", "read", status.StatsRequest, status.Stats, slow=True)
"""Counts what is stored, at three characters a token, and each session's reads for `audit_days`."""
INTERACTION = writes(
    "interaction.record", "observe", observations.InteractionRequest, observations.Receipt
)
"""Reports a turn under the client's Worker (or `main`) and session. Long text is cut."""
EPISODE = writes("episode.record", "write", observations.EpisodeRequest, records.WrittenRecord)
"""Writes an episode at once, without waiting for the pipeline."""

NEXT_REFLECTION = reads(
    "reflection.next", "read", reflection.NextReflectionRequest, reflection.Reflection, slow=True
)
"""Gives a prompt over the oldest unread turns, except private, undone and set-aside ones. It stores
nothing, so agents that ask together get the same turns, and any host takes the submit."""
SUBMIT_REFLECTION = writes(
    "reflection.submit", "write", reflection.SubmitReflectionRequest, reflection.SubmittedReflection
)
"""Checks and stages candidates, and marks the turns as read even if there are none. A text keeps
1,000 characters. A later submit adds only new statements, so it can correct a rejected one. If the
rules consolidate and the pipeline is not paused, the records exist on return."""
REMEMBER = writes("memory.remember", "write", reflection.RememberRequest, reflection.Remembered)
"""Records what a user has just said, once a turn with the quote has arrived. An earlier turn counts
at once, and one within a day dates it anew. At most 1,000 wait, each for seven days."""

INBOX = reads("inbox.list", "read", PageRequest, Page[inbox.InboxItem])
"""Lists what waits for a person: disputes, then records that look stale, then other proposals."""
APPROVE = writes(
    "inbox.approve", "maintain", records.RecordWrite, records.Record, open_to=("bound",)
)
"""Says that a record holds. A proposal comes into force, and replaces or revises the record that it
names. A stale record stays as it is, and leaves the inbox."""
REJECT = writes("inbox.reject", "maintain", records.RecordWrite, records.Record, open_to=("bound",))
"""Says that a proposal or a stale record does not hold, and deletes it. Its history stays."""

WORKSPACES = reads(
    "workspace.list", "read", PageRequest, status.Workspaces, slow=True, host_wide=True
)
"""Lists the workspaces that the caller may read. A damaged one has a `problem`."""
SET_PARENT = writes("workspace.set_parent", "admin", status.ParentRequest, status.Parent)
"""Adds up to eight ancestors' records to searches, and their turns if `workspaces` names them.
A child's record hides one of the same name, unless `inherit` is false. A cycle is refused."""
ANCESTORS = reads("workspace.ancestors", "read", Empty, status.Ancestors)
"""Lists the workspaces whose records the caller inherits, the parent first."""
PROMOTE = writes("memory.promote", "write", records.PromoteRequest, records.WrittenRecord)
"""Copies a record from a readable workspace, with its date and its latest 100 quotes. The copy has
`promoted_from`, and follows an erase of the original, but no other change."""

RUN_PIPELINE = writes(
    "pipeline.run",
    "maintain",
    staging.RunRequest,
    staging.RunReport,
    slow=True,
    open_to=("untrusted", "bound"),
)
"""Extracts, consolidates and tidies all that is pending. It is safe to repeat, and fails with
`model_unavailable` once an LLM's outage has lasted `wait_seconds`."""
ACQUIRE = writes("staging.acquire", "maintain", staging.AcquireRequest, staging.AcquiredLease)
"""Takes the lease on consolidation, with a snapshot of the oldest 256 entries. Waiters are served
in order within a host, and in turns between hosts, and a cancelled one loses only its place."""
RENEW = writes("staging.renew", "maintain", staging.RenewRequest, staging.Lease)
"""Extends the lease. Once it has expired, its holder can commit nothing."""
RELEASE = writes("staging.release", "maintain", staging.LeaseRequest, Empty)
"""Gives up the lease without changing anything."""
# Only a Runtime sends this, for two callers at once, so it is not in the table.
HAND_OFF = Operation(
    "staging.hand_off", Permission.MAINTAIN, staging.HandOffRequest, staging.HandOff, writes=True
)
COMMIT = writes("staging.commit", "maintain", staging.CommitRequest, staging.Committed)
"""Applies the changes, removes the `consumed` entries (by default the whole snapshot) and releases
the lease, in one transaction. A refusal changes nothing and keeps the lease. New text needs
evidence, and a `request` needs a user's. Project records cannot be changed."""

CONFIGURE = writes(
    "pipeline.configure",
    "admin",
    pipeline_admin.ConfigureRequest,
    pipeline_admin.Configured,
    open_to=("bound",),
)
"""Sets this workspace's engine, its daily token cap, or whether it reviews everything."""
STAGING = reads(
    "staging.list", "maintain", pipeline_admin.StagingRequest, Page[pipeline_admin.ListedEntry]
)
"""Lists staging entries. An invalid one is reported once, and blocks nothing."""
DROP = writes("staging.drop", "admin", pipeline_admin.DropRequest, pipeline_admin.Dropped)
"""Removes staging entries for good. An invalid one stays until this is done."""
SET_ASIDE = reads("observation.set_aside", "maintain", PageRequest, Page[pipeline_admin.SetAside])
"""Lists the turns that extraction failed on, and why."""
HINTS = reads("tidy.hints", "read", PageRequest, Page[pipeline_admin.Hint], slow=True)
"""Lists the records that could be tidied, judging by dates, counts and names."""

WHY = reads("memory.why", "read", records.RecordName, provenance.Why)
"""Gives a record's sources, also withdrawn ones, and its revisions, even if it is archived."""
UNDO = writes("memory.undo", "maintain", provenance.UndoRequest, provenance.UndoReport, slow=True)
"""Reverts a run or a Worker in one transaction, and is safe to repeat. A record is `archived` if
nothing else supports it, `reverted` to earlier content, `restored` from deletion, or `reopened` or
`replaced` as the latest statement changes. A run that changed nothing is `not_found`."""
ERASE = writes("memory.erase", "admin", provenance.EraseRequest, provenance.EraseReport, slow=True)
"""Removes a text, a person, a Worker or a session for good, also from promoted copies. It works in
short steps that resume after a crash. Writes go on meanwhile, the pipeline waits, and the audit
entry holds only counts. A name is erased in every Runtime unless `runtime_id` names one."""

IMPORT = writes("memory.import", "admin", import_export.ImportRequest, import_export.ImportReport)
"""Writes records with their own times and sources, which is why it needs `admin`. Text is redacted
and linted as usual, but a strict schema only warns."""
PREVIEW = reads(
    "memory.preview_import", "admin", import_export.ImportRequest, import_export.ImportReport
)
"""Says what `memory.import` would do, and changes nothing."""
EXPORT = reads("memory.export", "read", PageRequest, Page[import_export.ExportedRecord])
"""Lists records as `memory.import` takes them, at most 100 to a page."""

MERGE = writes("memory.merge", "write", merging.MergeRequest, Page[merging.Merged])
"""Adds another store's records, and rewrites none. A taken slug gets a number, a contradiction
becomes a dispute, and a repeat adds nothing. Unless the caller may import, its dates, history and
sources need `observe`, and only the sources in its own name are kept. A source stays linked to a
turn here only if that is the same person's and holds the quote."""
PREVIEW_MERGE = reads("memory.preview_merge", "write", merging.MergeRequest, Page[merging.Merged])
"""Says what `memory.merge` would do with each record alone, and changes nothing."""
MERGE_TURNS = writes(
    "observation.merge", "write", merging.MergeTurnsRequest, Page[merging.MergedTurn]
)
"""Adds another store's turns and remarks, and also needs `observe`. Each is checked as a pushed one
is, but only those that are `pending` are extracted. A repeat adds nothing, nor does a turn whose
transcript was ingested here."""
EXPORT_TURNS = reads("observation.export", "read", PageRequest, Page[merging.ExportedTurn])
"""Lists turns as `observation.merge` takes them, at most 100 to a page, without an undone Worker's.
Of one that was pruned, or is behind a deleted or undone record, it gives only the other remarks."""

CHECK = reads("workspace.check", "maintain", Empty, status.CheckReport, slow=True)
"""Finds unreadable rows, gaps in revisions, wrong counters, index errors, a backlog over two
minutes old and stuck work. PostgreSQL's own pages are checked only by reading them."""
REPAIR = writes("workspace.repair", "admin", Write, Empty, slow=True)
"""Rebuilds the search and link indexes, counters and backlog marks, and drops all vectors."""
DELETE_WORKSPACE = writes("workspace.delete", "admin", Write, Empty, slow=True)
"""Removes the workspace for good. A later write starts an empty one. The store keeps only its id,
the time and the caller's Runtime, for as long as it keeps audit entries."""


# These two carry a file instead of JSON, so they have routes of their own and are not in the table.
BACKUP = Operation("workspace.backup", Permission.ADMIN, Empty, import_export.BackupLabel)
RESTORE_BACKUP = Operation(
    "workspace.restore",
    Permission.ADMIN,
    import_export.RestoreBackup,
    import_export.BackupLabel,
    writes=True,
)


VALIDATE = reads(
    "schema.validate", "read", schemas.ValidateRequest, Page[schemas.ValidatedNote], slow=True
)
"""Checks one note, the notes of a type, or all notes that have a schema."""
INFER = reads("schema.infer", "read", schemas.InferRequest, schemas.Inference, slow=True)
"""Suggests a schema. A field that 95% of the type's notes have is required."""
DIFF = reads("schema.diff", "read", schemas.TypeRequest, schemas.Drift, slow=True)
"""Finds undeclared fields in 25% of the notes or more, declared ones in under 10%, and arrays that
are not declared as such or the reverse. A type without a schema is `not_found`."""
NOTE_TYPES = reads("schema.types", "read", schemas.TypesRequest, Page[schemas.NoteType])
"""Lists the note types and their schemas."""
LINKS = reads("memory.links", "read", schemas.LinksRequest, schemas.Links)
"""Follows relations from or to a record. Two spellings of one target count once."""
