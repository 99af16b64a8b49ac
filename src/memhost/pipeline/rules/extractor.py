"""Candidates from observations: each statement worth keeping, and an episode for each task."""

from collections.abc import Iterator, Sequence

from memhost.model.observations import StoredObservation
from memhost.model.staging import Candidate
from memhost.pipeline.engines import Memory
from memhost.pipeline.rules.episodes import episode_of
from memhost.pipeline.rules.language import find_statements
from memhost.service.extraction import Pending
from memhost.service.grounding import Proposal, turn_key
from memhost.text.plain import with_plain_spaces
from memhost.text.truncate import one_line

_TITLE_CHARACTERS = 100


class RuleExtractor:
    async def extract(self, batch: Sequence[Pending], memory: Memory) -> list[Proposal]:
        return await memory.look(lambda _: propose(batch))


def propose(batch: Sequence[Pending]) -> list[Proposal]:
    proposals: list[Proposal] = []
    turns: dict[bytes, list[Pending]] = {}
    for pending in batch:
        turns.setdefault(turn_key(pending.observation), []).append(pending)
        proposals += _statements(pending.observation)
    for parts in turns.values():
        proposals += _episode(parts[0].earlier, [part.observation for part in parts])
    return proposals


def _statements(observation: StoredObservation) -> Iterator[Proposal]:
    for excerpt in observation.excerpts:
        plain = with_plain_spaces(excerpt.text)
        for found in find_statements(plain, excerpt.role):
            quote = excerpt.text[plain.index(found.quote) :][: len(found.quote)]
            text = " ".join(found.text.split())
            title = one_line(text, _TITLE_CHARACTERS).rstrip(".。")
            candidate = Candidate(kind=found.kind, title=title, text=text, quote=quote)
            yield Proposal(candidate, observation.observation_id)


def _episode(
    earlier: Sequence[StoredObservation], new: Sequence[StoredObservation]
) -> Iterator[Proposal]:
    """The whole turn so far is retold, and each new part of it becomes a source."""
    if episode := episode_of([*earlier, *new]):
        for observation in new:
            candidate = Candidate(
                kind="episode",
                slug=episode.slug,
                title=episode.title,
                text=episode.text,
                quote=episode.quote_from(observation),
            )
            yield Proposal(candidate, observation.observation_id)
