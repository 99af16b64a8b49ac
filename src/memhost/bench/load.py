"""Seeded load for benchmarks, and the two ways in which a Worker can report it."""

import random
import string
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any, NamedTuple

from memhost.types.observations import Excerpt, MemoryObservation, ToolSummary
from memhost.worker.context import WorkerContext

TURN_BYTES = 1600
_VOCABULARY = 5000


class TurnText(NamedTuple):
    user: str
    assistant: str
    tool_result: str

    def without_tools(self) -> "TurnText":
        """Return a turn of the same length without a tool call, which makes no episode."""
        return TurnText(self.user, self.assistant + self.tool_result, "")


def turn_texts(count: int) -> list[TurnText]:
    """Make turns of `TURN_BYTES` each, from made-up words with a Zipf distribution."""
    rng = random.Random(0)
    words = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9)))
        for _ in range(_VOCABULARY)
    ]
    zipf = list(accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))

    def text(share: int) -> str:
        length = TURN_BYTES // share
        return " ".join(rng.choices(words, cum_weights=zipf, k=length // 3 + 1))[:length]

    return [TurnText(text(4), text(2), text(4)) for _ in range(count)]


def observations(turns: Sequence[TurnText], **identity: Any) -> list[MemoryObservation]:
    return [
        MemoryObservation(
            **identity,
            idempotency_key=f"bench/t{number}",
            session_id="bench",
            turn_id=f"t{number}",
            observed_at=datetime.now(UTC),
            excerpts=(
                Excerpt(role="user", text=t.user),
                Excerpt(role="assistant", text=t.assistant),
            ),
            tools=(ToolSummary(name="pytest", call="pytest -q", result=t.tool_result, ok=True),)
            if t.tool_result
            else (),
        )
        for number, t in enumerate(turns)
    ]


async def push_each(
    ctx: WorkerContext, ready: Sequence[MemoryObservation], waits: list[float]
) -> None:
    assert ctx.workspace_client
    for observation in ready:
        sent = time.perf_counter()
        await ctx.workspace_client.push(observation)
        waits.append(time.perf_counter() - sent)


async def record_each(ctx: WorkerContext, turns: Sequence[TurnText], waits: list[float]) -> None:
    for text in turns:
        async with ctx.turn() as turn:
            turn.user(text.user)
            turn.tool("pytest", call="pytest -q", result=text.tool_result, ok=True)
            turn.assistant(text.assistant)
            sent = time.perf_counter()
        await turn.receipt()
        waits.append(time.perf_counter() - sent)
