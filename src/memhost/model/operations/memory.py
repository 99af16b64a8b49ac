"""Observations, records, recall, the pipeline, and the workspace itself."""

from memhost.model import (
    backups,
    browsing,
    checks,
    observations,
    provenance,
    recall,
    recording,
    records,
    reflection,
    reports,
    sharing,
    staging,
    transfer,
    upkeep,
)
from memhost.model.grants import Permission
from memhost.model.operations.table import HOST_WIDE, SLOW, Operation, reads, writes
from memhost.model.values import Empty, Page, PageRequest, Write

DESCRIBE = reads("workspace.describe", None, Empty, reports.Description)
STATUS = reads("workspace.status", "read", Empty, reports.WorkspaceStatus)
AUDIT = reads("audit.list", "read", reports.AuditRequest, Page[reports.AuditEntry])
EVENTS = reads("events.poll", "read", reports.EventsRequest, reports.Events)
WORKERS = reads("worker.list", "read", PageRequest, Page[reports.WorkerActivity])

PUSH = writes("observation.push", "observe", observations.MemoryObservation, observations.Receipt)
PUSH_BATCH = writes(
    "observation.batch", "observe", observations.ObservationBatch, Page[observations.Receipt]
)
BOOKMARK = reads(
    "observation.bookmark", "observe", observations.BookmarkRequest, observations.Bookmark
)
OBSERVATIONS = reads(
    "observation.list",
    "read",
    PageRequest,
    Page[observations.StoredObservation],
)
OBSERVATION = reads(
    "observation.read", "read", observations.ObservationName, observations.StoredObservation
)

QUERY = reads("memory.query", "read", recall.QueryRequest, recall.Hits)
LIST = reads("memory.list", "read", records.ListRequest, Page[records.RecordHead])
READ = reads("memory.read", "read", records.ReadRequest, records.Record)
HISTORY = reads("memory.history", "read", records.HistoryRequest, Page[records.Revision])
WRITE = writes("memory.write", "write", records.WriteRequest, records.WrittenRecord)
EDIT = writes("memory.edit", "write", records.EditRequest, records.WrittenRecord)
DELETE = writes("memory.delete", "write", records.RecordWrite, records.RecordHead)
RESTORE = writes("memory.restore", "write", records.RestoreRequest, records.WrittenRecord)
CONTEXT = reads("recall.context", "read", recall.ContextRequest, recall.MemoryContext)
SUGGESTIONS = reads("recall.suggestions", "read", recall.SuggestionsRequest, recall.Suggestions)
TIMELINE = reads("recall.timeline", "read", browsing.TimelineRequest, browsing.Entries)
INDEX = reads("recall.index", "read", browsing.IndexRequest, browsing.Entries)
STATS = reads("recall.stats", "read", browsing.StatsRequest, browsing.Stats)
INTERACTION = writes(
    "interaction.record", "observe", recording.InteractionRequest, observations.Receipt
)
EPISODE = writes("episode.record", "write", recording.EpisodeRequest, records.WrittenRecord)

NEXT_REFLECTION = reads(
    "reflection.next", "read", reflection.NextReflectionRequest, reflection.Reflection
)
SUBMIT_REFLECTION = writes(
    "reflection.submit", "write", reflection.SubmitReflectionRequest, reflection.SubmittedReflection
)
REMEMBER = writes("memory.remember", "write", reflection.RememberRequest, reflection.Remembered)

WORKSPACES = reads("workspace.list", "read", PageRequest, sharing.Workspaces)
SET_PARENT = writes("workspace.set_parent", "admin", sharing.ParentRequest, sharing.Parent)
PROMOTE = writes("memory.promote", "write", sharing.PromoteRequest, records.WrittenRecord)

RUN_PIPELINE = writes("pipeline.run", "maintain", staging.RunRequest, staging.RunReport)
ACQUIRE = writes("staging.acquire", "maintain", staging.AcquireRequest, staging.AcquiredLease)
RENEW = writes("staging.renew", "maintain", staging.RenewRequest, staging.Lease)
RELEASE = writes("staging.release", "maintain", staging.LeaseRequest, Empty)
COMMIT = writes("staging.commit", "maintain", staging.CommitRequest, staging.Committed)

CONFIGURE = writes("pipeline.configure", "admin", upkeep.ConfigureRequest, upkeep.Configured)
STAGING = reads("staging.list", "maintain", upkeep.StagingRequest, Page[upkeep.ListedEntry])
DROP = writes("staging.drop", "admin", upkeep.DropRequest, upkeep.Dropped)
SET_ASIDE = reads("observation.set_aside", "maintain", PageRequest, Page[upkeep.SetAside])
HINTS = reads("tidy.hints", "read", PageRequest, Page[upkeep.Hint])

WHY = reads("memory.why", "read", records.RecordName, provenance.Why)
UNDO = writes("memory.undo", "maintain", provenance.UndoRequest, provenance.UndoReport)
ERASE = writes("memory.erase", "admin", provenance.EraseRequest, provenance.EraseReport)

IMPORT = writes("memory.import", "admin", transfer.ImportRequest, transfer.ImportReport)
PREVIEW = reads("memory.preview_import", "admin", transfer.ImportRequest, transfer.ImportReport)
EXPORT = reads("memory.export", "read", PageRequest, Page[transfer.Portable])

CHECK = reads("workspace.check", "maintain", Empty, checks.Checkup)
REPAIR = writes("workspace.repair", "admin", Write, Empty)
DELETE_WORKSPACE = writes("workspace.delete", "admin", Write, Empty)

SLOW.update([RUN_PIPELINE, HINTS, UNDO, ERASE, CHECK, REPAIR, DELETE_WORKSPACE, STATS, WORKSPACES])
HOST_WIDE.add(WORKSPACES)

# These two carry a file instead of JSON, so they have routes of their own and are not in the table.
BACKUP = Operation("workspace.backup", Permission.ADMIN, Empty, backups.BackupLabel)
RESTORE_BACKUP = Operation(
    "workspace.restore", Permission.ADMIN, backups.RestoreBackup, backups.BackupLabel, writes=True
)
