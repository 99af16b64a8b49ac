"""Builds the configuration that connects an agent. It names secrets' variables, never values."""

import json
import os
import re
import shlex
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from memhost.host.configuration import load_config
from memhost.host.routing import Endpoint, expanded
from memhost.interop.hooks.events import DEADLINES, END
from memhost.interop.hooks.target import Target
from memhost.interop.repositories import WorkspaceNames, repository_at

# The agent's timeout is longer than the hook's, so that the hook can report what went wrong.
_TIMEOUTS = {event: int(seconds) + 5 for event, seconds in DEADLINES.items()} | {END: 3}
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")


@dataclass(frozen=True)
class Setup:
    workspace_id: str
    files: dict[str, str]
    """The text to add to each file, by its path in the repository."""
    notes: list[str]


def setup_for(agent: str, target: Target, author: str | None = None) -> Setup:
    program, (options, secrets) = _program(), _options(target)
    for_hook, for_server = (
        [] if author is None else [flag, author] for flag in ("--author", "--person")
    )
    hook = shlex.join([*program, "hook", *options, *for_hook])
    # Every tool costs tokens in each request, and the hooks already report the turns.
    server = [*program, "mcp", "--tools", "core", *options, *for_server]
    notes = [f"Set {name} in the environment that the agent starts in." for name in secrets]
    if author:
        notes.append("These files now hold your name, so do not commit them for others to use.")
    if agent == "codex":
        notes.append("Trust the project, and then its hooks with /hooks in Codex.")
        return Setup(target.workspace, _codex(hook, server, secrets), notes)
    return Setup(target.workspace, _claude_code(hook, server), notes)


def _program() -> list[str]:
    """Return memhost's absolute command, since the agent runs outside its virtual environment."""
    script = Path(sysconfig.get_path("scripts"), "memhost")
    # -P keeps the repository's own modules from standing in for memhost's.
    return [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "memhost"]


def _options(target: Target) -> tuple[list[str], list[str]]:
    """Return options that select this memory from any folder, and the variables that they need."""
    options, secrets = ["-w", target.workspace], []
    if url := target.url or (None if target.has_store else os.environ.get("MEMHOST_URL")):
        checked = Endpoint(url.strip(), "unused")  # raises if the URL holds credentials
        options += ["--url", checked.url.partition("#")[0]]
        secrets.append("MEMHOST_TOKEN")
    elif target.store.database_url:
        secrets.append("MEMHOST_DATABASE_URL")
    elif target.data or os.environ.get("MEMHOST_DATA"):
        options += ["--data", str(target.store.folder)]
    if path := target.config or os.environ.get("MEMHOST_CONFIG"):
        options += ["--config", str(expanded(path).absolute())]
        config = load_config(path)
        remote = [ref for ref in config.workspaces.values() if ref.kind == "rest"]
        secrets += [ref.token_env for ref in remote if not ref.token_file]
        secrets += [part.api_key_env for part in (config.model, config.embeddings) if part]
    # Drop what does not look like a variable's name: it may be a key pasted by mistake.
    return options, [*dict.fromkeys(filter(_VARIABLE.fullmatch, secrets))]


def _claude_code(hook: str, server: list[str]) -> dict[str, str]:
    hooks = {
        event: [{"hooks": [{"type": "command", "command": hook, "timeout": seconds}]}]
        for event, seconds in _TIMEOUTS.items()
    }
    servers = {"memhost": {"type": "stdio", "command": server[0], "args": server[1:]}}
    return {
        ".claude/settings.local.json": json.dumps({"hooks": hooks}, indent=2),
        ".mcp.json": json.dumps({"mcpServers": servers}, indent=2),
    }


def _codex(hook: str, server: list[str], secrets: list[str]) -> dict[str, str]:
    tables = [
        f"[[hooks.{event}]]\n"
        + _table(f"[[hooks.{event}.hooks]]", type="command", command=hook, timeout=seconds)
        for event, seconds in _TIMEOUTS.items()
    ]
    tables.append(
        # Codex gives a server only the variables that are named.
        _table("[mcp_servers.memhost]", command=server[0], args=server[1:], env_vars=secrets)
    )
    return {".codex/config.toml": "\n\n".join(tables)}


def _table(heading: str, **values: object) -> str:
    """Render a TOML table with JSON's syntax, unescaped because TOML has no surrogate pairs."""
    lines = [f"{key} = {json.dumps(v, ensure_ascii=False)}" for key, v in values.items() if v]
    return "\n".join([heading, *lines])


def choose_workspace(folder: Path, target: Target) -> tuple[str, list[str]]:
    """Return the workspace for the repository at `folder`, and what its user should know of it."""
    repository, names = repository_at(folder), WorkspaceNames(target.store.folder)
    plain, notes = repository.name, []
    if names.may_be_anothers(repository):
        notes.append(f"The workspace {plain} is in use. If that is by another repository, pass -w.")
    name = names.assign(repository, adopt=True)
    if name != plain:
        notes = [f"Another repository has the workspace {plain}. To share it, pass -w {plain}."]
    try:
        names.save()
    except OSError as error:
        notes.append(f"Another repository of this name would share its memory: {error}")
    return name, notes
