"""How people tell, in English, what went wrong and what to do about it."""

from ..rule_types import Cue, Phrases, one_of
from .vocabulary import BREAKS, FAILED, THEN

_SYMPTOM = one_of("""
    crash(?:es)? errors? leaks? failures? bugs? hangs? flakiness slow(?:down|ness) timeouts?
    regressions? deadlocks? duplicates? mismatch warnings? exceptions? [45]\\d\\ds?
""")

_ROOT_CAUSE = Cue(
    "the root cause",
    "pattern",
    Phrases(r"\b(?:root cause|culprit)(?::| (?:was|is)\b)", r"^the root cause of\b"),
    unless=Phrases(r"\b(?:what|find|identify|(?:is|was) (?:still )?(?:unknown|unclear))\b"),
)
_DISCOVERY = Cue(
    "a discovery",
    "pattern",
    Phrases(r"^(?:(?:as )?it )?turn(?:s|ed) out\b", r"\b(?:learned|learnt) the hard way\b"),
    unless=Phrases(r"\bout,? (?:that |to be )?(?:i|you|they|he|she|fine|nothing|great|well|ok)\b"),
)

# A user who only says that something fails, or why, is reporting a bug.
PATTERNS = (
    _ROOT_CAUSE,
    _DISCOVERY,
    Cue(
        "a hidden condition",
        "pattern",
        Phrases(
            rf"\b{BREAKS}{THEN}unless\b",
            rf"\b(?:must|ha(?:ve|s) to|needs? to){THEN}(?:otherwise|or else)\b",
        ),
        unless=Phrases(r"\b(?:now|still|should|i|me|make|we (?:have|need) to)\b"),
        min_words=3,
    ),
)

CAUSES = (
    _ROOT_CAUSE,
    _DISCOVERY,
    Cue(
        "a cause",
        "pattern",
        Phrases(
            r"\bthe (?:real |actual |underlying )?(?:cause|problem|issue|bug) (?:was|is)\b",
            r"\b(?:was|were|is|are) (?:caused by|causing the|the (?:culprit|(?:root )?cause))\b",
            rf"^the reason{THEN}(?:is|was) (?:that|because)\b",
            r"\btraced (?:\S+ ){0,3}to\b",
            rf"\b{_SYMPTOM} (?:(?:came|comes?) from|(?:was|were|is|are) (?:due to|triggered by))\b",
            rf"\b(?:{BREAKS}|{FAILED}|happens|occurs){THEN}(?:because|due to|since)\b",
        ),
        unless=Phrases(
            r"\b(?:was|is) (?:now |already )?(?:fixed|resolved|closed|found|reported|clear\W*$)",
            r"\bbecause (?:i|of my)\b",
        ),
    ),
)
