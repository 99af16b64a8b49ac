"""Rules for English. The larger tables are in the modules beside this one."""

from ..rule_types import Cue, Language, Phrases, Strength, label_cues, one_of
from .comparison import COMPARISON
from .cues import CAUSES, IMPLIED_DECISIONS, PATTERNS, REQUESTS, STATED_DECISIONS, VETOES
from .drops import DROPS
from .personal import PERSONAL
from .vocabulary import COLON, FROM_NOW_ON, ORDER

_STOP_WORD = one_of("""
    a an the this that these those it its i me my we us our you your they them their there here
    i'm i've i'd i'll we're we've we'd we'll you're it's that's let'?s is are was were be been am
    being do does did has have had will would shall should must can may to of in on at for from
    with by as into onto via over under below above and or but so then than if when whenever
    unless because since before after without instead rather not no never always ever anymore
    don'?t doesn'?t didn'?t won'?t can'?t cannot isn'?t aren'?t shouldn'?t mustn'?t please just
    now also all any every each really very still finally already actually ok okay only which use
    uses used using decided? decision agreed chose choose chosen picked opted adopt(?:ed|ing)?
    prefers? preferred want avoid switch(?:ed|ing)? remember against again too both away off
    enabled? disabled? could
""")
_CUE_PHRASE = one_of("""
    (?:go|going|went|gone|stick|sticking|stay|staying)_with (?:settled?|landed)_on going_to gonna
    standardi[sz](?:e|ed|ing)_on no_longer no_more turn(?:s|ed)_out root_cause make_sure ended_up
    don'?t_forget (?:the|our)_team (?:needs?)_to heads_up stop(?:ped)?(?=_\\w+ing) refrain
    (?:mov|migrat)(?:e|ed|ing)(?=_(?:from|to|off|away)\\b) in_favou?r_of
""")
_IMPERATIVE = Phrases(
    rf"^(?:please |to )?(?:{ORDER}|no|only|do not|don't)\b(?! (?:is|are|\w+ (?:is|are))\b)",
    r"\b(?:you|must|should|i (?:like|want|hate))\b",
)

ENGLISH = Language(
    lead_in=Phrases(
        one_of("ok okay alright all_right so also and but oh yeah yep btw fyi anyway actually pls")
        + r"\b,? ",
        one_of("""
            ok okay yes no right sure well great good cool fine thanks perfect hey hi note nb
            important fyi btw by_the_way one_more_thing sounds_good for_the_record again update
            just_so_you_know to_be_clear in_the_end found_it got_it ah aha p\\.?s\\.? correction
            honestly seriously
        """)
        + r"(?:[,:!]| [-–—]|—) ?",
        r"[✅⚠️💡📌]+ ?",
    ),
    labels=label_cues(
        decision=Phrases(
            rf"^(?:(?:final|design|team|architecture) )?decision(?: made)?{COLON}",
            rf"^(?:final call|change of plans?|decision from [^:,.]{{1,40}}?){COLON}",
        ),
        rule=Phrases(
            rf"^(?:(?:new|house|team|one) )?(?:rule(?: of thumb)?|convention|policy){COLON}"
        ),
        remember=Phrases(
            r"^(?:please )?(?:remember(?: this)?|keep in mind|for future reference)"
            r"(?: that |(?:[,:!.]| [-–—]|—) ?)"
        ),
        imperative=_IMPERATIVE,
        lesson=Phrases(
            r"^(?:one |an?(?:other)? )?(?:gotcha|pitfall|lessons?(?: learn(?:ed|t))?): ?",
            r"^til\b:? (?:that )?",
        ),
        warning=Phrases(rf"^(?:heads[-\s]up|watch out|beware|careful|known issue)(?:{COLON}|, )"),
    ),
    list_titles=(
        Cue(
            "Decisions",
            "decision",
            Phrases(
                r"\bdecisions(?: made| so far)?:|^(?:key )?decisions\b",
                r"\bwe (?:decided|agreed)(?: on)?:",
            ),
            strength=Strength.STANDING,
            min_words=1,
        ),
        Cue(
            "Conventions",
            "request",
            Phrases(
                r"\b(?:conventions|preferences|(?:ground|house|team|my|our) rules)(?: \w+)?:",
                r"^(?:\w+ )?conventions\b|\bfrom now on:",
            ),
            strength=Strength.EXPLICIT,
        ),
        Cue(
            "Lessons learned",
            "pattern",
            Phrases(r"^(?:\w+ )?(?:gotchas|lessons learn(?:ed|t))\b"),
            strength=Strength.STANDING,
            user_only=False,
        ),
    ),
    borrowed_titles=Phrases(
        r"\b(?:says?|said|wrote|reads|states|pasted?|quote|excerpt|output|log|email|translate)\b",
        r"\b(?:options|alternatives|ideas|examples?|suggestions|proposals?|recommendations)\b",
        r"\b(?:from|here's|here is) the (?:\S+ )?(?:doc\w*|readme|issue|article|wiki)\b",
        r"\b(?:next steps|to-?do|open questions|proofread|possible|potential)\b",
    ),
    cues=(*STATED_DECISIONS, *REQUESTS, *IMPLIED_DECISIONS, *PATTERNS),
    causes=CAUSES,
    polite=Phrases(
        r"^(?:please )?(?:can|could|would) (?:you|we) (?:please |also |just |mind )*",
        r", (?:can|could|would) you (?:please )?",
        r"^it(?:'d| would) be (?:great|nice|good|helpful) if you (?:could )?",
        r"^i(?: need| want|'d like| would like) you to ",
    ),
    vetoes=VETOES,
    pointer=Phrases(
        r"\bit\b(?! was an? | over| a (?:habit|rule))"
        r"(?!(?:'s| was| has been)? (?:turn|decided|agreed|settled|when))"
        r"(?! is(?:,? then| for|\W*$))(?<!: it)",
        r"\b(?:them|those|these)\b",
        r"\bthis\b(?! \w+:| happens because)"
        r"(?! (?:repo|project|codebase|team|workspace|company|monorepo))",
        r"(?<!s )\bthat(?: \w+)?(?: again| then| instead)?\W*$",
        r"^that\b(?! happens| explains)|\b(?:with|on|do|use) that\b|\bthe \w+ one\b",
        r"\b(?:option|approach|plan|alternative|variant) (?:#?\d|[a-d]\b|one|two|three)",
        r"\b(?:first|second|third|last|other|same|your) (?:option|approach|one|suggestion)\b",
    ),
    vague=Phrases(
        r"\b"
        + one_of("""
            options? approach plan idea way one things? stuff former latter first second third
            anything something everything nothing else suggestion proposal yours problem issue
            bug cause fix fixed solved simple good fine sure much more forget quit
        """)
        + r"\b"
    ),
    gives_reason=Phrases(
        r"^(?:because|otherwise|reason:|the reason|rationale|that way|this way|why:)",
        r"^(?:that's|that is|this is|it's) because\b",
        r"^(?:it|this|that|they) (?:\w+ly )?"
        + one_of("avoids? keeps? breaks? makes? gives? lets? prevents? saves? causes? handles?"),
        r"^(?:it's|it is|they're|they are) (?:much |too |far )?(?:\w+er|more|less|slow|hard)\b",
    ),
    gives_fix=Phrases(
        r"^(?:the )?(?:fix|workaround|solution)\b",
        r"^(?:to (?:fix|avoid|work around)|fixed by|you (?:have|need) to)\b",
        r"^(?!let|i'll|now).*\b(?:fixe[sd]|solve[sd]|resolve[sd]|goes away|went away|instead)\b",
        r"^(?:set|pass|use|pin|clear|export)\b",
    ),
    persona=Phrases(
        r"(?m:^)(?:[\w ]{1,12}: )?(?:you are|you're|act as) (?:an? |the |now )?(?:[\w,-]+ ){0,5}"
        + one_of("""
            assistant agent programmer engineer developer expert model ai bot reviewer claude
            chatgpt codex coder worker specialist architect analyst
        """)
        + r"\b",
        r"^Caveat: The messages below",
        r"^This session is being continued from",
        r"^(?:system(?: prompt)?:|\[system\]|# \S+ instructions for)",
    ),
    template_signs=Phrases(
        r"(?m:^)(?:#+ )?(?-i:[A-Z]{4,}(?: [A-Z]+){0,5}:)(?=\s*\n)",
        r"\b(?:important (?:tips|rules)|(?:response|output) format|recommended workflow)\b",
        r"\b(?:your|every|each) (?:response|reply|output) (?:must|should)\b",
        r"\bformat your response\b",
        r"\b(?:your (?:task|job|goal) is|you will be given|you have access to|the user)\b",
        r"\b(?:exactly one|one command at a time|these instructions|system prompt|valid json)\b",
    ),
    filler=Phrases(rf"(?<![\w./=-])(?:{FROM_NOW_ON}|{_CUE_PHRASE}|{_STOP_WORD})(?![\w'=-]|[./]\w)"),
    reason=Phrases(
        r"(?<=.),? \(?(?:because|since|due to|so that|given that|otherwise|to avoid)\b.*",
        r"^(?:because|since)\b[^,]*,",
        r", (?:as|so (?:it|we|they|the)|which|it'?s?|they(?:'re)?)\b.*",
        r", the (?:\S+ ){1,3}(?:breaks|is|are|was|has|needs|can't|doesn't|\w+ too)\b.*",
    ),
    comparison=COMPARISON,
    personal=PERSONAL,
    drops=DROPS,
)
