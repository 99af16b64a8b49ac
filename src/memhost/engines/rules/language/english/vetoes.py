"""What makes an English sentence not worth keeping, though it has a cue."""

from ..rule_types import Phrases, Veto

_HEDGE = r"(?:maybe|perhaps|probably|possibly|apparently|i (?:think|guess|believe)|not sure)"

VETOES = (
    Veto(
        "a question",
        form=Phrases(
            r"^(?:(?:how|which|who|where|what|when)(?: \w+)? )?"
            r"(?:should|shall|can|could|would|will|do|does|did|have|is|are|was)"
            r" (?:we|i|you|it|they|there|the|this|that)\b|^why\b",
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
