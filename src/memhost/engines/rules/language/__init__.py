"""What the rule engine knows about language: pure functions over text, and no model.

`sentences` finds the prose in a message, `statements` picks the sentences that are worth keeping,
and `claims` tells whether two of them agree. Those procedures are shared. All that differs between
English, Japanese and Chinese is a table for each, in the shape that `grammar` describes.
"""

from .compare import Comparison, compare, is_negated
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
    "find_statements",
    "is_boilerplate",
    "is_negated",
    "judge_sentences",
    "prose_sentences",
    "split_sentences",
    "topic_words",
]
