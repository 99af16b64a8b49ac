"""Ingesting a hook's transcripts, and making records of them."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path

from memhost.client.workspace_client import WorkspaceClient
from memhost.host.configuration import load_config
from memhost.host.host import Host, open_host
from memhost.interop.hooks.pending import PendingTranscripts
from memhost.interop.hooks.target import Target
from memhost.interop.transcripts.ingest import ingest_paths
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import Config
from memhost.types.staging import RunReport
from memhost.types.status import WorkspaceStatus

_LEASE_SECONDS = 2
_LEFT_TO_ANOTHER_HOST = (Code.CONSOLIDATION_LOCK_CONFLICT, Code.MODEL_REQUIRED)


async def learn(to: Target, transcripts: list[Path], complain: Callable[[str], None]) -> bool:
    """Returns whether turns are left for the model, which takes longer than an agent waits."""
    config, for_the_model = load_config(to.config), False
    # Measured first, so that what is written meanwhile still counts as new.
    sizes = {path: path.stat().st_size for path in transcripts}
    async with _open(to, config) as host:
        reports = await ingest_paths(host, to.workspace, transcripts)
        for report in reports:
            for problem in report.problems[:1]:
                complain(f"{report.path}: {problem}")
        finished = {report.path for report in reports if report.finished}
        if finished and host.is_local(to.workspace) and not config.pipeline.paused:
            status = await (client := host.client(to.workspace)).status()
            if status.engine == "rules":
                await _run_the_pipeline(client)
            else:
                for_the_model = bool(config.model and _waiting(status))
        for path, size in sizes.items():
            if str(path) in finished:
                with suppress(OSError):  # it is only read again
                    PendingTranscripts(to).note(path, size)
    return for_the_model


async def run_the_model(to: Target) -> None:
    """Work off the backlog, also what arrives meanwhile, unless another process is doing so."""
    async with _open(to, load_config(to.config)) as host:
        client = host.client(to.workspace)
        while _waiting(await client.status()):
            done = await _run_the_pipeline(client)
            if not (done and done.extracted + done.consumed + done.set_aside):
                return


def _waiting(status: WorkspaceStatus) -> int:
    return status.pending + status.staged + status.deferred


async def _run_the_pipeline(client: WorkspaceClient) -> RunReport | None:
    try:
        return await client.run_pipeline(wait_seconds=_LEASE_SECONDS)
    except MemhostError as error:
        if error.code not in _LEFT_TO_ANOTHER_HOST:
            raise
    return None


def _open(to: Target, config: Config) -> AbstractAsyncContextManager[Host]:
    return open_host(
        to.data,
        database_url=to.database_url,
        url=to.url,
        token=to.token,
        config=_for_a_hook(config),
        brief=True,
    )


def _for_a_hook(config: Config) -> Config:
    """It takes up no other workspace's backlog, embeds nothing, and leaves retries to the next."""
    return config.model_copy(
        update={
            "pipeline": config.pipeline.model_copy(update={"paused": True}),
            "remote": config.remote.model_copy(update={"attempts": 1}),
            "embeddings": None,
        }
    )
