"""`memhost.connect`: the same client for code that is not async."""

import atexit
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

import trio
from anyio.from_thread import BlockingPortal, start_blocking_portal

from memhost.client.batcher import deliver
from memhost.client.tools.toolset import ToolResult, Toolset
from memhost.client.workspace_client import WorkspaceClient
from memhost.host.configuration import ConfigSource, StrPath
from memhost.host.host import Host, open_host
from memhost.text.observation_builder import ObservationBuilder
from memhost.types.base import new_id
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import Receipt
from memhost.types.status import AuditEntry
from memhost.worker.turns import TurnDetails, TurnIds

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _blocking(
    method: Callable[Concatenate[WorkspaceClient, Arguments], Awaitable[Result]],
    *,
    as_worker: bool = False,
) -> Callable[Concatenate["BlockingClient", Arguments], Result]:
    @wraps(method)
    def call(
        self: "BlockingClient", /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        client = self._worker_client if as_worker else self._client
        return self._run(partial(method, client, *args, **kwargs))

    return call


class BlockingTurn(ObservationBuilder):
    """A turn that is recorded inside `with client.turn()`."""

    _receipt: Receipt | None = None

    def receipt(self) -> Receipt:
        """Return the receipt. Raises `invalid_request` until the block has stored the turn."""
        if self._receipt is None:
            raise MemhostError(Code.INVALID_REQUEST, "a turn has a receipt once it has been stored")
        return self._receipt


class BlockingTools:
    """A `Toolset` whose calls block."""

    def __init__(self, tools: Toolset, run: Callable[[Any], ToolResult]) -> None:
        self._tools, self._run = tools, run
        self.for_openai, self.for_anthropic = tools.for_openai, tools.for_anthropic

    def only(self, *prefixes: str) -> "BlockingTools":
        """Keep the tools with these name prefixes."""
        return BlockingTools(self._tools.only(*prefixes), self._run)

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        """Run a tool by name. An error is returned, not raised."""
        return self._run(partial(self._tools.call, name, arguments))


class BlockingClient:
    """Has `WorkspaceClient`'s methods without `await`, for any number of threads.

    They raise the same errors, and `host_closed` after `close`. A call that Ctrl-C interrupts may
    still take effect.
    """

    def __init__(
        self, portal: BlockingPortal, host: Host, workspace_id: str, worker_id: str
    ) -> None:
        self.workspace_id = workspace_id
        self._portal: BlockingPortal | None = portal
        self._recording = host.recording
        session_id = new_id("ses")
        self._client = host.client(workspace_id, session_id=session_id)
        self._worker_client = host.client(
            workspace_id, worker_id=worker_id, session_id=session_id, also_reads="*"
        )
        self._worker_client.recalled = self._client.recalled
        self._exits = ExitStack()
        self._ids = TurnIds(
            host.recording.clock,
            workspace_id=workspace_id,
            runtime_id=host.runtime_id_in(workspace_id),
            worker_id=worker_id,
            session_id=session_id,
        )

    def _run(self, function: Callable[[], Awaitable[Result]]) -> Result:
        if self._portal is None:
            raise MemhostError(Code.HOST_CLOSED, "this client was closed")
        return self._portal.call(function)

    @contextmanager
    def turn(self, **details: Unpack[TurnDetails]) -> Iterator[BlockingTurn]:
        """Record a turn. Leaving the block waits until it is durable, and raises if it is not."""
        recording, fields = self._recording, self._ids.next(details)
        turn = BlockingTurn(recording.limits, recording.redactor, self._client.recalled)
        try:
            yield turn
        finally:
            turn.seal()
            if not turn.empty:
                batch = [turn.observation(**fields)]
                [receipt] = self._run(
                    partial(deliver, self._client, batch, retry_seconds=recording.patience)
                )
                turn._receipt = receipt.plus_redactions(turn.redactions).raise_if_rejected()

    def events(self, after: int | None = None) -> Iterator[AuditEntry]:
        """Follow the workspace's events, as `WorkspaceClient.events` does."""
        stream = self._client.events(after)
        while True:
            yield self._run(stream.__anext__)

    def tools(
        self, *, turns: bool = False, also_reads: Iterable[str] = (), person: str | None = None
    ) -> BlockingTools:
        """Return the tools, as `WorkspaceClient.tools` does."""
        tools = partial(
            self._worker_client.tools, turns=turns, also_reads=also_reads, person=person
        )
        return BlockingTools(self._run(tools), self._run)

    def close(self) -> None:
        """Stop the host as leaving `open_host` does. Closing again does nothing."""
        atexit.unregister(self.close)
        self._portal = None
        self._exits.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    call = _blocking(WorkspaceClient.call)
    describe = _blocking(WorkspaceClient.describe)
    status = _blocking(WorkspaceClient.status)
    audit = _blocking(WorkspaceClient.audit)
    workers = _blocking(WorkspaceClient.workers)
    ps = _blocking(WorkspaceClient.ps)
    stop_worker = _blocking(WorkspaceClient.stop_worker)
    restart_worker = _blocking(WorkspaceClient.restart_worker)
    send_message = _blocking(WorkspaceClient.send_message, as_worker=True)
    poll_events = _blocking(WorkspaceClient.poll_events)
    check = _blocking(WorkspaceClient.check)
    repair = _blocking(WorkspaceClient.repair)
    prune = _blocking(WorkspaceClient.prune)
    delete_workspace = _blocking(WorkspaceClient.delete_workspace)
    push = _blocking(WorkspaceClient.push)
    push_batch = _blocking(WorkspaceClient.push_batch)
    bookmark = _blocking(WorkspaceClient.bookmark)
    observations = _blocking(WorkspaceClient.observations)
    query = _blocking(WorkspaceClient.query)
    context = _blocking(WorkspaceClient.context)
    suggestions = _blocking(WorkspaceClient.suggestions)
    timeline = _blocking(WorkspaceClient.timeline)
    index = _blocking(WorkspaceClient.index)
    stats = _blocking(WorkspaceClient.stats)
    observation = _blocking(WorkspaceClient.observation)
    workspaces = _blocking(WorkspaceClient.workspaces)
    set_parent = _blocking(WorkspaceClient.set_parent)
    ancestors = _blocking(WorkspaceClient.ancestors)
    promote = _blocking(WorkspaceClient.promote)
    record_interaction = _blocking(WorkspaceClient.record_interaction, as_worker=True)
    record_episode = _blocking(WorkspaceClient.record_episode, as_worker=True)
    next_reflection = _blocking(WorkspaceClient.next_reflection)
    submit_reflection = _blocking(WorkspaceClient.submit_reflection, as_worker=True)
    remember = _blocking(WorkspaceClient.remember, as_worker=True)
    list = _blocking(WorkspaceClient.list)
    read = _blocking(WorkspaceClient.read)
    history = _blocking(WorkspaceClient.history)
    write = _blocking(WorkspaceClient.write)
    edit = _blocking(WorkspaceClient.edit)
    delete = _blocking(WorkspaceClient.delete)
    restore = _blocking(WorkspaceClient.restore)
    merge_records = _blocking(WorkspaceClient.merge_records)
    merge_turns = _blocking(WorkspaceClient.merge_turns)
    export_turns = _blocking(WorkspaceClient.export_turns)
    import_records = _blocking(WorkspaceClient.import_records)
    export_records = _blocking(WorkspaceClient.export_records)
    inbox = _blocking(WorkspaceClient.inbox)
    approve = _blocking(WorkspaceClient.approve)
    reject = _blocking(WorkspaceClient.reject)
    why = _blocking(WorkspaceClient.why)
    undo = _blocking(WorkspaceClient.undo)
    erase = _blocking(WorkspaceClient.erase)
    configure = _blocking(WorkspaceClient.configure)
    hints = _blocking(WorkspaceClient.hints)
    staging = _blocking(WorkspaceClient.staging)
    drop_staging = _blocking(WorkspaceClient.drop_staging)
    set_aside = _blocking(WorkspaceClient.set_aside)
    run_pipeline = _blocking(WorkspaceClient.run_pipeline)
    validate = _blocking(WorkspaceClient.validate)
    infer_schema = _blocking(WorkspaceClient.infer_schema)
    diff_schema = _blocking(WorkspaceClient.diff_schema)
    note_types = _blocking(WorkspaceClient.note_types)
    links = _blocking(WorkspaceClient.links)
    backlinks = _blocking(WorkspaceClient.backlinks)
    metadata = _blocking(WorkspaceClient.metadata)
    set_metadata = _blocking(WorkspaceClient.set_metadata)
    tickets = _blocking(WorkspaceClient.tickets)
    ticket = _blocking(WorkspaceClient.ticket)
    ticket_observations = _blocking(WorkspaceClient.ticket_observations)
    create_ticket = _blocking(WorkspaceClient.create_ticket)
    edit_ticket = _blocking(WorkspaceClient.edit_ticket)
    comment_on_ticket = _blocking(WorkspaceClient.comment_on_ticket)
    move_ticket = _blocking(WorkspaceClient.move_ticket)
    relate_tickets = _blocking(WorkspaceClient.relate_tickets)
    claim_ticket = _blocking(WorkspaceClient.claim_ticket)
    claim_next_ticket = _blocking(WorkspaceClient.claim_next_ticket)
    renew_ticket = _blocking(WorkspaceClient.renew_ticket)
    release_ticket = _blocking(WorkspaceClient.release_ticket)
    revoke_ticket = _blocking(WorkspaceClient.revoke_ticket)
    objectives = _blocking(WorkspaceClient.objectives)
    objective = _blocking(WorkspaceClient.objective)
    write_objective = _blocking(WorkspaceClient.write_objective)
    workflows = _blocking(WorkspaceClient.workflows)
    workflow = _blocking(WorkspaceClient.workflow)
    write_workflow = _blocking(WorkspaceClient.write_workflow)
    documents = _blocking(WorkspaceClient.documents)
    document = _blocking(WorkspaceClient.document)
    write_document = _blocking(WorkspaceClient.write_document)
    record_messages = _blocking(WorkspaceClient.record_messages, as_worker=True)
    acquire = _blocking(WorkspaceClient.acquire)
    renew = _blocking(WorkspaceClient.renew)
    release = _blocking(WorkspaceClient.release)
    commit = _blocking(WorkspaceClient.commit)


def connect(
    workspace_id: str = "default",
    *,
    data_dir: StrPath | None = None,
    database_url: str | None = None,
    url: str | None = None,
    token: str | None = None,
    config: ConfigSource = None,
    worker_id: str = "main",
) -> BlockingClient:
    """Run a host in a background thread, until the client is closed or the program ends.

    Raises like `open_host`, and `invalid_request` if it is called inside Trio.
    """
    if trio.lowlevel.in_trio_run():
        message = "connect() would block Trio's event loop; use `async with memhost.open_host()`"
        raise MemhostError(Code.INVALID_REQUEST, message)
    with ExitStack() as exits:
        portal = exits.enter_context(start_blocking_portal("trio"))
        host = exits.enter_context(
            portal.wrap_async_context_manager(
                open_host(data_dir, database_url=database_url, url=url, token=token, config=config)
            )
        )
        client = BlockingClient(portal, host, workspace_id, worker_id)
        client._exits = exits.pop_all()
        atexit.register(client.close)
        return client
