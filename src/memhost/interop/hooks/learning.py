"""Ingesting a hook's transcripts, and making records of them where that needs no model."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from memhost.client.workspace_client import WorkspaceClient
from memhost.host.configuration import load_config
from memhost.host.host import open_host
from memhost.interop.hooks.destination import Destination
from memhost.interop.hooks.ledger import Ledger
from memhost.interop.transcripts.ingest import ingest_paths
from memhost.model.diagnostics import Code, MemhostError
from memhost.model.settings import Config

_LEASE_SECONDS = 2
_LEFT_TO_ANOTHER_HOST = (Code.CONSOLIDATION_LOCK_CONFLICT, Code.MODEL_REQUIRED)


async def learn(to: Destination, transcripts: list[Path], complain: Callable[[str], None]) -> None:
    config = load_config(to.config)
    # Measured first, so that what is written meanwhile still counts as new.
    sizes = {path: path.stat().st_size for path in transcripts}
    async with open_host(
        to.data,
        database_url=to.database_url,
        url=to.url,
        token=to.token,
        config=_for_a_hook(config),
        brief=True,
    ) as host:
        reports = await ingest_paths(host, to.workspace, transcripts)
        for report in reports:
            for problem in report.problems[:1]:
                complain(f"{report.path}: {problem}")
        finished = {report.path for report in reports if report.finished}
        if finished and host.is_local(to.workspace) and not config.pipeline.paused:
            await _run_the_rules(host.client(to.workspace))
        for path, size in sizes.items():
            if str(path) in finished:
                with suppress(OSError):  # it is only read again
                    Ledger(to).note(path, size)


async def _run_the_rules(client: WorkspaceClient) -> None:
    if (await client.status()).engine == "rules":
        try:
            await client.run_pipeline(wait_seconds=_LEASE_SECONDS)
        except MemhostError as error:
            if error.code not in _LEFT_TO_ANOTHER_HOST:
                raise


def _for_a_hook(config: Config) -> Config:
    """It takes up no other workspace's backlog, embeds nothing, and leaves retries to the next."""
    return config.model_copy(
        update={
            "pipeline": config.pipeline.model_copy(update={"paused": True}),
            "remote": config.remote.model_copy(update={"attempts": 1}),
            "embeddings": None,
        }
    )
