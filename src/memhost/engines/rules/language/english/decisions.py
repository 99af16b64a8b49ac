"""English cues for decisions, requests and lessons, and the vetoes that override them."""

from ..rule_types import Cue, Phrases, Strength, one_of
from .vocabulary import ADVERB, CLAUSE, DONT, ORDER, WE, WE_ARE, WE_WILL

HENCEFORTH = r"(?:from now on|from here on(?: out)?|henceforth|going forward)"

_HABIT = one_of("""
    use squash rebase deploy pin store follow require prefer accept lint
    host target support enforce sign
""")
# "The library we chose is slow" and "as we agreed" only refer to a decision.
_REFERS = Phrases(
    r"(?:\b(?:as|what|which|like|why|how)|^the(?: \S+){1,2}) (?:we|i)(?:'ve)? (?:decid|agre|cho)",
    r"\bagreed with\b|\bchose (?:the wrong|badly|poorly|well)\b|\bdecided nothing\b",
    r"\bi(?:'ve)? (?:decided|chose) to (?:read|look|take|start|try|go|see|wait|ask|skip)\b",
)

STATED_DECISIONS = (
    Cue(
        "we decided",
        "decision",
        Phrases(rf"\bwe(?:'ve| have)? {ADVERB}(?:decided|agreed) (?:to|on|that|not|against)\b"),
        needs=Phrases(rf"(?:^|{CLAUSE}|^(?:in|at|after|for|today|yesterday)\b.* )we\b"),
        unless=_REFERS,
        strength=Strength.STANDING,
        user_only=False,
        min_words=1,
    ),
    Cue(
        "a choice made",
        "decision",
        Phrases(
            rf"\b{WE} {ADVERB}(?:decided|agreed|settled on|opted|standardi[sz]ed on|chosen?)\b",
            r"^(?:decided (?:to|on|against)|settled on)\b",
            r"\b(?:it|that)(?: was|'s been| has been) (?:decided|agreed)\b",
            r"\b(?:the|our) decision (?:is|was) (?:to|that)\b",
        ),
        unless=_REFERS,
        strength=Strength.STANDING,
        min_words=1,
    ),
    Cue(
        "from now on",
        "decision",
        Phrases(rf"\b{HENCEFORTH}\b"),
        needs=Phrases(
            rf"^(?:{HENCEFORTH},? )?we\b",
            rf"^{HENCEFORTH},? (?!{ORDER}\b)(?:\S+ ){{1,3}}(?:is|are|will|goes|lives?|uses)\b",
        ),
        unless=Phrases(rf"^{HENCEFORTH},? (?:you|i|please|always|never|we (?:can|could|may))\b"),
        strength=Strength.STANDING,
    ),
    Cue(
        "we always",
        "decision",
        Phrases(r"^we (?:always|never) \w"),
        unless=Phrases(
            r"^we \w+ (?:\w\w+[^e]ed|get|got|see|saw|ha[dv]e?|seem|end|forget|hit|run into|did"
            r"|were|went|knew|know|thought|said|made|found|heard)\b"
        ),
        strength=Strength.EXPLICIT,
    ),
)

IMPLIED_DECISIONS = (
    Cue(
        "going with",
        "decision",
        Phrases(
            rf"\b(?:let'?s|{WE_WILL}|i'll) (?:just )?(?:go|stick) with\b",
            rf"\b{WE_ARE}(?:going|sticking) with\b",
            rf"\bwe(?:'ve)? {ADVERB}(?:picked|went with|adopted|ruled out|ended up using)\b",
            r"^\S+ it is(?:,? then\b| for\b|[.!])",
        ),
        unless=Phrases(
            r"\bpicked (?:up|the wrong)\b",
            r"^(?:there|here|so|yes|that|this|now|sure|indeed|then|whatever) it is\b",
            # "Go with your plan" does not say what was chosen.
            r"\bwith (?:all (?:of )?)?(?:your|my|his|her|their|\w+'s)\b",
        ),
        min_words=1,
    ),
    Cue(
        "a change of course",
        "decision",
        Phrases(
            rf"\bwe(?:'re| are) {ADVERB}(?:switching|migrating|adopting|dropping|replacing)\b",
            rf"\bwe(?:'re| are) {ADVERB}(?:deprecating|retiring|getting rid of|no longer us)",
            r"\bwe(?:'ve| have)? (?:switched|migrated|moved from|no longer|stopped using)\b",
            r"\bwe(?: won'?t| will not|'re not going to) (?:use|support)\b",
        ),
        unless=Phrases(
            r"\bno longer (?:see|get|have|need)\b",
            r"\bdropping (?:\S+ )?(?:packets|requests|messages|connections|the ball)\b",
        ),
        min_words=1,
    ),
    Cue(
        "let's adopt",
        "decision",
        Phrases(
            rf"^(?:let'?s|{WE_WILL}) (?:use|keep|store) (?:\S+ ){{1,3}}(?:for|in|as)\b",
            rf"^(?:let'?s|{WE_WILL}) (?:adopt|standardi[sz]e on)\b",
        ),
        # With an article, it is an edit to make now.
        unless=Phrases(r"\b(?:an?|the)\b"),
    ),
    Cue(
        "a team's habit",
        "decision",
        Phrases(
            rf"^(?:(?:for|in) \w+ (?:\w+ )?)?we (?:only |now |{DONT} )?{_HABIT}\b",
            rf"^we (?:only |{DONT} )?(?:build with|keep \w+ in)\b|^we {DONT} keep\b",
            r"^(?:this|our|the) (?:repo|project|codebase|team) (?:uses|follows|targets)\b",
            r"\bour (?:convention|policy|standard|rule) is\b",
            r"^(?:\w+ )?\w+s are (?:always |only |never )?(?:cut|kept|stored) (?:from|in)\b",
        ),
        unless=Phrases(r"\b(?:but|wrong|and (?:we |it )?(?:gets?|see|fails?))\b", r"^the \w+s are"),
    ),
)
