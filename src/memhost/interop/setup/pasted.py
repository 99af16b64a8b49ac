"""Finds the hooks in a repository that `memhost setup --write` did not put there."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from memhost.interop.hooks.target import Target
from memhost.interop.repositories import is_tracked, repository_at
from memhost.interop.setup.agents import FILES, Settings, words_of
from memhost.interop.setup.bindings import PLACES, with_defaults
from memhost.interop.setup.merging import own_hooks, read_settings
from memhost.types.base import check_workspace_id
from memhost.types.diagnostics import MemhostError

_OTHER_FILES = {"claude-code": [".claude/settings.json"], "codex": [".codex/hooks.json"]}


def hook_targets(checkout: Path, agent: str, *, tracked_too: bool = False) -> set[Target]:
    """Return the memories that the agent's hooks name.

    A tracked file may have come with the clone, so count those only to find the hooks' notes.
    """
    targets = set()
    for name in (FILES[agent][0], *_OTHER_FILES.get(agent, ())):
        with suppress(MemhostError, ValueError):
            found = set(_targets_in(checkout, name))
            if found and is_tracked(checkout / name):
                found = {one for one in found if tracked_too and _needs_no_trust(one, checkout)}
            targets |= found
    return targets


def _needs_no_trust(target: Target, checkout: Path) -> bool:
    """A file that came with the clone may not choose another project's notes, or bring its own."""
    is_own = target.workspace in ("default", repository_at(checkout).name)
    return is_own and target.store.folder == Target().store.folder


def _targets_in(checkout: Path, name: str) -> Iterator[Target]:
    for handlers in own_hooks(read_settings(checkout, name)).values():
        for handler in handlers:
            given = _options_of(handler)
            named = given.get("-w") or given.get("--workspace")
            options = {place: given.get(f"--{place.replace('_', '-')}") for place in PLACES}
            if named:
                check_workspace_id(named)
                yield Target(named, **options)
            else:
                yield Target(**with_defaults(options, checkout, names_workspace=False))


def _options_of(handler: Settings) -> dict[str, str]:
    """Return the word after each word of the command, and the value of each `--name=value`."""
    if isinstance(arguments := handler.get("args"), list):
        words = [str(word) for word in arguments]
    else:
        words = words_of(handler["command"])
    return dict(pairwise(words)) | dict(word.split("=", 1) for word in words if "=" in word)
