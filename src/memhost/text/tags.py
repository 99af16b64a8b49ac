"""Keep stored text from passing for a tag that frames a model's prompt.

Agents' own tags have names of several words, such as `<system-reminder>`, or name a role. Any
closing tag could end a block that a program put around the text. Other uses of `<`, as in
`List<String>` or `a < b`, are left alone, because memory often holds code.
"""

import re

_INVISIBLE = r"\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
_GAP = rf"[\s{_INVISIBLE}]*+"
_ROLES = (
    "system|sys|user|human|assistant|developer|model|tools?|functions?|invoke|instructions?|"
    "important|context|memory|thinking"
)
_SEVERAL_WORDS = rf"[a-z][a-z\d]*+(?:[-_:\u2010-\u2015]|[{_INVISIBLE}]++)[a-z\-_]"
_NAME = rf"(?:{_SEVERAL_WORDS}|(?:{_ROLES})(?![\w@.]))"
_REST = rf"""(?=
    {_GAP} / {_GAP} [a-z]
    | [|\uff5c] [a-z]                         # a special token, such as <|im_start|>
    | [{_INVISIBLE}]*+ {_NAME}
    | {_GAP} (?: memhost-context | system-reminder | (?={_NAME}) [\w:-]++ {_GAP} > )
)"""
_MARK = "\u2039"  # as long as `<`, and no word to a search or to the check of a quote
_TAG = re.compile(rf"[<\uff1c]{_REST}", re.IGNORECASE | re.VERBOSE)
_ESCAPED = re.compile(rf"{_MARK}{_REST}(?![^\n>{_MARK}]*\u203a)", re.IGNORECASE | re.VERBOSE)


def escape_tags(text: str) -> str:
    return _TAG.sub(_MARK, text)


def unescape_tags(text: str) -> str:
    """Restore the tags in text that a model copied. A pair of quotation marks stays."""
    return _ESCAPED.sub("<", text)
