"""How people tell, in English, what went wrong and what to do about it."""

from ..grammar import Cue, Phrases, one_of
from .vocabulary import BECAUSE, BREAKS, FAILED, HAVE_TO, SYMPTOM, THEN, WORKS

PATTERNS = (
    Cue(
        "a cause",
        "pattern",
        Phrases(
            r"\b(?:root cause|culprit|underlying (?:cause|issue|problem))(?::| (?:was|is|of)\b)",
            r"\bthe (?:real |actual )?(?:cause|problem|issue|bug) (?:was|turned out|is that)\b",
            r"\bthe (?:cause|reason) (?:of|for) the\b",
            r"\b(?:was|were|is|are) caused by\b",
            rf"\b{SYMPTOM} (?:was|were|is|are) triggered by\b",
            r"\b(?:was|were) (?:causing the|the (?:culprit|(?:root )?cause))\b",
            r"^the (?:real |actual )?(?:problem|issue|bug) is (?:the|an?)\b",
            rf"^the reason{THEN}(?:is|was) (?:that|because)\b",
            r"^it was an? (?:race|deadlock|(?:\w+ )?(?:leak|mismatch|bug|issue|problem))\b",
            r"\btraced (?:\S+ )?(?:\S+ )?(?:back )?to\b",
            r"\b(?:came|comes) down to\b",
            rf"\b{SYMPTOM} (?:came|comes?|stems?|stemmed|(?:was|were|is|are) coming) from\b",
            rf"\b{SYMPTOM} (?:was|were|is|are) (?:due to|because|down to|the result of)\b",
        ),
        unless=Phrases(
            r"\b(?:was|is) (?:now |already )?(?:fixed|resolved|closed|found|reported|introduced)\b",
            r"\bi (?:just )?(?:added|wrote|made|changed|did)\b",
            r"^it was an? \w+(?: \w+)?\W*$",
            r"\b(?:find|finding|identify|investigat\w+|look\w* for) the root cause\b",
        ),
    ),
    Cue(
        "a failure explained",
        "pattern",
        Phrases(rf"\b(?:{BREAKS}|{FAILED}|happens|occurs){THEN}{BECAUSE}\b"),
        unless=Phrases(r"\bbecause (?:i|of my)\b", r"^(?:i|my)\b"),
        min_words=3,
    ),
    Cue(
        "a symptom accounted for",
        "pattern",
        Phrases(
            r"\bwhich (?:is why|explains|caused|was causing)\b",
            r"^(?:that|this) explains \w[^:]*: ",
        ),
        needs=Phrases(
            rf"\b(?:{SYMPTOM}|{BREAKS}|{FAILED}|always|never|wrong|empty|missing|stale)\b"
        ),
        unless=Phrases(r"\b(?:i|you|my)\b"),
        min_words=4,
    ),
    Cue(
        "a discovery",
        "pattern",
        Phrases(
            r"^(?:(?:as )?it )?turn(?:s|ed) out\b",
            r"\bit turn(?:s|ed) out\b",
            r"\b(?:learned|learnt) the hard way\b",
            r"^(?:i|we) (?:learned|learnt|found out|discovered) that\b",
            r"^(?:i|we) found that (?:the|an?)\b",
            r"\bthe (?:gotcha|catch|trick|workaround|fix|solution|lesson) (?:here )?(?:is|was)\b",
            r"^(?:workaround:|watch out for|beware of|be careful with)",
            r"^(?:one |an?(?:other)? )?(?:gotcha|pitfall|caveat|footgun) (?:with|in|on)\b",
        ),
        unless=Phrases(
            r"\bout,? (?:that )?(?:i|you|they|he|she)\b",
            r"\bout (?:to be )?(?:fine|nothing|easy|great|well|ok|amazing)\b",
            r"\bfix (?:is|was) (?:now |already |to be )?(?:in|ready|done|live|\w+ed)\b",
            r"\bfix (?:is|was) (?:simple|easy|small)\b",
        ),
    ),
    Cue(
        "a failure and its condition",
        "pattern",
        Phrases(
            rf"\b{BREAKS}{THEN}(?:unless|without|whenever|if)\b",
            r"\b(?:is|are|gets?) ignored (?:unless|without|if|when)\b",
            rf"\bignores{THEN}unless\b",
            rf"^(?:without|if you){THEN}{BREAKS}\b",
            rf"\b(?:only {BREAKS}|{BREAKS} when)\b",
        ),
        # A promise about new code, or a test's own description, is no lesson.
        unless=Phrases(
            r"\b(?:now|should|i|me|make|add|see)\b",
            r"^if (?!you)",
            r"\b(?:function|method|helper) (?:throws|rejects)\b",
            r"^the new\b|\btests? that\b",
            rf"\b(?:an? \S+|an?|to) {BREAKS}",
        ),
        min_words=3,
    ),
    Cue(
        "a hidden condition",
        "pattern",
        Phrases(
            rf"\b(?:only {WORKS}|{WORKS} only) (?:if|when|with|on|after|in|from)\b",
            r"\bsilently (?:\w+s|ignore|drop|fail|skip)\b",
            r"\b(?:is|are) (?:not thread-safe|incompatible with|not compatible with)\b",
        ),
        unless=Phrases(r"\bnow\b"),
        min_words=3,
    ),
    Cue(
        "a limit",
        "pattern",
        Phrases(
            r"\bonly (?:accepts|supports|allows|honou?rs)\b",
            r"\b(?:is|are) (?:capped|rate-limited|throttled) (?:at|to)\b",
        ),
        unless=Phrases(r"\b(?:now|currently|should|so that|make|that only|function|method|i)\b"),
        user_only=True,
        min_words=4,
    ),
    Cue(
        "a precondition",
        "pattern",
        Phrases(
            rf"\b{HAVE_TO}{THEN}(?:otherwise|or else)\b",
            rf"\b{HAVE_TO}{THEN}or (?:\S+ ){{1,4}}(?:{BREAKS}|wrong)\b",
        ),
        unless=Phrases(r"\b(?:i|we) (?:have|need) to\b"),
        min_words=3,
    ),
    Cue(
        "a warning",
        "pattern",
        Phrases(r"^(?:note|bear in mind) that\b", r"^(?-i:Warning): "),
        needs=Phrases(rf"\b(?:{BREAKS}|ignores|not|doesn't|only|requires|overwrites)\b"),
        unless=Phrases(r"\b(?:i|my|now|you)\b"),
        min_words=4,
    ),
    Cue(
        "a caution",
        "pattern",
        Phrases(r"^(?:be aware|be warned|beware|be careful)(?: that|[,:]) "),
        unless=Phrases(r"\b(?:i|my|now)\b"),
        min_words=3,
    ),
    Cue(
        "an act and its harm",
        "pattern",
        Phrases(rf"^\w{{3,}}ing\b{THEN}(?:{BREAKS}|causes|triggers an?|invalidates|leads to)\b"),
        needs=Phrases(r"\b(?:\w+s|times out|blows up) \w"),
        unless=Phrases(
            r"^(?:no|some|every|any)thing\b|^(?:look|check|test|try|see|gett|fix|investigat)\w*ing\b",
            r"\b(?:now|still|again|i|me|you|why|that|which|shows|reveals|gives)\b",
            r"^taking\b",
            r"\bthe (?:\w+ )?(?:crash|leak|hang|deadlock)",
            r"\b(?:to|for|of|and|possible) (?:\w+ )?(?:crash|leak|hang|deadlock|cause|fail)",
        ),
        min_words=4,
    ),
    Cue(
        "a symptom and its cure",
        "pattern",
        Phrases(r"^(?:if|when) you (?:ever )?(?:see|get|hit|run into)\b"),
        needs=Phrases(
            rf"(?:{SYMPTOM}|Quoted).*, (?:just |you need to )?"
            + one_of(
                "raise restart clear delete remove set increase reinstall rebuild bump it_means"
            )
        ),
        min_words=3,
    ),
    Cue(
        "a repair",
        "pattern",
        Phrases(
            rf"\b(?:fixed|solved|resolved|worked around) the (?:\S+ )?{SYMPTOM} by \w+ing\b",
            rf"\b{SYMPTOM} (?:was|were|is|can be) (?:fixed|solved|resolved|avoided) by\b",
        ),
        min_words=4,
    ),
    Cue(
        "a remedy",
        "pattern",
        Phrases(
            r"\b(?:fixe[sd]|solve[sd]|resolve[sd]|cure[sd]|avoids|prevents|stops|stopped) the\b",
            r"\b(?:fixe[sd]|solve[sd]) it\b",
            r"\b(?:go(?:es)? away|went away|did the trick)\b",
            r"\bwhat (?:finally )?(?:worked|fixed it) was\b",
        ),
        needs=Phrases(
            r"^(?!no|some|every)\w{3,}ing\b", r"\baway (?:after|when|once|if)\b", "^what"
        ),
        min_words=3,
    ),
)
