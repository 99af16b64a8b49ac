"""Find the clauses in which speakers describe themselves, or say how to answer them.

Only the clause is kept, because the rest of its sentence is usually the errand of the moment.
"""

import re

from .english import ENGLISH
from .known_tools import is_a_tool
from .rule_types import Cue, PersonalRules
from .words import language_of

Clause = tuple[Cue, slice]

_STOPS = " .!。！"


def clauses_in(sentence: str) -> list[Clause]:
    """Return the sentence's lasting clauses about its speaker, in order."""
    rules = language_of(sentence).personal
    matches = [(match, cue) for cue in rules.cues for match in cue.says.regex.finditer(sentence)]
    clauses: list[Clause] = []
    for match, cue in sorted(matches, key=lambda pair: pair[0].start()):
        if clauses and match.start() < clauses[-1][1].stop:
            continue
        span = _clause_at(match, rules)
        if span and cue.allows(sentence[span]) and not _moves_to_a_tool(sentence[span]):
            clauses.append((cue, span))
    return clauses


def _clause_at(cue: re.Match[str], rules: PersonalRules) -> slice | None:
    """Return the span of the clause that the cue opens, if the speaker asserts it for good."""
    sentence, before = cue.string, cue.string[: cue.start()]
    if not rules.clause_start.found_in(before) or rules.unasserted.found_in(before):
        return None
    # A cue may end in the word that joins it to the next clause.
    ends = (end.start() for end in rules.clause_end.regex.finditer(sentence, cue.start()))
    end = next((at for at in ends if at >= cue.end() - 3), len(sentence))
    clause = sentence[cue.start() : end].rstrip()
    if clause.endswith(("?", "？", ":", "：")) or rules.passing.found_in(clause):
        return None
    return slice(cue.start(), cue.start() + len(clause))


def _moves_to_a_tool(clause: str) -> bool:
    return "moved" in clause and any(map(is_a_tool, re.findall(r"\b(?:from|to) (\w+)", clause)))


def is_all_of(sentence: str, clauses: list[Clause]) -> bool:
    """Return whether the sentence is one such clause, and nothing else."""
    return bool(clauses) and sentence[clauses[0][1]].rstrip(_STOPS) == sentence.rstrip(_STOPS)


def is_a_manner(request: str) -> bool:
    """Return whether a request is about how to answer its speaker."""
    rules = language_of(request).personal
    return rules.manner.found_in(request) and not rules.for_others.found_in(request)


def is_staged(message: str) -> bool:
    """Return whether the message asks for role play, or for work on a text that it holds."""
    return any(one.personal.staged.found_in(message) for one in {ENGLISH, language_of(message)})


def introduces_a_paste(title: str) -> bool:
    return bool(title) and not language_of(title).personal.own_titles.found_in(title)
