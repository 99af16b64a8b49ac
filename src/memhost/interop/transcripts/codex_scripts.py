"""Finds the tool calls in the JavaScript that Codex runs, and their results in its output.

Nothing is executed. A command that the script computes is known only if Codex also logs it.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from memhost.redaction.rules.private import without_private

# The closing quote is optional, so that an open string is not scanned again from each quote in it.
_STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?)"""
_TOKEN = re.compile(rf"//[^\n]*|/\*.*?(?:\*/|\Z)|{_STRING}|[\w$]+|\S", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_HEADER = re.compile(r"Script (completed|failed|running|terminated)[^\n]*\n?(?:Wall time.*\n)?")
_JSON_START = re.compile(r"^[\[{]", re.MULTILINE)
_MAX_SCRIPT = 200_000
_MAX_VALUES = 200


class ScriptCall(NamedTuple):
    tool: str
    arguments: dict[str, str] | str
    """Those that are plain strings or numbers."""


class ScriptOutput(NamedTuple):
    failed: bool
    """Whether the script itself threw. A command that fails does not make it."""
    text: str
    results: list[dict[str, Any]]
    """The result objects of commands, if the script printed them."""


def calls_in(script: str) -> list[ScriptCall]:
    """Return each `tools.NAME(...)` of a script, in order."""
    tokens = [*_tokens(script), "", "", "", ""]
    constants: dict[str, str] = {}
    calls, at = [], 0
    while token := tokens[at]:
        if tokens[at + 1] == "=" and _is_string(tokens[at + 2]):
            constants[token] = _unquoted(tokens[at + 2])
        if token == "tools" and tokens[at + 1] == "." and tokens[at + 3] == "(":
            end = _closing(tokens, at + 3)
            calls.append(ScriptCall(tokens[at + 2], _arguments(tokens[at + 4 : end], constants)))
            at = end - 1
        at += 1
    return calls


def first_list_in(script: str) -> list[str]:
    """Return the items of the script's first array of plain strings."""
    items: list[str] | None = None
    for token in _tokens(script):
        if token == "]" and items:
            return items
        if items is not None and _is_string(token):
            items.append(_unquoted(token))
        elif token != ",":
            items = [] if token == "[" else None
    return []


def _tokens(script: str) -> list[str]:
    found = _TOKEN.findall(without_private(script)[:_MAX_SCRIPT].replace("String.raw`", "`"))
    return [token for token in found if not token.startswith(("//", "/*"))]


def _closing(tokens: list[str], opening: int) -> int:
    depth, at = 1, opening
    while depth and tokens[at := at + 1]:
        depth += (tokens[at] == "(") - (tokens[at] == ")")
    return at


def _arguments(tokens: list[str], constants: dict[str, str]) -> dict[str, str] | str:
    def value(token: str) -> str:
        if _is_string(token):
            return _unquoted(token)
        return token if token.isdecimal() else constants.get(token, "")

    if tokens[:1] != ["{"]:
        return value(tokens[0]) if tokens else ""
    named: dict[str, str] = {}
    for at in range(1, len(tokens) - 1):
        before, key, sign, after = [*tokens[at - 1 : at + 3], ""][:4]
        # `{cmd}` is short for `{cmd: cmd}`.
        found = value(after) if sign == ":" else constants.get(key) if sign in ",}" else None
        if found and before in ("{", ","):
            named.setdefault(key.strip("\"'"), found)
    return named


def _is_string(token: str) -> bool:
    return len(token) > 1 and token[0] in "\"'`"


def _unquoted(literal: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1] or escape[2]
        return chr(int(code, 16)) if code else _CONTROLS.get(escape[3], escape[3])

    return _ESCAPE.sub(character, literal[1:-1])


def parse_output(text: str) -> ScriptOutput:
    header = _HEADER.match(text)
    body = text[header.end() if header else 0 :].removeprefix("Output:").strip()
    results = [result for value in _json_values(body) for result in _results_in(value)]
    return ScriptOutput(header is not None and header[1] == "failed", body, results)


def _json_values(text: str) -> Iterator[Any]:
    """Yield the JSON values that start a line."""
    at, decoder = 0, json.JSONDecoder()
    for _ in range(_MAX_VALUES):
        if not (start := _JSON_START.search(text, at)):
            return
        at = start.end()
        with suppress(ValueError, RecursionError):
            value, at = decoder.raw_decode(text, start.start())
            yield value


def _results_in(value: Any) -> Iterator[dict[str, Any]]:
    match value:
        case {"exit_code": int()} | {"session_id": int(), "output": str()}:
            yield value
        case dict() | list():
            for item in value.values() if isinstance(value, dict) else value:
                yield from _results_in(item)
