"""The names that `import memhost` exports."""

from memhost.actors.supervisor import Restart, RestartPolicy
from memhost.client.tools.toolset import Tool, ToolResult, Toolset
from memhost.client.workspace_client import WorkspaceClient
from memhost.client.workspace_ids import workspace_id_for
from memhost.engines.protocols import Consolidator, Engines, Extractor, RecordSnapshots
from memhost.engines.rules import RULE_ENGINES
from memhost.host.blocking import BlockingClient, connect
from memhost.host.configuration import load_config
from memhost.host.host import Host, open_host
from memhost.service.records.reader import RecordReader
from memhost.service.staging.extraction import PendingObservation
from memhost.service.staging.grounding import Proposal
from memhost.types.diagnostics import Code, Diagnostic, MemhostError
from memhost.types.grants import Permission
from memhost.types.inbox import InboxItem
from memhost.types.observations import (
    Excerpt,
    MemoryObservation,
    Receipt,
    StoredObservation,
    ToolSummary,
)
from memhost.types.project import Ticket, TicketClaim
from memhost.types.recall import ContextItem, Hit, MemoryContext
from memhost.types.records import Record, Source
from memhost.types.settings import Config, WorkspaceBackendRef
from memhost.types.staging import Candidate, Change, StagingEntry
from memhost.types.workers import WorkerState
from memhost.worker.context import WorkerContext
from memhost.worker.filesystem import FilesystemAuthority
from memhost.worker.handle import Worker
from memhost.worker.inbox import Message
from memhost.worker.turns import Turn

# Earlier names, which programs may still use.
Memory = RecordSnapshots
Pending = PendingObservation

__all__ = [
    "RULE_ENGINES",
    "BlockingClient",
    "Candidate",
    "Change",
    "Code",
    "Config",
    "Consolidator",
    "ContextItem",
    "Diagnostic",
    "Engines",
    "Excerpt",
    "Extractor",
    "FilesystemAuthority",
    "Hit",
    "Host",
    "InboxItem",
    "MemhostError",
    "Memory",
    "MemoryContext",
    "MemoryObservation",
    "Message",
    "Pending",
    "PendingObservation",
    "Permission",
    "Proposal",
    "Receipt",
    "Record",
    "RecordReader",
    "RecordSnapshots",
    "Restart",
    "RestartPolicy",
    "Source",
    "StagingEntry",
    "StoredObservation",
    "Ticket",
    "TicketClaim",
    "Tool",
    "ToolResult",
    "ToolSummary",
    "Toolset",
    "Turn",
    "Worker",
    "WorkerContext",
    "WorkerState",
    "WorkspaceBackendRef",
    "WorkspaceClient",
    "connect",
    "load_config",
    "open_host",
    "workspace_id_for",
]
