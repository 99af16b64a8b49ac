"""English cues for decisions, requests and lessons, and the vetoes that override them."""

from ..rule_types import Cue, Phrases, Strength, Veto, one_of
from .vocabulary import (
    ADVERB,
    BREAKS,
    CLAUSE,
    DONT,
    FAILED,
    LANGUAGE,
    ORDER,
    REPLIES,
    THEN,
    WE,
    WE_ARE,
    WE_WILL,
)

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
            rf"^(?:please )?keep (?:your |all )?{REPLIES} (?:concise|terse|simple|to the point)\b",
            rf"^i (?:like|want|need) (?:short|brief|concise|detailed)(?:er)? {REPLIES}\b",
            rf"^(?:please )?speak (?:in )?{LANGUAGE} (?:to|with) me\b",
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

_HEDGE = r"(?:maybe|perhaps|probably|possibly|apparently|i (?:think|guess|believe)|not sure)"

VETOES = (
    Veto(
        "a question",
        form=Phrases(
            r"^(?:(?:how|which|who|where|what|when)(?: \w+)? )?"
            r"(?:should|shall|can|could|would|will|do|does|did|have|is|are|was)"
            r" (?:we|i|you|it|they|there|the|this|that)\b|^why\b"
        ),
        frame=Phrases(r"\b(?:any idea|do you know|wonder(?:ing)?|(?:can|could) you|remind me)\b"),
    ),
    Veto(
        "a supposition",
        frame=Phrases(
            r"\b(?:suppose|supposing|imagine|assuming|hypothetically|what if|let'?s say|i wish)\b",
            r"\b(?:if|unless|until|once|before|when|had) (?:we|i)(?:'d|'ve| had| have)? "
            r"(?:decid|cho|pick|went|go with|switch|agree|settl|adopt)",
        ),
    ),
    Veto("a supposition", frame=Phrases(r"^if\b|\bwould\b"), kinds=("decision",)),
    Veto(
        "a doubt",
        form=Phrases(
            rf"(?:[,(]|\bbut(?: i'm)?|\b(?:decided|agreed) to) ?{_HEDGE}\b",
            r"^(?:tbd|pending|undecided|unknown|not yet|none(?: yet)?)\W*$",
        ),
        frame=Phrases(
            rf"\b(?:{_HEDGE}|might|may (?:be|have)|i (?:suspect|doubt|thought)|seems?|looks like)\b"
        ),
        topic=Phrases(r"\b(?:likely|could(?! not)|appears to|whether|yet)\b"),
    ),
    Veto(
        "a proposal",
        frame=Phrases(
            r"\b(?:i|we)(?:'d| would)? (?:suggest|recommend|propose)\b",
            r"\b(?:considering|leaning|how about|we (?:should|need to)(?! always| never))\b",
        ),
    ),
    Veto(
        "someone else's words",
        form=Phrases(r", (?:according to \w+|(?!i |we )\w+ (?:says|said))\W*$", r"^Quoted\W*$"),
        frame=Phrases(
            r"(?<!\bi )(?<!\bwe )\b(?:says?|said|told|wrote|mentioned|suggests|thinks|claimed)\b",
            r"^(?!for |on |in |about |with ).*\b(?:claims|states) (?:that|we)\b",
            r"\b(?:according to|i heard|supposedly)\b",
        ),
    ),
    Veto(
        "only for the moment",
        form=Phrases(
            r"\b(?:for now|right now|this time|this once|for (?:the|a) (?:moment|minute|bit))\b",
            r"\b(?:for|in|on) this (?:one|task|pr|change|run|step|commit|ticket|turn|case|demo)\b",
            r"\b(?:to temporarily|until i|(?:change|touch|modify) anything else)\b",
            r"(?<!from)(?<!for)(?<!to)(?<!due) (?:temporarily|tonight|tomorrow)\W*$",
        ),
        topic=Phrases(r"\b(?:today|tomorrow|this week)\b(?!')"),
        kinds=("decision", "request"),
    ),
    Veto(
        "passing news",
        form=Phrases(r"^(?:i'm|i am|i'll|i will|i just|let me|let's|now)\b"),
        topic=Phrases(
            r"\b(?:is down|be down|today|tonight|tomorrow|right now|this (?:morning|afternoon))\b",
            r"\b(?:please|i'll|let me|i (?:don't|do not|can't|cannot)|my (?:mistake|bad)|a typo)\b",
        ),
        kinds=("pattern",),
    ),
    Veto(
        "small talk",
        form=Phrases(
            r"\bnever ?(?:mind|say never|give up(?: on\b|\W*$)|(?:stop \w+ing|quit)\W*$)",
            r"\b(?:your (?:dreams?|heart|passion)|(?:in|to|of|be) yourself)\W*$",
        ),
        topic=Phrases(r"\b(?:lunch|dinner|coffee|pizza|vacation|kids|family|friends?|life|trip)\b"),
        kinds=("decision", "request"),
    ),
)
