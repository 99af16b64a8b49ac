"""Score a user's sentences by how likely each is to matter in a later session.

The ranker is logistic regression over hashed features. `benchmarks/ranker/train.py` trains its
weights on the features here, so changing them requires retraining.
"""

import math
import re
from array import array
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

from memhost.engines.rules.language import Sentence, is_boilerplate
from memhost.engines.rules.pastes import typed_sentences
from memhost.service.learning.remarks import SHOWN_CHARACTERS
from memhost.text.folding import ComposedText, fold
from memhost.text.reactions import is_correction
from memhost.text.terms import CJK

THRESHOLD = 0.05
"""The minimum score to keep. Nine in ten lasting sentences reach it, and half of all sentences."""
BUCKETS = 2**17
WEIGHT_UNIT = 1 / 48
"""A weight is stored as one signed byte."""
WEIGHTS_FILE = "remarks.weights"

_LONGEST = 600
_MAX_SENTENCES = 100
_PREFIX = 5
_PAIRING = 1_000_003
_TERSE = 5
_CORRECTION_ODDS = 1.5
_TOKEN = re.compile(
    rf"(?P<url>https?://\S+)|(?P<file>@\S+|[\w.<>-]*/[\w./-]+|[\w-]+\.[a-z]{{1,4}}\b)"
    rf"|(?P<number>\d+)|[{CJK}]|[^\W\d{CJK}]+(?:'[a-z]+)?|[?!:,\"(]"
)
_CODE = re.compile(r"`[^`]*`")
_NAME = re.compile(r" (?<=[a-z,] )[A-Z]\w")
# Words that act alike share a feature, since few of them occur often enough to be learned alone.
_CLASSES = {
    "norm": "should shouldn't must mustn't ought supposed required never always only default "
    "prefer prefers preferred rather policy convention rule standard",
    "every": "every all each any whenever everywhere anything always never ever",
    "not": "not don't dont no never doesn't without avoid stop shouldn't won't can't",
    "swap": "instead rather switch replace rename migrate move drop favor prefer standardize adopt",
    "use": "use using uses used stick keep store support require",
    "we": "we we're we'll we've our ours us let's lets",
    "me": "i i'm i've my me i'd",
    "this": "this that these those it here them above below now again still",
    "fail": "error errors fail fails failed failing bug broken crash issue issues wrong problem "
    "fix working work works exception warning warnings",
    "errand": "commit push merge merged pr run check review test tests look read show explain "
    "continue proceed investigate update create implement verify see try tell find analyze",
    "question": "what why how where which who when is are does did",
    "past": "was were did got had just tried ran seems looks",
    "hedge": "maybe perhaps think wonder might could possibly probably",
    "reason": "because since so as",
    "want": "want need like needs wants",
}
_CLASSES_OF = {
    word: [f"#{name}" for name, members in _CLASSES.items() if word in members.split()]
    for word in " ".join(_CLASSES.values()).split()
}


def scored_sentences(text: str) -> list[tuple[str, float]]:
    """Return each prose sentence of a user's message, with a score from 0 to 1."""
    scored, weights, message = [], _weights(), ComposedText(text)
    odds_factor = _CORRECTION_ODDS if is_correction(text) else 1
    for sentence, buckets in featured_sentences(message.text):
        odds = math.exp(min(20, WEIGHT_UNIT * sum([weights[at] for at in buckets]))) * odds_factor
        said = message.original(message.text[sentence.start : sentence.end])
        scored.append((said, odds / (1 + odds)))
    return scored


def featured_sentences(text: str) -> Iterator[tuple[Sentence, set[int]]]:
    """Yield each sentence with its feature buckets. System prompts and pastes yield nothing."""
    sentences = [s for s in typed_sentences(text) if s.end - s.start <= _LONGEST]
    if not sentences or ((len(sentences) > 1 or "\n" in text) and is_boilerplate(text)):
        return
    # Prose in the middle of a paste is usually part of the paste.
    pasted = 1 - sum(sentence.end - sentence.start for sentence in sentences) / len(text)
    for position, sentence in enumerate(sentences[:_MAX_SENTENCES]):
        said = text[sentence.start : sentence.end]
        # Score only the part that a context would show.
        shown = _CODE.sub(" code ", said[:SHOWN_CHARACTERS])
        tokens = [token for chunk in shown.split() for token in _tokens_of(chunk)]
        # A few words before a colon only introduce the next line, and code ends in a semicolon.
        if len(tokens) < (_TERSE if said.endswith((":", "：")) else 2) or said.endswith(";"):
            continue
        hashes = [1, *[token.hash for token in tokens], 2]  # 1 and 2 mark the start and end
        buckets = {(first * _PAIRING + second) % BUCKETS for first, second in pairwise(hashes)}
        for token in tokens:
            buckets.update(token.buckets)
        # "I'm vegetarian" lasts, but a long sentence that starts alike is usually a bug report.
        terse = len(tokens) <= _TERSE
        features = [
            "=",
            *(f"^ {name} {terse}" for name in tokens[0].classes),
            f"=tokens {int(2 * math.log2(len(tokens)))}",
            f"=sentences {len(sentences).bit_length()}",
            f"=position {min(position, 2)}",
            f"=names {min(len(_NAME.findall(shown)), 2)}",
            f"=pasted {int(3 * pasted)} {0 < position < len(sentences) - 1}",
            f"=listed {sentence.listed}",
        ]
        buckets.update(map(bucket_of, features))
        yield sentence, buckets


class _Token(NamedTuple):
    hash: int
    buckets: tuple[int, ...]
    classes: Sequence[str]


@lru_cache(maxsize=2**13)
def _tokens_of(chunk: str) -> list[_Token]:
    """Tokenize the text between two spaces. Most chunks recur, so caching makes scoring cheap."""
    tokens = []
    for match in _TOKEN.finditer(fold(chunk).replace("’", "'")):
        word = match.lastgroup or match[0]
        classes = _CLASSES_OF.get(word, ())
        features = [word, *classes, *([f"{word[:_PREFIX]}-"] if len(word) > _PREFIX else [])]
        tokens.append(_Token(_hash_of(word), tuple(map(bucket_of, features)), classes))
    return tokens


def bucket_of(feature: str) -> int:
    return _hash_of(feature) % BUCKETS


def _hash_of(text: str) -> int:
    return crc32(text.encode(errors="replace"))


@cache
def _weights() -> "array[int]":
    return array("b", files(__package__).joinpath(WEIGHTS_FILE).read_bytes())
