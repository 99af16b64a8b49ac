"""Estimate token counts without a tokenizer. Estimates err high, so that budgets hold."""

import string


def _classes(rest: str, **members: bytes) -> bytes:
    """Return a translation table that maps each byte to the letter of its class."""
    named = {byte: name for name, some in members.items() for byte in some}
    return "".join(named.get(byte, rest) for byte in range(256)).encode()


_LOWER, _UPPER = string.ascii_lowercase.encode(), string.ascii_uppercase.encode()
# Each byte of a Chinese or Korean character can be a token. Kana, which start with E3, and letters
# of two bytes are in every vocabulary.
_SHAPE = _classes("t", a=_LOWER, A=_UPPER, _=b" ", u=bytes([*range(0xC2, 0xE1), 0xE3]))
_SOUND = _classes("v", c=b"bcdfgjklmnpqrstvwxzBCDFGJKLMNPQRSTVWXZ")
_ONE_TOKEN = (b"aaaa", b"aaa", b"aa", b"AA", b"__")


def estimate_tokens(text: str) -> int:
    """Count a token for each four letters of a word, two capitals, digit, sign or line break.

    The estimate for joined lines is the sum of their estimates, plus one for each break.
    """
    data = text.encode(errors="replace")
    shape = data.translate(_SHAPE)
    # Hashes, keys and abbreviations are tokenized almost letter by letter.
    unwordlike = shape.count(b"aA") + data.translate(_SOUND).count(b"ccc")
    shape = shape.replace(b"Aa", b"a").replace(b"_u", b"tu")
    for piece in _ONE_TOKEN:
        shape = shape.replace(piece, b"t")
    return len(shape) - shape.count(b"_") - shape.count(b"u") + unwordlike
