"""How people say, in English, that a choice is made."""

from ..grammar import Cue, Phrases, one_of
from .vocabulary import ADOPT, ADVERB, FROM_NOW_ON, HABIT, HOW_OFTEN, THEN, WE, WE_ARE, WE_WILL

DECISIONS = (
    Cue(
        "decided",
        "decision",
        Phrases(
            rf"\b{WE} {ADVERB}(?:decided|agreed|settled on|opted|standardi[sz]ed on|landed on)\b",
            rf"\b{WE} {ADVERB}(?:chose|chosen|picked|went with|gone with|adopted|ruled out)\b",
            rf"\b{WE} {ADVERB}(?:gone|went) for \S",
            r"\bapproved the (?:move|switch|migration) (?:to|from)\b",
            rf"\b{WE} {ADVERB}ended up (?:using|going with|choosing|picking|adopting)\b",
            rf"\b{WE} {ADVERB}voted (?:to|for)\b",
            r"^(?:decided (?:to|on|against)|settled on|going with|went with|opted (?:for|to))\b",
            r"\b(?:it|that)(?: was|'s been| has been|'s| is) (?:decided|agreed|settled|final)\b",
            r"\b(?:plan|decision|choice) is (?:final|made|settled)\b",
            r"\b(?:the|our) choice (?:is|was)\b",
            r"\bwe(?:'ve| have)? (?:committed to|selected|locked in|came down on)\b",
            r"\b(?:the|our|final) (?:decision|verdict|consensus|call) (?:is|was)\b",
            r"\bmade the (?:call|decision) to\b",
            r"\b(?:made up (?:my|our) minds?|signed off on)\b",
            r"\b(?:was|were|has been) chosen (?:as|for|over)\b",
        ),
        unless=Phrases(
            r"\bpicked (?:up|the wrong)\b",
            r"\bagreed with\b",
            r"\b(?:gone|went) for an? (?:walk|run|swim|drink|ride|drive|hike|jog)\b",
            r"\bchose (?:the wrong|badly|poorly|well)\b",
            r"\bi (?:just )?adopted\b",
        ),
        min_words=1,
    ),
    Cue(
        "going with",
        "decision",
        Phrases(
            rf"\b(?:let'?s|{WE_WILL}) (?:just )?(?:go with|stick with|stay on|settle on)\b",
            rf"\b{WE_ARE}(?:going with|sticking (?:with|to)|staying (?:on|with))\b",
            r"\bi(?:'ll|'m going to) (?:go|stick) with\b",
            r"\b(?:is|are) (?:the way we're going|what we're going with|our pick|the winner)\b",
            r"^\S+ (?:\S+ )?it is(?:,? then\b| for\b|[.!])",
            rf"\b{WE_ARE}going (?:ahead with|forward with|back to|for) \S",
            rf"\blet'?s do{THEN}(?:instead of|rather than)\b",
        ),
        unless=Phrases(
            r"^(?:there|here|so|yes|maybe|and|but|whatever) it is\b",
            r"\b(?:as|what|how|where|think|know) it is\b",
            r"^(?-i:[a-z]\w* \w+|That|This|Now|Sure|Indeed|Then|Of course) it is\b",
            r"\bgoing (?:for an?|back to (?:the|my|work|bed|sleep)|ahead with (?:the|my))\b",
        ),
        min_words=1,
    ),
    Cue(
        "a change of course",
        "decision",
        Phrases(
            rf"\b{WE_ARE}(?:switching|migrating|adopting|standardi[sz]ing|dropping|replacing)\b",
            rf"\b{WE_ARE}(?:moving|deprecating|retiring|ditching|pinning|keeping|no longer)\b",
            rf"\b{WE_ARE}(?:consolidating on|sunsetting|phasing out|getting rid of)\b",
            rf"\b{WE_WILL} be (?:using|switching|migrating|adopting|dropping|storing)\b",
            r"\bwe(?:'ve| have)? (?:switched|migrated|moved|dropped|ditched|replaced|retired)\b",
            r"\bwe(?:'ve| have)? (?:no longer|stopped \w+ing)\b",
            r"\bwe (?:won'?t|will not|will no longer) (?:be )?(?:us|support|ship|maintain)\w*",
            rf"\b{WE_ARE}not (?:going to |gonna )?(?:us|support|ship|maintain|adopt|migrat)\w*",
            rf"\b{WE_ARE}using \S+ (?:\S+ )?(?:for|as|instead)\b",
            r"^(?:switching|moving|migrating) (?:from \S+ )?to \S+ for\b",
        ),
        unless=Phrases(
            r"\bmov(?:ing|ed) (?:on|forward|ahead|fast|slowly)\b",
            r"\b(?:mov|switch)(?:ing|ed) (?:back |to )?(?:the|an?|my) (?-i:[^A-Z]*$)",
            r"\bno longer (?:see|get|have|need to)\b",
            r"\b(?:dropping|dropped) (?:\S+ )?(?:packets|requests|messages|connections|the ball)\b",
            r"\bkeeping an eye\b",
        ),
        min_words=1,
    ),
    Cue(
        "let's adopt",
        "decision",
        Phrases(
            rf"\b(?:let'?s|{WE_WILL}) (?:just |not |only |always )?{ADOPT}\b",
            rf"\b(?:the|our) plan is to {ADOPT}\b",
        ),
        unless=Phrases(
            r"\bkeep (?:\w+in[g']|in touch|an eye|(?:it )?up)",
            r"\bswitch (?:gears|topics|back|to the (?:other|next))\b",
            r"\bmove (?:on|ahead|forward|to the next)\b",
            # An edit to make now, unless it names a tool, a place or a number.
            r"\b(?:move|put|replace|drop|switch|enable|disable) (?:the|an?|that) (?-i:[^A-Z\d]*$)",
        ),
        user_only=True,
    ),
    Cue(
        "an agreement recalled",
        "decision",
        Phrases(r"\bas (?:we )?(?:agreed|decided)\b"),
        needs=Phrases(rf"\b{WE_WILL} {ADOPT}\b"),
    ),
    Cue(
        "a choice with its reason",
        "decision",
        Phrases(rf"\b(?:i|we)(?:'ve)? (?:used|kept|made|stored){THEN}(?:instead of|rather than)\b"),
        needs=Phrases(r"\b(?:because|since|so that|to avoid)\b"),
    ),
    Cue(
        "our way from now on",
        "decision",
        Phrases(rf"\b{FROM_NOW_ON}\b"),
        needs=Phrases(r"\b(?:we|will|is|are|go|goes|lives?|runs?|uses)\b"),
        unless=Phrases(r"\bi(?:'ll| will)\b", r"\bin the future\b"),
    ),
    Cue(
        "a team's habit",
        "decision",
        Phrases(
            rf"^(?:we|our team|the team) {HOW_OFTEN}{HABIT}s?\b",
            rf"(?:,|\bhere|\brepo|\bproject|\bteam) we {HOW_OFTEN}{HABIT}\b",
            rf"^for \w+ (?:\w+ )?we {HABIT}\b",
            r"^(?:this|our|the) (?:repo|project|codebase|team) (?:uses|follows|targets|requires)\b",
            r"\b(?:our|the|team) (?:convention|policy|standard|rule) (?:here )?is\b",
        ),
        unless=Phrases(
            r"\bwe keep (?:on )?\w+ing\b",
            r"\brun (?:into|out)\b",
            r"\b(?:and|but) (?:we |it |then )?(?:gets?|see|nothing|fails?)\b",
            r"^(?:when|if)\b",
        ),
        user_only=True,
    ),
    Cue(
        "how things are done",
        "decision",
        Phrases(
            r"^(?:\w+ )?\w+s are (?:always |only |never )?"
            + one_of("cut kept stored deployed versioned tagged squashed managed published signed")
            + r" (?:from|in|on|with|by|to|as|via|through)\b",
            r"^(?:\w+ )?\w+s (?:always )?(?:live|belong|go) (?:in|under)\b",
        ),
        unless=Phrases(r"^(?:the|these|those|some|my)\b", r"\b(?:but|wrong|instead)\b"),
        user_only=True,
    ),
)
