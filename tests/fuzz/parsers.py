"""Run one target under atheris: `python -m tests.fuzz.parsers TARGET FOLDER [FLAG...]`."""

import copy
import json
import random
import sys
from contextlib import suppress
from pathlib import Path

import atheris

# Instrumenting is slow, and coverage of the other packages would not guide a parser's inputs.
_SOURCE = Path(__file__).parents[2] / "src"
_PARSERS = {"llm", "transcripts", "notes", "redaction"}
_MODULES = [file.relative_to(_SOURCE).with_suffix("").parts for file in _SOURCE.rglob("*.py")]
_OTHERS = [".".join(parts) for parts in _MODULES if _PARSERS.isdisjoint(parts)]

with atheris.instrument_imports(include=["memhost"], exclude=_OTHERS):
    from tests.fuzz.seeds import seeds, words
    from tests.fuzz.targets import TARGETS

_ODD_VALUES = [None, True, -1, 0.5, 2**64, 1e308, float("inf"), "", "\0", "\ud800", [], {}, [[]]]
_ODD_VALUES += ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "x" * 300]


class Mutator:
    """Mutating bytes alone seldom leaves JSON valid, so this also changes its values."""

    def __init__(self, words):
        self._words = words
        self._random = random.Random()

    def __call__(self, data, limit, seed):
        self._random.seed(seed)
        share = self._random.random()
        if share < 0.7 and data.startswith((b"{", b"[")):
            with suppress(ValueError, RecursionError):
                return self._json(data)[:limit]
        if share > 0.85:
            return atheris.Mutate(data, limit)
        return self._text(data.decode(errors="replace")).encode(errors="replace")[:limit]

    def _text(self, text):
        """Insert a word, or repeat a piece, which shows up deep recursion and quadratic time."""
        at, length = self._random.randint(0, len(text)), self._random.choice([0, 0, 1, 2, 8])
        new = self._random.choice(self._words)
        if self._random.random() < 0.03:
            new = (text[at : at + length] or new[:20]) * 2000
        return text[:at] + new + text[at + length :]

    def _json(self, data):
        is_lines = data.endswith(b"}\n") and data.startswith(b'{"')
        values = [json.loads(one) for one in (data.splitlines() if is_lines else [data])]
        choose, places = self._random.choice, [*_places(values)]
        (parent, key), (other, other_key) = choose(places), choose(places)
        text = self._text(parent[key] if isinstance(parent[key], str) else "")
        new = choose([text, text, choose(_ODD_VALUES), other[other_key], [parent[key]]])
        if self._random.random() < 0.1:
            del parent[key]
        elif isinstance(parent, dict):
            parent[choose([key, key, choose(self._words)])] = copy.deepcopy(new)
        else:
            parent[key : key + choose([0, 1])] = [copy.deepcopy(new)]
        written = "\n".join(map(json.dumps, values)) + "\n" * is_lines
        return written.replace("Infinity", "1e999").encode()


def _places(value):
    """Yield the container and key of every value inside."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def main(program, name, folder, *flags):
    (corpus := Path(folder, "corpus")).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(name)):
        (corpus / f"seed-{number}").write_bytes(seed)
    arguments = [program, str(corpus), f"-artifact_prefix={folder}/", *flags]
    atheris.Setup(arguments, TARGETS[name], custom_mutator=Mutator(words(name)))
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv)
