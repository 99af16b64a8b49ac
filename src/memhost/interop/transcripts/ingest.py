"""Ingests files. Each transcript gets a Worker, which reports the turns that are new."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread

from memhost.client.batcher import batch_size, deliver, retryable
from memhost.client.workspace_client import WorkspaceClient
from memhost.host.host import Host
from memhost.interop.transcripts.files import FileContents, read_file, walk
from memhost.interop.transcripts.parts import Part, parts_from
from memhost.interop.transcripts.steps import MessageStep, Step, Transcript
from memhost.text.echo import EchoFilter
from memhost.text.observation_builder import ObservationBuilder
from memhost.types.base import clean, digest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import Bookmark, MemoryObservation, Receipt
from memhost.types.operations import PUSH
from memhost.worker.context import WorkerContext

_FILES_AT_ONCE = 16
_DIGESTS_PER_REQUEST = 2000
_MAX_FINGERPRINTS = 8000
_NOT_A_TRANSCRIPT = "not a transcript in a known format, nor JSON Lines of observations"


@dataclass
class FileReport:
    path: str
    format: str | None = None
    """None for a file that was skipped or could not be read."""
    worker_id: str | None = None
    stored: int = 0
    """New observations."""
    rejected: int = 0
    redactions: int = 0
    problems: list[str] = field(default_factory=list)
    finished: bool = False
    """Whether everything that could be read was delivered."""


async def ingest_paths(
    host: Host,
    workspace_id: str,
    paths: Sequence[Path],
    on_progress: Callable[[float], None] = lambda share: None,
) -> list[FileReport]:
    """Ingest files and folders. An error in one file goes into its report, and stops no other.

    `on_progress` is given the share of the work that is done, from 0 to 1.
    """
    reports: list[FileReport] = []
    files = await anyio.to_thread.run_sync(_gather, paths, reports)
    shares = dict.fromkeys(files, 0.0)
    locks = defaultdict[str, anyio.Lock](anyio.Lock)
    queue, done = iter(files.items()), 0.0

    def advance(path: Path, share: float) -> None:
        nonlocal done
        done, shares[path] = done + share - shares[path], share
        on_progress(done / len(files))

    async def work() -> None:
        for path, named in queue:
            job = _FileJob(host, workspace_id, path, locks, partial(advance, path))
            reports.append(job.report)
            await job.run(named=named)
            advance(path, 1)

    async with anyio.create_task_group() as tasks:
        for _ in range(_FILES_AT_ONCE):
            tasks.start_soon(work)
    return reports


def _gather(paths: Sequence[Path], reports: list[FileReport]) -> dict[Path, bool]:
    """Return each file, and whether the user named it directly."""

    def unreadable(error: OSError) -> None:
        reports.append(FileReport(clean(error.filename), problems=[str(error.strerror)]))

    files: dict[Path, bool] = {}
    for path in paths:
        files |= dict.fromkeys(walk(path, unreadable), False) if _is_folder(path) else {path: True}
    return files


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:  # opening it as a file will give the cause
        return False


class _FileJob:
    def __init__(
        self,
        host: Host,
        workspace_id: str,
        path: Path,
        locks: defaultdict[str, anyio.Lock],
        advance: Callable[[float], None],
    ) -> None:
        self.report = FileReport(clean(str(path)))
        self._host = host
        self._workspace_id = workspace_id
        self._path = path
        self._locks = locks
        self._advance = advance
        self._batch_size = batch_size(host.config.limits)

    async def run(self, *, named: bool) -> None:
        problems = self.report.problems
        try:
            contents = await anyio.to_thread.run_sync(read_file, self._path, named)
            problems += [f"{contents.unit} {p.line}: {p.cause}" for p in contents.problems]
            if contents.observations:
                await self._forward(contents)
            elif contents.transcript:
                await self._spawn_worker(contents, contents.transcript)
            elif named and not problems:
                problems.append(_NOT_A_TRANSCRIPT)
            self.report.finished = not self.report.rejected
        except OSError as error:
            problems.append(str(error.strerror))
        except MemhostError as error:
            problems.append(str(error.__cause__ if error.code == Code.WORKER_FAILED else error))

    async def _spawn_worker(self, contents: FileContents, transcript: Transcript) -> None:
        worker_id = self._host.redactor.redact(clean(self._path.stem)).text[:200]
        self.report.format, self.report.worker_id = transcript.format, worker_id
        digests = await anyio.to_thread.run_sync(_digests, transcript)
        name = digest(clean(transcript.session_id or worker_id)).hex()
        async with self._locks[f"worker {worker_id}"], self._locks[name]:
            worker = await self._host.spawn(
                partial(self._report_turns, contents, transcript, name, digests),
                worker_id=worker_id,
                workspace_id=self._workspace_id,
                permissions=["observe"],
                restart="temporary",
            )
            await worker.wait()

    async def _report_turns(
        self,
        contents: FileContents,
        transcript: Transcript,
        name: str,
        digests: list[str],
        ctx: WorkerContext,
    ) -> None:
        client, limits = ctx.workspace_client, self._host.config.limits
        assert client
        offset, found = await furthest_read(client, name, digests)
        if not (parts := list(parts_from(transcript.steps, offset, limits))):
            return
        # The label distinguishes runs, and a session's sub-agents, that share a name.
        label = found.label if found else digests[parts[0].end][:12]
        undated = transcript.started_at or contents.modified
        redactor, recalled = self._host.redactor.with_roots(*transcript.roots), EchoFilter()

        def observe(part: Part) -> MemoryObservation:
            builder = ObservationBuilder(limits, redactor, recalled)
            positions = [step.position for step in part.steps]
            recalled.note(transcript.context_before(part.end))
            part.record(builder)
            observation = builder.observation(
                idempotency_key=f"{label}/{part.start}/{digests[part.end]}",
                workspace_id=ctx.workspace_id,
                runtime_id=ctx.runtime_id,
                worker_id=ctx.worker_id,
                session_id=(transcript.session_id or label)[:200],
                turn_id=f"t{part.turn}",
                observed_at=next((position.at for position in positions if position.at), undated),
                segments=[{"segment_id": label, "range": (positions[0].line, positions[-1].line)}],
            )
            self.report.redactions += builder.redactions
            return observation

        for some in self._batches(parts):
            batch = await anyio.to_thread.run_sync(list, map(observe, some))
            bookmarked = digests[_first_bookmarked(transcript, some) : some[-1].end + 1]
            bookmark = Bookmark(
                transcript_id=name, fingerprints=bookmarked[-_MAX_FINGERPRINTS:], label=label
            )
            for receipt in await self._deliver(client, batch, bookmark):
                receipt.raise_if_rejected()

    async def _forward(self, contents: FileContents) -> None:
        """Push observations without a Worker, so that they keep their Runtime and Worker ids."""
        self.report.format = "observations"
        client, lines = self._host.client(self._workspace_id), contents.observations
        digests = await anyio.to_thread.run_sync(fingerprints, [value for _, value in lines])
        offset, _ = await furthest_read(client, "observations", digests)
        for some in self._batches(lines[offset:]):
            offset += len(some)
            valid = {line: o for line, value in some if (o := self._parse(contents, line, value))}
            bookmark = Bookmark(transcript_id="observations", fingerprints=[digests[offset]])
            receipts = await self._deliver(client, list(valid.values()), bookmark)
            for line, receipt in zip(valid, receipts, strict=True):
                if receipt.status == "rejected" and receipt.diagnostic:
                    error = MemhostError.of(receipt.diagnostic)
                    self.report.problems.append(f"{contents.unit} {line}: {error}")
            if any(map(retryable, receipts)):
                return

    def _parse(self, contents: FileContents, line: int, value: Any) -> MemoryObservation | None:
        if isinstance(value, dict):
            value = value | {"workspace_id": self._workspace_id}
        try:
            return PUSH.parse(value)
        except MemhostError as error:
            self.report.rejected += 1
            self.report.problems.append(f"{contents.unit} {line}: {error.message}")
            return None

    def _batches(self, items: list[Any]) -> Iterator[list[Any]]:
        for start in range(0, len(items), self._batch_size):
            self._advance(start / len(items))
            yield items[start : start + self._batch_size]

    async def _deliver(
        self, client: WorkspaceClient, batch: list[MemoryObservation], bookmark: Bookmark
    ) -> list[Receipt]:
        # Keep the bookmark before any rejected line, so that a fixed file resumes from there.
        mark = None if self.report.rejected else bookmark
        timeout = self._host.recording.patience
        receipts = await deliver(client, batch, retry_seconds=timeout, bookmark=mark)
        for receipt in receipts:
            self.report.stored += receipt.diagnostic is None
            self.report.rejected += receipt.status == "rejected"
            self.report.redactions += receipt.redactions
        return receipts


def _first_bookmarked(transcript: Transcript, batch: list[Part]) -> int:
    """Return the first step of a batch that gets a bookmark.

    A session id is unique, so with one every step is bookmarked, and an older copy or a fork is
    recognised too. Runs that only share a name may start alike, so for them it is only the last
    step, and the one before it in case the last message is still growing.
    """
    return batch[0].start + 1 if transcript.session_id else max(1, batch[-1].end - 1)


def _digests(transcript: Transcript) -> list[str]:
    """Fingerprint the steps without their line numbers, which blank lines would shift."""
    return fingerprints(map(_identity, transcript.steps))


def _identity(step: Step) -> tuple[object, ...]:
    if not isinstance(step, MessageStep):
        return step.name, step.call, step.result, step.ok
    if step.once_read_as:
        return _identity(step.once_read_as)
    return step.role, step.text, step.author


def fingerprints(items: Iterable[object]) -> list[str]:
    """Return a digest of each prefix of the items, starting with the empty one."""
    running, digests = hashlib.sha256(), [""]
    for item in items:
        running.update(ascii(item).encode())
        digests.append(running.hexdigest()[:24])
    return digests


async def furthest_read(
    client: WorkspaceClient, transcript_id: str, digests: list[str]
) -> tuple[int, Bookmark | None]:
    """Return how many items were ingested before, and the bookmark that records it."""
    for end in range(len(digests), 1, -_DIGESTS_PER_REQUEST):
        start = max(1, end - _DIGESTS_PER_REQUEST)
        found = await client.bookmark(transcript_id, digests[start:end])
        if found.fingerprints:
            return digests.index(found.fingerprints[-1], start), found
    return 0, None
