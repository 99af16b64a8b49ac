"""Work out what a tool call did from its name, arguments and output."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from memhost.text.echo import is_memory_tool
from memhost.text.truncate import one_line, without_colours
from memhost.types.observations import StoredObservation, ToolSummary

_BOOKKEEPING = re.compile(r"todo|plan|think|heartbeat|^(?:ping|wait|sleep|submit|finish)$", re.I)
_EDITING = re.compile(r"edit|write|create|patch|replace|insert|append|delete|rename", re.I)
_SHELL = re.compile(r"bash|shell|^(?:sh|zsh|cmd|run)$|exec|terminal|command", re.I)
_READ_ONLY_TOOL = re.compile(
    r"read|open|view|glob|grep|find|search|list|goto|scroll|^(?:ls|task|agent)$", re.I
)
_READ_ONLY_COMMAND = re.compile(
    r"(?:ls|cat|head|tail|find|tree|grep|rg|pwd|wc|nl|echo|which|cd|sed -n|"
    r"git (?:status|diff|log|show))\b"
)

_FILE = r"[^\s\"'`;|&>]*\w"
_NAMED_FILE = re.compile(
    r"""(?:^|["{, ])(?:file_?path|file_?name|path|file|notebook_path)"?[:=] ?"?([^"\n]+)""", re.I
)
_PATCHED_FILE = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ b/)(.+)", re.M)
_SHOWN_FILE = re.compile(rf"^\[File: ({_FILE})", re.M)
_WRITTEN_FILE = re.compile(rf"(?:\b(?:cat|echo|printf)\b[^|;&]*?\s>>?|\btee(?: -a)?)\s*({_FILE})")
_EDITED_IN_PLACE = re.compile(rf"\bsed -i.*\s({_FILE})$")
_COMMAND_FIELD = re.compile(r'"(?:command|cmd)": ?"((?:[^"\\]|\\.)*)')
_COMMAND_PREFIX = re.compile(r"^(?:cd \S+ && |\w+=\S* |sudo |time )+")
_RUNNERS = {"python", "python3", "node", "npm", "npx", "pnpm", "yarn", "uv", "cargo", "go", "make"}
_RUNNERS |= {"git", "docker", "poetry", "pip", "kubectl", "bash", "sh"}

# Check only the start of the output: further down, "error" may just be a file's content.
_OPENS_WITH_FAILURE = re.compile(
    r"\W*(?:error\b|fatal\b|traceback|failed\b|failure\b|\w+(?:error|exception):)"
    r"|[^\n]{0,80}(?:command not found|no such file|permission denied|syntax error|"
    r"(?<!\b0) failed\b)",
    re.I,
)
_ERROR_LINES = [
    re.compile(pattern)
    for pattern in (
        r"\b\w+(?:Error|Exception): ",
        r"(?i)\b(?:error|fatal|panic)\b[^\n]{0,20}:",
        r"(?i)\b(?:failed|denied|refused|not found|no such|cannot|unable|invalid|timed out)\b",
        r"\w",
    )
]
_WRAPPER_TAG = re.compile(r"</?(?:tool_use_error|error|output)>")


@dataclass(frozen=True)
class Action:
    shown: str
    """A short description of the call."""
    aim: str
    """A key that is equal for two attempts at the same thing."""
    changed: tuple[str, ...]
    """The files that it changed or tried to."""
    read_only: bool
    failed: bool
    output: str

    @property
    def error(self) -> str:
        """Return the line of output that best describes the failure."""
        lines = _WRAPPER_TAG.sub("", self.output).splitlines()
        found = (
            at for pattern in _ERROR_LINES for at, x in enumerate(lines) if pattern.search(x[:300])
        )
        if (at := next(found, None)) is None:
            return "no output"
        goes_on = lines[at].rstrip().endswith(":")
        return one_line(" ".join(lines[at : at + 1 + goes_on]), 200).strip("-: ")

    def blames(self, file: str) -> bool:
        """Return whether the error, or a frame of its traceback, names the file."""
        name = PurePosixPath(file).name
        frame = rf'{re.escape(name)}(?:", line |:\d)'
        return name in self.error or bool(re.search(frame, self.output))


def actions_in(parts: Sequence[StoredObservation]) -> list[Action]:
    return [action for part in parts for tool in part.tools if (action := action_of(tool))]


def action_of(tool: ToolSummary) -> Action | None:
    """Describe a tool call. Return None for bookkeeping, which says nothing about the task."""
    if _BOOKKEEPING.search(tool.name) or is_memory_tool(tool.name, tool.call):
        return None
    output = without_colours(tool.result)
    failed = _OPENS_WITH_FAILURE.match(output) is not None if tool.ok is None else not tool.ok
    if (command := command_of(tool)) is not None:
        return _command(command, failed, output)
    call = tool.call[:2000].strip()
    files = _files_named(call, output)
    edits = bool(_EDITING.search(tool.name))
    target = ", ".join(files) or ("" if edits else one_line(call.partition("\n")[0], 80))
    return Action(
        shown=f"{tool.name} {target}".strip().removesuffix(" {}"),
        aim=f"change {target}" if edits else tool.name,
        changed=files if edits else (),
        read_only=not edits and bool(_READ_ONLY_TOOL.search(tool.name)),
        failed=failed,
        output=output,
    )


def command_of(tool: ToolSummary) -> str | None:
    """Return the script that a call gave to a shell, or None for another kind of tool."""
    call = tool.call[:2000].strip()
    if not _SHELL.search(tool.name) and call.split(" ", 1)[0] != tool.name:
        return None
    field = _COMMAND_FIELD.search(call)
    return field[1].replace("\\n", "\n").replace('\\"', '"') if field else call


def _files_named(call: str, output: str) -> tuple[str, ...]:
    names = (
        _PATCHED_FILE.findall(call)
        or _NAMED_FILE.findall(call)[:1]
        or _SHOWN_FILE.findall(output[:2000])[:1]
    )
    return tuple(dict.fromkeys(one_line(name, 120) for name in names))


def _command(call: str, failed: bool, output: str) -> Action:
    line = call.partition("\n")[0][:400]
    changed = _WRITTEN_FILE.findall(line) + _EDITED_IN_PLACE.findall(line)
    changed = [name for name in changed + _PATCHED_FILE.findall(call) if name != "/dev/null"]
    command = _COMMAND_PREFIX.sub("", line)
    program, *arguments = [word for word in command.split() if word[0] != "-"] or [""]
    read_only = not changed and bool(_READ_ONLY_COMMAND.match(command))
    if program in _RUNNERS or read_only:
        # `make test` is no retry of `make lint`, but `cat src/a.py` is one of `cat a.py`.
        subject = arguments[1:2] if arguments[:1] == ["run"] else arguments[:1]
        program = " ".join([program, *(PurePosixPath(word).name for word in subject)])
    return Action(
        shown=one_line(line, 100),
        aim=f"change {', '.join(changed)}" if changed else program,
        changed=tuple(changed),
        read_only=read_only,
        failed=failed,
        output=output,
    )
