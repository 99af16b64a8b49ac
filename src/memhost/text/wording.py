"""Finding a piece of text however it was spaced, cased or joined, and replacing it with a mark."""

import re
import unicodedata
from typing import Any

from memhost.text.terms import is_cjk

ERASED = "(erased)"

_SHORTEST = 4
_SHORTEST_FRAGMENT = 4
_LONGEST_FRAGMENT = 200
_BETWEEN_WORDS = r"(?:\s+|[\W_]{1,3})"
_NAME_CHARACTERS = 200


class Wording:
    def __init__(self, text: str) -> None:
        """Raises `ValueError` for text so short that it would be found everywhere."""
        self.text = text = text.strip()
        if sum(1 + is_cjk(c) for c in text if c.isalnum()) < _SHORTEST or text.lower() in ERASED:
            raise ValueError(
                f"the text needs {_SHORTEST} letters or digits, and to be no part of {ERASED}"
            )
        forms = dict.fromkeys(unicodedata.normalize(form, text) for form in ("NFC", "NFD", "NFKC"))
        loose = (_BETWEEN_WORDS.join(re.findall(r"[^\W_]+", form)) for form in forms)
        self.pattern = re.compile("|".join([re.escape(text), *loose]), re.IGNORECASE)
        lengths = range(min(len(text) - 1, _LONGEST_FRAGMENT), _SHORTEST_FRAGMENT - 1, -1)
        heads = (rf"{re.escape(text[:n].rstrip())}(?=…| \[…)" for n in lengths)
        tails = (rf"(?<=…\] ){re.escape(text[-n:])}" for n in lengths)
        self._fragments = re.compile("|".join([*heads, *tails, "(?!)"]), re.IGNORECASE)

    def without(self, text: str, *, fragments: bool = False) -> str:
        """`fragments` also takes what is left of it where a text was cut short."""
        erased = self.pattern.sub(ERASED, text)
        if fragments and "…" in erased:
            erased = self._fragments.sub(ERASED, erased)
        return erased

    def without_in(
        self, value: Any, *, spare: frozenset[str] | None, fragments: bool = False
    ) -> Any:
        """In data. `spare` names a fixed schema's fields; with None, keys and numbers count."""
        if isinstance(value, dict):
            if spare is None:
                return dict(
                    self.without_in([*map(list, value.items())], spare=None, fragments=fragments)
                )
            return {
                key: item
                if key in spare
                else self.without_in(item, spare=spare, fragments=fragments)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.without_in(item, spare=spare, fragments=fragments) for item in value]
        if not isinstance(value, str) and spare is not None:
            return value
        erased = self.without(str(value), fragments=fragments)
        if erased == str(value):
            return value
        may_be_a_name = len(str(value)) <= _NAME_CHARACTERS
        return erased[:_NAME_CHARACTERS] if may_be_a_name else erased
