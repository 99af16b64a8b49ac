"""Recalls a hook's context without a host or an event loop: one snapshot, or one request."""

import time
from contextlib import closing

from memhost.host.configuration import build_redactor, load_config
from memhost.host.routing import Endpoint, choose
from memhost.interop.hooks import events
from memhost.interop.hooks.target import Target
from memhost.redaction.redactor import Redactor
from memhost.text.packing import refit
from memhost.text.truncate import keep_ends
from memhost.types.base import clean, new_id
from memhost.types.grants import Grant, Permission
from memhost.types.recall import MAX_GIVEN, ContextRequest, MemoryContext
from memhost.types.settings import Config

_QUERY_CHARACTERS = 2000
_COUNTING_SECONDS = 0.05


def recall(
    target: Target, event: events.Event, budget: int | None, given: list[str], person: str | None
) -> MemoryContext:
    """Return what the session has not been `given`, within the agent's limit."""
    result = _fetch(target, event, budget or events.BUDGETS[event.name], given[-MAX_GIVEN:], person)
    at_start = event.is_start
    if at_start and not budget and len(result.text) > events.START_CHARACTERS:
        result = refit(result, target.workspace, events.START_CHARACTERS, len, at_start=True)
    if _bytes_in(result.text) > events.MAX_CONTEXT_BYTES:
        result = refit(
            result, target.workspace, events.MAX_CONTEXT_BYTES, _bytes_in, at_start=at_start
        )
    return result


def uses_a_gateway(target: Target) -> bool:
    backends = target.backends(load_config(target.config))
    return isinstance(choose(backends, target.workspace), Endpoint)


def marked_as_old(text: str, at: float) -> str:
    """Say inside the block, so that it is not learned, when the context was fetched."""
    opening, *lines, closing = text.split("\n")
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(at))
    lines.insert(0, f"The memory cannot be reached. This is from {when}, and may be out of date.")
    while _bytes_in(marked := "\n".join([opening, *lines, closing])) > events.MAX_CONTEXT_BYTES:
        lines.pop()
    return marked


def _bytes_in(text: str) -> int:
    return len(text.encode())


def _fetch(
    target: Target, event: events.Event, budget: int, given: list[str], person: str | None
) -> MemoryContext:
    config = load_config(target.config)
    backends = target.backends(config)
    endpoints = [backend for backend in backends.values() if isinstance(backend, Endpoint)]
    redactor = build_redactor(config, target.store.folder, target.store.database_url, endpoints)
    query = keep_ends(redactor.redact(clean(event.prompt)).text, _QUERY_CHARACTERS)
    person = person and redactor.redact(person).text[:200]  # as it is on the person's turns
    request = ContextRequest(query=query, token_budget=budget, given=given, person=person)
    session_id = redactor.redact(clean(event.session_id or "")).text[:200] or None
    match choose(backends, target.workspace):
        case Endpoint() as endpoint:
            from memhost.interop.hooks.gateway import fetch_context

            return fetch_context(endpoint, target.workspace, request, session_id)
        case "local":
            return _read_store(target, config, redactor, request, session_id)
    raise events.HookError("the configuration gives this workspace no backend")


def _read_store(
    target: Target,
    config: Config,
    redactor: Redactor,
    request: ContextRequest,
    session_id: str | None,
) -> MemoryContext:
    from memhost.service.context import OperationContext
    from memhost.service.recall.context import context
    from memhost.service.search.multi_workspace import MultiWorkspaceSearch
    from memhost.service.search.scope import ReadScope
    from memhost.types.grants import Caller
    from memhost.workspace import read_stats

    grant = Grant(
        workspace_id=target.workspace,
        permissions=frozenset([Permission.READ]),
        runtime_id=config.host.runtime_id,
        reach=("*",),
    )
    caller = Caller(grant, new_id("req"), session_id, request.person)
    backends = target.backends(config)
    with closing(target.store.open(time.time, config.store)) as store:
        reach = ReadScope(
            caller,
            store,
            holds=lambda workspace_id: choose(backends, workspace_id) == "local",
            new_context=lambda tx, caller: OperationContext(tx, caller, config, redactor),
        )
        result = context(MultiWorkspaceSearch(reach), request)
        erasures = reach.erasures_seen()
    # Count the reads, which tidying uses, but do not wait for a busy store to do so.
    used = read_stats.ReadStats()
    used.count_reads(reach.reads)
    used.count_tokens(caller, erasures, "read_tokens", result.estimated_tokens)
    short_wait = config.store.model_copy(update={"lock_seconds": _COUNTING_SECONDS})
    with closing(target.store.open(time.time, short_wait)) as store:
        read_stats.save_counts(store, used.take())
    return result
