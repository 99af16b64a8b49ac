"""Run the redaction rules over text.

One RE2 pass over every rule's cue selects the rules to run; for most text there are none. They all
read the same input and overlapping matches are merged, so one rule cannot cut a value in two and
hide the rest of it from another.
"""

from __future__ import annotations

import copy
import functools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import re2

from memhost.redaction.rules import (
    adjacent,
    assignments,
    binary,
    commands,
    known_formats,
    languages,
    paths,
    private,
    prose,
    web,
    yaml_values,
)
from memhost.redaction.rules.rule import BINARY, ENDPOINT, PATH, REDACTED, Rule, Span

_SECRET_RULES = tuple(
    rule
    for kind in (known_formats, assignments, yaml_values, adjacent, web, commands, prose, languages)
    for rule in kind.RULES.values()
)

_MARKERS = (REDACTED, PATH, ENDPOINT, BINARY)
_MARKER = re.compile("|".join(_MARKERS))

# A replacement can bring new neighbours together, so redaction repeats until nothing changes.
# The limit keeps it linear when a user's pattern feeds on its own output.
_MAX_ROUNDS = 8


@dataclass(frozen=True, slots=True)
class Redacted:
    """Text that is safe to keep, and the number of replacements that made it so."""

    text: str
    count: int


class Redactor:
    """Applies the built-in rules plus the user's. Immutable, and safe to share between threads.

    `patterns` are RE2 patterns, in which `^` and `$` match at every line; an unusable one raises
    `ValueError`. `literals` are exact strings to hide. Paths under one of the `roots` become
    relative to it.
    """

    def __init__(
        self,
        *,
        patterns: Sequence[str] = (),
        literals: Sequence[str] = (),
        roots: Sequence[str] = (),
    ) -> None:
        own = [*map(_checked, patterns), *map(re2.escape, _spellings(literals))]
        self._rules = (*_SECRET_RULES, *binary.RULES, *map(Rule, own))
        self._roots = paths.Roots(roots)
        self._screen = _screen((*(r.cue for r in (*self._rules, *self._roots.rules)), private.CUE))
        self._screen_sees_fields = not any(map(_TEXT_ANCHOR.search, patterns))
        self._cache: dict[str, Redacted] | None = None

    def with_roots(self, *roots: str) -> Redactor:
        """Return a copy that also knows these project folders, without recompiling."""
        other = copy.copy(self)
        other._roots = paths.Roots((*self._roots.folders, *roots))
        other._cache = None
        return other

    def with_cache(self) -> Redactor:
        """Return a copy, for one request, that redacts each text only once."""
        other = copy.copy(self)
        other._cache = {}
        return other

    @property
    def has_roots(self) -> bool:
        return bool(self._roots.folders)

    def suspects(self, text: str) -> bool:
        """Return False only if `redact` would change none of the newline-joined fields."""
        data = text.encode()
        return (
            not self._screen_sees_fields
            or self._screen.Match(data) is not None
            or bool(_cued_blob_rules(data))
            or self._roots.named_in(text)
        )

    def redact(self, text: str) -> Redacted:
        """Replace everything sensitive with markers. Redacting the result changes nothing."""
        if self._cache is None:
            return self._redact(text)
        if text not in self._cache:
            self._cache[text] = self._redact(text)
        return self._cache[text]

    def _redact(self, text: str) -> Redacted:
        total = 0
        for _ in range(_MAX_ROUNDS):
            text, count = _replace(text, self._find(text))
            if not count:
                break
            total += count
        return Redacted(text, total)

    def without_secrets(self, text: str) -> str:
        """Prepare text to search for: keep its paths, and make each secret match nothing."""
        text = _replace(text, [Span(start, end, "\ufffd") for start, end, _ in private.find(text)])[
            0
        ]
        secrets = [span for span in self._find(text) if span.replacement in (REDACTED, ENDPOINT)]
        return _replace(text, [Span(start, end, "\ufffd") for start, end, _ in secrets])[0]

    def _find(self, text: str) -> list[Span]:
        data = text.encode()
        cued, blob_rules = set(self._screen.Match(data) or ()), _cued_blob_rules(data)
        if not (cued or blob_rules or self._roots.named_in(text)):
            return []
        rules = (*self._rules, *self._roots.rules)
        # Private blocks go first and alone, so that a quote inside one hides nothing after it.
        if len(rules) in cued and (blocks := private.find(text)):
            return blocks
        spans = list(self._roots.find_unusual(text))
        for index in sorted(cued - {len(rules)}):
            found = [*_apply(rules[index], text, data)]
            if found and rules[index] is assignments.RULES["assignment"]:
                types = yaml_values.schema_type_offsets(text)
                found = [span for span in found if span.start not in types]
            spans += found
        for rule in blob_rules:
            spans += _apply(rule, text, data)
        return spans


def without_bulk(text: str) -> str:
    """Replace only private blocks, private keys and binary data, to measure a text quickly."""
    text = private.without_private(text)
    data = text.encode()
    rules = (known_formats.RULES["private key"], *binary.RULES, *_cued_blob_rules(data))
    return _replace(text, [span for rule in rules for span in _apply(rule, text, data)])[0]


# Running rules


def _cued_blob_rules(data: bytes) -> list[Rule]:
    if not binary.may_have_blob(data):
        return []
    return [rule for rule in binary.BLOB_RULES if _compile(rule.cue).search(data)]


def _apply(rule: Rule, text: str, data: bytes) -> Iterator[Span]:
    read_to = 0
    for start, end in _cues(rule.cue, text, data):
        # Skip cues in text that was already read, which keeps long values linear.
        if end > read_to and (found := rule.read(text, start, end)):
            spans = found if isinstance(found, list) else [found]
            read_to = spans[-1].end
            yield from spans


def _cues(cue: str, text: str, data: bytes) -> Iterator[tuple[int, int]]:
    """Yield the cue's matches as character offsets. RE2's wrapper searches bytes far faster."""
    found = (match.span() for match in _compile(cue).finditer(data))
    if len(data) == len(text):
        yield from found
        return
    byte = char = 0
    for first, last in found:
        start = char + len(data[byte:first].decode(errors="ignore"))
        byte, char = last, start + len(data[first:last].decode(errors="ignore"))
        yield start, char


def _replace(text: str, spans: list[Span]) -> tuple[str, int]:
    if not spans:
        return text, 0
    # Existing markers replace themselves, so a match inside one changes nothing.
    markers = [Span(*match.span(), match[0]) for match in _MARKER.finditer(text)]
    pieces: list[str] = []
    done = count = 0
    for start, end, replacement in _merged(markers + spans):
        if text[start:end] != replacement:
            pieces += text[done:start], replacement
            done = end
            count += 1
    return "".join([*pieces, text[done:]]), count


def _merged(spans: list[Span]) -> list[Span]:
    """Join overlapping spans under the marker of the one that starts first."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.start == span.end:
            continue
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
            continue
        start, end, replacement = merged[-1]
        if not _MARKER.search(replacement):  # a relative path, which may repeat what `span` hides
            replacement = span.replacement + ("/" if end > span.end else "")
        merged[-1] = Span(start, max(end, span.end), replacement)
    return merged


# Compiling


def _options() -> Any:
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = 64 << 20  # a ceiling: the automaton grows only as text calls for it
    return options


@functools.lru_cache(maxsize=256)
def _compile(cue: str) -> Any:
    return re2.compile(f"(?m){cue}".encode(), _options())


@functools.lru_cache(maxsize=8)
def _screen(cues: tuple[str, ...]) -> Any:
    screen = re2.Set.SearchSet(_options())
    try:
        for cue in cues:
            screen.Add(f"(?m){cue}")
        screen.Compile()
    except re2.error:
        raise ValueError(
            "the redaction patterns and literals are too large together; use fewer or shorter ones"
        ) from None
    return screen


# These anchors match at the edge of a field, but not at the newline that joins two fields.
_TEXT_ANCHOR = re.compile(r"\\[Az]|\(\?[a-zA-Z]*-[a-zA-Z]*m")


def _checked(pattern: str) -> str:
    try:
        compiled = re2.compile(pattern.encode(), _options())
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(f"redaction pattern '{pattern}' is not valid RE2: {cause}") from None
    # Also try a word, because patterns such as \b match empty only next to one.
    if any(match.start() == match.end() for s in (b"", b"a") for match in compiled.finditer(s)):
        raise ValueError(
            f"redaction pattern '{pattern}' matches the empty string; "
            "make it require at least one character"
        )
    return pattern


def _spellings(literals: Iterable[str]) -> list[str]:
    """Return each literal both verbatim and escaped as in a JSON string."""
    spellings = {
        spelling
        for literal in literals
        if literal.strip()
        for spelling in (literal, json.dumps(literal)[1:-1])
    }
    return sorted(spellings)
