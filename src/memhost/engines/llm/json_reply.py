"""Find the JSON object in an LLM's reply.

The answer is the last outermost object after the reasoning. If it is unusable, so is the reply: an
earlier object is a draft and an inner one is a fragment, and using either would silently lose
facts. Every pass over the text is linear.
"""

import json
import math
import re
from typing import Any

from memhost.engines.llm.chat import BadReplyError
from memhost.types.base import clean

_DEEPEST = 64

_TAG = "(?:think|thinking|thought|reasoning)"
_QUOTE_OR_TAG = re.compile(rf'\\["\\]|(?P<quote>")|(?P<tag></{_TAG}>)')
_AFTER_A_STRING = re.compile(r"\s*(?:[,:}\]]|\Z)")
_IN_PROSE = re.compile(
    rf"(?P<opens>^[ \t]*<{_TAG}>)|(?P<closes></{_TAG}>)"
    # The start of an object, even a malformed one, but not a {placeholder}.
    r"""|\{(?=\s*(?:["'“}/\\]|\.\.\.|\w+\s*:|\w*\Z))""",
    re.MULTILINE,
)
_IN_AN_OBJECT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|[\[\]{}]|^```', re.DOTALL | re.MULTILINE)
_BEFORE_A_MEMBER = re.compile(r'(?:\[|["}\]]\s*,|"\s*:)\Z')
_AFTER_A_MEMBER = re.compile(r'\s*(?:[}\]]|,\s*["{}\]])')
_ESCAPE = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<unfit>\\ud[89a-f][0-9a-f]{2}|\\u0000)",
    re.IGNORECASE,
)


def json_object_in(text: str) -> dict[str, Any]:
    """Return the reply's JSON object. Raises `BadReplyError`, which never quotes the text."""
    reasoning_end = _end_of_reasoning(text)
    answer = text[reasoning_end:]
    start, end = _final_object(answer)
    before = answer[:start].rstrip()[-80:]
    if _BEFORE_A_MEMBER.search(before) or _AFTER_A_MEMBER.match(answer, end):
        raise BadReplyError("the reply is a list, or its brackets do not pair; send one object")
    try:
        found: dict[str, Any] = parse_json(answer[start:end])
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        fault = error.msg.removesuffix(" at")
        raise BadReplyError(f"the reply's object is not JSON: {fault} at {place}") from None
    except ValueError:
        raise BadReplyError("the reply's object holds a number that JSON does not allow") from None
    # `{}` has no quotes, so it is the only object that can occur inside a truncated string.
    if not found and '"' in text[:reasoning_end]:
        raise _cut_off()
    return found


def parse_json(text: str) -> Any:
    """Parse like `json.loads`, but clean every string and allow raw line breaks in strings."""
    fit = _ESCAPE.sub(lambda escape: r"\ufffd" if escape["unfit"] else escape[0], clean(text))
    try:
        return json.loads(fit, strict=False, parse_constant=_finite, parse_float=_finite)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _finite(written: str) -> float:
    """Refuse NaN and infinity, also when written as `1e999`. They could not be sent back."""
    if not math.isfinite(number := float(written)):
        raise ValueError("a number is not finite")
    return number


def _end_of_reasoning(text: str) -> int:
    """Return the offset after the last closing reasoning tag that is not inside a JSON string.

    Reasoning may have unpaired quotes or braces, so a tag is judged by what follows it: inside a
    string, the next quote ends that string and is followed by JSON punctuation.
    """
    end = undecided = 0
    for token in _QUOTE_OR_TAG.finditer(text):
        if token["tag"]:
            undecided = token.end()
        elif token["quote"] and undecided:
            if not _AFTER_A_STRING.match(text, token.end()):
                end = undecided
            undecided = 0
    return undecided or end


def _final_object(text: str) -> tuple[int, int]:
    final, reasoning, position = None, False, 0
    while token := _IN_PROSE.search(text, position):
        if token["opens"] or token["closes"]:
            final, reasoning, position = None, bool(token["opens"]), token.end()
        else:
            position = _end_of_object(text, token.start())
            final = token.start(), position
    if reasoning:
        raise BadReplyError("the reply ends in its reasoning, before any answer")
    if final is None:
        raise BadReplyError("the reply holds no JSON object")
    return final


def _end_of_object(text: str, start: int) -> int:
    """Return where the object's brackets close, or where a code fence cuts it short."""
    depth = 0
    for token in _IN_AN_OBJECT.finditer(text, start):
        if token[0] == "```":
            return token.start()
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if depth == 0:
            return token.end()
        if depth > _DEEPEST:
            raise BadReplyError(f"the reply's object is nested more than {_DEEPEST} deep")
    raise _cut_off()


def _cut_off() -> BadReplyError:
    return BadReplyError("the reply's object is cut off: a string or a bracket is never closed")
