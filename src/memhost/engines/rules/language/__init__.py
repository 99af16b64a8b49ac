"""Analyse language for the rule engine, with pure functions and no LLM.

`sentences` finds the prose in a message, `statements` picks the sentences worth keeping,
`personal` finds what speakers say of themselves, `drops` what they no longer use, and `compare`
tells whether two statements agree. Those procedures are shared. English, Japanese and Chinese each
supply a table of patterns, whose types are in `rule_types`.
"""

from .compare import Comparison, compare, is_negated
from .drops import find_drops
from .sentences import Sentence, prose_sentences, split_sentences
from .statements import (
    Statement,
    Verdict,
    find_causes,
    find_statements,
    is_boilerplate,
    judge_sentences,
)
from .words import topic_words

__all__ = [
    "Comparison",
    "Sentence",
    "Statement",
    "Verdict",
    "compare",
    "find_causes",
    "find_drops",
    "find_statements",
    "is_boilerplate",
    "is_negated",
    "judge_sentences",
    "prose_sentences",
    "split_sentences",
    "topic_words",
]
