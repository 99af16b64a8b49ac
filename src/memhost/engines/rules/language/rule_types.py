"""The types from which each language's rule table is built."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal

Kind = Literal["decision", "request", "pattern", "knowledge"]
Role = Literal["user", "assistant", "tool"]

_STRUCTURE = re.compile(r"\\.|\[(?:\\.|[^\]])+\]|[()|]")  # an escape or a class hides its signs


def one_of(words: str) -> str:
    """Return a pattern for any of the space-separated words. `_` is a space within a phrase."""
    return "(?:" + "|".join(word.replace("_", " ") for word in words.split()) + ")"


class Phrases:
    """Alternative patterns, matched without regard to case and compiled at their first use.

    Word boundaries are ASCII, so that a Latin word has them even where it touches CJK text.
    """

    def __init__(self, *patterns: str) -> None:
        self.patterns = patterns

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile("|".join(self.patterns) or "(?!)", re.IGNORECASE | re.ASCII)

    def alternatives(self) -> Iterator[str]:
        """Yield the patterns, split at each `|` that is outside any group."""
        for pattern in self.patterns:
            start = depth = 0
            for sign in _STRUCTURE.finditer(pattern):
                depth += (sign[0] == "(") - (sign[0] == ")")
                if sign[0] == "|" and not depth:
                    yield pattern[start : sign.start()]
                    start = sign.end()
            yield pattern[start:]

    def found_in(self, text: str) -> bool:
        return self.regex.search(text) is not None

    def erased_from(self, text: str) -> str:
        return self.regex.sub(" ", text)


_NONE = Phrases()


class Strength(IntEnum):
    """How clearly a cue marks a statement as lasting."""

    IMPLIED = 1  # "let's use", "don't": every veto applies
    EXPLICIT = 2  # "always", "never": outranks the topic of the sentence
    STANDING = 3  # "we decided", "from now on": holds even within the instructions for one task


@dataclass(frozen=True)
class Cue:
    """A phrasing that marks a lasting statement.

    `says` also goes into the RE2 prefilter, so it must have no lookaround, `$` or `.*`. Put other
    conditions in `needs` and `unless`.
    """

    name: str
    kind: Kind
    says: Phrases
    needs: Phrases | None = None
    unless: Phrases | None = None
    strength: Strength = Strength.IMPLIED
    user_only: bool = True
    min_words: int = 2

    def counts_for(self, role: Role) -> bool:
        return role == "user" or not self.user_only

    def fits(self, sentence: str) -> bool:
        return self.says.found_in(sentence) and self.allows(sentence)

    def allows(self, sentence: str) -> bool:
        if self.unless and self.unless.found_in(sentence):
            return False
        return self.needs is None or self.needs.found_in(sentence)


def label_cues(
    *,
    decision: Phrases,
    rule: Phrases,
    remember: Phrases,
    imperative: Phrases,
    lesson: Phrases,
    warning: Phrases,
    not_a_warning: Phrases | None = None,
) -> tuple[Cue, ...]:
    """Return the cues for the labels that every language has, given how it spells them."""
    standing, explicit = Strength.STANDING, Strength.EXPLICIT
    return (
        Cue("Decision:", "decision", decision, strength=standing, user_only=False, min_words=1),
        Cue("Rule:", "request", rule, strength=standing),
        Cue("Remember:", "request", remember, needs=imperative, strength=explicit),
        Cue("Remember:", "decision", remember, strength=explicit),
        Cue("Lesson:", "pattern", lesson, strength=standing, user_only=False),
        Cue("Heads up:", "pattern", warning, unless=not_a_warning),
    )


@dataclass(frozen=True)
class Veto:
    """A reason to make no record of a sentence that has a cue.

    Any word can occur in the thing that is decided, so an explicit cue limits where a veto looks.
    """

    name: str
    form: Phrases = _NONE  # "for now": counts anywhere
    frame: Phrases = _NONE  # "Bob says": counts only before an explicit cue
    topic: Phrases = _NONE  # "lunch": does not count against an explicit cue
    kinds: tuple[Kind, ...] = ("decision", "request", "pattern")

    def applies(self, sentence: str, frame: str | None) -> bool:
        """Test the veto. `frame` is the sentence up to its explicit cue, or None without one."""
        if frame is None:
            return any(words.found_in(sentence) for words in (self.form, self.frame, self.topic))
        return self.form.found_in(sentence) or self.frame.found_in(frame)


@dataclass(frozen=True)
class ComparisonRules:
    """The patterns used to tell whether two statements agree."""

    aside: Phrases  # an afterthought, such as a second sentence
    failure: Phrases  # marks a lesson, whose reason is its point
    negation: Phrases
    double_negation: Phrases  # "never disable": affirms
    condition: Phrases  # a negation in here does not negate the statement
    light_verb: Phrases  # "keep X in Y" says no more than "X in Y"
    relations: Mapping[str, Phrases]  # "before X", capturing X: its place in the sentence matters
    rejected: Phrases  # "instead of X", capturing X last; all but a group `kept` is then erased
    chosen: Phrases  # "use X", capturing X
    values: tuple[Phrases, ...]  # each captures a single-valued slot
    broad_purpose: Phrases  # "for the frontend": has room for many tools
    additive: Phrases  # "also", "supports": a second value does not displace the first


@dataclass(frozen=True)
class PersonalRules:
    """The patterns for what users say of themselves."""

    cues: tuple[Cue, ...]  # "I live in": opens a clause; `needs` and `unless` see that clause
    signs: Phrases  # for the prefilter: whatever a cue matches has one
    clause_start: Phrases  # ends the text before a cue
    clause_end: Phrases  # ", so": the first after the cue
    unasserted: Phrases  # "if", "she said": anywhere before the cue in its sentence
    passing: Phrases  # "this week": in the clause
    staged: Phrases  # "pretend", "translate": the message speaks in another's voice
    own_titles: Phrases  # "About me:": any other title introduces a paste
    manner: Phrases  # "reply in": makes a request the speaker's own
    for_others: Phrases  # "to customers": unless it has this


@dataclass(frozen=True)
class DropRules:
    """The patterns for a report that something is no longer used."""

    signs: Phrases  # for the prefilter: every report has one
    reports: tuple[Phrases, ...]  # each captures `old`, and may capture `new`, `scope`, `article`
    undone: Phrases  # "by mistake": it is not gone for good
    edits: tuple[Phrases, ...] = ()  # as `reports`, with verbs that also describe small edits
    successor: Phrases = _NONE  # ", it's X now": captures `new` later in the sentence
    unspecific: Phrases = _NONE  # "support", "everything": no part of a name


@dataclass(frozen=True, eq=False)
class Language:
    lead_in: Phrases  # "OK, so": opens a sentence and adds nothing
    labels: tuple[Cue, ...]  # "Decision:": opens a sentence; `needs` is tried on the rest
    list_titles: tuple[Cue, ...]  # "Our conventions:": names the kind of a list's items
    borrowed_titles: Phrases  # "The docs say:", "Options:": what follows is not asserted
    cues: tuple[Cue, ...]  # the first that fits wins
    causes: tuple[Cue, ...]  # "fails because": for an episode, and never a record
    polite: Phrases  # "Could you please": an order phrased as a question
    vetoes: tuple[Veto, ...]  # tried on the sentence without its reason
    pointer: Phrases  # "it", "this file": needs something earlier to point at
    vague: Phrases  # "option", "plan": words that name nothing
    gives_reason: Phrases  # a sentence that explains the one before
    gives_fix: Phrases  # a sentence that remedies the one before
    persona: Phrases  # "You are an assistant": enough to mark a system prompt
    template_signs: Phrases  # two of these mark a harness's prompt
    filler: Phrases  # cue and stop words
    reason: Phrases  # "because ...", to the end of that clause
    comparison: ComparisonRules
    personal: PersonalRules
    drops: DropRules
