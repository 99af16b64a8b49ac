"""Seeded text for benchmarks, with a natural spread of common and rare words."""

import random
import string
from itertools import accumulate
from typing import NamedTuple

_VOCABULARY = 5000


class TurnText(NamedTuple):
    user: str
    assistant: str
    tool_result: str


def turn_texts(count: int, size: int) -> list[TurnText]:
    """Each turn's three texts have `size` bytes together."""
    rng = random.Random(0)
    words = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9)))
        for _ in range(_VOCABULARY)
    ]
    zipf = list(accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))

    def text(length: int) -> str:
        return " ".join(rng.choices(words, cum_weights=zipf, k=length // 3 + 1))[:length]

    return [TurnText(text(size // 4), text(size // 2), text(size // 4)) for _ in range(count)]
