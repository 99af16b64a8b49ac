"""Workers' states, orders and messages."""

from memhost.types import workers
from memhost.types.base import Empty, Page, PageRequest
from memhost.types.grants import Permission
from memhost.types.operations.table import reads, writes

PS = reads("worker.ps", "read", PageRequest, Page[workers.WorkerState])
"""Lists the Workers of every Runtime by id, with the latest 5,000 that have ended."""
STOP_WORKER = writes(
    "worker.stop", "maintain", workers.OrderRequest, workers.WorkerState, open_to=("bound",)
)
"""Orders a Worker's Runtime to stop it, and gives its state before that. Its ticket claims and
lease are released. Fails with `invalid_transition` if the Runtime is not reporting."""
RESTART_WORKER = writes(
    "worker.restart", "maintain", workers.OrderRequest, workers.WorkerState, open_to=("bound",)
)
"""Like `worker.stop`, and then starts it again. It also starts one that was stopped or given up."""
SEND = writes("message.send", "write", workers.SendRequest, Empty, alternative=Permission.TICKETS)
"""Stores a redacted message for a Worker, under the caller's own name. It waits there while the
Worker is stopped or lost. Fails with `backlog_full` if 256 wait already."""
REPORT = writes(
    "runtime.report", "observe", workers.WorkersReport, workers.Reported, for_all_workers=True
)
"""Tells the workspace about a process's Workers. A host sends this by itself."""
POLL = reads("runtime.poll", "observe", workers.PollRequest, workers.Deliveries, long_poll=True)
"""Waits briefly for messages, answers and orders for a process. A host sends this by itself."""
