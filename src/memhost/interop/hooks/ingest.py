"""Ingests a hook's transcripts, and runs the pipeline on them."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path

from pydantic import TypeAdapter

from memhost.client.workspace_client import WorkspaceClient
from memhost.host.configuration import load_config
from memhost.host.host import Host
from memhost.interop.hooks.pending import PendingTranscripts
from memhost.interop.hooks.target import Target
from memhost.interop.transcripts.ingest import Options, Source, ingest_paths
from memhost.interop.transcripts.json_lines import Checkpoint
from memhost.interop.transcripts.steps import Transcript
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import Config
from memhost.types.staging import RunReport
from memhost.types.status import WorkspaceStatus

_CHECKPOINT = TypeAdapter(Checkpoint)
_LEASE_SECONDS = 2
_LEFT_TO_ANOTHER_HOST = (Code.CONSOLIDATION_LOCK_CONFLICT, Code.MODEL_REQUIRED)


async def learn(
    target: Target,
    replies: dict[Path, str],
    author_of: Callable[[Path, Transcript], str | None],
    on_error: Callable[[str], None],
) -> bool:
    """Ingest transcripts, each given with any final reply that it may lack.

    Return whether turns await the LLM, which is too slow for a hook.
    """
    config, left_for_llm = load_config(target.config), False
    pending = PendingTranscripts(target)
    sources = [Source(path, True, _checkpoint(pending, path), replies[path]) for path in replies]
    # Take the sizes first, so that what is written meanwhile still counts as new.
    sizes = {path: path.stat().st_size for path in replies}
    async with _open(target, config) as host:
        reports = await ingest_paths(
            host, target.workspace, sources, options=Options(author_of=author_of)
        )
        for report in reports:
            for problem in report.problems[:1]:
                on_error(f"{report.path}: {problem}")
        finished = {report.path for report in reports if report.finished}
        for source in sources:
            if source.checkpoint and str(source.path) in finished:
                with suppress(OSError):
                    pending.save_checkpoint(source.path, vars(source.checkpoint))
        if finished and host.is_local(target.workspace) and not config.pipeline.paused:
            status = await (client := host.client(target.workspace)).status()
            if status.engine == "rules":
                await _run_pipeline(client)
            else:
                left_for_llm = bool(config.model and _backlog(status))
        for path, size in sizes.items():
            if str(path) in finished:
                with suppress(OSError):  # at worst, the transcript is read again
                    pending.note(path, size)
    return left_for_llm


def _checkpoint(pending: PendingTranscripts, transcript: Path) -> Checkpoint | None:
    try:
        return _CHECKPOINT.validate_json(pending.checkpoint(transcript))
    except (OSError, ValueError):  # the transcript is read from its start
        return None


async def run_llm(target: Target) -> None:
    """Process the backlog until it is empty, unless another process is already doing so."""
    async with _open(target, load_config(target.config)) as host:
        client = host.client(target.workspace)
        while _backlog(await client.status()):
            done = await _run_pipeline(client)
            if not (done and done.extracted + done.consumed + done.set_aside):
                return


def _backlog(status: WorkspaceStatus) -> int:
    return status.pending + status.staged + status.deferred


async def _run_pipeline(client: WorkspaceClient) -> RunReport | None:
    try:
        return await client.run_pipeline(wait_seconds=_LEASE_SECONDS)
    except MemhostError as error:
        # At the quota the turns are stored too, and `status` and `doctor` say why they wait.
        if error.code not in (*_LEFT_TO_ANOTHER_HOST, Code.QUOTA_EXCEEDED):
            raise
    return None


def _open(target: Target, config: Config) -> AbstractAsyncContextManager[Host]:
    """Open a host that does no background work or embedding. The next hook does any retry."""
    changes = {
        "pipeline": config.pipeline.model_copy(update={"paused": True}),
        "remote": config.remote.model_copy(update={"attempts": 1}),
        "embeddings": None,
    }
    return target.open_host(config.model_copy(update=changes), short_lived=True)
