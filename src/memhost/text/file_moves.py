"""Find the files that tool calls moved or deleted, and tell whether a text names such a file.

A turn does not say which folder a command ran in, and redaction leaves only the last part of an
absolute path. So paths are compared by their ends.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from memhost.text.actions import action_of, command_of
from memhost.types.observations import ToolSummary

_MAX_PATH = 200
_MAX_FILES = 50
_MAX_SCRIPT = 600  # splitting a script into words is slow
_HIDDEN = "<path>/"
_UNKNOWN_FOLDER = "/"

_CHANGES_FILES = re.compile(r"edit|write|create|patch|delete|move|rename|^rm$|^mv$", re.I)
_PROGRAMS = ("mv ", "rm ", "cp ", "touch ", "mkdir ", "restore ", "checkout ")
_SIGNS = (*_PROGRAMS, "*** ", "rename ", "> ", "oved ", "enamed ", "eleted ")
_MOVING_TOOL = re.compile(r"(?<![a-z])(?:move|rename)", re.I)
_DELETING_TOOL = re.compile(r"(?:delete|remove)_?(?:file|path|dir)|^delete$", re.I)
_FIELD = r"""\b(?:{})"?[:=] ?"?([^"\s,]+)"""
_FROM = re.compile(_FIELD.format(r"source\w*|src|from|old_?path|(?:target_)?file\w*|path"), re.I)
_TO = re.compile(_FIELD.format(r"dest\w*|dst|to|new_?(?:path|name)"), re.I)
_PATCHED = re.compile(
    r"^\*\*\* Delete File: (.+)|^\*\*\* Update File: (.+)\n\*\*\* Move to: (.+)"
    r"|^rename from (.+)\nrename to (.+)",
    re.M,
)
_TOLD = re.compile(r"(?:(?:moved|renamed) (\S+) to|deleted) (\S+?)\.?", re.I)
_COMPLAINT = re.compile(r"^(?:mv|rm|fatal): ", re.M)
_SEPARATORS = "();<>|&\n"
_KEEPS_THE_FILE = {"--cached", "--dry-run", "-n", "-i", "--help"}
_RESTORING = (["touch"], ["mkdir"], ["cp"], ["git", "restore"], ["git", "checkout"])

_PLAIN_PATH = re.compile(r"/?[\w.@+-]+(?:/[\w.@+-]+)*/?")
_PATH_IN_TEXT = re.compile(r"(?<![\w.@+/:-])(?:<path>)?[\w.@+/-]*[\w/]", re.A)
_LOOKS_LIKE_A_FILE = re.compile(r"/|\.\w|^[A-Z]\w+file$")
# These are deleted in order to be made again.
_GENERATED = re.compile(
    r"(?:^|/)(?:node_modules|dist|build|target|out|obj|coverage|te?mp|\.?venv|\.git|\.next|\.turbo"
    r"|[\w.]*cache\w*)(?:/|$)|[.-]lock(?:\.\w+|b)?$|\.(?:log|tmp|bak|orig|pyc|pid|sock|db|sqlite3?)$"
)
_IN_MANY_FOLDERS = re.compile(
    r"(?:index|main|mod|lib|app|__init__|conftest|utils?|types|config|tests?|readme|package"
    r"|tsconfig|page|layout|route|setup|makefile|dockerfile|src|docs|scripts|\.env|\.gitignore)"
    r"(?:\..*)?",
    re.I,
)


class Move(NamedTuple):
    """A file went from `old` to `new`. A deletion has no `new`, and a creation no `old`."""

    old: str
    new: str = ""

    def __str__(self) -> str:
        old, new = (path.removeprefix(_UNKNOWN_FOLDER) for path in self)
        return f"{old} was moved to {new}" if new else f"{old} was deleted"


def is_generated(path: str) -> bool:
    return _GENERATED.search(path) is not None


def moves_by(tool: ToolSummary) -> list[Move]:
    """Return what a successful call did to files, in order."""
    if not (_CHANGES_FILES.search(tool.name) or any(sign in tool.call for sign in _SIGNS)):
        return []
    action = action_of(tool)
    if not action or action.failed or _COMPLAINT.search(action.output[:2000]):
        return []
    clear = (move for move in _moves_in(tool) if all(map(_plain, filter(None, move))))
    moves = [Move(_plain(old), _plain(new)) for old, new in clear]
    gone = {move.old for move in moves}
    written = [Move("", path) for path in map(_plain, action.changed) if path and path not in gone]
    return [move for move in [*written, *moves] if move.old != move.new][:_MAX_FILES]


def _moves_in(tool: ToolSummary) -> Iterator[Move]:
    command = command_of(tool)
    if command is None and tool.name in ("mv", "rm", "git"):
        command = f"{tool.name} {tool.call}"
    if command is not None or "patch" in tool.name.lower():
        for match in _PATCHED.finditer(command or tool.call.replace("\\n", "\n")):
            yield Move(*(path.strip() for path in match.groups() if path))
    if command is not None:
        if told := _TOLD.fullmatch(command):
            yield Move(*filter(None, told.groups()))
        elif any(program in command for program in _PROGRAMS):
            yield from _moves_by_shell(command)
    elif _MOVING_TOOL.search(tool.name) or _DELETING_TOOL.search(tool.name):
        old, new = _FROM.search(tool.call), _TO.search(tool.call)
        paths = [found[1] for found in (old, new) if found] if old else tool.call.split()
        is_whole = len(paths) == (1 if _DELETING_TOOL.search(tool.name) else 2)
        # A tool that renames a symbol is given a file too.
        if is_whole and all(map(_LOOKS_LIKE_A_FILE.search, paths)):
            yield Move(*paths)


def _moves_by_shell(script: str) -> Iterator[Move]:
    folder = ""
    for words in _commands(script):
        start = 2 if words[0] == "git" else 1
        program, arguments = words[:start], words[start:]
        paths = [posixpath.join(folder, word) for word in arguments if word[:1] not in "-"]
        if not paths or not _KEEPS_THE_FILE.isdisjoint(arguments):
            continue
        if program == ["cd"]:
            folder = paths[0]
        elif program[-1] == "rm":
            yield from map(Move, paths)
        elif program in _RESTORING:
            yield from (Move("", path) for path in (paths[-1:] if program == ["cp"] else paths))
        elif program[-1] == "mv" and "-t" not in arguments:
            *olds, new = paths
            for old in olds:
                name = posixpath.basename(old.rstrip("/"))
                is_a_file = "." in name and "." not in posixpath.basename(new)
                into = len(olds) > 1 or is_a_file or new.endswith(("/", "."))
                yield Move(old, posixpath.join(new, name) if into else new)


def _commands(script: str) -> Iterator[list[str]]:
    """Yield the words of each simple command, without redirections and here-documents."""
    script = re.sub(r"<<.*|\d?>&\d|(?<!\S)#[^\n]*", "", script.replace(_HIDDEN, "/"), flags=re.S)
    if len(script) > _MAX_SCRIPT or " cut …]" in script:
        return
    lexer = shlex.shlex(script.replace("\\\n", " "), posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = [*lexer, ";"]
    except ValueError:  # an unclosed quotation, as in a truncated call
        return
    words, redirected = list[str](), False
    for token in tokens:
        if token.strip(_SEPARATORS):
            words += [] if redirected or token in ("sudo", "2") else [token]
        elif words and not token.startswith((">", "<")):
            yield words
            words = []
        redirected = token.startswith((">", "<"))


def _plain(path: str) -> str:
    """Normalize a path. Return "" for a pattern, a variable or anything else that is unclear."""
    path = path.replace(_HIDDEN, _UNKNOWN_FOLDER)
    if len(path) > _MAX_PATH or not _PLAIN_PATH.fullmatch(path):
        return ""
    path = posixpath.normpath(path)
    return re.sub(r"^(?:\.\./)+", _UNKNOWN_FOLDER, path) if path.strip("./") else ""


def paths_in(text: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """Yield each path in a text, with its span."""
    for match in _PATH_IN_TEXT.finditer(text):
        if _LOOKS_LIKE_A_FILE.search(match[0]) and (path := _plain(match[0].lstrip("@"))):
            yield path, match.span()


def is_at(named: str, path: str) -> bool:
    """Return whether `named` seems to be that path, or a file under it."""
    ours, theirs = named.strip("/").split("/"), path.strip("/").split("/")
    if named == path:
        return True
    if ours[: len(theirs)] == theirs and not (path.startswith("/") and len(theirs) == 1):
        return True
    shared = min(len(ours), len(theirs))
    if ours[-shared:] == theirs[-shared:]:
        return shared > 1 or not _IN_MANY_FOLDERS.fullmatch(ours[-1])
    return any(ours[:size] == theirs[-size:] for size in range(2, shared + 1))
