"""Splits steps into observations. A long turn takes several, so nothing is lost."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from memhost.interop.transcripts.speakers import Speaker
from memhost.interop.transcripts.steps import MessageStep, ToolStep
from memhost.text.observation_builder import CALL_CHARACTERS, RESULT_CHARACTERS, ObservationBuilder
from memhost.types.settings import Limits

# Leaves room for JSON's own bytes, so that the builder seldom has to cut further.
_FILL = 0.7

Part = list[MessageStep | ToolStep]
"""The steps of one turn that make one observation."""


def parts_of(steps: Sequence[MessageStep | ToolStep], limits: Limits) -> Iterator[Part]:
    for _, turn in groupby(steps, key=lambda step: step.turn):
        part: Part = []
        excerpts = tools = size = 0
        for step in turn:
            is_message, weight = isinstance(step, MessageStep), _weight(step, limits)
            excerpts, tools, size = excerpts + is_message, tools + (not is_message), size + weight
            too_many = excerpts > limits.excerpts or tools > limits.tool_summaries
            if part and (too_many or size > limits.observation_bytes * _FILL):
                yield part
                part, excerpts, tools, size = [], is_message, not is_message, weight
            part.append(step)
        yield part


def record(part: Part, builder: ObservationBuilder, author: str | None, *, is_bound: bool) -> None:
    """Record the steps. Another agent counts as an assistant, whose words set no rule.

    `author` is for a user without a name. A caller that `is_bound` to it may name no agent.
    """
    for step in part:
        if isinstance(step, ToolStep):
            builder.tool(step.name, step.call, step.result, step.ok)
        elif step.speaker == Speaker.PERSON:
            builder.user(step.text, author=step.author or author)
        else:
            builder.assistant(step.text, author=None if is_bound else step.author)


def _weight(step: MessageStep | ToolStep, limits: Limits) -> int:
    if isinstance(step, MessageStep):
        kept = step.text[: limits.excerpt_characters]
    else:
        kept = step.call[:CALL_CHARACTERS] + step.result[:RESULT_CHARACTERS]
    return len(kept.encode(errors="replace")) + 60
