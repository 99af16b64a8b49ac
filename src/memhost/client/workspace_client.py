"""`WorkspaceClient`: a typed method for each operation."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import Any, Literal, Unpack

from memhost.client.base import (
    AuditFilters,
    Episode,
    FilterOptions,
    Interaction,
    PersonTransport,
    ScopeOptions,
    SearchOptions,
    WriteOptions,
)
from memhost.client.paging import EventStream
from memhost.client.project import ProjectMethods, SchemaMethods
from memhost.client.tools.catalogue import CATALOGUE, RECORD_TURN
from memhost.client.tools.toolset import Tool, Toolset, workspace_patterns
from memhost.client.workers import WorkerMethods
from memhost.text.messages import last_turn
from memhost.text.packing import CountTokens, refit
from memhost.types import operations as op
from memhost.types.base import Page
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.import_export import ExportedEntry, ExportedRecord, ImportReport
from memhost.types.inbox import InboxItem
from memhost.types.merging import ExportedTurn, Merged, MergedTurn
from memhost.types.observations import (
    Action,
    Bookmark,
    MemoryObservation,
    Receipt,
    StoredObservation,
)
from memhost.types.pipeline_admin import Configured, Dropped, Engine, Hint, ListedEntry, SetAside
from memhost.types.provenance import EraseReport, UndoReport, Why
from memhost.types.recall import (
    MAX_TOKEN_BUDGET,
    Entries,
    Hits,
    MemoryContext,
    Suggestions,
    TaskType,
)
from memhost.types.records import Kind, PruneReport, Record, RecordHead, Revision, WrittenRecord
from memhost.types.reflection import (
    DEFAULT_TOKENS,
    Reflection,
    ReflectionCandidate,
    Remembered,
    SubmittedReflection,
)
from memhost.types.staging import AcquiredLease, Change, Committed, Lease, RunReport
from memhost.types.status import (
    Ancestors,
    AuditEntry,
    CheckReport,
    Description,
    Events,
    Parent,
    Stats,
    WorkerActivity,
    Workspaces,
    WorkspaceStatus,
)


class WorkspaceClient(SchemaMethods, ProjectMethods, WorkerMethods):
    """Reads and writes one workspace under a fixed grant, wherever its data lives.

    Every method raises `MemhostError`: `invalid_request` for a bad argument, `permission_denied`
    outside the grant, `not_found` for a name that does not exist, and a `retryable` code while the
    store or gateway is busy or down. A method names only the errors that it adds.

    Cancelling a read has no effect. A cancelled write happens whole or not at all. To retry it,
    pass the same `idempotency_key`, through `call` if its method takes none.
    """

    # The workspace

    async def describe(self) -> Description:
        """Return the caller's identity, permissions and operations."""
        return await self._send(op.DESCRIBE)

    async def status(self) -> WorkspaceStatus:
        """Return the workspace's counts, backlog, lease and last run."""
        return await self._send(op.STATUS)

    async def audit(
        self,
        *,
        actions: Sequence[str] | None = None,
        newest_first: bool = False,
        limit: int = 100,
        cursor: str | None = None,
        **filters: Unpack[AuditFilters],
    ) -> Page[AuditEntry]:
        """List the audit log, or only these `actions`."""
        page = {"newest_first": newest_first, "limit": limit, "cursor": cursor}
        return await self._send(op.AUDIT, actions=actions, **page, **filters)

    async def workers(self, *, limit: int = 100, cursor: str | None = None) -> Page[WorkerActivity]:
        """List what each Worker has reported and written."""
        return await self._send(op.WORKERS, limit=limit, cursor=cursor)

    async def poll_events(self, after: int | None = None, *, wait_seconds: float = 0) -> Events:
        """Return the events after an id, waiting up to `wait_seconds` for the first."""
        return await self._send(op.EVENTS, after=after, wait_seconds=wait_seconds)

    def events(self, after: int | None = None) -> AsyncIterator[AuditEntry]:
        """Follow the events after an id, or from now. A cancelled step loses no event."""
        return EventStream(self.poll_events, after)

    async def check(self) -> CheckReport:
        """Read the whole workspace, and report what is damaged or stuck."""
        return await self._send(op.CHECK)

    async def repair(self) -> None:
        """Rebuild the search index and the counters."""
        await self._send(op.REPAIR)

    async def delete_workspace(self, *, idempotency_key: str | None = None) -> None:
        """Remove the workspace for good. A later write starts an empty one."""
        await self._send(op.DELETE_WORKSPACE, idempotency_key=idempotency_key)

    # Observations

    async def push(self, observation: MemoryObservation | Mapping[str, Any]) -> Receipt:
        """Store a turn, and return once it is durable. A rejection raises its diagnostic."""
        if not isinstance(observation, MemoryObservation):
            observation = op.PUSH.parse(observation)
        return await self._transport.send(op.PUSH, observation)

    async def push_batch(
        self,
        observations: Sequence[MemoryObservation | Mapping[str, Any]],
        *,
        bookmark: Bookmark | None = None,
    ) -> Page[Receipt]:
        """Store turns, and return their receipts in order. A rejection does not raise."""
        return await self._send(op.PUSH_BATCH, observations=observations, bookmark=bookmark)

    async def bookmark(self, transcript_id: str, fingerprints: Sequence[str]) -> Bookmark:
        """Return the last of a transcript's `fingerprints` that a batch has saved, if any."""
        return await self._send(op.BOOKMARK, transcript_id=transcript_id, fingerprints=fingerprints)

    async def observations(
        self, *, limit: int = 100, cursor: str | None = None
    ) -> Page[StoredObservation]:
        """List the stored turns."""
        return await self._send(op.OBSERVATIONS, limit=limit, cursor=cursor)

    async def observation(
        self, observation_id: str, *, from_workspace: str | None = None, person: str | None = None
    ) -> StoredObservation:
        """Read one stored turn."""
        return await self._send(
            op.OBSERVATION,
            observation_id=observation_id,
            from_workspace=from_workspace,
            person=person,
        )

    # Recall

    async def query(self, query: str, *, limit: int = 10, **options: Unpack[SearchOptions]) -> Hits:
        """Search records and turns, best match first."""
        return await self._send(op.QUERY, query=query, limit=limit, **options)

    async def context(
        self,
        query: str,
        token_budget: int = 2000,
        task_type: TaskType | None = None,
        top_k: int = 20,
        *,
        count_tokens: CountTokens | None = None,
        given: Sequence[str] | None = None,
        **scope: Unpack[ScopeOptions],
    ) -> MemoryContext:
        """Return what an agent should know for a task, or with an empty query, at its start.

        `count_tokens` replaces the built-in estimate. `given` holds the keys of items that the
        session already has, which are left out.
        """
        fields = {"query": query, "task_type": task_type, "top_k": top_k, "given": given, **scope}
        if count_tokens is None:
            return await self._send(op.CONTEXT, token_budget=token_budget, **fields)
        # A function cannot be sent to a gateway, so fetch extra items and fit them here.
        budget = op.CONTEXT.parse(fields | {"token_budget": token_budget}).token_budget
        more = await self._send(
            op.CONTEXT, token_budget=min(3 * budget + 500, MAX_TOKEN_BUDGET), **fields
        )
        return refit(more, self.workspace_id, budget, count_tokens, at_start=not query.strip())

    async def suggestions(
        self, query: str, *, limit: int = 5, **scope: Unpack[ScopeOptions]
    ) -> Suggestions:
        """Return one line for each current record that matches."""
        return await self._send(op.SUGGESTIONS, query=query, limit=limit, **scope)

    async def timeline(
        self,
        *,
        around: str | None = None,
        newest_first: bool = False,
        limit: int = 100,
        cursor: str | None = None,
        person: str | None = None,
        **filters: Unpack[FilterOptions],
    ) -> Entries:
        """List turns and records in order of time."""
        page = {"newest_first": newest_first, "limit": limit, "cursor": cursor}
        return await self._send(op.TIMELINE, around=around, person=person, **page, **filters)

    async def index(
        self,
        query: str = "",
        *,
        limit: int = 100,
        cursor: str | None = None,
        **options: Unpack[SearchOptions],
    ) -> Entries:
        """List names and titles, with the tokens that reading each would cost."""
        return await self._send(op.INDEX, query=query, limit=limit, cursor=cursor, **options)

    async def stats(self, *, session_id: str | None = None, limit: int = 20) -> Stats:
        """Count what is stored, and the tokens that sessions have read."""
        return await self._send(op.STATS, session_id=session_id, limit=limit)

    async def record_interaction(
        self, user: str = "", assistant: str = "", **more: Unpack[Interaction]
    ) -> Receipt:
        """Report a turn from its texts, and return once it is durable. A rejection raises."""
        request = op.INTERACTION.parse({"user": user, "assistant": assistant, **more})
        own_words = self.recalled.without_echoes(self.recalled.without_blocks(request.assistant))
        return await self._send(op.INTERACTION, **dict(request) | {"assistant": own_words})

    async def record_episode(
        self,
        task: str,
        actions: Sequence[Action | Mapping[str, Any] | str] = (),
        outcome: str = "",
        **more: Unpack[Episode],
    ) -> WrittenRecord:
        """Write a task's trace as a record. Actions without times keep only their order."""
        return await self._send(op.EPISODE, task=task, actions=actions, outcome=outcome, **more)

    async def record_messages(
        self, messages: Iterable[Any], **more: Unpack[Interaction]
    ) -> Receipt:
        """Report the last turn of a list of OpenAI's, Anthropic's or LangChain's messages."""
        try:
            turn = last_turn(messages)
        except (TypeError, LookupError, AttributeError):
            message = "each message needs a `role`, and content or tool calls as its API has them"
            raise MemhostError(Code.INVALID_REQUEST, message) from None
        return await self.record_interaction(**{**turn, **more})

    async def next_reflection(self, token_budget: int = DEFAULT_TOKENS) -> Reflection:
        """Return a prompt with the oldest turns that no model has read. It changes nothing."""
        return await self._send(op.NEXT_REFLECTION, token_budget=token_budget)

    async def submit_reflection(
        self, reflection_id: str, candidates: Sequence[ReflectionCandidate | Mapping[str, Any]] = ()
    ) -> SubmittedReflection:
        """Submit a model's answer, and mark the turns as read. A rejection does not raise."""
        return await self._send(
            op.SUBMIT_REFLECTION, reflection_id=reflection_id, candidates=candidates
        )

    async def remember(
        self,
        kind: str,
        text: str,
        quote: str,
        *,
        title: str | None = None,
        replaces: str | None = None,
        personal: bool = False,
    ) -> Remembered:
        """Keep what a user just said. It becomes a record once a turn holds the user's `quote`."""
        more = {"title": title, "replaces": replaces, "personal": personal}
        return await self._send(op.REMEMBER, kind=kind, text=text, quote=quote, **more)

    async def tools(
        self,
        *,
        turns: bool = False,
        also_reads: Iterable[str] | None = None,
        person: str | None = None,
    ) -> Toolset:
        """Return the tools that this client may use. `turns` adds one that reports turns.

        They read only this workspace, its ancestors and `also_reads`, which by default is what was
        named when the client or Worker was made. With a `person`, they speak as that author, and
        reach nobody else's personal records. A bad name raises `invalid_request`, and one that is
        not a bound client's own `unauthorized_binding`.
        """
        others = self._tools_also_read if also_reads is None else workspace_patterns(also_reads)
        client = self
        if person is not None:
            client = WorkspaceClient(self.workspace_id, PersonTransport(self._transport, person))
            client.recalled = self.recalled
        offered = set((await client.describe()).capabilities)
        specs = [*CATALOGUE, RECORD_TURN] if turns else CATALOGUE
        return Toolset(Tool(one, client, others) for one in specs if one.is_within(offered))

    # Other workspaces

    async def workspaces(self, *, limit: int = 100, cursor: str | None = None) -> Workspaces:
        """List the workspaces that this client may read."""
        return await self._send(op.WORKSPACES, limit=limit, cursor=cursor)

    async def ancestors(self) -> Ancestors:
        """List the workspaces whose records this client inherits."""
        return await self._send(op.ANCESTORS)

    async def set_parent(self, parent: str | None) -> Parent:
        """Inherit another workspace's records in searches, or with None stop inheriting."""
        return await self._send(op.SET_PARENT, parent=parent)

    async def promote(
        self, kind: Kind, slug: str, *, from_workspace: str, replace: bool = False
    ) -> WrittenRecord:
        """Copy another workspace's record into this one, with its evidence."""
        return await self._send(
            op.PROMOTE, kind=kind, slug=slug, from_workspace=from_workspace, replace=replace
        )

    # Records

    async def list(
        self,
        *,
        kinds: Sequence[Kind] | None = None,
        deleted: bool = False,
        limit: int = 100,
        cursor: str | None = None,
        person: str | None = None,
    ) -> Page[RecordHead]:
        """List records without their content."""
        return await self._send(
            op.LIST, kinds=kinds, deleted=deleted, limit=limit, cursor=cursor, person=person
        )

    async def read(
        self,
        kind: Kind,
        slug: str,
        *,
        revision: int | None = None,
        from_workspace: str | None = None,
        person: str | None = None,
    ) -> Record:
        """Read a record, or one of its earlier revisions."""
        return await self._send(
            op.READ,
            kind=kind,
            slug=slug,
            revision=revision,
            from_workspace=from_workspace,
            person=person,
        )

    async def prune(
        self,
        kind: Kind | None = None,
        slug: str | None = None,
        *,
        keep: int = 10,
        older_than_days: float = 0,
        deleted: bool = False,
        dry_run: bool = False,
    ) -> PruneReport:
        """Free space by dropping for good the text of all but each record's latest revisions.

        `deleted` also drops deleted records whole. If cancelled, what it has pruned stays pruned.
        """
        which = {"keep": keep, "older_than_days": older_than_days, "deleted": deleted}
        return await self._send(op.PRUNE, kind=kind, slug=slug, **which, dry_run=dry_run)

    async def history(
        self, kind: Kind, slug: str, *, limit: int = 100, cursor: str | None = None
    ) -> Page[Revision]:
        """List a record's revisions."""
        return await self._send(op.HISTORY, kind=kind, slug=slug, limit=limit, cursor=cursor)

    async def write(
        self, kind: Kind, slug: str, content: str, **options: Unpack[WriteOptions]
    ) -> WrittenRecord:
        """Create or replace a record.

        Raises `lint_failed` or `invalid_schema` for unacceptable content, and `revision_conflict`
        if the record is not at `expected_revision`.
        """
        return await self._send(op.WRITE, kind=kind, slug=slug, content=content, **options)

    async def edit(
        self,
        kind: Kind,
        slug: str,
        old: str | None = None,
        new: str | None = None,
        *,
        metadata: Mapping[str, Any] | None = None,
        **options: Unpack[WriteOptions],
    ) -> WrittenRecord:
        """Replace the one occurrence of `old`, or set front-matter keys. Raises like `write`."""
        return await self._send(
            op.EDIT, kind=kind, slug=slug, old=old, new=new, metadata=metadata, **options
        )

    async def delete(self, kind: Kind, slug: str, **options: Unpack[WriteOptions]) -> RecordHead:
        """Hide a record, keeping its history. Can raise `revision_conflict`."""
        return await self._send(op.DELETE, kind=kind, slug=slug, **options)

    async def restore(
        self, kind: Kind, slug: str, *, revision: int | None = None, **options: Unpack[WriteOptions]
    ) -> WrittenRecord:
        """Bring back a deleted record or an earlier revision. Can raise `revision_conflict`."""
        return await self._send(op.RESTORE, kind=kind, slug=slug, revision=revision, **options)

    async def import_records(
        self,
        records: Sequence[ExportedRecord | Mapping[str, Any]],
        entries: Sequence[ExportedEntry] = (),
        *,
        replace: bool = False,
        dry_run: bool = False,
    ) -> ImportReport:
        """Write up to 100 records with their own times and sources. A refusal does not raise."""
        operation = op.PREVIEW if dry_run else op.IMPORT
        return await self._send(operation, records=records, entries=entries, replace=replace)

    async def merge_records(
        self, records: Sequence[ExportedRecord | Mapping[str, Any]], *, dry_run: bool = False
    ) -> Page[Merged]:
        """Add up to 100 exported records, and rewrite none. A refusal does not raise."""
        operation = op.PREVIEW_MERGE if dry_run else op.MERGE
        return await self._send(operation, records=[dict(one) for one in records])

    async def merge_turns(
        self, turns: Sequence[ExportedTurn | Mapping[str, Any]]
    ) -> Page[MergedTurn]:
        """Add up to 100 exported turns with their remarks. A refusal does not raise."""
        return await self._send(op.MERGE_TURNS, turns=turns)

    async def export_turns(
        self, *, limit: int = 100, cursor: str | None = None
    ) -> Page[ExportedTurn]:
        """List turns in the form that `merge_turns` takes."""
        return await self._send(op.EXPORT_TURNS, limit=limit, cursor=cursor)

    async def export_records(
        self, *, limit: int = 100, cursor: str | None = None
    ) -> Page[ExportedRecord]:
        """List records in the form that `import_records` takes."""
        return await self._send(op.EXPORT, limit=limit, cursor=cursor)

    # The inbox

    async def inbox(self, *, limit: int = 100, cursor: str | None = None) -> Page[InboxItem]:
        """List the proposals, and the records that look stale."""
        return await self._send(op.INBOX, limit=limit, cursor=cursor)

    async def approve(self, kind: Kind, slug: str, **options: Unpack[WriteOptions]) -> Record:
        """Put a proposal in force, or confirm a stale record. Can raise `revision_conflict`."""
        return await self._send(op.APPROVE, kind=kind, slug=slug, **options)

    async def reject(self, kind: Kind, slug: str, **options: Unpack[WriteOptions]) -> Record:
        """Delete a proposal or a stale record. Can raise `revision_conflict`."""
        return await self._send(op.REJECT, kind=kind, slug=slug, **options)

    # Provenance

    async def why(self, kind: Kind, slug: str) -> Why:
        """Return a record's evidence and revisions."""
        return await self._send(op.WHY, kind=kind, slug=slug)

    async def undo(
        self,
        *,
        run_id: str | None = None,
        worker_id: str | None = None,
        runtime_id: str | None = None,
        dry_run: bool = False,
    ) -> UndoReport:
        """Revert one run, or what one Worker contributed, as new revisions."""
        return await self._send(
            op.UNDO, run_id=run_id, worker_id=worker_id, runtime_id=runtime_id, dry_run=dry_run
        )

    async def erase(
        self,
        *,
        text: str | None = None,
        whole_words: bool = False,
        worker_id: str | None = None,
        session_id: str | None = None,
        person: str | None = None,
        runtime_id: str | None = None,
        dry_run: bool = False,
    ) -> EraseReport:
        """Remove a text, person, Worker or session for good, history included. Check `verified`.

        The text is erased inside longer words too, unless `whole_words`. A dry run lists the words
        in `matched`. A cancelled erase is finished by the next one, or by a running host.
        """
        names = {"worker_id": worker_id, "session_id": session_id, "runtime_id": runtime_id}
        return await self._send(
            op.ERASE, text=text, whole_words=whole_words, person=person, **names, dry_run=dry_run
        )

    # The pipeline

    async def configure(
        self,
        *,
        engine: Engine | None = None,
        daily_tokens: int | Literal["default"] | None = None,
        review: bool | None = None,
    ) -> Configured:
        """Set this workspace's engine or daily token cap, or whether it reviews everything."""
        return await self._send(
            op.CONFIGURE, engine=engine, daily_tokens=daily_tokens, review=review
        )

    async def hints(self, *, limit: int = 100, cursor: str | None = None) -> Page[Hint]:
        """List the records that could be tidied."""
        return await self._send(op.HINTS, limit=limit, cursor=cursor)

    async def staging(
        self, *, invalid: bool | None = None, limit: int = 100, cursor: str | None = None
    ) -> Page[ListedEntry]:
        """List the staging entries."""
        return await self._send(op.STAGING, invalid=invalid, limit=limit, cursor=cursor)

    async def drop_staging(
        self, entry_ids: Sequence[int] = (), *, invalid: bool = False
    ) -> Dropped:
        """Remove these staging entries, or all invalid ones."""
        return await self._send(op.DROP, entry_ids=entry_ids, invalid=invalid)

    async def set_aside(self, *, limit: int = 100, cursor: str | None = None) -> Page[SetAside]:
        """List the turns that extraction gave up on, and why."""
        return await self._send(op.SET_ASIDE, limit=limit, cursor=cursor)

    async def run_pipeline(
        self, *, wait_seconds: float = 15, retry_set_aside: bool = False
    ) -> RunReport:
        """Extract and consolidate all that is pending, whatever the thresholds.

        Raises `consolidation_lock_conflict` or `model_unavailable` after `wait_seconds` of waiting.
        Cancelling keeps the batches that are done, and the rest stays pending.
        """
        return await self._send(
            op.RUN_PIPELINE, wait_seconds=wait_seconds, retry_set_aside=retry_set_aside
        )

    async def acquire(self, ttl_seconds: float, *, wait_seconds: float = 0) -> AcquiredLease:
        """Take the staging lease, with a snapshot of the oldest entries.

        Raises `consolidation_lock_conflict` if another caller still holds it after `wait_seconds`.
        A cancelled waiter loses only its place. If the store or gateway is lost at the moment of
        a grant, the lease may stay held until it expires.
        """
        return await self._send(op.ACQUIRE, ttl_seconds=ttl_seconds, wait_seconds=wait_seconds)

    async def renew(self, lease_id: str, *, ttl_seconds: float | None = None) -> Lease:
        """Extend the lease. Raises `stale_lease` if it has expired or ended."""
        return await self._send(op.RENEW, lease_id=lease_id, ttl_seconds=ttl_seconds)

    async def release(self, lease_id: str) -> None:
        """Give up the lease without changing anything. Can raise `stale_lease`."""
        await self._send(op.RELEASE, lease_id=lease_id)

    async def commit(
        self,
        lease_id: str,
        *,
        consumed: Sequence[int] | None = None,
        changes: Sequence[Change | Mapping[str, Any]] = (),
    ) -> Committed:
        """Apply changes, remove the consumed entries and release the lease, atomically.

        Raises `stale_lease`, or like `write` for a change, which keeps the lease.
        """
        return await self._send(op.COMMIT, lease_id=lease_id, consumed=consumed, changes=changes)
