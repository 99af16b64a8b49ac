"""Cutting a transcript's steps into observations. A long turn takes several, and loses nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memhost.interop.transcripts.steps import MessageStep, Step
from memhost.text.observation_builder import CALL_CHARACTERS, RESULT_CHARACTERS, ObservationBuilder
from memhost.types.settings import Limits

# Leaves room for JSON's own bytes, so that the recorder seldom has to cut further.
_FILL = 0.7


@dataclass(frozen=True)
class Part:
    turn: int
    start: int
    steps: Sequence[Step]

    @property
    def end(self) -> int:
        return self.start + len(self.steps)

    def record(self, recorder: ObservationBuilder) -> None:
        for step in self.steps:
            if not isinstance(step, MessageStep):
                recorder.tool(step.name, step.call, step.result, step.ok)
            elif step.role == "user":
                recorder.user(step.text, author=step.author)
            else:
                recorder.assistant(step.text, author=step.author)


def parts_from(steps: Sequence[Step], position: int, limits: Limits) -> Iterator[Part]:
    """The parts from `position` on. Turns are numbered from the start, so a grown one goes on."""
    for turn, (start, end) in enumerate(_turns(steps), start=1):
        start = max(start, position)
        excerpts = tools = size = 0
        for at in range(start, end):
            said, weight = isinstance(steps[at], MessageStep), _weight(steps[at], limits)
            excerpts, tools, size = excerpts + said, tools + (not said), size + weight
            crowded = excerpts > limits.excerpts or tools > limits.tool_summaries
            if at > start and (crowded or size > limits.observation_bytes * _FILL):
                yield Part(turn, start, steps[start:at])
                start, excerpts, tools, size = at, said, not said, weight
        if start < end:
            yield Part(turn, start, steps[start:end])


def _turns(steps: Sequence[Step]) -> Iterator[tuple[int, int]]:
    """A turn begins with each message from a person, which may be in several blocks."""
    starts = [
        at
        for at, step in enumerate(steps)
        if at == 0
        or (_by_user(step) and not (_by_user(steps[at - 1]) and steps[at - 1].place == step.place))
    ]
    return zip(starts, [*starts[1:], len(steps)], strict=False)


def _by_user(step: Step) -> bool:
    return isinstance(step, MessageStep) and step.role == "user"


def _weight(step: Step, limits: Limits) -> int:
    if isinstance(step, MessageStep):
        kept = step.text[: limits.excerpt_characters]
    else:
        kept = step.call[:CALL_CHARACTERS] + step.result[:RESULT_CHARACTERS]
    return len(kept.encode(errors="replace")) + 60
