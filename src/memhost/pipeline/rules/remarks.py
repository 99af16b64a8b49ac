"""Scoring a user's sentences by how likely each is to matter in a later session.

The ranker is logistic regression over hashed features. `benchmarks/ranker/train.py` makes its
weights from the features here, so a change to those needs a new training run.
"""

import math
import re
from array import array
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from zlib import crc32

from memhost.pipeline.rules.language import Sentence, is_boilerplate
from memhost.pipeline.rules.pastes import typed_sentences
from memhost.text.reactions import is_correction
from memhost.text.terms import CJK, fold

THRESHOLD = 0.05
"""The least score that is kept. Nine in ten lasting sentences reach it, and half of all."""
BUCKETS = 2**17
WEIGHT_UNIT = 1 / 48
"""A weight is stored as one signed byte."""
WEIGHTS_FILE = "remarks.weights"

_LONGEST = 600
_MOST_SENTENCES = 100
_PREFIX = 5
_TERSE = 5
_CORRECTION_ODDS = 1.5
_TOKEN = re.compile(
    rf"(?P<code>`[^`]*`)|(?P<url>https?://\S+)|(?P<file>@\S+|[\w.<>-]*/[\w./-]+|[\w-]+\.[a-z]{{1,4}}\b)"
    rf"|(?P<number>\d+)|[{CJK}]|[^\W\d{CJK}]+(?:'[a-z]+)?|[?!:,\"(]"
)
_NAME = re.compile(r"(?<=[a-z,] )[A-Z]\w")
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
    """Each prose sentence of a user's message, with a score from 0 to 1."""
    scored = []
    odds_factor = _CORRECTION_ODDS if is_correction(text) else 1
    for sentence, features in featured_sentences(text):
        odds = math.exp(min(20, sum(map(_weight, features)))) * odds_factor
        scored.append((text[sentence.start : sentence.end], odds / (1 + odds)))
    return scored


def featured_sentences(text: str) -> Iterator[tuple[Sentence, set[str]]]:
    """A system prompt or a pasted document has none."""
    sentences = [s for s in typed_sentences(text) if s.end - s.start <= _LONGEST]
    if not sentences or is_boilerplate(text):
        return
    # What looks like prose in the midst of a paste is mostly part of it.
    pasted = 1 - sum(sentence.end - sentence.start for sentence in sentences) / len(text)
    for position, sentence in enumerate(sentences[:_MOST_SENTENCES]):
        said = text[sentence.start : sentence.end]
        tokens = [t.lastgroup or t[0] for t in _TOKEN.finditer(fold(said).replace("’", "'"))]
        # A few words before a colon only introduce the next line, and code ends in a semicolon.
        if len(tokens) < (_TERSE if said.endswith((":", "：")) else 2) or said.endswith(";"):
            continue
        features = {"=", *tokens, *(f"{a} {b}" for a, b in pairwise(["^", *tokens, "$"]))}
        features.update(f"{token[:_PREFIX]}-" for token in tokens if len(token) > _PREFIX)
        features.update(name for token in tokens for name in _CLASSES_OF.get(token, ()))
        # "I'm vegetarian" lasts, and a long sentence that opens alike is mostly a bug report.
        terse = len(tokens) <= _TERSE
        features.update(f"^ {name} {terse}" for name in _CLASSES_OF.get(tokens[0], ()))
        features |= {
            f"=tokens {int(2 * math.log2(len(tokens)))}",
            f"=sentences {len(sentences).bit_length()}",
            f"=position {min(position, 2)}",
            f"=names {min(len(_NAME.findall(said)), 2)}",
            f"=pasted {int(3 * pasted)} {0 < position < len(sentences) - 1}",
            f"=listed {sentence.listed}",
        }
        yield sentence, features


def bucket_of(feature: str) -> int:
    return crc32(feature.encode(errors="replace")) % BUCKETS


@lru_cache(maxsize=2**15)
def _weight(feature: str) -> float:
    return _weights()[bucket_of(feature)] * WEIGHT_UNIT


@cache
def _weights() -> "array[int]":
    return array("b", files(__package__).joinpath(WEIGHTS_FILE).read_bytes())
