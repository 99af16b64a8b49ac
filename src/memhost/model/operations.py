"""The operation table: every operation's name, request, reply and permission, declared once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from memhost.model import (
    backups,
    browsing,
    checks,
    observations,
    provenance,
    recall,
    recording,
    records,
    reports,
    sharing,
    staging,
    upkeep,
)
from memhost.model.diagnostics import Code, MemhostError, explain
from memhost.model.grants import Permission
from memhost.model.values import Empty, Page, PageRequest, Value, Write

Request = TypeVar("Request", bound=Value)
Reply = TypeVar("Reply", bound=Value)


@dataclass(frozen=True, eq=False)
class Operation(Generic[Request, Reply]):
    name: str
    permission: Permission | None
    """None: any caller."""
    request: type[Request]
    reply: type[Reply]
    writes: bool = False

    def allows(self, permissions: frozenset[Permission]) -> bool:
        return self.permission is None or self.permission in permissions

    def require(self, permissions: frozenset[Permission]) -> None:
        if not self.allows(permissions):
            message = f"{self.name} needs the '{self.permission}' permission"
            raise MemhostError(Code.PERMISSION_DENIED, message)

    def parse(self, fields: Mapping[str, Any]) -> Request:
        try:
            return self.request.model_validate(fields)
        except ValidationError as error:
            raise MemhostError(Code.INVALID_REQUEST, f"{self.name}: {explain(error)}") from None


OPERATIONS: dict[str, Operation[Any, Any]] = {}


def find_operation(name: str) -> Operation[Any, Any]:
    if name not in OPERATIONS:
        raise MemhostError(Code.NOT_FOUND, f"no such operation; there are: {', '.join(OPERATIONS)}")
    return OPERATIONS[name]


def _reads(
    name: str, needs: str | None, request: type[Request], reply: type[Reply]
) -> Operation[Request, Reply]:
    OPERATIONS[name] = Operation(name, Permission(needs) if needs else None, request, reply)
    return OPERATIONS[name]


def _writes(
    name: str, needs: str, request: type[Request], reply: type[Reply]
) -> Operation[Request, Reply]:
    OPERATIONS[name] = Operation(name, Permission(needs), request, reply, writes=True)
    return OPERATIONS[name]


DESCRIBE = _reads("workspace.describe", None, Empty, reports.Description)
STATUS = _reads("workspace.status", "read", Empty, reports.WorkspaceStatus)
AUDIT = _reads("audit.list", "read", reports.AuditRequest, Page[reports.AuditEntry])
EVENTS = _reads("events.poll", "read", reports.EventsRequest, reports.Events)
WORKERS = _reads("worker.list", "read", PageRequest, Page[reports.WorkerActivity])

PUSH = _writes("observation.push", "observe", observations.MemoryObservation, observations.Receipt)
PUSH_BATCH = _writes(
    "observation.batch", "observe", observations.ObservationBatch, Page[observations.Receipt]
)
BOOKMARK = _reads(
    "observation.bookmark", "observe", observations.BookmarkRequest, observations.Bookmark
)
OBSERVATIONS = _reads(
    "observation.list",
    "read",
    PageRequest,
    Page[observations.StoredObservation],
)
OBSERVATION = _reads(
    "observation.read", "read", observations.ObservationName, observations.StoredObservation
)

QUERY = _reads("memory.query", "read", recall.QueryRequest, recall.Hits)
LIST = _reads("memory.list", "read", records.ListRequest, Page[records.RecordHead])
READ = _reads("memory.read", "read", records.ReadRequest, records.Record)
HISTORY = _reads("memory.history", "read", records.HistoryRequest, Page[records.Revision])
WRITE = _writes("memory.write", "write", records.WriteRequest, records.WrittenRecord)
EDIT = _writes("memory.edit", "write", records.EditRequest, records.WrittenRecord)
DELETE = _writes("memory.delete", "write", records.RecordWrite, records.RecordHead)
RESTORE = _writes("memory.restore", "write", records.RestoreRequest, records.WrittenRecord)
CONTEXT = _reads("recall.context", "read", recall.ContextRequest, recall.MemoryContext)
SUGGESTIONS = _reads("recall.suggestions", "read", recall.SuggestionsRequest, recall.Suggestions)
TIMELINE = _reads("recall.timeline", "read", browsing.TimelineRequest, browsing.Entries)
INDEX = _reads("recall.index", "read", browsing.IndexRequest, browsing.Entries)
STATS = _reads("recall.stats", "read", browsing.StatsRequest, browsing.Stats)
INTERACTION = _writes(
    "interaction.record", "observe", recording.InteractionRequest, observations.Receipt
)
EPISODE = _writes("episode.record", "write", recording.EpisodeRequest, records.WrittenRecord)

WORKSPACES = _reads("workspace.list", "read", PageRequest, sharing.Workspaces)
SET_PARENT = _writes("workspace.set_parent", "admin", sharing.ParentRequest, sharing.Parent)
PROMOTE = _writes("memory.promote", "write", sharing.PromoteRequest, records.WrittenRecord)

RUN_PIPELINE = _writes("pipeline.run", "maintain", staging.RunRequest, staging.RunReport)
ACQUIRE = _writes("staging.acquire", "maintain", staging.AcquireRequest, staging.AcquiredLease)
RENEW = _writes("staging.renew", "maintain", staging.RenewRequest, staging.Lease)
RELEASE = _writes("staging.release", "maintain", staging.LeaseRequest, Empty)
COMMIT = _writes("staging.commit", "maintain", staging.CommitRequest, staging.Committed)

CONFIGURE = _writes("pipeline.configure", "admin", upkeep.ConfigureRequest, upkeep.Configured)
STAGING = _reads("staging.list", "maintain", upkeep.StagingRequest, Page[upkeep.ListedEntry])
DROP = _writes("staging.drop", "admin", upkeep.DropRequest, upkeep.Dropped)
SET_ASIDE = _reads("observation.set_aside", "maintain", PageRequest, Page[upkeep.SetAside])
HINTS = _reads("tidy.hints", "read", PageRequest, Page[upkeep.Hint])

WHY = _reads("memory.why", "read", records.RecordName, provenance.Why)
UNDO = _writes("memory.undo", "maintain", provenance.UndoRequest, provenance.UndoReport)
ERASE = _writes("memory.erase", "admin", provenance.EraseRequest, provenance.EraseReport)

CHECK = _reads("workspace.check", "maintain", Empty, checks.Checkup)
REPAIR = _writes("workspace.repair", "admin", Write, Empty)
DELETE_WORKSPACE = _writes("workspace.delete", "admin", Write, Empty)

SLOW: set[Operation[Any, Any]] = {RUN_PIPELINE, HINTS, UNDO, ERASE, CHECK, REPAIR, DELETE_WORKSPACE}
"""They take as long as the workspace is large."""
SLOW |= {STATS, WORKSPACES}

HOST_WIDE: set[Operation[Any, Any]] = {WORKSPACES}
"""They are about no one workspace, so their routes name none."""

# These two carry a file instead of JSON, so they have routes of their own and are not in the table.
BACKUP = Operation("workspace.backup", Permission.ADMIN, Empty, backups.BackupLabel)
RESTORE_BACKUP = Operation(
    "workspace.restore", Permission.ADMIN, backups.RestoreBackup, backups.BackupLabel, writes=True
)
