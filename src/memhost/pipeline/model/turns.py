"""An observation as a line of a prompt."""

import re
from typing import Any

from memhost.model.observations import StoredObservation
from memhost.pipeline.model.prompting import as_data, dated
from memhost.text.recalled import PLACEHOLDER
from memhost.text.terms import fold
from memhost.text.tokens import estimate_tokens
from memhost.text.truncate import keep_ends

# Characters of a message and of a tool's text, and how many of each. Tool output goes first.
_CUTS = [(8000, 600, 64), (8000, 120, 24), (2000, 80, 12), (600, 60, 6), (200, 60, 2)]
_SMALL_TALK = re.compile(
    r"(?:\W|(?:hi|hello|hey|there|good|morning|afternoon|evening|night|bye|goodbye|thanks?|you|re|"
    r"cheers|ok|okay|great|welcome|how|are|can|i|help|today|too|heartbeat|ping|pong)\b|"
    r"こんにちは|こんばんは|おはよう|ありがとう|ございます|你好|早上好|谢谢|再见)*+"
)


def is_small_talk(observation: StoredObservation) -> bool:
    """Not worth a call."""
    said = (fold(excerpt.text.replace(PLACEHOLDER, "")) for excerpt in observation.excerpts)
    return not observation.tools and all(_SMALL_TALK.fullmatch(text) for text in said)


def line_of(observation: StoredObservation, most_tokens: int) -> tuple[str, int]:
    """The line and its tokens. What is too long keeps its head and tail, and says what was cut."""
    for cut in _CUTS:
        line = as_data(_shown(observation, *cut))
        if (tokens := estimate_tokens(line) + 1) <= most_tokens:
            break
    return line, tokens


def _shown(o: StoredObservation, message: int, output: int, count: int) -> dict[str, Any]:
    messages = [
        e.model_dump(exclude_none=True)
        | {"text": keep_ends(e.text, output if e.role == "tool" else message)}
        for e in o.excerpts
    ]
    tools = [
        tool.model_dump(exclude_none=True)
        | {"call": keep_ends(tool.call, output), "result": keep_ends(tool.result, output)}
        for tool in o.tools
    ]
    shown = {"date": dated(o.observed_at), "messages": _ends(messages, count)}
    return shown | ({"tools": _ends(tools, count)} if tools else {})


def _ends(items: list[Any], count: int) -> list[Any]:
    if len(items) <= count:
        return items
    return [*items[: count // 2], f"[… {len(items) - count} cut …]", *items[-(count // 2) :]]
