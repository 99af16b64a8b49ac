"""English."""

from .grammar import Cue, Language, Phrases, Veto, one_of

# Building blocks

_WE = r"(?:we|i|team|group|committee|maintainers|everyone)(?:'ve| have| has| had)?"
_ADVERB = r"(?:(?:all|also|just|now|finally|already|ultimately|eventually|both|officially) )?"
_WE_ARE = rf"(?:we're|we are|were|i'm|i am) {_ADVERB}"
_WE_WILL = r"(?:we'll|we will|we're going to|we are going to|we're gonna)"
_DONT = r"(?:don'?t|do not)"
_CLAUSE = r"[,;:—] ?(?:(?:and|but|so) )?"
_PAUSE = r"(?:[,:!.]| [-–—]|—) ?"
_THEN = r"\b(?:[^.!?]|\.\S)*\b"  # later in the same sentence
_COLON = r"(?::| [-–—]|—) ?"

_ORDER = one_of("""
    use run write keep add put make ask check prefer avoid follow include name format pin commit
    push test update call wrap return log document reply respond answer stick store squash rebase
    sign prefix mention tag bump set create treat validate give show tell explain open leave sort
    indent be stop spell wait confirm notify work split quote label verify clean link cite handle
    review branch limit send group raise lint default start
""")
_HABIT = one_of("""
    use squash rebase deploy release ship pin store keep follow require prefer version tag name
    format lint host target support enforce track cut branch sign indent vendor publish manage run
    write review merge commit log document test allow avoid put rotate prefix cache build accept
    reject treat maintain retain bundle generate number
""")
_ADOPT = one_of("""
    use keep store adopt standardi[sz]e switch migrate pin drop stick host target deploy require
    replace put move version ship support deprecate squash enforce cap limit
    make_\\S+_(?:\\S+_)?(?:the|our) freeze treat enable disable default
""")
_ERRAND = one_of("""
    read re-?read look check double-check start_(?:by|with) begin try re-?run retry open inspect
    investigate examine explore search grep debug see wait ask take verify reproduce print dig
    go_(?:ahead|through|back|home|out|for_a) continue proceed revisit discuss talk meet think
    run_the fix call_it skip_(?:ahead|the_rest) postpone give review_the finish test_(?:it|the)
""")
_BREAKS = one_of("""
    fails? breaks? hangs? crash(?:es)? times?_out deadlocks? segfaults? flakes? leaks? rejects?
    throws? errors_out panics? (?:is|are|gets?)_flaky (?:doesn'?t|does_not|don'?t|won'?t)_work
    (?:won'?t|doesn'?t|will_not)_(?:start|build|compile|load|connect|run) stalls? refuses?
""")
_FAILED = one_of("""
    failed failing failures? broke breaking hung hanging crash(?:ed|ing) tim(?:ed|ing)_out flaky
    slow
""")
_BECAUSE = r"(?:because|due to|since the|since \S+ (?:lacks|has|is|does))"
_WORKS = r"(?:works?|pass(?:es)?|builds?)"
_HAVE_TO = r"(?:must|ha(?:ve|s) to|needs? to)"
_HOW_OFTEN = rf"(?:always |never |only |now |all |{_DONT} )?"
_EACH = one_of("""
    commits? commit_messages? prs? pull_requests? reviews? functions? endpoints? tests? files?
    answers? replies responses? messages? comments? explanations? summaries branch(?:es)? changes?
    migrations? releases? modules? code dates? timestamps? docs
""")
_FROM_NOW_ON = one_of("""
    from_now_on from_here_on(?:_out)? going_forward moving_forward in_(?:the_)?future henceforth
    as_a_(?:general_)?rule from_today(?:_on)? for_future_reference
""")

# Cues

_REQUESTS = (
    Cue(
        "always, never",
        "request",
        Phrases(
            r"^(?:please )?(?:always|never)\b",
            rf"{_CLAUSE}(?:please )?(?:always|never) {_ORDER}\b",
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
        Phrases(rf"\b{_FROM_NOW_ON}\b", r"^next time\b"),
        needs=Phrases(
            rf"(?:^|, ?|\b(?:on|out|forward|future|rule|time) ){_ORDER}\b",
            r"\byou\b",
            rf"\b(?:please|{_DONT}|always|never|must|should|no|i want)\b",
        ),
        unless=Phrases(r"\b(?:we|i'll|i will)\b"),
    ),
    Cue(
        "don't",
        "request",
        Phrases(
            rf"^(?:please )?{_DONT} \w",
            r"^(?:please )?(?:avoid|refrain from|under no circumstances|stop \w+ing)\b",
            r"\byou (?:must not|mustn'?t|should not|shouldn'?t|may not|are not allowed to)\b",
            rf"\bi {_DONT} (?:ever )?want (?:you to|any|to see)\b",
            rf"{_CLAUSE}(?:please )?{_DONT} (?:ever|use|commit|push)\b",
        ),
        unless=Phrases(
            rf"{_DONT} (?:know|think|see|have|need|get|understand|care|remember|like)\b",
            rf"{_DONT} (?:really|feel|recall|believe|agree|want(?! (?:you|any|to see)))\b",
            rf"{_DONT} forget\b(?!.*\b(?:before|after|when|whenever|every|each)\b)",
            # "Don't touch the header" is about the task in hand.
            rf"^(?:please )?{_DONT} (?:change|touch|fix|delete|remove|run|start|merge|rename) the"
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
            rf"\bi (?:like|want|expect|need) (?:my|all|every|your) (?:\w+ )?{_EACH}\b",
            r"\bi (?:hate|dislike|can'?t stand|don'?t like) (?:it )?when you\b",
            r"\bi (?:like|love) it when you\b",
            r"\bi (?:always want|never want)\b",
            rf"\bi(?:'d| would)? (?:like|want|expect){_THEN}(?:every time|always|in all)\b",
        ),
        min_words=1,
    ),
    Cue(
        "on every occasion",
        "request",
        Phrases(
            r"\b(?:whenever|every time|each time|any ?time|before you|when you|after you)\b",
            r"\b(?:when in doubt|(?:if|when) (?:you're |you are )?unsure)\b",
            r"\b(?:where|when) possible\b",
            rf"\b(?:every|each|all|any) (?:new |public |future )?{_EACH}\b",
            r"\b(?:before|when) (?:committ|push|merg|writ|add|open|delet|review|deploy|edit)ing\b",
            r"\b(?:by default|at all times|everywhere|in this (?:repo|project|codebase))\b",
        ),
        needs=Phrases(
            rf"(?:^|, )(?:please |you (?:should|{_HAVE_TO}) )?(?:{_ORDER}|remember|only)\b"
        ),
        unless=Phrases(
            r"^(?:please )?(?:run|update|check|show|review|format|test|sort|give|tell) (?:me )?"
            r"(?:all|every|each)\b",
            r"\bwhen(?:ever)? you(?:'re| are| get| have| can| finish)\b",
            r"^(?:tests?|commits?|logs?|links?) (?:is|are|fails?|pass)\b",
        ),
    ),
    Cue(
        "a standard to meet",
        "request",
        Phrases(
            r"^(?:all|every|any|new) (?:\S+ )?(?:\S+ )?\S+ (?:must|should|needs?|ha(?:s|ve) to)\b",
            r"^each (?:\S+ )?\S+ must\b",
            rf"^(?:\w+ )?{_EACH} (?:must|should|ha(?:s|ve) to|needs? to)\b",
        ),
        unless=Phrases(
            r"^(?:all )?(?:the|this|that|these|those|my)\b",
            r"\bshould (?:pass|work|be fine)\b",
            r"^all (?:i|you|we)\b",
            r"\bnow\b",
        ),
    ),
    Cue(
        "a manner of working",
        "request",
        Phrases(
            rf"^(?:please )?keep (?:your |all )?{_EACH} \w",
            r"^(?:please )?(?:reply|respond|answer|(?:talk|speak|write) to me) (?:only )?in\b",
            r"^(?:please )?write (?:all )?(?:commit messages|comments|docs|docstrings) in\b",
            r"^(?:please )?(?:ask|check with) (?:me )?(?:first )?before\b",
            r"^(?:please )?be (?:concise|brief|terse)\b",
            r"^(?:please )?(?:stick to|follow) (?:the|our) existing\b",
            r"^(?:please )?only (?:ever |use |commit |push |deploy )",
            r"^(?:please )?call me (?-i:[A-Z])",
            rf"^no (?:more )?\S+ (?:\S+ )?in (?:your )?{_EACH}\b",
        ),
        unless=Phrases(r"^no (?:errors?|changes?|issues?|problems?|failures?|bugs?)\b"),
    ),
    Cue(
        "this, not that",
        "request",
        Phrases(r"^(?:please )?use \S"),
        needs=Phrases(r", (?:not|never)\b", r"\b(?:instead of|rather than|for (?:all|every))\b"),
        unless=Phrases(r"\buse (?:an?|the)\b"),
    ),
)

_DECISIONS = (
    Cue(
        "decided",
        "decision",
        Phrases(
            rf"\b{_WE} {_ADVERB}(?:decided|agreed|settled on|opted|standardi[sz]ed on|landed on)\b",
            rf"\b{_WE} {_ADVERB}(?:chose|chosen|picked|went with|gone with|adopted|ruled out)\b",
            rf"\b{_WE} {_ADVERB}(?:ended up (?:using|going with|choosing)|voted (?:to|for))\b",
            r"^(?:decided (?:to|on|against)|settled on|going with|went with|opted (?:for|to))\b",
            r"\b(?:it|that)(?: was|'s been| has been|'s| is) (?:decided|agreed|settled|final)\b",
            r"\b(?:plan|decision|choice) is (?:final|made|settled)\b",
            r"\b(?:the|our) choice (?:is|was)\b",
            r"\bwe(?:'ve| have)? (?:committed to|selected|locked in|came down on)\b",
            r"\b(?:the|our|final) (?:decision|verdict|consensus|call) (?:is|was)\b",
            r"\bmade the (?:call|decision) to\b",
            r"\b(?:was|were|has been) chosen (?:as|for|over)\b",
        ),
        unless=Phrases(
            r"\bpicked (?:up|the wrong)\b",
            r"\bagreed with\b",
            r"\bchose (?:the wrong|badly|poorly|well)\b",
            r"\bi (?:just )?adopted\b",
        ),
        min_words=1,
    ),
    Cue(
        "going with",
        "decision",
        Phrases(
            rf"\b(?:let'?s|{_WE_WILL}) (?:just )?(?:go with|stick with|stay on|settle on)\b",
            rf"\b{_WE_ARE}(?:going with|sticking (?:with|to)|staying (?:on|with))\b",
            r"\bi'll go with\b",
            r"^\S+ it is(?:,? then| for)\b",
            rf"\blet'?s do{_THEN}(?:instead of|rather than)\b",
        ),
        min_words=1,
    ),
    Cue(
        "a change of course",
        "decision",
        Phrases(
            rf"\b{_WE_ARE}(?:switching|migrating|adopting|standardi[sz]ing|dropping|replacing)\b",
            rf"\b{_WE_ARE}(?:moving|deprecating|retiring|ditching|pinning|keeping|no longer)\b",
            r"\bwe(?:'ve| have)? (?:switched|migrated|moved|dropped|ditched|replaced|retired)\b",
            r"\bwe(?:'ve| have)? (?:no longer|stopped \w+ing)\b",
            r"\bwe (?:won'?t|will not|will no longer) (?:be )?(?:us|support|ship|maintain)\w*",
            rf"\b{_WE_ARE}not (?:going to |gonna )?(?:us|support|ship|maintain|adopt|migrat)\w*",
            rf"\b{_WE_ARE}using \S+ (?:\S+ )?(?:for|as|instead)\b",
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
        Phrases(rf"\b(?:let'?s|{_WE_WILL}) (?:just |not |only |always )?{_ADOPT}\b"),
        unless=Phrases(
            r"\bkeep (?:\w+in[g']|in touch|an eye|(?:it )?up)",
            r"\b(?:switch (?:gears|topics|back)|move (?:on|ahead|forward|to the next))\b",
            # An edit to make now, unless it names a tool, a place or a number.
            r"\b(?:move|put|replace|drop|switch|enable|disable) (?:the|an?|that) (?-i:[^A-Z\d]*$)",
        ),
        user_only=True,
    ),
    Cue(
        "a choice with its reason",
        "decision",
        Phrases(
            rf"\b(?:i|we)(?:'ve)? (?:used|kept|made|stored){_THEN}(?:instead of|rather than)\b"
        ),
        needs=Phrases(r"\b(?:because|since|so that|to avoid)\b"),
    ),
    Cue(
        "our way from now on",
        "decision",
        Phrases(rf"\b{_FROM_NOW_ON}\b"),
        needs=Phrases(r"\b(?:we|will|is|are|go|goes|lives?|runs?|uses)\b"),
        unless=Phrases(r"\bi(?:'ll| will)\b", r"\bin the future\b"),
    ),
    Cue(
        "a team's habit",
        "decision",
        Phrases(
            rf"^(?:we|our team|the team) {_HOW_OFTEN}{_HABIT}s?\b",
            rf"(?:,|\bhere|\brepo|\bproject|\bteam) we {_HOW_OFTEN}{_HABIT}\b",
            rf"^for \w+ (?:\w+ )?we {_HABIT}\b",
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

_PATTERNS = (
    Cue(
        "a cause",
        "pattern",
        Phrases(
            r"\b(?:root cause|culprit|underlying (?:cause|issue|problem))(?::| (?:was|is|of)\b)",
            r"\bthe (?:real |actual )?(?:cause|problem|issue|bug) (?:was|turned out|is that)\b",
            r"\bthe (?:cause|reason) (?:of|for) the\b",
            r"\b(?:was|were|is|are) caused by\b",
            r"\btraced (?:\S+ )?(?:\S+ )?(?:back )?to\b",
            r"\b(?:came|comes) down to\b",
            r"\b(?:crash|error|leak|failure|bug|hang)s? (?:came|comes|stems?|stemmed) from\b",
        ),
        unless=Phrases(
            r"\b(?:was|is) (?:now |already )?(?:fixed|resolved|closed|found|reported|introduced)\b",
            r"\b(?:find|finding|identify|investigat\w+|look\w* for) the root cause\b",
        ),
    ),
    Cue(
        "a failure explained",
        "pattern",
        Phrases(rf"\b(?:{_BREAKS}|{_FAILED}|happens|occurs){_THEN}{_BECAUSE}\b"),
        unless=Phrases(r"\bbecause (?:i|of my)\b", r"^(?:i|my)\b"),
        min_words=3,
    ),
    Cue(
        "a discovery",
        "pattern",
        Phrases(
            r"^(?:(?:as )?it )?turn(?:s|ed) out\b",
            r"\bit turn(?:s|ed) out\b",
            r"\b(?:learned|learnt) the hard way\b",
            r"^(?:i|we) (?:learned|learnt|found out|discovered) that\b",
            r"\bthe (?:gotcha|catch|trick|workaround|fix|solution|lesson) (?:here )?(?:is|was)\b",
            r"^(?:workaround:|watch out for|beware of|be careful with)",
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
            rf"\b{_BREAKS}{_THEN}(?:unless|without|whenever|if)\b",
            rf"^(?:without|if you){_THEN}{_BREAKS}\b",
            rf"\b(?:only {_BREAKS}|{_BREAKS} when)\b",
        ),
        # A promise about new code, or a test's own description, is no lesson.
        unless=Phrases(
            r"\b(?:now|should|i|me|make|add|see)\b",
            r"^if (?!you)",
            r"\b(?:function|method|helper) (?:throws|rejects)\b",
            rf"\b(?:an? \S+|an?|to) {_BREAKS}",
        ),
        min_words=3,
    ),
    Cue(
        "a hidden condition",
        "pattern",
        Phrases(
            rf"\b(?:only {_WORKS}|{_WORKS} only) (?:if|when|with|on|after|in|from)\b",
            r"\bsilently (?:\w+s|ignore|drop|fail|skip)\b",
            r"\b(?:is|are) (?:not thread-safe|incompatible with|not compatible with)\b",
        ),
        unless=Phrases(r"\bnow\b"),
        min_words=3,
    ),
    Cue(
        "a precondition",
        "pattern",
        Phrases(
            rf"\b{_HAVE_TO}{_THEN}(?:otherwise|or else)\b",
            rf"\b{_HAVE_TO}{_THEN}or (?:\S+ ){{1,4}}(?:{_BREAKS}|wrong)\b",
        ),
        unless=Phrases(r"\b(?:i|we) (?:have|need) to\b"),
        min_words=3,
    ),
    Cue(
        "a warning",
        "pattern",
        Phrases(r"^(?:note|be aware|bear in mind) that\b", r"^(?-i:Warning): "),
        needs=Phrases(rf"\b(?:{_BREAKS}|ignores|not|doesn't|only|requires|overwrites)\b"),
        unless=Phrases(r"\b(?:i|my|now|you)\b"),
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

# Vetoes

_VETOES = (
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
            r"\b(?:for now|right now|this time|this once|(?:for|at) the moment|temporarily)\b",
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
            rf"\b(?:decided|chose|opted|agreed) (?:not )?to (?:first |just |quickly )?{_ERRAND}\b",
            r"\b(?:use|with) (?:grep|sed|cat|find\w*|ls|the \w+ tool)\b",
            r"\bto (?:find|see|check|inspect|locate|look|reproduce|confirm)\b",
            r"\b(?:first|next)\W*$|^(?:first|next)\b",
        ),
        kinds=("decision",),
    ),
    Veto(
        "a platitude",
        Phrases(
            rf"\b(?:{_DONT}|never) (?:ever )?(?:quit|miss|be scared|let (?:\S+ ){{1,5}}you)\b",
            r"\b(?:each other|a difference|(?:is|are) (?:very |so )?(?:important|key|okay)\W*$)",
        ),
    ),
    Veto("an anecdote", Phrases(r"^(?:yesterday|last \w+),? i\b"), kinds=("decision",)),
    Veto(
        "small talk",
        Phrases(
            r"\b(?:never ?mind|give up|lunch|dinner|coffee|pizza|vacation|birthday|meeting)\b",
            rf"\b(?:{_DONT}|never) (?:worry|bother|panic|hesitate|mind|stop|be (?:afraid|shy))\b",
            r"\b(?:dreams?|kids|family|friends?|journey|life|passion|yourself|heart|trip|proud)\b",
        ),
    ),
)

# Words, and the places that they fill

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
    enabled? disabled?
""")
_CUE_PHRASE = one_of("""
    (?:go|going|went|gone|stick|sticking|stay|staying)_with (?:settled?|landed)_on going_to gonna
    standardi[sz](?:e|ed|ing)_on no_longer no_more turn(?:s|ed)_out root_cause make_sure ended_up
    don'?t_forget (?:the|our)_team (?:needs?)_to heads_up stop(?:ped)?(?=_\\w+ing) refrain
    (?:mov|migrat)(?:e|ed|ing)(?=_(?:from|to|off|away)\\b) in_favou?r_of
""")
_PLACE = one_of("keeps? keeping kept stor(?:e|es|ed|ing) puts? saved? lives? host(?:ed)? go(?:es)?")
_CHOOSE = one_of("""
    us(?:e|es|ing) (?:go|going|went|stick|sticking)_with chose chosen picked adopt(?:ed|ing)?
    (?:settled|decided|agreed|standardi[sz]\\w+)_on opted_for prefer
""")
_MOVE = r"(?:switch|mov|migrat|chang|upgrad)(?:e|ed|ing)?"
_LINK = one_of("""
    for as in on to at with when if before after instead rather over and because from not by via
    then please anymore now going
""")
_TOKEN = r"[^\s,;]+"
_PHRASE = rf"{_TOKEN}(?: (?!{_LINK}\b){_TOKEN}){{0,3}}"
# A name is capitalised, or a lone word that is no plural: "docstrings" displace nothing.
_NAME = (
    rf"(?:(?-i:[A-Z`]){_TOKEN}(?: (?-i:[A-Z\d])[^\s,;]*)*"
    r"|tabs|spaces|redis|postgres|nats|kubernetes"
    r"|(?!an? |the )[^\s,;]*[^\s,;s.](?: v?\d[\d.]*)?)"
)
_ENDS = rf"(?=\W*$|[,;]| {_LINK}\b)"
_SETTING = one_of("""
    port version timeout limit size length branch region format default database queue owner url
    host level ttl interval language runner manager framework licen[sc]e timezone prefix backend
    endpoint bucket directory path name provider broker cache day window
""")
_UNIT = one_of("""
    ms s seconds? minutes? hours? days? weeks? months? [kmg]i?b spaces char(?:acter)?s columns
    lines times retries attempts approvals? reviewers? workers replicas threads connections
    percent [ap]m
""")
_NUMBER = r"v?\d[\d.:]*"
_NOT_A_SCOPE = r"^(?:(?!\b(?:for|when|if|unless)\b).)*?"

ENGLISH = Language(
    lead_in=Phrases(
        r"(?:ok|okay|alright|all right|so|also|and|but|oh|yeah|yep|btw|fyi|anyway|actually)\b,? ",
        one_of("""
            ok okay yes no right sure well great good cool fine thanks perfect hey hi note nb
            important fyi btw by_the_way one_more_thing sounds_good for_the_record again update
            just_so_you_know to_be_clear in_the_end found_it got_it ah aha p\\.?s\\.? correction
        """)
        + r"(?:[,:!]| [-–—]|—) ?",
        r"[✅⚠️💡📌]+ ?",
    ),
    labels={
        "decision": Phrases(
            rf"^(?:(?:final|design|team|architecture) )?decision(?: made)?{_COLON}",
            r"^(?:agreed|decided|verdict|it's settled|that settles it): ?",
        ),
        "request": Phrases(
            rf"^(?:please )?(?:remember(?: this)?|keep in mind|for future reference){_PAUSE}",
            r"^(?:please )?(?:remember|keep in mind) that ",
            rf"^(?:(?:new|house|team|one) )?(?:rule(?: of thumb)?|convention|policy){_COLON}",
        ),
        "pattern": Phrases(
            rf"^(?:heads[-\s]up|watch out|beware|(?:be )?careful|caution){_COLON}",
            rf"^(?:one |an?(?:other)? )?(?:gotcha|pitfall|caveat|footgun){_COLON}",
            r"^(?:heads[-\s]up|watch out|beware|careful), ",
            rf"^(?:lessons?(?: learn(?:ed|t))?|takeaway|pro[-\s]?tip|note to self){_COLON}",
            r"^til\b:? (?:that )?",
        ),
    },
    list_titles={
        "decision": Phrases(
            r"\bdecisions(?: made| so far)?:",
            r"\bwe (?:decided|agreed)(?: on)?:",
            r"^(?:key )?decisions\b",
        ),
        "request": Phrases(
            r"\b(?:conventions|preferences|(?:ground|house|team|few|my|our|some) rules)\b",
            r"^rules\b",
            r"\bthings to (?:remember|keep in mind)\b",
            rf"\b{_FROM_NOW_ON}:",
        ),
        "pattern": Phrases(r"\b(?:gotchas|pitfalls|lessons learn(?:ed|t))\b"),
    },
    borrowed_titles=Phrases(
        r"\b(?:says?|said|wrote|reads|states|pasted?|quote|excerpt|output|log|email|translate)\b",
        r"\b(?:options|alternatives|ideas|examples?|suggestions|proposals?|recommendations)\b",
        r"\b(?:from|here's|here is) the (?:\S+ )?(?:doc\w*|readme|issue|article|wiki)\b",
        r"\b(?:next steps|to-?do|open questions|proofread|possible|potential)\b",
    ),
    imperative=Phrases(
        rf"^(?:please |to )?(?:{_ORDER}|no|only)\b(?! (?:is|are|\w+ (?:is|are))\b)",
        r"\b(?:you|must|should|i (?:like|want|hate))\b",
    ),
    cues=(*_REQUESTS, *_DECISIONS, *_PATTERNS),
    vetoes=_VETOES,
    pointer=Phrases(
        r"\bit\b(?!(?:'s| was| has been)? (?:turn|decided|agreed|settled|when|is,? then|is for))",
        r"\b(?:them|those|these)\b",
        r"\bthis\b(?! (?:repo|project|codebase|team|workspace|company|monorepo|happens because))",
        r"(?<!s )\bthat(?: \w+)?(?: again| then| instead)?\W*$",
        r"^that\b(?! happens)|\b(?:with|on|do|use) that\b|\bthe \w+ one\b",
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
    filler=Phrases(
        rf"(?<![\w./=-])(?:{_FROM_NOW_ON}|{_CUE_PHRASE}|{_STOP_WORD})(?![\w'=-]|[./]\w)"
    ),
    aside=Phrases(
        r"(?<!e\.g)(?<!i\.e)(?<!\bvs)[.!] .*",
        rf"(?:;| [-–—] |—)(?! ?(?:{_ORDER}|we|not|never|always|only|except|but|{_DONT})\b).*",
        r"^(?:after|following) (?:the|some|a|much) (?:\w+ )?(?:review|discussion|debate|call),?",
    ),
    reason=Phrases(
        r"(?<=.),? \(?(?:because|since|due to|so that|given that|otherwise|to avoid)\b.*",
        r"^(?:because|since)\b[^,]*,",
        r", (?:as|so (?:it|we|they|the)|which|it'?s?|they(?:'re)?)\b.*",
        r", the (?:\S+ ){1,3}(?:breaks|is|are|was|has|needs|can't|doesn't|\w+ too)\b.*",
    ),
    failure=Phrases(rf"\b(?:{_BREAKS}|{_FAILED}|caused?|culprit|happens)\b(?=.* \w)"),
    negation=Phrases(
        r"(?<![\w-])(?:not|no|never|cannot|dont)(?![\w-])(?! forget)",
        r"\b(?:avoid|refrain|against|disabled?)\b",
        r"n't\b(?! forget)|\bstop(?:ped)? \w+ing\b",
    ),
    condition=Phrases(r"\b(?:if|when|whenever|unless|that (?:is|are|do|has|have))[^,]*"),
    light_verb=Phrases(
        rf"\b(?:{_PLACE}|write|written)\b(?=.*\b(?:in|on|under) )",
        rf"\b(?:{_MOVE}|replac\w+|set)\b(?=.*\b(?:to|with) )",
    ),
    relations={
        "before": Phrases(rf"\bbefore ({_PHRASE})"),
        "after": Phrases(rf"\bafter ({_PHRASE})"),
        "from": Phrases(rf"\bfrom (?!now|here|today)({_PHRASE})"),
        "without": Phrases(rf"\b(?:without|unless) ({_PHRASE})"),
        "below": Phrases(rf"(?:\bbelow|\bunder|<=?) ?({_NUMBER})"),
        "above": Phrases(rf"(?:\babove|\bover|>=?) ?({_NUMBER})"),
        "or": Phrases(rf"\bor ({_TOKEN})"),
    },
    rejected=Phrases(
        rf"(?:\b(?:instead of|rather than)|, (?:not|never)(?! {_ORDER}\b)|\band not) ({_PHRASE})",
        rf"(?<!ing)(?<!ed) over (?!\d|https?\b|ssh\b|tls\b)({_PHRASE})",
        rf"\b(?P<kept>{_MOVE} (?:\S+ ){{0,3}}?)(?:from|off) ({_PHRASE})(?= to\b)",
        rf"\b(?:replac(?:e|ed|ing)|dropp(?:ed|ing)|ditch(?:ed|ing)) ({_PHRASE})"
        r"(?= (?:with|for|in favou?r of) )",
    ),
    chosen=Phrases(
        rf"\b(?:{_CHOOSE}|{_MOVE} (?:\S+ ){{0,3}}?to|in favou?r of) (?!to )({_PHRASE})",
        rf"(?:^|\b(?:we|we're|we've|let's|to) )(?:with|for) ({_PHRASE})",  # replace [X] with Y
    ),
    values=(
        # Alembic for migrations
        Phrases(rf"(?:^|\b(?:{_CHOOSE}|{_MOVE} to) )({_NAME})(?: \w+(?:ion|ing))? (?:for|as|to) "),
        Phrases(rf"^for .*\b{_CHOOSE} ({_NAME}){_ENDS}"),
        # sessions in Redis
        Phrases(rf"\b(?:{_PLACE}|cut)\b.* (?:in|on|under|from) (?!mind|sync)({_PHRASE})\W*$"),
        Phrases(rf"^\w+ in ((?-i:[A-Z]){_TOKEN})$"),
        Phrases(rf"\b(?:{_MOVE}|set|defaults?) .*\bto ({_NAME}){_ENDS}"),
        # deploy with Helm
        Phrases(
            rf"\b(?:deploy|manage|build|format|lint|install)\w* .*\b(?:with|via) ({_NAME}){_ENDS}"
        ),
        # the default branch is main
        Phrases(rf"\b{_SETTING} (?:is|will be|should be|must be) (?:now )?({_NAME}){_ENDS}"),
        # in English, on Fridays, in snake_case
        Phrases(r"\bin (english|japanese|chinese|german|french|spanish|korean|utc|local time)\b"),
        Phrases(r"\b(?:deploy|release|ship)\w* (?:\w+ )?(?:on|every) (\w+days?)\b"),
        Phrases(r"\b(tabs|spaces|(?:snake|camel|kebab|pascal)[-_ ]?case|single|double)\b"),
        # A number is a value only where it measures: in "service 2" it names.
        Phrases(
            rf"{_NOT_A_SCOPE}\b(?:is|are|be|to|at|of|below|under|above|{_SETTING}|python|node|java)"
            rf" ({_NUMBER}(?: ?{_UNIT}\b)?)",
            rf"{_NOT_A_SCOPE}\b({_NUMBER} ?{_UNIT}\b|\d+%|v?\d+\.[\d.]+)",
            rf"\b(?:for|after|every) ({_NUMBER} ?{_UNIT})\b",
        ),
    ),
    additive=Phrases(r"\b(?:also|too|as well|supports?|allows?|accepts?|adds?|includes?)\b"),
)
