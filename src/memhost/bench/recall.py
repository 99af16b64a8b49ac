"""`memhost bench recall`: measures how much of each question's evidence is found, and how fast."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Annotated, NamedTuple

import apsw
from pydantic import BaseModel, Field, ValidationError

from memhost.bench.harness import milliseconds, scratch_workspace
from memhost.client.workspace_client import WorkspaceClient
from memhost.host.host import Host, open_host
from memhost.store.transaction import batches
from memhost.text.terms import content_words, words
from memhost.types.base import Moment, Name, Text, Value
from memhost.types.diagnostics import Code, MemhostError, explain
from memhost.types.observations import Excerpt, MemoryObservation
from memhost.types.settings import EmbeddingSettings

CONTEXT_TOKENS = 1000


class Turn(BaseModel):
    session_id: Name
    turn_id: Name
    observed_at: Moment
    author: Name | None = None
    text: Text

    def observation(self, workspace_id: str, runtime_id: str, number: int) -> MemoryObservation:
        return MemoryObservation(
            idempotency_key=str(number),
            workspace_id=workspace_id,
            runtime_id=runtime_id,
            worker_id="bench",
            session_id=self.session_id,
            turn_id=self.turn_id,
            observed_at=self.observed_at,
            excerpts=(Excerpt(role="user", author=self.author, text=self.text),),
        )


class Question(BaseModel):
    question: Text
    evidence: Annotated[frozenset[str], Field(min_length=1)]
    """The ids of the turns that answer it."""


class Conversation(BaseModel):
    turns: Annotated[list[Turn], Field(min_length=1)]
    questions: Annotated[list[Question], Field(min_length=1)]


def conversations_in(path: Path) -> Iterator[tuple[str, Conversation]]:
    files = sorted(path.glob("*.[jJ][sS][oO][nN]")) if path.is_dir() else [path]
    if not files:
        raise MemhostError(Code.NOT_FOUND, f"{path} holds no JSON file")
    for file in files:
        try:
            yield file.stem, Conversation.model_validate_json(file.read_text("utf-8-sig"))
        except ValidationError as error:
            raise MemhostError(Code.INVALID_REQUEST, f"{file}: {explain(error)}") from None
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
            raise MemhostError(Code.INVALID_REQUEST, f"{file}: {cause}") from None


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
            everything = list(conversations.values())
            at_scale = await _at_scale(host, everything, scale, Path(scratch)) if scale else None
            store = host.directory.resources.store.description
    turns = {name: len(one.turns) for name, one in conversations.items()}
    return RecallFigures(
        store=store,
        embeddings=bool(embeddings),
        conversations=[_summary(name, turns[name], some) for name, some in answers.items()],
        overall=_summary(
            "all", sum(turns.values()), [a for some in answers.values() for a in some]
        ),
        at_scale=at_scale,
    )


def _summary(name: str, turns: int, answers: Sequence[_Answer]) -> Recall:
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
    """Push the turns, and return their ids by observation id."""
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
        timed = [await _query(client, question) for question in conversation.questions]
        return [
            _Answer(at_10, await _in_context(client, question, ids), seconds)
            for question, (at_10, seconds) in zip(conversation.questions, timed, strict=True)
        ]


async def _query(client: WorkspaceClient, question: Question) -> tuple[float, float]:
    started = time.perf_counter()
    hits = await client.query(question.question, kinds=["observation"], limit=10)
    seconds = time.perf_counter() - started
    if hits.warnings:
        raise MemhostError(Code.MODEL_UNAVAILABLE, hits.warnings[0])
    found = {hit.sources[0].turn_id for hit in hits.items}
    return len(question.evidence & found) / len(question.evidence), seconds


async def _in_context(
    client: WorkspaceClient, question: Question, ids: dict[str | None, str]
) -> float:
    """Return the share of the evidence in a context. A record made from a turn does not count."""
    context = await client.context(question.question, CONTEXT_TOKENS)
    found = {ids.get(item.slug) for item in context.relevant_episodes}
    return len(question.evidence & found) / len(question.evidence)


def _repeated(conversations: Sequence[Conversation]) -> Iterator[Turn]:
    for copy in count():
        for number, conversation in enumerate(conversations):
            for turn in conversation.turns:
                yield turn.model_copy(update={"session_id": f"{copy}/{number}/{turn.session_id}"})


async def _at_scale(
    host: Host, conversations: Sequence[Conversation], size: int, scratch: Path
) -> AtScale:
    """Time queries beside bare FTS5. Its queries drop stop words too, or it would be far slower."""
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
            for question in (question for one in conversations for question in one.questions):
                terms = content_words(question.question) or words(question.question) or ["-"]
                started = time.perf_counter()
                await client.query(question.question)
                ours.append((between := time.perf_counter()) - started)
                database.execute(top_50, [" OR ".join(f'"{term}"' for term in terms)]).fetchall()
                bare.append(time.perf_counter() - between)
    p95, bare_p95 = milliseconds(ours, 0.95), milliseconds(bare, 0.95)
    return AtScale(observations=size, query_p95_ms=p95, bare_p95_ms=bare_p95, ratio=p95 / bare_p95)
