"""Token counts without a tokenizer. They err high, so that a budget holds in a real one."""

import re

# Each match stands for one token: a short word or part of a long one, two capitals or digits,
# a sign, a line break.
_ASCII_PIECE = re.compile(r"[A-Z]?[a-z]{1,4}|[A-Z]{1,2}|[0-9]{1,2}|[!-~]|[\t\n]|  ")
# Hashes and keys are not words, and come apart almost letter by letter.
_MIXED = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{6,}")


def estimate_tokens(text: str) -> int:
    """The estimate of lines joined is the sum of theirs, plus one for each break."""
    mixed = sum(map(len, _MIXED.findall(text)))
    plain = len(_ASCII_PIECE.findall(_MIXED.sub("", text)))
    # One for a Cyrillic or accented letter, two for a CJK character, three for an emoji.
    beyond_ascii = len(text.encode()) - len(text)
    return mixed + plain + beyond_ascii
