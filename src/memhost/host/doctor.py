"""Checks a host's configuration, store and workspaces, for `memhost doctor`."""

import ssl
from collections.abc import Iterator

from memhost.host.host import Host
from memhost.host.routing import expanded
from memhost.service.admin.integrity import RESTORE
from memhost.store.sqlite.errors import CONTROL_FILE
from memhost.store.sqlite.store import NOTHING_WRITTEN
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import Config
from memhost.types.status import Examination, Finding

_ADVICE = {
    Code.PERMISSION_DENIED: "use a token for this workspace with `maintain`, and `admin` to repair",
    Code.UNAUTHENTICATED: "make a token with `memhost token create`",
}


def unusable_configuration(error: MemhostError) -> Examination:
    advice = "correct it; config/memhost.toml lists every setting"
    return Examination(
        findings=[Finding(check="configuration", message=error.message, advice=advice)]
    )


async def examine(host: Host, workspace_id: str | None, *, repair: bool) -> Examination:
    """Check one workspace, or without an id, every workspace in the host's own store."""
    resources, findings = host.directory.resources, list(_settings(host.config))
    names, store, repaired = [workspace_id or "default"], "The gateway", []
    if host.is_local(workspace_id or "*"):
        try:
            findings += await resources.run(resources.store.examine, "doctor")
            names = [name for name in await host.workspaces() if workspace_id in (None, name)]
        except MemhostError as error:
            return Examination(findings=[*findings, _failure(error)])
        if workspace_id and not names:
            raise MemhostError(Code.NOT_FOUND, "nothing has been written to this workspace")
        store = resources.store.description
    for name in names:
        try:
            if repair:
                await host.client(name).repair()
                repaired.append(name)
            found = (await host.client(name).check()).findings
        except MemhostError as error:
            if error.code == Code.NOT_FOUND and not host.is_local(name):
                raise
            found = [_failure(error)]
        findings += [finding.model_copy(update={"workspace_id": name}) for finding in found]
    return Examination(store=store, workspaces=names, repaired=repaired, findings=findings)


async def examine_for_repository(host: Host, workspace_id: str) -> Examination:
    """Check as `examine` does, but expect a store that is still empty, or a teammate's token."""
    client = host.client(workspace_id)
    if host.is_local(workspace_id):
        found = await examine(host, None, repair=False)
        others = [one for one in found.findings if one.message != NOTHING_WRITTEN]
        return found.model_copy(update={"findings": others})
    try:
        offered = (await client.describe()).capabilities
        if {"workspace.check", "audit.list"} <= set(offered) and (
            await client.audit(limit=1)
        ).items:
            return await examine(host, workspace_id, repair=False)
    except MemhostError as error:
        return Examination(findings=[_failure(error)])
    return Examination(store="The gateway", workspaces=[workspace_id], findings=[])


def _failure(error: MemhostError) -> Finding:
    message, _, own_advice = error.message.partition("; ")
    if error.code == Code.STORE_UNREADABLE:
        advice = "upgrade memhost" if own_advice == "upgrade" else RESTORE
        if advice == RESTORE and message.startswith(CONTROL_FILE):
            advice = "the workspace is not at fault; fix that file first"
        return Finding(check="integrity", message=message, advice=advice)
    advice = _ADVICE.get(error.code) or own_advice or "fix that, and run `memhost doctor` again"
    return Finding(check="configuration", message=message, advice=advice)


def _settings(config: Config) -> Iterator[Finding]:
    gateway, store = config.gateway, config.store
    if gateway.certfile or gateway.keyfile:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(
                expanded(gateway.certfile),
                expanded(gateway.keyfile or gateway.certfile),
                lambda: "",
            )
        except OSError:
            message = "the gateway's `certfile` and `keyfile` cannot be loaded"
            advice = "name a readable PEM certificate and its key"
            yield Finding(check="configuration", message=message, advice=advice)
    if store.idle_transaction_seconds >= store.lock_seconds:
        yield Finding(
            check="configuration",
            severity="warning",
            message="on PostgreSQL, writes will time out behind a frozen host",
            advice="set `idle_transaction_seconds` under `lock_seconds`",
        )
