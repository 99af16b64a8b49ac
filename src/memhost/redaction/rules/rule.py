"""Define a redaction rule, its markers, and the pattern fragments that rules share.

A rule has a cue and a reader. The cue is an RE2 pattern, cheap enough to run over everything. The
reader inspects the context of each match, which RE2 cannot express, and says what to replace.
Readers stay linear by judging a bounded window, and reading further only what they then hide or
mark as read.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

REDACTED = "<redacted>"
PATH = "<path>"
ENDPOINT = "<endpoint>"
BINARY = "<binary>"


class Span(NamedTuple):
    """A range of text and its replacement. An empty span only marks how far a rule has read."""

    start: int
    end: int
    replacement: str = REDACTED


def _whole_cue(text: str, start: int, end: int) -> Span:
    return Span(start, end)


class Rule(NamedTuple):
    """An RE2 cue, and a reader that is called with the text and each match's start and end."""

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
    """Return the line up to `at`. In JSON, lines end at an escaped newline."""
    return text[max(0, at - WINDOW) : at].rpartition("\n")[2].rpartition("\\n")[2]


KEY_KINDS = any_word(
    """api access private secret signing encryption master licen[cs]e auth account client app
    subscription shared deploy admin service hmac jwt"""
)
SECRET_WORD = (
    rf"(?:pass(?:word|wd|phrase|code)|secret|token|credentials?|{KEY_KINDS}[_-]?keys?|mnemonic)"
)

# Names of a secret's attributes, such as its path or expiry, whose values are not secret.
HARMLESS_NAME = re.compile(
    r"(?:has|is|use|show|needs?|require)_.*|.*bypass|existing_?secret|oldpwd|.*_"
    + any_word(
        """budget count limit file path dir env var name id url uri endpoint type ttl expiry
        expiration lifetime seconds minutes hours days ms length len size header prefix regex re
        pattern enabled required field arn timeout policy algorithm"""
    ),
    re.IGNORECASE,
)
