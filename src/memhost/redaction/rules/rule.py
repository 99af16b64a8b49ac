"""What a rule is, the markers it leaves, and the pieces that cues are made of.

A rule has two halves. Its cue is an RE2 pattern, cheap enough to run over everything. Its reader
looks around each match, with the context that RE2 cannot express, and says what to replace.
Readers stay linear by judging a bounded window, and reading further only what they then hide
or mark as read.
"""

from collections.abc import Callable
from typing import NamedTuple

REDACTED = "<redacted>"
PATH = "<path>"
ENDPOINT = "<endpoint>"
BINARY = "<binary>"


class Span(NamedTuple):
    """A stretch of text and what takes its place. An empty one only says how far was read."""

    start: int
    end: int
    replacement: str = REDACTED


def _whole_cue(text: str, start: int, end: int) -> Span:
    return Span(start, end)


class Rule(NamedTuple):
    """An RE2 pattern, and a function of the text and the start and end of each match."""

    cue: str
    read: Callable[[str, int, int], Span | list[Span] | None] = _whole_cue


CJK = "\u2e80-\ud7ff\uf900-\ufaff\uff00-\uffef"
# These end in a letter or digit, yet what follows starts a word: JSON escapes and colour codes.
ESCAPE = r"\\[nrt]|\\u[0-9a-fA-F]{4}|\[[0-9;]*[mK]"

WINDOW = 200
QUOTE = r"""(?:\\*["'`])"""
WORD_START = rf"(?:\b|{ESCAPE})"
# From the name of a command to one of its flags.
ARGUMENTS = r"(?:[ \t]+[^\s|;&]+)*?[ \t]+"


def any_word(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


def line_before(text: str, at: int) -> str:
    """The line up to `at`. In JSON, lines end at an escaped newline."""
    return text[max(0, at - WINDOW) : at].rpartition("\n")[2].rpartition("\\n")[2]
