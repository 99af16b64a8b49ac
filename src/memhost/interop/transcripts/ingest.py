"""Ingests files. Each transcript gets a Worker, which reports the turns that are new."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread

from memhost.client.batcher import batch_size, deliver, retryable
from memhost.client.workspace_client import WorkspaceClient
from memhost.host.host import Host
from memhost.interop.transcripts import bookmarks, files, parts
from memhost.interop.transcripts.files import FileContents
from memhost.interop.transcripts.json_lines import Checkpoint
from memhost.interop.transcripts.steps import Transcript, fingerprint
from memhost.redaction.rules.private import PrivateFilter
from memhost.text.echo import EchoFilter
from memhost.text.observation_builder import ObservationBuilder
from memhost.types.base import clean
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import Bookmark, MemoryObservation, Receipt
from memhost.types.operations import PUSH
from memhost.worker.context import WorkerContext

_FILES_AT_ONCE = 16
_STEPS_PER_BATCH = 2000  # so that their bookmarks fit in the request too
_NOT_A_TRANSCRIPT = "not a transcript in a known format, nor JSON Lines of observations"


@dataclass
class Source:
    """A file to ingest."""

    path: Path
    named: bool = True
    """Whether the user named it, so that it is an error if it is no transcript."""
    checkpoint: Checkpoint | None = None
    """Where the last ingest stopped. A successful ingest moves it on."""
    final_reply: str = ""
    """The assistant's last message, which the file may not have yet."""


@dataclass(frozen=True)
class Options:
    since: datetime | None = None
    dry_run: bool = False
    workspace_of: Callable[[Path, Transcript | None], Awaitable[str]] | None = None
    """Chooses each transcript's workspace, in place of the one that is given."""
    author_of: Callable[[Path, Transcript], str | None] = lambda path, transcript: None
    """Names a transcript's user, unless the token does. It is called in a thread."""


@dataclass
class FileReport:
    path: str
    format: str | None = None
    """None for a file that was skipped or could not be read."""
    worker_id: str | None = None
    workspace_id: str | None = None
    stored: int = 0
    """New observations."""
    rejected: int = 0
    redactions: int = 0
    problems: list[str] = field(default_factory=list)
    cut_short: bool = False
    """Whether the lines after a broken one were left unread."""
    finished: bool = False
    """Whether everything that could be read was delivered."""


async def ingest_paths(
    host: Host,
    workspace_id: str,
    paths: Sequence[Path | Source],
    on_progress: Callable[[float], None] = lambda share: None,
    options: Options | None = None,
) -> list[FileReport]:
    """Ingest files and folders. An error in one file goes into its report, and stops no other.

    `on_progress` is given the share of the work that is done, from 0 to 1.
    """
    reports: list[FileReport] = []
    sources = await anyio.to_thread.run_sync(_gather, paths, reports)
    shares = dict.fromkeys(sources, 0.0)
    run = _Run(host, workspace_id, options or Options())
    queue, done = iter(sources.values()), 0.0

    def advance(path: Path, share: float) -> None:
        nonlocal done
        done, shares[path] = done + share - shares[path], share
        on_progress(done / len(sources))

    async def work() -> None:
        for source in queue:
            job = _FileJob(run, source, partial(advance, source.path))
            reports.append(job.report)
            await job.run()
            advance(source.path, 1)

    async with anyio.create_task_group() as tasks:
        for _ in range(_FILES_AT_ONCE):
            tasks.start_soon(work)
    return reports


def _gather(paths: Sequence[Path | Source], reports: list[FileReport]) -> dict[Path, Source]:
    """Return the files to read. Add a report for each of a folder's other files."""

    def unreadable(error: OSError) -> None:
        reports.append(FileReport(clean(error.filename), problems=[str(error.strerror)]))

    sources: dict[Path, Source] = {}
    for source in (Source(one) if isinstance(one, Path) else one for one in paths):
        if not _is_folder(source.path):
            sources[source.path] = source
            continue
        for path in files.walk(source.path, unreadable):
            if files.may_be_transcript(path):
                sources.setdefault(path, Source(path, named=False))
            else:
                reports.append(FileReport(clean(str(path))))
    return sources


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:  # opening it as a file will give the cause
        return False


@dataclass
class _Run:
    """What the files of one ingest share."""

    host: Host
    workspace_id: str
    options: Options
    locks: defaultdict[str, anyio.Lock] = field(default_factory=lambda: defaultdict(anyio.Lock))
    counted: set[tuple[str, str]] = field(default_factory=set)
    """In a dry run, the workspaces and keys of the steps that would have been bookmarked."""


class _FileJob:
    def __init__(self, run: _Run, source: Source, advance: Callable[[float], None]) -> None:
        self.report = FileReport(clean(str(source.path)))
        self._run, self._host, self._options = run, run.host, run.options
        self._source = source
        self._advance = advance
        self._batch_size = batch_size(run.host.config.limits)

    async def run(self) -> None:
        report = self.report
        try:
            contents = await self._read()
            report.problems += [f"{contents.unit} {p.line}: {p.cause}" for p in contents.problems]
            report.cut_short = contents.is_cut_short
            if contents.observations:
                await self._forward(contents)
            elif self._source.named and not (contents.transcripts or report.problems):
                report.problems.append(_NOT_A_TRANSCRIPT)
            for transcript in contents.transcripts:
                await self._spawn_worker(contents, transcript)
            report.finished = not report.rejected
            if report.finished:
                self._source.checkpoint = contents.checkpoint
        except OSError as error:
            report.problems.append(str(error.strerror))
        except MemhostError as error:
            cause = error.__cause__ if error.code == Code.WORKER_FAILED else error
            report.problems.append(str(cause))

    async def _read(self) -> FileContents:
        source, checkpoint = self._source, self._source.checkpoint
        if checkpoint and checkpoint.last_key:
            client = self._host.client(self._run.workspace_id)
            if not await bookmarks.saved_keys(client, [checkpoint.last_key]):
                checkpoint = None  # the workspace was deleted, or restored to an earlier state
        read = partial(files.read_file, source.path, source.named, checkpoint)
        contents = await anyio.to_thread.run_sync(read)
        if source.final_reply and contents.checkpoint:
            contents.transcripts[0].add_final_reply(contents.checkpoint.line, source.final_reply)
        return contents

    async def _workspace_of(self, transcript: Transcript | None) -> str:
        choose = self._options.workspace_of
        return await choose(self._source.path, transcript) if choose else self._run.workspace_id

    async def _spawn_worker(self, contents: FileContents, transcript: Transcript) -> None:
        path, report = self._source.path, self.report
        worker_id = self._host.redactor.redact(clean(files.uncompressed_name(path).stem)).text[:200]
        report.format, report.worker_id = transcript.format, worker_id
        report.workspace_id = await self._workspace_of(transcript)
        # A fork and its parent share their first step, and must not both find it new.
        names = {f"worker {worker_id}"}
        if transcript.session_id and transcript.steps:
            names |= {transcript.session_id, *transcript.keys(transcript.steps[0])}
        failures: list[MemhostError] = []

        async def report_turns(ctx: WorkerContext) -> None:
            try:
                await self._report_turns(contents, transcript, ctx)
            except MemhostError as error:  # such as a full disk, which is no crash to log
                failures.append(error)

        async with AsyncExitStack() as locks:
            for name in sorted(names):
                await locks.enter_async_context(self._run.locks[name])
            worker = await self._host.spawn(
                report_turns,
                worker_id=worker_id,
                workspace_id=report.workspace_id,
                permissions=["observe"],
                restart="temporary",
                listed=False,
            )
            await worker.wait()
        if failures:
            raise failures[0]

    async def _report_turns(
        self, contents: FileContents, transcript: Transcript, ctx: WorkerContext
    ) -> None:
        client, limits = ctx.workspace_client, self._host.config.limits
        assert client
        unread = await bookmarks.find_unread(client, contents, transcript, ctx.worker_id)
        undated, since = transcript.started_at or contents.modified, self._options.since
        everything = list(parts.parts_of(self._uncounted(client, unread), limits))
        wanted = [part for part in everything if not since or _time_of(part, undated) >= since]
        # A bookmark of everything up to a step would also cover what `since` leaves out.
        may_bookmark = bool(transcript.session_id) or len(wanted) == len(everything)
        redactor, recalled = self._host.redactor.with_roots(*transcript.roots), EchoFilter()
        private = defaultdict[object, PrivateFilter](PrivateFilter)
        author, is_bound = await self._author(client, transcript) if wanted else (None, False)

        def observe(part: parts.Part) -> MemoryObservation:
            builder = ObservationBuilder(limits, redactor, recalled, private[part[0].turn])
            lines = sorted(step.position.line for step in part)
            recalled.note(transcript.context_before(lines[-1]))
            parts.record(part, builder, author, is_bound=is_bound)
            observation = builder.observation(
                idempotency_key=f"{unread.label}/{fingerprint([unread.keys[id(s)] for s in part])}",
                workspace_id=ctx.workspace_id,
                runtime_id=ctx.runtime_id,
                worker_id=ctx.worker_id,
                session_id=(transcript.session_id or unread.label)[:200],
                turn_id=f"t{part[0].turn}",
                observed_at=_time_of(part, undated),
                segments=[{"segment_id": unread.label, "range": (lines[0], lines[-1])}],
            )
            self.report.redactions += builder.redactions
            return observation

        for some in self._batches(wanted, len):
            batch = await anyio.to_thread.run_sync(list, map(observe, some))
            bookmark = unread.bookmark([step for part in some for step in part])
            await self._deliver_turns(client, batch, bookmark if may_bookmark else None)
        if not self._options.dry_run:
            await unread.save_missing(client)

    async def _author(
        self, client: WorkspaceClient, transcript: Transcript
    ) -> tuple[str | None, bool]:
        """Return the user's name, and whether the token is bound to it."""
        if not self._host.is_local(client.workspace_id):
            described = await client.describe()
            if described.author:
                return described.author, True
        author_of, path = self._options.author_of, self._source.path
        return await anyio.to_thread.run_sync(author_of, path, transcript), False

    async def _deliver_turns(
        self, client: WorkspaceClient, batch: list[MemoryObservation], bookmark: Bookmark | None
    ) -> None:
        """Deliver turns that may have been stored without a bookmark, and under another author."""
        receipts = await self._deliver(client, batch, bookmark)
        # A key is a digest of the turn's steps, so a conflict means that those steps are stored.
        rest = [receipt for receipt in receipts if not _is_conflict(receipt)]
        self.report.rejected -= len(receipts) - len(rest)
        for receipt in rest:
            receipt.raise_if_rejected()
        if bookmark and len(rest) < len(receipts):
            await client.push_batch([], bookmark=bookmark)

    def _uncounted(self, client: WorkspaceClient, unread: bookmarks.Unread) -> parts.Part:
        """Return the unread steps. In a dry run, leave out those that another file has too."""
        if not (self._options.dry_run and unread.transcript_id == bookmarks.STEPS):
            return unread.steps
        steps = []
        for step in unread.steps:
            keys = [(client.workspace_id, key) for key in unread.keys[id(step)]]
            steps += [step] if self._run.counted.isdisjoint(keys) else []
            self._run.counted.update(keys)
        return steps

    async def _forward(self, contents: FileContents) -> None:
        """Push observations without a Worker, so that they keep their Runtime and Worker ids."""
        self.report.format, self.report.workspace_id = (
            "observations",
            await self._workspace_of(None),
        )
        client, lines = self._host.client(self._run.workspace_id), contents.observations
        digests = await anyio.to_thread.run_sync(bookmarks.fingerprints, [v for _, v in lines])
        offset, _ = await bookmarks.furthest_read(client, "observations", digests)
        since = self._options.since
        for some in self._batches(lines[offset:], lambda line: 1):
            offset += len(some)
            valid = {line: o for line, value in some if (o := self._parse(contents, line, value))}
            valid = {line: o for line, o in valid.items() if not since or o.observed_at >= since}
            bookmark = Bookmark(transcript_id="observations", fingerprints=[digests[offset]])
            receipts = await self._deliver(client, [*valid.values()], None if since else bookmark)
            for line, receipt in zip(valid, receipts, strict=False):
                if receipt.status == "rejected" and receipt.diagnostic:
                    error = MemhostError.of(receipt.diagnostic)
                    self.report.problems.append(f"{contents.unit} {line}: {error}")
            if any(map(retryable, receipts)):
                return

    def _parse(self, contents: FileContents, line: int, value: Any) -> MemoryObservation | None:
        if isinstance(value, dict):
            value = value | {"workspace_id": self._run.workspace_id}
        try:
            return PUSH.parse(value)
        except MemhostError as error:
            self.report.rejected += 1
            self.report.problems.append(f"{contents.unit} {line}: {error.message}")
            return None

    def _batches(self, items: list[Any], steps_in: Callable[[Any], int]) -> Iterator[list[Any]]:
        batch, steps = [], 0
        for number, item in enumerate(items, start=1):
            batch.append(item)
            steps += steps_in(item)
            if len(batch) == self._batch_size or steps >= _STEPS_PER_BATCH or number == len(items):
                self._advance((number - len(batch)) / len(items))
                yield batch
                batch, steps = [], 0

    async def _deliver(
        self, client: WorkspaceClient, batch: list[MemoryObservation], bookmark: Bookmark | None
    ) -> list[Receipt]:
        if self._options.dry_run:
            self.report.stored += len(batch)
            return []
        # Keep the bookmark before any rejected line, so that a fixed file resumes from there.
        mark = None if self.report.rejected else bookmark
        timeout = self._host.recording.patience
        receipts = await deliver(client, batch, retry_seconds=timeout, bookmark=mark)
        for receipt in receipts:
            self.report.stored += receipt.diagnostic is None
            self.report.rejected += receipt.status == "rejected"
            self.report.redactions += receipt.redactions
        return receipts


def _is_conflict(receipt: Receipt) -> bool:
    return receipt.diagnostic is not None and receipt.diagnostic.code == Code.IDEMPOTENCY_CONFLICT


def _time_of(part: parts.Part, undated: datetime) -> datetime:
    return next((step.position.at for step in part if step.position.at), undated)
