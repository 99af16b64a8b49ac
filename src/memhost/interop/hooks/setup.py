"""The configuration that connects an agent. It names secrets' variables, and holds none of them."""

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

# The agent's limit lies past the hook's own, so that the hook can say what went wrong.
_TIMEOUTS = {event: int(seconds) + 5 for event, seconds in DEADLINES.items()} | {END: 3}
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")


@dataclass(frozen=True)
class Setup:
    workspace_id: str
    files: dict[str, str]
    """What to add to each, by its path in the repository."""
    notes: list[str]


def setup_for(agent: str, to: Target) -> Setup:
    program, (options, secrets) = _program(), _options(to)
    hook, server = shlex.join([*program, "hook", *options]), [*program, "mcp", *options]
    notes = [f"Set {name} in the environment that the agent starts in." for name in secrets]
    if agent == "codex":
        notes.append("Trust the project, and then its hooks with /hooks in Codex.")
        return Setup(to.workspace, _codex(hook, server, secrets), notes)
    return Setup(to.workspace, _claude_code(hook, server), notes)


def _program() -> list[str]:
    """By its whole path, since the agent does not run in memhost's virtual environment."""
    script = Path(sysconfig.get_path("scripts"), "memhost")
    # -P keeps the repository's own modules from standing in for memhost's.
    return [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "memhost"]


def _options(to: Target) -> tuple[list[str], list[str]]:
    """The options that lead to the same memory from anywhere, and the variables that they need."""
    options, secrets = ["-w", to.workspace], []
    if url := to.url or (None if to.names_a_store else os.environ.get("MEMHOST_URL")):
        checked = Endpoint(url.strip(), "unused")  # which refuses a URL with credentials
        options += ["--url", checked.url.partition("#")[0]]
        secrets.append("MEMHOST_TOKEN")
    elif to.store.database_url:
        secrets.append("MEMHOST_DATABASE_URL")
    elif to.data or os.environ.get("MEMHOST_DATA"):
        options += ["--data", str(to.store.folder)]
    if path := to.config or os.environ.get("MEMHOST_CONFIG"):
        options += ["--config", str(expanded(path).absolute())]
        config = load_config(path)
        remote = [ref for ref in config.workspaces.values() if ref.kind == "rest"]
        secrets += [ref.token_env for ref in remote if not ref.token_file]
        secrets += [part.api_key_env for part in (config.model, config.embeddings) if part]
    # What does not look like a variable's name may be a key that was pasted in its place.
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
    """These values are the same in JSON and TOML, which has no escapes for surrogate pairs."""
    lines = [f"{key} = {json.dumps(v, ensure_ascii=False)}" for key, v in values.items() if v]
    return "\n".join([heading, *lines])
