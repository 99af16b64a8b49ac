"""What makes an English sentence not worth keeping, whatever cue it holds."""

from ..grammar import Phrases, Veto
from .vocabulary import DONT, ERRAND

VETOES = (
    Veto(
        "a question without its mark",
        Phrases(
            r"^(?:should|shall|can|could|would|will|do|does|did|have|is|are|was)"
            r" (?:we|i|you|it|they|there|the|this|that)\b",
            r"^(?:why|how|which|who|where|what(?! (?:finally )?(?:worked|fixed)))\b",
            r"\b(?:any idea|do you know|i wonder|wondering)\b",
            r"\b(?:(?:can|could|would) you|remind me|tell me (?:why|what))\b",
        ),
    ),
    Veto(
        "a supposition",
        Phrases(
            r"\b(?:suppose|supposing|imagine|assuming|hypothetically|what if|let'?s say|i wish)\b",
            r"\b(?:if|unless|until|once|before|when|had) (?:we|i)(?:'d|'ve| had| have)? "
            r"(?:decid|cho|pick|went|go with|switch|agree|settl|adopt|mov|use)",
            r"\bif (?:it )?turns out\b",
        ),
    ),
    Veto("a conditional choice", Phrases(r"^if\b", r"\bwould\b"), kinds=("decision",)),
    Veto(
        "a doubt",
        Phrases(
            r"\b(?:maybe|perhaps|probably|possibly|likely|might|could(?! not)|may (?:be|have))\b",
            r"\b(?:i think|i guess|i suspect|i believe|i bet|i doubt|not sure|i'm unsure|seems?)\b",
            r"\b(?:looks like|appears to|hopefully|unclear|unknown|whether|tbd|undecided|yet)\b",
            r"\b(?:pending|still (?:open|deciding|looking|investigating)|decided nothing)\b",
        ),
    ),
    Veto(
        "a proposal",
        Phrases(
            r"\b(?:i|we)(?:'d| would)? (?:suggest|recommend|propose)\b",
            r"\b(?:considering|leaning|thinking (?:about|of)|how about|one option|proposal)\b",
            r"\bwe (?:should|need to)\b(?! (?:always|never))",
        ),
    ),
    Veto(
        "someone else's words",
        Phrases(
            r"(?<!\bi )(?<!\bwe )\b(?:says|said|told|claims|claimed|wrote|mentioned)\b",
            r"\b(?:suggests|thinks|wants us)\b",
            r"\b(?:docs|they|people|guidelines|instructions) (?:say|recommend|claim)\b",
            r"\b(?:according to|i heard|supposedly|reads:|states that|as the saying goes)",
            r"^Quoted\W*$",
        ),
    ),
    Veto(
        "only for the moment",
        Phrases(
            r"\b(?:for now|right now|this time|this once|temporarily)\b",
            r"\b(?:for|at) (?:the|a) (?:moment|sec|second|minute|bit)\b",
            r"(?<!from )\b(?:today|tonight|tomorrow|this (?:morning|afternoon|evening|week))\b",
            r"\b(?:for|in|on) this (?:one|task|pr|change|run|step|commit|ticket|turn|case|demo)\b",
            r"\buntil i\b|\bin (?:a|\d+) (?:minutes?|hours?)\b",
        ),
        kinds=("decision", "request"),
    ),
    Veto("only for this place", Phrases(r"(?<!from )\b(?:here|there)\W*$"), kinds=("request",)),
    Veto(
        "passing news",
        Phrases(
            r"^(?:i'm|i am|i'll|i will|i've|i have|i just|let me|let's|now)\b",
            r"\b(?:is down|be down|today|tonight|tomorrow|right now|this (?:morning|afternoon))\b",
            r"^(?:please )?(?:write|add|make|create|fix|find|implement|check|explain)\b",
            r"\b(?:please|help)\W*$|\bplease (?:fix|look|check|investigate)\b",
            r"\b(?:i'll|let me|i (?:don't|do not|can't|cannot))\b",
            r"\b(?:my (?:mistake|bad|fault|typo|edit)|a typo|on my (?:end|side))\b",
        ),
        kinds=("pattern",),
    ),
    Veto(
        "the next step",
        Phrases(
            rf"\b(?:decided|chose|opted|agreed) (?:not )?to (?:first |just |quickly )?{ERRAND}\b",
            r"\b(?:use|with) (?:grep|sed|cat|find\w*|ls|the \w+ tool)\b",
            r"\bto (?:find|see|check|inspect|locate|look|reproduce|confirm)\b",
            r"\b(?:first|next)\W*$|^(?:first|next)\b",
        ),
        kinds=("decision",),
    ),
    Veto(
        "a platitude",
        Phrases(
            rf"\b(?:{DONT}|never) (?:ever )?(?:quit|miss|be scared|let (?:\S+ ){{1,5}}you)\b",
            r"\b(?:each other|a difference|(?:is|are) (?:very |so )?(?:important|key|okay)\W*$)",
        ),
    ),
    Veto("an anecdote", Phrases(r"^(?:yesterday|last \w+),? i\b"), kinds=("decision",)),
    Veto(
        "small talk",
        Phrases(
            r"\b(?:never ?mind|give up|lunch|dinner|coffee|pizza|vacation|birthday|meeting)\b",
            rf"\b(?:{DONT}|never) (?:worry|bother|panic|hesitate|mind|stop|be (?:afraid|shy))\b",
            r"\b(?:dreams?|kids|family|friends?|journey|life|passion|yourself|heart|trip|proud)\b",
        ),
    ),
)
