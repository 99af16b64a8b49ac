"""Workspaces that a benchmark makes, and removes however it ends."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from memhost.client.workspace_client import WorkspaceClient
from memhost.host.host import Host
from memhost.model.ids import new_id


@asynccontextmanager
async def scratch_workspace(host: Host) -> AsyncIterator[WorkspaceClient]:
    client = host.client(new_id("bench").replace("_", "-"))
    try:
        yield client
    finally:
        with anyio.CancelScope(shield=True):
            await client.delete_workspace()
