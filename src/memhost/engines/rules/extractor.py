"""Extract candidates by rule: each lasting statement, and an episode for each task."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from memhost.engines.protocols import RecordSnapshots
from memhost.engines.rules.episodes import adds_to_a_task, episode_of
from memhost.engines.rules.language import find_drops, find_statements
from memhost.engines.rules.naming import title_for
from memhost.engines.rules.remarks import THRESHOLD, scored_sentences
from memhost.service.authority import removals
from memhost.service.ingest.observations import seq_of
from memhost.service.learning import remarks
from memhost.service.staging.extraction import PendingObservation
from memhost.service.staging.grounding import Proposal
from memhost.store.slices import map_in_slices
from memhost.store.transaction import Row
from memhost.text.truncate import with_plain_spaces
from memhost.types.observations import Excerpt, StoredObservation
from memhost.types.records import Source
from memhost.types.staging import Candidate


class RuleExtractor:
    async def extract(
        self, batch: Sequence[PendingObservation], memory: RecordSnapshots
    ) -> list[Proposal]:
        found = [_statements(p.observation, one) for p in batch for one in p.observation.excerpts]
        return await _gather([*found, *map(_episode, by_task(batch))], memory)


async def _gather(found: Iterable[Iterator[Proposal]], memory: RecordSnapshots) -> list[Proposal]:
    """Run the generators, which do the work, a slice at a time."""
    lists = await map_in_slices(memory.look, lambda _, proposals: list(proposals), found)
    return [proposal for proposals in lists for proposal in proposals]


def by_task(batch: Sequence[PendingObservation]) -> list[list[PendingObservation]]:
    """Group the batch by task. The rules find the same in a task alone as among others."""
    tasks: dict[bytes, list[PendingObservation]] = {}
    for pending in sorted(batch, key=lambda pending: pending.seq):
        tasks.setdefault(pending.task, []).append(pending)
    return list(tasks.values())


async def episodes(batch: Sequence[PendingObservation], memory: RecordSnapshots) -> list[Proposal]:
    return await _gather(map(_episode, by_task(batch)), memory)


def remark_rows(batch: Sequence[PendingObservation], least_priority: float) -> list[Row]:
    """Return rows for the users' sentences that score high enough to keep as remarks."""
    rows = []
    for turn in (pending.observation for pending in batch):
        said = (excerpt.text for excerpt in turn.excerpts if excerpt.role == "user")
        scored = [pair for text in said for pair in scored_sentences(text) if pair[1] >= THRESHOLD]
        rows += remarks.rows_of(turn, scored, least_priority)
    return rows


def removals_in(turn: StoredObservation) -> list[removals.Removal | removals.Written]:
    """Return what a trusted turn's users say was dropped, and what its tools did to files."""
    if not turn.trusted:
        return []
    seq, at, found = seq_of(turn), turn.claimed_at.timestamp(), list[removals.Removal]()
    for text in (excerpt.text for excerpt in turn.excerpts if excerpt.role == "user"):
        plain = with_plain_spaces(text)
        for drop in find_drops(plain):
            source = Source.of(turn, "user", text[plain.index(drop.quote) :][: len(drop.quote)])
            found.append(removals.Removal(drop.old, seq, drop.scope, drop.new, False, at, source))
    return [*found, *removals.by_tools(turn.tools, seq, at, partial(Source.of, turn, "tool"))]


def _statements(observation: StoredObservation, excerpt: Excerpt) -> Iterator[Proposal]:
    plain = with_plain_spaces(excerpt.text)
    # A turn supports a record once, however often it says the same.
    for found in dict.fromkeys(find_statements(plain, excerpt.role)):
        quote = excerpt.text[plain.index(found.quote) :][: len(found.quote)]
        text = " ".join(found.text.split())
        title = title_for(text)
        candidate = Candidate(
            kind=found.kind, title=title, text=text, quote=quote, personal=found.personal
        )
        yield Proposal(candidate, observation.observation_id)


def _episode(task: Sequence[PendingObservation]) -> Iterator[Proposal]:
    """Propose an episode for the whole task so far, with each new observation as a source."""
    new = [pending.observation for pending in task]
    parts = [*task[0].task_so_far, *new]
    telling = [part for part in new if part.turn_id == parts[0].turn_id or adds_to_a_task(part)]
    if telling and (episode := episode_of(parts)):
        for observation in telling:
            candidate = Candidate(
                kind="episode",
                slug=episode.slug,
                title=episode.title,
                text=episode.text,
                quote=episode.quote_from(observation),
            )
            yield Proposal(candidate, observation.observation_id)
