"""Splits a transcript's steps into observations. A long turn takes several, so nothing is lost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memhost.interop.transcripts.steps import MessageStep, Step
from memhost.text.observation_builder import CALL_CHARACTERS, RESULT_CHARACTERS, ObservationBuilder
from memhost.types.settings import Limits

# Leaves room for JSON's own bytes, so that the builder seldom has to cut further.
_FILL = 0.7


@dataclass(frozen=True)
class Part:
    turn: int
    start: int
    steps: Sequence[Step]

    @property
    def end(self) -> int:
        return self.start + len(self.steps)

    def record(self, builder: ObservationBuilder) -> None:
        for step in self.steps:
            if not isinstance(step, MessageStep):
                builder.tool(step.name, step.call, step.result, step.ok)
            elif step.role == "user":
                builder.user(step.text, author=step.author)
            else:
                builder.assistant(step.text, author=step.author)


def parts_from(steps: Sequence[Step], offset: int, limits: Limits) -> Iterator[Part]:
    """Yield the parts from `offset` on. Turns count from the start, so their ids are stable."""
    for turn, (start, end) in enumerate(_turns(steps), start=1):
        start = max(start, offset)
        excerpts = tools = size = 0
        for at in range(start, end):
            is_message, weight = isinstance(steps[at], MessageStep), _weight(steps[at], limits)
            excerpts, tools, size = excerpts + is_message, tools + (not is_message), size + weight
            too_many = excerpts > limits.excerpts or tools > limits.tool_summaries
            if at > start and (too_many or size > limits.observation_bytes * _FILL):
                yield Part(turn, start, steps[start:at])
                start, excerpts, tools, size = at, is_message, not is_message, weight
        if start < end:
            yield Part(turn, start, steps[start:end])


def _turns(steps: Sequence[Step]) -> Iterator[tuple[int, int]]:
    """Return each turn's range. A turn begins at a user's message, of one or more blocks."""
    starts = [at for at in range(len(steps)) if at == 0 or _starts_turn(steps[at], steps[at - 1])]
    return zip(starts, [*starts[1:], len(steps)], strict=False)


def _starts_turn(step: Step, previous: Step) -> bool:
    return _by_user(step) and not (_by_user(previous) and previous.position == step.position)


def _by_user(step: Step) -> bool:
    return isinstance(step, MessageStep) and step.role == "user"


def _weight(step: Step, limits: Limits) -> int:
    if isinstance(step, MessageStep):
        kept = step.text[: limits.excerpt_characters]
    else:
        kept = step.call[:CALL_CHARACTERS] + step.result[:RESULT_CHARACTERS]
    return len(kept.encode(errors="replace")) + 60
