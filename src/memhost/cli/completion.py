"""Completes records' names and workspaces for a shell, without a host and without any error."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import click
from click.shell_completion import CompletionItem

from memhost.cli.output import printable_line

if TYPE_CHECKING:
    from memhost.interop.hooks.target import Target

Among = Literal["live", "deleted", "proposed"]
Complete = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]

_SECONDS = 10
_MAX_NAMES = 1000
_MAX_PAGES = 10
_TITLE_CHARACTERS = 60
_TARGET_OPTIONS = ("workspace", "data", "config", "database_url", "url", "token")


class _Name(NamedTuple):
    kind: str
    slug: str
    title: str


def paths(sort: Literal["file", "dir"]) -> Complete:
    return lambda _ctx, _parameter, typed: [CompletionItem(typed, type=sort)]


def workspaces(ctx: click.Context, _parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    found = _look_up(ctx, _workspaces)
    return [CompletionItem(name) for name in found if name.startswith(typed)]


def records(among: Among = "live") -> Complete:
    """Return a function that completes a slug, `kind/slug`, or a slug after its kind."""

    def complete(ctx: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
        first = ctx.params.get("first")
        kind = first.lower() if isinstance(first, str) else None
        wanted = "deleted" if ctx.params.get("undo") else among
        items = {}
        for one in _look_up(ctx, lambda target: _records(target, wanted, typed)):
            name = one.slug if kind or one.slug.startswith(typed) else f"{one.kind}/{one.slug}"
            if kind in (None, one.kind) and name.startswith(typed):
                title = printable_line(one.title, _TITLE_CHARACTERS)
                items[name] = CompletionItem(name, help=title)
        return [items[name] for name in sorted(items)]

    return complete


def _look_up(ctx: click.Context, look: Callable[[Target], list[Any]]) -> list[Any]:
    """Return what `look` finds in the memory that the command line names, or else nothing."""
    from memhost.interop.hooks.target import Target
    from memhost.interop.setup.bindings import with_defaults

    options: dict[str, str] = {}
    for context in filter(None, (ctx.parent, ctx)):
        for name in _TARGET_OPTIONS:
            is_typed = context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE
            if is_typed and context.params.get(name):
                options[name] = context.params[name]
    found: list[Any] = []

    def work() -> None:
        with suppress(Exception):  # a message would garble the line that is being typed
            unset = dict.fromkeys(("url", "data", "config"))
            chosen = with_defaults(unset | options, Path(), names_workspace="workspace" in options)
            found.extend(look(Target(**chosen)))

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(_SECONDS)
    return found


def _workspaces(target: Target) -> list[str]:
    import time

    from memhost.host.configuration import load_config
    from memhost.host.routing import Endpoint

    config, names = load_config(target.config), set[str]()
    for backend in set(target.backends(config).values()):
        if isinstance(backend, Endpoint):
            names.update(one["workspace_id"] for one in _listed(backend, "workspace.list", {}))
        elif backend == "local":
            with closing(target.store.open(time.time, config.store)) as store:
                names.update(store.workspaces())
    return sorted(names)


def _records(target: Target, among: Among, typed: str) -> list[_Name]:
    import time

    from memhost.host.configuration import load_config
    from memhost.host.routing import Endpoint, choose
    from memhost.types.base import check_workspace_id

    config, workspace_id = load_config(target.config), check_workspace_id(target.workspace)
    backend = choose(target.backends(config), workspace_id)
    if isinstance(backend, Endpoint):
        path = f"workspaces/{workspace_id}/memory.list"
        heads = _listed(backend, path, {"deleted": among == "deleted"})
        wanted = [one for one in heads if among != "proposed" or one["status"] == "proposed"]
        return [_Name(one["kind"], one["slug"], one["title"]) for one in wanted]
    status = "AND status = 'proposed'" if among == "proposed" else ""
    select = f"""SELECT kind, slug, title FROM records WHERE deleted = ? {status}
                 AND (slug LIKE ? OR kind || '/' || slug LIKE ?) ORDER BY id DESC LIMIT ?"""
    with (
        closing(target.store.open(time.time, config.store)) as store,
        store.snapshot(workspace_id) as tx,
    ):
        rows = tx.rows(select, among == "deleted", f"{typed}%", f"{typed}%", _MAX_NAMES)
    return [_Name(*row) for row in rows]


def _listed(endpoint: Any, path: str, request: dict[str, Any]) -> list[dict[str, Any]]:
    import json

    from memhost.interop.hooks.gateway import post

    items, cursor = [], None
    for _ in range(_MAX_PAGES):
        body = json.dumps(request | {"limit": _MAX_NAMES, "cursor": cursor})
        page = post(endpoint, path, body, json.loads)
        items += page["items"]
        if not (cursor := page.get("next_cursor")):
            break
    return items
