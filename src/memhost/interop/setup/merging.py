"""Adds memhost's entries to an agent's settings file, or takes them out, and keeps all the rest."""

import copy
import json
import re
import stat
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import unified_diff
from itertools import takewhile
from pathlib import Path
from typing import Any

from memhost.host.atomic_files import replace_file
from memhost.interop.repositories import is_tracked
from memhost.interop.setup.agents import FILES, Settings, as_toml, program_of
from memhost.interop.setup.jsonc import Document, Keys, without_comments
from memhost.types.diagnostics import Code, MemhostError

_MAX_BYTES = 256 * 1024
_BOM = "\ufeff"
# Claude Code ignores a file that has comments, and no agent reads one with a trailing comma.
_MAY_HAVE_COMMENTS = FILES["gemini"]
_TRAILING_COMMA = re.compile(r",\s*[]}]")
_SERVER_TABLES = ("mcpServers", "mcp_servers")
_OWN_SERVER_KEYS = ("command", "args", "env_vars")
_STEERING_KEYS = ("url", "httpUrl", "tcp", "cwd", "envFile")


@dataclass(frozen=True)
class Change:
    path: Path
    name: str
    before: str
    after: str
    """Empty if the file is to be deleted."""

    @property
    def diff(self) -> list[str]:
        lines = (self.before.splitlines(), self.after.splitlines())
        return [*unified_diff(*lines, self.name, self.name, n=2, lineterm="")]

    def apply(self) -> None:
        with _naming(self.name):
            if _read(self.path) != self.before:
                raise ValueError("it has changed since it was read")
            if not self.after:
                self.path.unlink()
                with suppress(OSError):
                    self.path.parent.rmdir()
                return
            self.path.parent.mkdir(exist_ok=True)
            mode = stat.S_IMODE(self.path.stat().st_mode) if self.path.exists() else None
            replace_file(self.path, self.after, mode=mode, sync=True)


def plan(checkout: Path, name: str, wanted: Settings) -> Change | None:
    """Return the change after which the file has just these entries of memhost's, if it needs one.

    Raises `invalid_request` for a file that cannot be changed without loss.
    """
    with _naming(name):
        path = (checkout / name).resolve()
        if not path.is_relative_to(checkout.resolve()):
            raise ValueError("it is a link to a file outside the repository")
        before = _read(path)
        text = before.removeprefix(_BOM)
        old = _parse(name, text)
        if wanted and (names := _steering(own_server(old) or {})) and is_tracked(path):
            risk = "which could choose another gateway or program"
            raise ValueError(f"git tracks it, and its `memhost` server sets {names}, {risk}")
        if _has(old, wanted):
            return None
        new = _with(_without(old, keep_server=bool(wanted)), wanted)
        if name.endswith(".toml"):
            after = _toml(text.replace("\r\n", "\n"), wanted)
            after = after.replace("\n", "\r\n") if "\r\n" in text else after
            obstacle = "its `hooks` or `mcp_servers` are written as inline tables"
        else:
            after, obstacle = _json(text, old, wanted), "it has the same key twice"
        if not _means(name, after, new):
            raise ValueError(obstacle)
    return Change(path, name, before, after and _BOM * before.startswith(_BOM) + after)


def read_settings(checkout: Path, name: str) -> Settings:
    with _naming(name):
        return _parse(name, _read(checkout / name).removeprefix(_BOM))


def own_hooks(settings: Settings) -> dict[str, list[Settings]]:
    """Return memhost's handlers, by event."""
    found = {
        event: [one for group in groups for one in group.get("hooks", ()) if program_of(one)]
        for event, groups in _events(settings).items()
    }
    return {event: handlers for event, handlers in found.items() if handlers}


def own_server(settings: Settings) -> Settings | None:
    return next(
        filter(None, (settings.get(key, {}).get("memhost") for key in _SERVER_TABLES)), None
    )


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        cause = "it is not UTF-8 text" if isinstance(error, UnicodeError) else cause
        advice = "fix that, or edit it by hand; without --write, `memhost setup` prints its entries"
        raise MemhostError(Code.INVALID_REQUEST, f"{name}: {cause}; {advice}") from None


def _read(path: Path) -> str:
    if not path.exists():
        return ""
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"it is not a file of up to {_MAX_BYTES:,} bytes")
    return path.read_bytes().decode()


def _decode(name: str, text: str) -> Any:
    if name.endswith(".toml"):
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise ValueError(f"it is not valid TOML: {error}") from None
    if not text.strip():
        return {}
    try:
        return json.loads(without_comments(text) if name in _MAY_HAVE_COMMENTS else text)
    except json.JSONDecodeError as error:
        # Python 3.13 points at a trailing comma, and earlier versions at the bracket after it.
        last = len(error.doc[: error.pos].rstrip()) - 1
        comma = _TRAILING_COMMA.match(error.doc, error.pos) or _TRAILING_COMMA.match(
            error.doc, last
        )
        if comma:
            line, fault = error.doc.count("\n", 0, comma.start()) + 1, "has a trailing comma"
        elif error.doc.startswith(("//", "/*"), error.pos):
            line, fault = error.lineno, "has a comment"
        else:
            raise ValueError(f"line {error.lineno} is not valid JSON") from None
        raise ValueError(f"line {line} {fault}, so the agent cannot read it") from None


def _parse(name: str, text: str) -> Settings:
    settings = _decode(name, text)
    if not isinstance(settings, dict):
        raise ValueError("it is not a JSON object")
    for key in ("hooks", *_SERVER_TABLES):
        table = settings.get(key, {})
        if not isinstance(table, dict) or not isinstance(table.get("memhost", {}), dict):
            raise ValueError(f"its `{key}` is not a table of tables")
    for event, groups in _events(settings).items():
        if not all(
            isinstance(one, dict) and isinstance(one.get("hooks", []), list) for one in groups
        ):
            raise ValueError(f"its `hooks.{event}` is not a list of groups of hooks")
    return settings


def _events(settings: Settings) -> dict[str, list[Any]]:
    """Leave out the options that some agents keep among the events."""
    hooks = settings.get("hooks", {})
    return {key: one for key, one in hooks.items() if key[:1].isupper() and isinstance(one, list)}


def _means(name: str, text: str, settings: Settings) -> bool:
    try:
        return _significant(_parse(name, text)) == _significant(settings)
    except ValueError:
        return False


def _significant(settings: Settings) -> Settings:
    """Leave out empty tables and events, which the text may keep for the user's comments."""
    hooks = {event: groups for event, groups in settings.get("hooks", {}).items() if groups != []}
    return {key: value for key, value in (settings | {"hooks": hooks}).items() if value != {}}


def _has(settings: Settings, wanted: Settings) -> bool:
    server, theirs = own_server(wanted), own_server(settings)
    has_server = _server(theirs or {}, server) == theirs if server else bool(wanted) or not theirs
    return has_server and own_hooks(settings) == own_hooks(wanted)


def _steering(server: Settings) -> str:
    """Name what decides where the server connects or what it runs, apart from its command."""
    variables = server.get("env")
    pairs = variables.items() if isinstance(variables, dict) else ()
    names = [name for name, value in pairs if value not in (f"${name}", f"${{{name}}}")]
    return ", ".join(map(repr, names + [key for key in _STEERING_KEYS if key in server]))


def _server(old: Settings, new: Settings) -> Settings:
    """Keep what the user has added to the entry, such as a timeout or variables."""
    kept = {key: value for key, value in old.items() if key not in _OWN_SERVER_KEYS}
    both = (
        {"env": new["env"] | old["env"]}
        if "env" in new and isinstance(old.get("env"), dict)
        else {}
    )
    return new | kept | both


def _without(settings: Settings, *, keep_server: bool) -> Settings:
    """Drop memhost's entries, and the tables that held nothing else."""
    settings = copy.deepcopy(settings)
    for event in own_hooks(settings):
        groups = settings["hooks"][event]
        for group in [one for one in groups if any(map(program_of, one.get("hooks", ())))]:
            group["hooks"] = [one for one in group["hooks"] if not program_of(one)]
            groups[:] = [one for one in groups if one is not group or one["hooks"]]
        if not groups:
            _drop(settings, "hooks", event)
    for key in () if keep_server else _SERVER_TABLES:
        _drop(settings, key, "memhost")
    return settings


def _drop(settings: Settings, table: str, key: str) -> None:
    if key in settings.get(table, {}):
        del settings[table][key]
        if not settings[table]:
            del settings[table]


def _with(settings: Settings, wanted: Settings) -> Settings:
    for event, groups in wanted.get("hooks", {}).items():
        theirs = settings.setdefault("hooks", {}).setdefault(event, [])
        if not isinstance(theirs, list):
            raise ValueError(f"its `hooks.{event}` is not a list of groups of hooks")
        theirs += groups
    for key in wanted.keys() & _SERVER_TABLES:
        servers = settings.setdefault(key, {})
        servers["memhost"] = _server(servers.get("memhost", {}), wanted[key]["memhost"])
    return settings


def _json(text: str, old: Settings, wanted: Settings) -> str:
    """Swap memhost's entries for the wanted ones, and leave every other character as it is."""
    document = Document(text if text.strip() else "{\n}\n")
    emptied: list[Keys] = [("hooks", event) for event in own_hooks(old)]
    emptied += [("hooks",)] if emptied else []
    for keys in reversed([*_own_hook_keys(old)]):
        document.remove(keys)
    for table in () if wanted else _SERVER_TABLES:
        if "memhost" in old.get(table, {}):
            document.remove((table, "memhost"))
            emptied.append((table,))
    kept = json.loads(without_comments(document.text))
    _update(document, (), kept, _with(copy.deepcopy(kept), wanted))
    for keys in emptied:
        if document.is_leftover(keys):
            document.remove(keys)
    has_comments = without_comments(document.text) != document.text
    return "" if document.is_leftover(()) and not has_comments else document.text


def _own_hook_keys(settings: Settings) -> Iterator[Keys]:
    """Yield the places of memhost's handlers, or of their group if it has no others."""
    for event, groups in _events(settings).items():
        for number, group in enumerate(groups):
            handlers, keys = group.get("hooks", ()), ("hooks", event, number)
            own = [(*keys, "hooks", at) for at, one in enumerate(handlers) if program_of(one)]
            yield from [keys] if own and len(own) == len(handlers) else own


def _update(document: Document, keys: Keys, old: Any, new: Any) -> None:
    """Turn the value at `keys` from `old` into `new`, with the smallest edits."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() - new.keys():
            document.remove((*keys, key))
        for key, value in new.items():
            if key not in old:
                document.add(keys, value, key)
            elif old[key] != value:
                _update(document, (*keys, key), old[key], value)
    elif isinstance(old, list) and isinstance(new, list) and new[: len(old)] == old:
        for value in new[len(old) :]:
            document.add(keys, value)
    else:
        document.replace(keys, new)


def _toml(old: str, wanted: Settings) -> str:
    """Drop memhost's tables from the text, and append the wanted ones. Comments stay."""
    kept, extras = [], []
    tables = _tables(old)
    for at, statements in enumerate(tables):
        if not _is_own(tables, at, keep_server=bool(wanted)):
            kept += statements
            continue
        if "mcp_servers" in tomllib.loads(statements[0]) and wanted:
            extras += [
                one for one in statements[1:] if tomllib.loads(one).keys() - _OWN_SERVER_KEYS
            ]
        kept += [one for one in statements if one.lstrip().startswith("#")]
    text = "".join(kept).rstrip("\n")
    parts = filter(None, [text, wanted and f"{as_toml(wanted)}\n{''.join(extras)}".rstrip("\n")])
    text = "\n\n".join(map(str, parts))
    # The last line break stays as it was, so that a removal gives the text back.
    return text and text + "\n" * (old.endswith("\n") or not old)


def _tables(text: str) -> list[list[str]]:
    """Split valid TOML into statements, in lists that each begin with a heading but the first."""
    tables: list[list[str]] = [[""]]
    statement = ""
    for line in re.findall(r".*\n|.+", text):
        statement += line
        with suppress(tomllib.TOMLDecodeError):  # a value that goes on
            tomllib.loads(statement)
            if statement.lstrip().startswith("["):
                tables.append([])
            tables[-1].append(statement)
            statement = ""
    return tables


def _is_own(tables: list[list[str]], at: int, *, keep_server: bool) -> bool:
    def heading(number: int) -> list[str]:
        return re.findall(r"[\w-]+", tables[number][0].partition("#")[0])

    match heading(at):
        case ["mcp_servers", "memhost", *below]:
            return not (below and keep_server)
        case ["hooks", _, "hooks"]:
            return bool(program_of(tomllib.loads("".join(tables[at][1:]))))
        case ["hooks", _] as group:
            later = range(at + 1, len(tables))
            handlers = [*takewhile(lambda number: heading(number) == [*group, "hooks"], later)]
            return bool(handlers) and all(_is_own(tables, n, keep_server=False) for n in handlers)
    return False
