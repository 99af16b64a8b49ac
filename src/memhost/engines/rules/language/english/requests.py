"""How people ask, in English, for something to hold from now on."""

from ..rule_types import Cue, Phrases, Strength, one_of
from .decisions import HENCEFORTH
from .vocabulary import CLAUSE, DONT, ORDER

# Nouns that recur in all work, unlike the buttons and rows of one task.
_WORK = one_of("""
    commits? commit_messages? prs? pull_requests? reviews? functions? endpoints? tests? answers?
    replies comments? branch(?:es)? changes? migrations? releases? modules? push merge fix(?:es)?
""")

REQUESTS = (
    Cue(
        "from now on",
        "request",
        Phrases(
            rf"\b{HENCEFORTH}\b", r"^(?:in (?:the )?future|next time|as a (?:general )?rule)\b"
        ),
        needs=Phrases(
            r"^(?:from (?:now|here) on|henceforth|going forward|as a)\b",
            rf"(?:^|^(?:\w+ ){{1,2}}(?:future|time),? )(?:{ORDER}|please|always|never|{DONT})\b",
            r"\b(?:you|must|should|i want)\b.*\bfrom now on\b|^\w+ing\b.*\bfrom now on\b",
        ),
        unless=Phrases(
            r"\b(?:i'll|i will|we (?:can|could|may))\b", r"^(?:\w+ ){1,2}(?:why|how|what)\b"
        ),
        strength=Strength.STANDING,
    ),
    Cue(
        "always or never",
        "request",
        Phrases(
            r"^(?:please )?(?:always|never|don'?t ever|do not ever|under no circumstances)\b",
            rf"{CLAUSE}(?:please )?(?:always|never) {ORDER}\b",
            r"\b(?:please|must|should|you to|sure to|sure you|remember to) (?:always|never)\b",
        ),
        unless=Phrases(
            r"^(?:always|never) (?:a|an|the|so|too|again|once|good|great|nice|happy|glad|here|there"
            r"|up|fun|seen|been|had|heard|thought|knew|got|fails|works|happens|ends|gets|saw|did|was"
            r"|(?!embed)\w\w+[^e]ed|\w{3,}ing)\b",
            r"\bshould never (?:have (?:been|\w+ed)|happen)\b",
        ),
        strength=Strength.EXPLICIT,
        min_words=1,
    ),
    Cue(
        "stop doing",
        "request",
        Phrases(r"^(?:please )?(?:stop|quit) (?:using|adding|putting|writing|committing)\b"),
        strength=Strength.EXPLICIT,
        min_words=1,
    ),
    Cue(
        "don't",
        "request",
        Phrases(rf"^(?:please )?(?:{DONT}|avoid|you must not) \w"),
        # Most prohibitions apply only to the current task. A lasting one names a general category.
        needs=Phrases(
            rf"(?:{DONT} (?:use|commit|(?:force.)?push)|avoid|must not)"
            r" (?!(?:the|an?|any\w*|my)\b)",
            r"\b(?:without (?:asking|my)|by hand)\b",
            rf"\b(?:in|to) (?:the code|(?:\w+ )?{_WORK}(?<=s))\b|\b(?:each|every) {_WORK}\b",
        ),
        unless=Phrases(
            rf"{DONT} (?:know|think|see|have|need|get|understand|care|remember|like|worry)\b",
            r"[,;] just\b",
        ),
        min_words=1,
    ),
    Cue(
        "a preference",
        "request",
        Phrases(
            r"\bi(?:'d| would)? (?:\w+ly |much |always |do )?prefer\b|^(?:please )?prefer\b",
            r"\bi(?:'d| would) rather you\b",
            rf"\bi (?:like|want|expect) (?:my|all|every|your) (?:\w+ )?{_WORK}\b",
            r"\bi (?:hate|dislike|don'?t like|like|love) (?:it )?when you\b",
        ),
        unless=Phrases(r"(?:'d|would) prefer (?:an?|the|to|if)\b"),
        min_words=1,
    ),
    Cue(
        "on every occasion",
        "request",
        Phrases(
            r"\b(?:whenever|every time|each time|any ?time) you\b|\bwhen in doubt\b",
            rf"\b(?:before|after|for) (?:every|each|any|all future) {_WORK}\b",
            r"\b(?:before|when) (?:committ|push|merg)ing\b",
        ),
        needs=Phrases(rf"(?:^|, )(?:please |you (?:should|must) )?(?:{ORDER}|remember)\b"),
        unless=Phrases(r"\bwhenever you(?:'re| are| get| have| can)\b"),
    ),
    Cue(
        "a standard to meet",
        "request",
        Phrases(
            rf"^(?:all|every|any) (?:\w+ )?{_WORK} (?:must|should|needs?|ha(?:s|ve) to)\b",
            r"^commit messages (?:must|should)\b",
        ),
        unless=Phrases(r"\b(?:pass|work|now|green)\b"),
    ),
    Cue(
        "a manner of working",
        "request",
        Phrases(
            rf"^(?:please )?keep (?:your |all |every )?{_WORK} (?:short|small|brief|under)\b",
            r"^(?:please )?(?:reply|respond|answer|(?:talk|speak|write) to me) (?:only )?in\b",
            r"^(?:please |you should )?(?:ask|check with) (?:me )?(?:first )?before\b",
            r"^(?:please )?be (?:concise|brief|terse)\b",
            rf"^no (?:more )?\w+s in (?:the )?(?:\w+ )?{_WORK}\b",
        ),
        unless=Phrases(r"^no (?:more )?(?:errors|changes|issues|problems|failures|warnings)\b"),
    ),
    Cue(
        "this, not that",
        "request",
        Phrases(r"^(?:please )?use (?:\S+ )?\S+(?:,? not| instead of) \S"),
        # With an article or a long tail, it is an edit to make now.
        unless=Phrases(r"\b(?:an?|the|here)\b", r"(?:not|instead of)(?: \S+){4}"),
    ),
)
