"""Observations, records, recall, the pipeline, and the workspace itself."""

from memhost.types import (
    backups,
    import_export,
    interactions,
    observations,
    pipeline_admin,
    provenance,
    recall,
    records,
    reflection,
    sharing,
    staging,
    stats,
    status,
    timeline,
)
from memhost.types.base import Empty, Page, PageRequest, Write
from memhost.types.grants import Permission
from memhost.types.operations.table import HOST_WIDE, SLOW, Operation, reads, writes

DESCRIBE = reads("workspace.describe", None, Empty, status.Description)
STATUS = reads("workspace.status", "read", Empty, status.WorkspaceStatus)
AUDIT = reads("audit.list", "read", status.AuditRequest, Page[status.AuditEntry])
EVENTS = reads("events.poll", "read", status.EventsRequest, status.Events)
WORKERS = reads("worker.list", "read", PageRequest, Page[status.WorkerActivity])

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
TIMELINE = reads("recall.timeline", "read", timeline.TimelineRequest, timeline.Entries)
INDEX = reads("recall.index", "read", timeline.IndexRequest, timeline.Entries)
STATS = reads("recall.stats", "read", stats.StatsRequest, stats.Stats)
INTERACTION = writes(
    "interaction.record", "observe", interactions.InteractionRequest, observations.Receipt
)
EPISODE = writes("episode.record", "write", interactions.EpisodeRequest, records.WrittenRecord)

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

CONFIGURE = writes(
    "pipeline.configure", "admin", pipeline_admin.ConfigureRequest, pipeline_admin.Configured
)
STAGING = reads(
    "staging.list", "maintain", pipeline_admin.StagingRequest, Page[pipeline_admin.ListedEntry]
)
DROP = writes("staging.drop", "admin", pipeline_admin.DropRequest, pipeline_admin.Dropped)
SET_ASIDE = reads("observation.set_aside", "maintain", PageRequest, Page[pipeline_admin.SetAside])
HINTS = reads("tidy.hints", "read", PageRequest, Page[pipeline_admin.Hint])

WHY = reads("memory.why", "read", records.RecordName, provenance.Why)
UNDO = writes("memory.undo", "maintain", provenance.UndoRequest, provenance.UndoReport)
ERASE = writes("memory.erase", "admin", provenance.EraseRequest, provenance.EraseReport)

IMPORT = writes("memory.import", "admin", import_export.ImportRequest, import_export.ImportReport)
PREVIEW = reads(
    "memory.preview_import", "admin", import_export.ImportRequest, import_export.ImportReport
)
EXPORT = reads("memory.export", "read", PageRequest, Page[import_export.ExportedRecord])

CHECK = reads("workspace.check", "maintain", Empty, status.CheckReport)
REPAIR = writes("workspace.repair", "admin", Write, Empty)
DELETE_WORKSPACE = writes("workspace.delete", "admin", Write, Empty)

SLOW.update([RUN_PIPELINE, HINTS, UNDO, ERASE, CHECK, REPAIR, DELETE_WORKSPACE, STATS, WORKSPACES])
HOST_WIDE.add(WORKSPACES)

# These two carry a file instead of JSON, so they have routes of their own and are not in the table.
BACKUP = Operation("workspace.backup", Permission.ADMIN, Empty, backups.BackupLabel)
RESTORE_BACKUP = Operation(
    "workspace.restore", Permission.ADMIN, backups.RestoreBackup, backups.BackupLabel, writes=True
)
