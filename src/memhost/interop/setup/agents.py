"""Builds the configuration that connects an agent. It names secrets' variables, never values."""

import json
import os
import re
import shlex
import sys
import sysconfig
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath
from typing import Any

from memhost.host.configuration import load_config
from memhost.host.routing import Endpoint, expanded
from memhost.host.saved_tokens import SavedTokens
from memhost.interop.hooks.events import DEADLINES, END, GEMINI_EVENTS
from memhost.interop.hooks.target import Target
from memhost.interop.repositories import WorkspaceNames, repository_at

Settings = dict[str, Any]

NAMES = {"claude-code": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI"}
FILES = {
    "claude-code": (".claude/settings.local.json", ".mcp.json"),
    "codex": (".codex/config.toml",),
    "gemini": (".gemini/settings.json",),
}
"""Each agent's files in a repository. The first has its hooks."""

# The agent's timeout is longer than the hook's, so that the hook can report what went wrong.
_TIMEOUTS = {event: int(seconds) + 5 for event, seconds in DEADLINES.items()} | {END: 3}
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")
_CALL_IN_CMD = "cmd /d /c call "
_OR_EXIT_IN_SH, _OR_EXIT_IN_POWERSHELL = " || exit 1", "; if (-not $?) { exit 1 }"
_SINGLE_QUOTE = "['‘’‚‛]"  # PowerShell takes the typographic ones for quotes too
_PLAIN_WORD = re.compile(r"[\w.:/\\-]+")
# PowerShell or cmd interprets these even between double quotes.
_UNSAFE_IN_DOUBLE_QUOTES = re.compile(r'[$`%!^"“”„]|\\$')
_CMD_SYNTAX = re.compile(r"[&|<>(),;=]")
_WINDOWS_PATH = re.compile(r'"?([A-Za-z]:|\\)\\')
_TRUST = {
    "codex": "Trust the project, and then its hooks with /hooks, or Codex skips them silently.",
    "gemini": "Trust the folder when Gemini CLI asks. With --skip-trust it runs no hooks.",
}


@dataclass(frozen=True)
class Setup:
    workspace_id: str
    settings: dict[str, Settings]
    """What to add to each file, by its path in the repository."""
    notes: list[str]
    place: dict[str, str]
    """The `url`, `data` and `config` that select the memory from any folder."""

    @property
    def files(self) -> dict[str, str]:
        """The text of each file's `settings`."""
        return {
            path: as_toml(values) if path.endswith(".toml") else json.dumps(values, indent=2)
            for path, values in self.settings.items()
        }


def setup_for(
    agent: str, target: Target, author: str | None = None, *, windows: bool = os.name == "nt"
) -> Setup:
    program, (place, secrets) = _program(), _place(target)
    options = ["-w", target.workspace, *(w for name in place for w in (f"--{name}", place[name]))]
    if windows and author == "":
        author = " "  # also names nobody, and Windows PowerShell drops an empty argument
    for_hook, for_server = (
        [] if author is None else [flag, author] for flag in ("--author", "--person")
    )
    hook = [*program, "hook", *options, *for_hook]
    # Every tool costs tokens in each request, and the hooks already report the turns.
    server = [*program, "mcp", "--tools", "core", *options, *for_server]
    notes = [f"Set {name} in the environment that the agent starts in." for name in secrets]
    if author and author.strip():
        notes.append("These files now hold your name, so do not commit them for others to use.")
    if not find_spec("mcp"):
        notes.append("The hooks work, but the tools need memhost installed with its `mcp` extra.")
    notes += [_TRUST[agent]] if agent in _TRUST else []
    build = {"claude-code": _claude_code, "codex": _codex, "gemini": _gemini}[agent]
    settings = build(hook, {"command": server[0], "args": server[1:]}, secrets, windows)
    return Setup(target.workspace, dict(zip(FILES[agent], settings, strict=True)), notes, place)


def _program() -> list[str]:
    """Return memhost's absolute command, since the agent runs outside its virtual environment."""
    script = Path(sysconfig.get_path("scripts"), "memhost.exe" if os.name == "nt" else "memhost")
    # -P keeps the repository's own modules from standing in for memhost's.
    return [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "memhost"]


def _place(target: Target) -> tuple[dict[str, str], list[str]]:
    """Return options that select this memory from any folder, and the variables that they need."""
    place, secrets = {}, []
    names_folder = target.data or os.environ.get("MEMHOST_DATA")
    if url := target.url or (None if target.has_store else os.environ.get("MEMHOST_URL")):
        checked = Endpoint(url.strip(), "unused")  # raises if the URL holds credentials
        place["url"] = checked.url.partition("#")[0]
        if not SavedTokens(target.store.folder, place["url"]).by_workspace():
            secrets.append("MEMHOST_TOKEN")
        elif names_folder:
            place["data"] = str(target.store.folder)
    elif target.store.database_url:
        secrets.append("MEMHOST_DATABASE_URL")
    elif names_folder:
        place["data"] = str(target.store.folder)
    if path := target.config or os.environ.get("MEMHOST_CONFIG"):
        place["config"] = str(expanded(path).absolute())
        config = load_config(path)
        remote = [ref for ref in config.workspaces.values() if ref.kind == "rest"]
        secrets += [ref.token_env for ref in remote if not ref.token_file]
        secrets += [part.api_key_env for part in (config.model, config.embeddings) if part]
    # Drop what does not look like a variable's name: it may be a key pasted by mistake.
    return place, [*dict.fromkeys(filter(_VARIABLE.fullmatch, secrets))]


def _hooks(timeouts: dict[str, int], **handler: Any) -> Settings:
    return {
        event: [{"hooks": [{"type": "command", **handler, "timeout": timeout}]}]
        for event, timeout in timeouts.items()
    }


def _claude_code(hook: list[str], server: Settings, _: list[str], windows: bool) -> list[Settings]:
    # On Windows its shell is Git Bash or PowerShell, which quote differently. `args` needs none.
    how = {"command": hook[0], "args": hook[1:]} if windows else {"command": shlex.join(hook)}
    servers = {"memhost": {"type": "stdio", **server}}
    return [{"hooks": _hooks(_TIMEOUTS, **how)}, {"mcpServers": servers}]


def _codex(hook: list[str], server: Settings, secrets: list[str], windows: bool) -> list[Settings]:
    command = shlex.join(hook)
    if windows:  # its shell is PowerShell, or cmd as a fallback
        command = _for_powershell_and_cmd(hook) or _for_powershell(hook)
    # Codex gives a server only the variables that are named.
    servers = {"memhost": server | ({"env_vars": secrets} if secrets else {})}
    return [{"hooks": _hooks(_TIMEOUTS, command=command), "mcp_servers": servers}]


def _gemini(hook: list[str], server: Settings, secrets: list[str], windows: bool) -> list[Settings]:
    # It blocks the prompt at any status but 0 and 1, such as a shell's 127 for a missing program.
    command = shlex.join(hook) + _OR_EXIT_IN_SH
    if windows:
        command = _for_powershell(hook) + _OR_EXIT_IN_POWERSHELL
    milliseconds = {name: 1000 * _TIMEOUTS[event] for name, event in GEMINI_EVENTS.items()}
    passed = {"env": {name: f"${name}" for name in secrets}} if secrets else {}
    hooks = _hooks(milliseconds, name="memhost", command=command)
    # It sends `auto` before every request to the model, whether or not it then compresses.
    hooks["PreCompress"][0]["matcher"] = "manual"
    return [{"hooks": hooks, "mcpServers": {"memhost": server | passed}}]


def _for_powershell(words: list[str]) -> str:
    escaped = (re.sub(_SINGLE_QUOTE, r"\g<0>\g<0>", word) for word in words)
    return "& " + " ".join(f"'{word}'" for word in escaped)


def _for_powershell_and_cmd(words: list[str]) -> str | None:
    """Return a command that both shells split into these words, if there is one."""
    if any(map(_UNSAFE_IN_DOUBLE_QUOTES.search, words)):
        return None
    line = " ".join(word if _PLAIN_WORD.fullmatch(word) else f'"{word}"' for word in words)
    if not line.startswith('"'):
        return line
    # PowerShell only prints a quoted program, so cmd must start it. But PowerShell passes on the
    # quotes of a word only if it has a space.
    if any(" " not in word and _CMD_SYNTAX.search(word) for word in words):
        return None
    return _CALL_IN_CMD + line


def words_of(command: str) -> list[str]:
    """Split a command in the syntax of the shell that it is written for. Raises `ValueError`."""
    if command.startswith("& "):
        line = command.removeprefix("& ").removesuffix(_OR_EXIT_IN_POWERSHELL)
        words = re.findall(r"""'((?:[^']|'')*)'|"([^"]*)"|(;|[^\s;]+)""", line)
        return [re.sub(rf"({_SINGLE_QUOTE})\1", r"\1", "".join(parts)) for parts in words]
    line = command.removeprefix(_CALL_IN_CMD)
    if _WINDOWS_PATH.match(line):
        return [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line)]
    # A path that someone wrote by hand may be relative, and have backslashes.
    return shlex.split(re.sub(r"\\(?=\w)", "/", line.removesuffix(_OR_EXIT_IN_SH)))


def program_of(handler: Any) -> str | None:
    """Return the program of a hook's handler, if that is memhost's `hook` command and no more."""
    match handler:
        case {"command": str(command), "args": list(arguments)}:
            words = [command, *map(str, arguments)]
        case {"command": str(command)}:
            try:
                words = words_of(command)
            except ValueError:
                return None
        case _:
            return None
    if not words or {"&&", "||", "|", ";"} & set(words):
        return None
    is_script = PureWindowsPath(words[0]).stem == "memhost" and words[1:2] == ["hook"]
    is_module = [word for word in words[1:] if word != "-P"][:3] == ["-m", "memhost", "hook"]
    return words[0] if is_script or is_module else None


def as_toml(settings: Settings) -> str:
    tables = [
        f"[[hooks.{event}]]\n{_table(f'[[hooks.{event}.hooks]]', handler)}"
        for event, [group] in settings.get("hooks", {}).items()
        for handler in group["hooks"]
    ]
    servers = settings.get("mcp_servers", {})
    return "\n\n".join(tables + [_table(f"[mcp_servers.{n}]", servers[n]) for n in servers])


def _table(heading: str, values: Settings) -> str:
    """Render a TOML table with JSON's syntax, unescaped because TOML has no surrogate pairs."""
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items()]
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
