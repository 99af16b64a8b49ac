"""Opens the host that `bench capacity` loads, with a pipeline for its scratch workspaces alone."""

import json
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from memhost.bench.remote import gateway
from memhost.host.configuration import StoreLocation
from memhost.host.host import Host, open_host
from memhost.types.base import new_id
from memhost.types.settings import Config, PipelineSettings

Store = Literal["SQLite", "PostgreSQL"]

# The model is never called, and the rest say where hosts are, which the benchmark decides.
_IGNORED_SETTINGS: dict[str, Any] = {
    "model": True,
    "workspaces": True,
    "pipeline": {"paused"},
    "gateway": {"bind", "certfile", "keyfile"},
}


@dataclass(frozen=True)
class Deployment:
    host: Host
    via: str
    pipeline: PipelineSettings
    """Behind the user's gateway, these are taken to be the same as this process's."""
    store: Store | None = None
    """None behind the user's gateway, which does not say."""
    prefix: str = "bench"
    """How the scratch workspaces' ids begin."""
    folder: Path | None = field(default=None, repr=False)
    """Where SQLite's files are."""
    gateway_pid: int | None = None


@asynccontextmanager
async def users_gateway(opener: AbstractAsyncContextManager[Host]) -> AsyncIterator[Deployment]:
    async with opener as host:
        yield Deployment(host, "gateway", host.config.pipeline)


@asynccontextmanager
async def own_deployment(
    via: str, data: str, database_url: str | None, config: Config
) -> AsyncIterator[Deployment]:
    """Start a host or a gateway on a store that may be in use.

    Only this run's workspaces have a backend, so it leaves every other backlog untouched.
    """
    prefix = f"bench-{new_id('run')[-8:]}"
    settings = config.model_dump(exclude=_IGNORED_SETTINGS, exclude_unset=True, exclude_none=True)
    settings["workspaces"] = {f"{prefix}-*": {"kind": "local"}, "*": {"kind": "none"}}
    location = StoreLocation.of(data, database_url)
    store: Store = "PostgreSQL" if location.database_url else "SQLite"
    folder = None if location.database_url else location.folder
    if via == "embedded":
        async with open_host(data, database_url=database_url, config=settings) as host:
            yield Deployment(host, via, config.pipeline, store, prefix, folder)
        return
    toml = "\n".join(f"{section} = {_as_toml(values)}" for section, values in settings.items())
    pids: list[int] = []
    async with gateway(
        location.folder, database_url, toml, f"{prefix}-*", own_session=True, on_start=pids.append
    ) as host:
        yield Deployment(host, via, config.pipeline, store, prefix, folder, pids[0])


def _as_toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key)} = {_as_toml(one)}" for key, one in value.items())
        return f"{{{', '.join(pairs)}}}"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
