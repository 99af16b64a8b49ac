"""`memhost workspaces`, `parent` and `promote`."""

from collections import Counter

import click

from memhost.cli.invocation import Invocation
from memhost.cli.terminal import say, table, warn
from memhost.client.paging import every
from memhost.types.records import Kind
from memhost.types.sharing import Workspaces
from memhost.types.stats import ContentTotals, Layer

_LAYERS: tuple[Layer, ...] = ("episodic", "semantic", "procedural")


async def workspaces(run: Invocation) -> None:
    async with run.client() as client:
        items = await every(client.workspaces)
    layers = Counter({layer: sum(item.layers[layer] for item in items) for layer in _LAYERS})
    totals = ContentTotals(layers=layers, total=layers.total())
    run.report(Workspaces(items=items, totals=totals), _print_workspaces)


def _print_workspaces(found: Workspaces) -> None:
    def counts(held: ContentTotals) -> list[str]:
        return [f"{count:,}" for count in (*map(held.layers.get, _LAYERS), held.total)]

    if not found.items:
        say("There is no workspace yet. The first write makes one.")
        return
    rows = [(w.workspace_id, *counts(w), w.parent or "") for w in found.items]
    table(["workspace", *_LAYERS, "total", "parent"], [*rows, ("(all)", *counts(found.totals), "")])
    warn([f"{w.workspace_id} was not counted: {w.problem}" for w in found.items if w.problem])


async def parent(run: Invocation, parent: str | None, none: bool) -> None:
    if bool(parent) == none:
        raise click.UsageError("name a parent, or give --none")
    async with run.client() as client:
        reply = await client.set_parent(parent)
    run.report(reply, lambda _: say(f"{run.workspace} inherits from {parent or 'no workspace'}."))


async def promote(run: Invocation, kind: Kind, slug: str, to: str, replace: bool) -> None:
    async with run.host() as host:
        copy = await host.client(to).promote(
            kind, slug, from_workspace=run.workspace, replace=replace
        )
    warn(copy.warnings)
    run.report(copy, lambda _: say(f"Copied {kind} {copy.slug} to {to}, with its evidence."))
