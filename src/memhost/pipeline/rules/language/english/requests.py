"""How people ask, in English, for something to hold from now on."""

from ..grammar import Cue, Phrases
from .vocabulary import CLAUSE, DONT, EACH, FROM_NOW_ON, HAVE_TO, ORDER, SYMPTOM, THEN

REQUESTS = (
    Cue(
        "always, never",
        "request",
        Phrases(
            r"^(?:please )?(?:always|never)\b",
            rf"{CLAUSE}(?:please )?(?:always|never) {ORDER}\b",
            r"\b(?:please|must|should|you to|sure to|sure you|remember to) (?:always|never)\b",
        ),
        unless=Phrases(
            r"^(?:always|never) (?:a|an|the|so|too|again|once|good|great|nice|happy|glad)\b",
            r"^(?:always|never) (?:here|there|up|fun|say never)\b",
            r"^(?:always|never) (?:\w\w+[^e]ed|\w{3,}ing|seen|been|had|heard|thought|knew|got)\b",
            r"^(?:always|never) (?:fails|works|happens|ends|gets|saw|did|was)\b",
            r"\bshould never (?:have|happen)\b",
        ),
        min_words=1,
    ),
    Cue(
        "from now on",
        "request",
        Phrases(rf"\b{FROM_NOW_ON}\b", r"^next time\b"),
        needs=Phrases(
            rf"(?:^|, ?|\b(?:on|out|forward|future|rule|time) ){ORDER}\b",
            r"\byou\b",
            rf"\b(?:please|{DONT}|always|never|must|should|no|i want)\b",
            r"^as a (?:general )?rule\b",
        ),
        unless=Phrases(r"\b(?:we|i'll|i will)\b"),
    ),
    Cue(
        "don't",
        "request",
        Phrases(
            rf"^(?:please )?{DONT} \w",
            r"^(?:please )?(?:avoid|refrain from|under no circumstances|(?:stop|quit) \w+ing)\b",
            r"^(?:please )?(?:steer clear of|stay away from)\b",
            r"\b(?:is|are) (?:off[- ]limits|banned|forbidden) (?:in|from|for)\b",
            r"\byou (?:must not|mustn'?t|should not|shouldn'?t|may not|are not allowed to)\b",
            rf"\bi {DONT} (?:ever )?want (?:you to|any|to see)\b",
            rf"{CLAUSE}(?:please )?{DONT} (?:ever|use|commit|push)\b",
        ),
        unless=Phrases(
            rf"{DONT} (?:know|think|see|have|need|get|understand|care|remember|like)\b",
            rf"{DONT} (?:really|feel|recall|believe|agree|want(?! (?:you|any|to see)))\b",
            rf"{DONT} be (?:fooled|surprised|alarmed)\b",
            r"^(?:please )?(?:stop|quit) (?:working|looking|watching)\b",
            rf"{DONT} forget\b(?!.*\b(?:before|after|when|whenever|every|each)\b)",
            # "Don't touch the header" is about the task in hand.
            rf"^(?:please )?{DONT} (?:change|touch|fix|delete|remove|run|start|merge|rename) the"
            r" (?!.*\b(?:without|unless|ever|directly|by hand|manually|against|on|generated)\b)",
        ),
        min_words=1,
    ),
    Cue(
        "a taste",
        "request",
        Phrases(
            r"\bi(?:'d| would)? (?:\w+ly |much |always |do )?prefer\b",
            r"\bi(?:'d| would) rather (?:you|have|see|get)\b",
            r"\bmy preference is\b",
            r"^(?:please )?prefer\b",
            rf"\bi (?:like|want|expect|need) (?:my|all|every|your) (?:\w+ )?{EACH}\b",
            r"\bi (?:hate|dislike|can'?t stand|don'?t like) (?:it )?when you\b",
            r"\bi (?:like|love) it when you\b",
            r"\bi (?:really )?(?:hate|dislike|can'?t stand|don'?t like) \w[^,;]*[,;] ?"
            r"(?:so |please )*(?:use|keep|write|prefer|avoid|stick|name|put|split)\b",
            r"\bi(?:'d| would) appreciate it if you (?:always|never|stopped)\b",
            r"\bi (?:always want|never want)\b",
            rf"\bi(?:'d| would)? (?:like|want|expect){THEN}(?:every time|always|in all)\b",
        ),
        min_words=1,
    ),
    Cue(
        "on every occasion",
        "request",
        Phrases(
            r"\b(?:whenever|every time|each time|any ?time|before you|when you|after you)\b",
            r"\b(?:when in doubt|(?:if|when) (?:you're |you are )?unsure)\b",
            r"\b(?:wherever|where|when) possible\b",
            r"\b(?:before|after|on|with|for) (?:every|each) (?:push|merge|deploy|edit|feature)\b",
            r"\b(?:in|for) all (?:\S+ )?(?:\S+ )?(?:text|output|copy|strings|scripts|services)\b",
            rf"\b(?:every|each|all|any) (?:new |public |future )?{EACH}\b",
            r"\b(?:before|when) (?:committ|push|merg|writ|add|open|delet|review|deploy|edit)ing\b",
            r"\b(?:by default|at all times|everywhere|in this (?:repo|project|codebase))\b",
        ),
        needs=Phrases(
            rf"(?:^|, )(?:please |you (?:should|{HAVE_TO}) )?(?:{ORDER}|remember|only)\b"
        ),
        unless=Phrases(
            r"^(?:please )?(?:run|update|check|show|review|format|test|sort|give|tell) (?:me )?"
            r"(?:all|every|each)\b",
            r"\bwhen(?:ever)? you(?:'re| are| get| have| can| finish)\b",
            r"\b(?:tests?|checks?) (?:still )?pass(?:es)?\W*$",
            r"^(?:tests?|commits?|logs?|links?) (?:is|are|fails?|pass)\b",
        ),
    ),
    Cue(
        "a standard to meet",
        "request",
        Phrases(
            r"^(?:all|every|any|new) (?:\S+ )?(?:\S+ )?\S+ (?:must|should|needs?|ha(?:s|ve) to)\b",
            r"^each (?:\S+ )?\S+ must\b",
            rf"^(?:\w+ )?{EACH} (?:must|should|ha(?:s|ve) to|needs? to)\b",
            r"^(?:please )?(?:make sure|ensure) (?:that )?(?:every|each|all new|any new)\b",
            r"^you (?:should|must|need to) (?:ask|ask me|check with me) (?:first )?before\b",
            r"^(?:\w+ )?\w+s never (?:go|belong) in",
            r"^(?:please )?make it a (?:habit|rule|point) to\b",
        ),
        unless=Phrases(
            r"^(?:all )?(?:the|this|that|these|those|my)\b",
            r"\bshould (?:pass|work|be fine)\b",
            r"\b(?:pass(?:es)?|works?|compiles?|builds?|green)\W*$",
            r"^all (?:i|you|we)\b",
            r"\bnow\b",
        ),
    ),
    Cue(
        "a manner of working",
        "request",
        Phrases(
            rf"^(?:please )?keep (?:your |all )?{EACH} \w",
            r"^(?:please )?(?:reply|respond|answer|(?:talk|speak|write) to me) (?:only )?in\b",
            r"^(?:please )?write (?:all )?(?:commit messages|comments|docs|docstrings) in\b",
            r"^(?:please )?(?:ask|check with) (?:me )?(?:first )?before\b",
            r"^(?:please )?be (?:concise|brief|terse)\b",
            r"^(?:please )?(?:stick to|follow) (?:the|our) existing\b",
            r"^(?:please )?only (?:ever |use |commit |push |deploy )",
            r"^(?:please )?call me (?-i:[A-Z])",
            rf"^no (?:more )?\S+ (?:\S+ )?in (?:your |the )?(?:\w+ )?{EACH}\b",
        ),
        unless=Phrases(rf"^no (?:more |new )?(?:{SYMPTOM}|changes?|issues?|problems?|luck)\b"),
    ),
    Cue(
        "this, not that",
        "request",
        Phrases(r"^(?:please )?use \S"),
        needs=Phrases(r", (?:not|never)\b", r"\b(?:instead of|rather than|for (?:all|every))\b"),
        unless=Phrases(r"\buse (?:an?|the)\b"),
    ),
)
