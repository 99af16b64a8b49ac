"""`memhost bench recall`: how much of each question's evidence comes back, and how quickly."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import apsw

from memhost.bench.conversations import Conversation, Question, Turn, conversations_in
from memhost.bench.scratch import scratch_workspace
from memhost.bench.timing import milliseconds
from memhost.client.workspace_client import WorkspaceClient
from memhost.host.host import Host, open_host
from memhost.store.transaction import batches
from memhost.text.terms import content_words, words
from memhost.types.base import Value
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import EmbeddingSettings

CONTEXT_TOKENS = 1000


class Recall(Value):
    """Means over the questions."""

    name: str
    turns: int
    questions: int
    recall_at_10: float
    recall_in_context: float
    query_p50_ms: float
    query_p95_ms: float


class AtScale(Value):
    observations: int
    query_p95_ms: float
    bare_p95_ms: float
    ratio: float


class RecallFigures(Value):
    store: str
    embeddings: bool
    conversations: list[Recall]
    overall: Recall
    at_scale: AtScale | None


class _Answer(NamedTuple):
    at_10: float
    in_context: float
    seconds: float


async def bench_recall(
    path: Path, database_url: str | None, embeddings: EmbeddingSettings | None, scale: int
) -> RecallFigures:
    conversations = dict(conversations_in(path))
    config = {
        "pipeline": {"paused": True},
        "limits": {"pending_observations": 10**7},
        "embeddings": embeddings,
    }
    with TemporaryDirectory(prefix="memhost-bench-") as scratch:
        folder = None if database_url else Path(scratch, "data")
        async with open_host(folder, database_url=database_url, config=config) as host:
            answers = {name: await _ask_all(host, one) for name, one in conversations.items()}
            every = list(conversations.values())
            at_scale = await _at_scale(host, every, scale, Path(scratch)) if scale else None
            store = host.directory.resources.store.description
    turns = {name: len(one.turns) for name, one in conversations.items()}
    return RecallFigures(
        store=store,
        embeddings=bool(embeddings),
        conversations=[_summed(name, turns[name], some) for name, some in answers.items()],
        overall=_summed("all", sum(turns.values()), [a for some in answers.values() for a in some]),
        at_scale=at_scale,
    )


def _summed(name: str, turns: int, answers: Sequence[_Answer]) -> Recall:
    return Recall(
        name=name,
        turns=turns,
        questions=len(answers),
        recall_at_10=fmean(answer.at_10 for answer in answers),
        recall_in_context=fmean(answer.in_context for answer in answers),
        query_p50_ms=milliseconds((answer.seconds for answer in answers), 0.5),
        query_p95_ms=milliseconds((answer.seconds for answer in answers), 0.95),
    )


async def _push(
    host: Host, client: WorkspaceClient, turns: Iterable[Turn]
) -> dict[str | None, str]:
    """Returns the turns' ids by their observations'."""
    ids = {}
    for some in batches(enumerate(turns)):
        batch = [turn.observation(client.workspace_id, host.runtime_id, n) for n, turn in some]
        for (_, turn), receipt in zip(some, (await client.push_batch(batch)).items, strict=True):
            ids[receipt.raise_if_rejected().observation_id] = turn.turn_id
    return ids


async def _ask_all(host: Host, conversation: Conversation) -> list[_Answer]:
    async with scratch_workspace(host) as client:
        ids = await _push(host, client, conversation.turns)
        await client.run_pipeline()
        timed = [await _query(client, asked) for asked in conversation.questions]
        return [
            _Answer(at_10, await _in_context(client, asked, ids), seconds)
            for asked, (at_10, seconds) in zip(conversation.questions, timed, strict=True)
        ]


async def _query(client: WorkspaceClient, asked: Question) -> tuple[float, float]:
    started = time.perf_counter()
    hits = await client.query(asked.question, kinds=["observation"], limit=10)
    seconds = time.perf_counter() - started
    if hits.warnings:
        raise MemhostError(Code.MODEL_UNAVAILABLE, hits.warnings[0])
    found = {hit.sources[0].turn_id for hit in hits.items}
    return len(asked.evidence & found) / len(asked.evidence), seconds


async def _in_context(
    client: WorkspaceClient, asked: Question, ids: dict[str | None, str]
) -> float:
    """Only a turn that is there itself counts, not one that a record was made of."""
    known = await client.context(asked.question, CONTEXT_TOKENS)
    found = {ids.get(item.slug) for item in known.relevant_episodes}
    return len(asked.evidence & found) / len(asked.evidence)


def _repeated(conversations: Sequence[Conversation]) -> Iterator[Turn]:
    for copy in count():
        for number, conversation in enumerate(conversations):
            for turn in conversation.turns:
                yield turn.model_copy(update={"session_id": f"{copy}/{number}/{turn.session_id}"})


async def _at_scale(
    host: Host, conversations: Sequence[Conversation], size: int, scratch: Path
) -> AtScale:
    """The baseline is given no common words either, which makes it several times quicker."""
    turns = list(islice(_repeated(conversations), size))
    ours, bare = list[float](), list[float]()
    with closing(apsw.Connection(str(scratch / "bare.db"))) as database:
        with database:
            database.execute(
                "CREATE VIRTUAL TABLE turns USING fts5 (t, tokenize='porter unicode61')"
            )
            texts = ((f"{turn.author or ''}: {turn.text}",) for turn in turns)
            database.executemany("INSERT INTO turns VALUES (?)", texts)
        top_50 = "SELECT rowid FROM turns WHERE turns MATCH ? ORDER BY bm25(turns) LIMIT 50"
        async with scratch_workspace(host) as client:
            await _push(host, client, turns)
            await client.run_pipeline()
            for asked in (asked for one in conversations for asked in one.questions):
                terms = content_words(asked.question) or words(asked.question) or ["-"]
                started = time.perf_counter()
                await client.query(asked.question)
                ours.append((between := time.perf_counter()) - started)
                database.execute(top_50, [" OR ".join(f'"{term}"' for term in terms)]).fetchall()
                bare.append(time.perf_counter() - between)
    p95, bare_p95 = milliseconds(ours, 0.95), milliseconds(bare, 0.95)
    return AtScale(observations=size, query_p95_ms=p95, bare_p95_ms=bare_p95, ratio=p95 / bare_p95)
