"""English cues for what users say of themselves, and for how they want to be answered.

"I'm" and "I have" mostly open passing states, so each cue names the words that may follow.
"""

from ..rule_types import Cue, PersonalRules, Phrases, one_of
from .vocabulary import DONT, LANGUAGE, ORDER, REPLIES

_ALSO = r"(?:(?:also|actually|now|still|just|recently|currently|really|absolutely|mostly) )?"
_I = rf"\bi {_ALSO}"
_I_AM = rf"\b(?:i'?m|i am) {_ALSO}"
_I_HAVE = rf"\bi(?: {_ALSO}have(?: got)?|'ve got) "
_IS_OR_WAS = rf"(?:{_I_AM}(?:not |no longer )?|\bi(?:'ve| have) (?:always )?been )"
_DEGREE = r"(?:(?:\w+ly|very|quite|pretty|super|so|a bit) )?"
_NAME = r"(?-i:[A-Z])"
_COUNT = r"(?:an?|one|two|three|four|five|six|\d)"
# After these, an adjective or a job is the clause's last word, and describes no following noun.
_LINK = one_of("""
    and but or so at in on for with from by since who now too anymore myself here based living
    working as though
""")
_GOES_ON = rf" (?!{_LINK}\b)\w"

_DIET = one_of("""
    vegetarian vegan veggie pesc[ae]tarian flexitarian teetotal(?:l?er)? co?eliac kosher halal
    (?:gluten|dairy|lactose)[-\\s](?:free|intolerant) plant-based
""")
_FOOD = one_of("""
    meat pork beef lamb chicken fish seafood shellfish sushi dairy milk cheese eggs gluten wheat
    (?:pea)?nuts soy sugar carbs mushrooms olives onions garlic cilantro coriander tomatoes
    broccoli chocolate ice_cream desserts pizza pasta curry alcohol wine beer coffee tea caffeine
    food cuisine
""")
_PASTIME = one_of("""
    hiking camping cooking baking gardening reading painting dancing singing swimming cycling
    surfing skiing climbing fishing knitting travell?ing yoga pottery photography poetry jazz
    music movies novels sci-fi video_games board_games animals dogs cats horses
""")
_GAME = one_of("""
    piano guitar bass violin cello drums flute clarinet saxophone trumpet ukulele football soccer
    basketball baseball volleyball tennis badminton golf hockey rugby cricket chess
""")
_TRAIT = one_of("""
    (?:red[-/\\s]green_)?colou?r[-\\s]?blind (?:legally|totally|partially)_blind deaf
    hard_of_hearing (?:visually|hearing)[-\\s]impaired dyslexic autistic diabetic asthmatic
    epileptic (?:left|right)-?\\s?handed pregnant married divorced widowed retired self-employed
    muslim jewish christian catholic hindu buddhist sikh non-?binary transgender
    american british canadian australian irish scottish indian brazilian mexican swiss
""")
_CONDITION = one_of("""
    adhd autism dyslexia diabetes asthma epilepsy arthritis ibs crohn's co?eliac_disease tinnitus
    high_(?:blood_pressure|cholesterol) low_vision colou?r[-\\s]?blindness migraines
    allerg(?:y|ies) intolerance
""")
_JOB = one_of("""
    developer dev engineer programmer coder designer architect analyst scientist researcher
    manager consultant freelancer contractor founder ceo cto sysadmin student teacher professor
    lecturer nurse doctor physician surgeon dentist pharmacist therapist vet paramedic lawyer
    accountant journalist writer translator photographer artist musician chef baker farmer pilot
    electrician plumber carpenter mechanic driver librarian firefighter social_worker beginner
    mom mum mother dad father parent grandmother grandfather widow(?:er)?
""")
_KIN = one_of("""
    kids? child(?:ren)? sons? daughters? twins baby toddler wife husband partner brothers?
    sisters? grand(?:kids|children) dogs? cats? pupp(?:y|ies) kittens? pets?
""")
_SYSTEM = one_of("mac(?:os|book)? (?-i:Windows)(?:_1[01])? linux ubuntu debian fedora nixos")
_SOFTWARE = one_of("""
    mac linux windows ubuntu debian fedora arch (?:neo)?vim emacs zed cursor claude codex gemini
    chrome firefox safari android azure vercel netlify cloudflare supabase firebase notion slack
    settings home main master production staging step phase plan premium pro free
""")
_POINTS = r"(?:this|that|these|those|it|them|your?|here|there|what|how|when)\b"
_NOT_A_NAME = one_of("""
    back later now soon asap today tomorrow tonight again first instead maybe please sometime
    anytime on at in if when a an the that this not no so just too also still out up crazy lazy
    dumb stupid silly picky naive nuts mad weird old\\S* wrong right missing sorry fine good ok
    okay new here ready done sure back glad happy curious unable stuck lost busy
    \\w+day \\w{3,}(?:ing|ed|oid|ic)
    (?:direct|urgent|immediate|quick|incorrect)ly
""")
_CALL_ME = r"(?:call me|address me as|refer to me as)"


def _fact(name: str, *says: str, unless: tuple[str, ...] = ()) -> Cue:
    return Cue(name, "knowledge", Phrases(*says), unless=Phrases(*unless))


_CUES = (
    _fact(
        "a diet",
        rf"{_IS_OR_WAS}(?:an? )?(?:strict(?:ly)? )?{_DIET}\b",
        rf"\bi(?:'ve| have)? {_ALSO}(?:went|gone|became|become|keep|eat|only eat) (?:a )?{_DIET}\b",
        rf"(?:{_I_AM}on|{_I}follow) an? (?:\S+ ){{1,2}}diet\b",
        rf"{_I}(?:{DONT}|can'?t|cannot|never|no longer) (?:eat|drink) \w",
        rf"{_I}{DONT} (?:drink|smoke)\b",
        unless=(rf"\b(?:eat|drink) (?:{_POINTS}|the\b|my\b|all\b|much\b|enough\b|anything\W*$)",),
    ),
    _fact(
        "an allergy or a condition",
        rf"{_IS_OR_WAS}{_DEGREE}(?:allergic|intolerant) to \w",
        rf"(?:{_I_HAVE}|{_I}suffer from |\bi was diagnosed with )(?:\S+ ){{0,3}}{_CONDITION}\b",
        rf"{_I}(?:use|rely on) an? (?:wheelchair|screen ?reader|hearing aid)\b",
        rf"{_I_AM}(?:an? (?:wheelchair|screen ?reader) user|in a wheelchair|blind and use)\b",
        unless=(
            rf"\bto {_POINTS}",
            rf"{_CONDITION}{_GOES_ON}(?<! t)",
            rf"\b(?:about|for|on|the|added|\w+ed) (?:\S+ )?{_CONDITION}",
        ),
    ),
    _fact(
        "a trait",
        rf"{_IS_OR_WAS}(?:an? )?{_DEGREE}(?:type [12] )?{_TRAIT}\b",
        rf"{_I_AM}{LANGUAGE}\b",
        rf"{_I_AM}\d\d years old\b|\bmy (?:birthday|date of birth) is (?:on |in )?(?:\d|{_NAME})",
        r"\bmy (?:pronouns are|time ?zone is|(?:shoe|dress|shirt) size is) \w",
        rf"{_I}wear (?:a )?size \w|{_I_AM}in the \S+ time ?zone\b",
        unless=(
            rf"(?:{_TRAIT}|{LANGUAGE}){_GOES_ON}",
            r"\b(?:is|are) (?:not|wrong|\w{3,}(?:ing|ed)|set|off)\b",
        ),
    ),
    _fact(
        "a home",
        rf"(?:{_I}(?:live|reside)|{_I_AM}(?:living|based|located)) (?:in|near|outside) \w",
        rf"\bi(?:'ve| have) (?:lived|been living) in {_NAME}",
        rf"(?:{_I_AM}(?:originally )?from|{_I}come from|\bi grew up in) (?:the )?{_NAME}",
        r"\bi was born (?:and raised )?(?:in|on) \w|\bmy home ?town is \w",
        unless=(
            rf"\b(?:in|near) (?:{_POINTS}|(?:fear|hope|constant|my|vim|emacs|tmux)\b)",
            r"\b(?:in|near) (?:the|an?) (?-i:[a-z])(?!.*\b(?:flat|apartment|house|town|city)\b)",
        ),
    ),
    _fact(
        "a move",
        rf"\bi(?:'ve| have)? {_ALSO}(?:moved|relocated) (?:house |back )?(?:from (?:\S+ ){{1,2}})?"
        rf"to (?:the )?{_NAME}",
        # A place is a few plain capitalised words, and only a time or a reason follows it.
        unless=(
            r"\bto (?!(?:the )?(?-i:(?:[A-Z][^\sA-Z\d.,_/]+|U[KS]A?)(?:,? [A-Z][^\sA-Z\d.]+){0,2})"
            r"(?:\W*$| (?:last|in|this|recently|yesterday|from|for work|with my|.* ago)\b))",
            rf"\b(?:from|to) (?:the )?{_SOFTWARE}\b",
        ),
    ),
    _fact(
        "a name",
        r"\bmy (?:first |last |full )?name(?: is|'s) \w",
        rf"{_I}go by {_NAME}",
        unless=(rf"(?: is|'s) (?:{_NOT_A_NAME}|spelt)\b", r"(?: is|'s)(?: (?-i:[a-z])\S*){3}"),
    ),
    Cue(
        "a name",
        "knowledge",
        Phrases(r"\b(?-i:I'm|I am) (?-i:[A-Z][a-z])"),
        needs=Phrases(r"^(?:i'm|i am)(?-i:(?: [A-Z][^\sA-Z\d]+){1,2})(?:\W*$| from )"),
        unless=Phrases(rf"^(?:i'm|i am) {_NOT_A_NAME}\b"),
    ),
    _fact(
        "an occupation",
        rf"{_IS_OR_WAS}an? (?:[\w/+#.-]+ ){{0,4}}{_JOB}\b",
        rf"{_I}work (?:as an? \w|(?:at|for) {_NAME}|(?:night shifts|nights|remotely|part.time)\b)",
        rf"{_I_AM}{_DEGREE}new to {_NAME}",
        unless=(
            rf"\b{_JOB}\b(?!.*\b{_JOB}\b){_GOES_ON}(?<! o)",
            r"^\S+(?: \S+){0,2} an? (?:bit|little|lot|fan|bad|terrible|lazy)\b",
        ),
    ),
    _fact(
        "a family",
        rf"{_I_HAVE}{_COUNT} (?:(?:young|little|small|teenage|older|younger|\S+-old) )?{_KIN}\b",
        rf"\bmy {_KIN}(?:'s name is \w| (?:is|are) (?:{_DIET}\b|{_DEGREE}allergic to \w))",
        # In code, a child belongs to a tree.
        unless=(rf"{_KIN}(?<!name) (?!(?:{_LINK}|named|called|aged|name|is|are)\b)\w", r"child\b"),
    ),
    _fact(
        "a language",
        rf"{_I}(?:only |{DONT} |can'?t )?speak (?:only |fluent |some |much )?{LANGUAGE}\b",
        rf"\bmy (?:native language|first language|mother tongue) is {LANGUAGE}\b",
        rf"\b{LANGUAGE} (?:is|is not|isn'?t) my (?:native|first|second) language\b",
        rf"{_I_AM}(?:not )?a native (?:{LANGUAGE} )?speaker\b",
    ),
    _fact(
        "a taste",
        rf"{_I}(?:love|like|enjoy|prefer|hate|dislike|{DONT} like|can'?t stand) "
        rf"(?:\w+ )?(?:{_FOOD}|{_PASTIME}|(?:window|aisle) seats?)\b",
        rf"{_I}play (?:the )?{_GAME}\b",
        rf"{_I_AM}(?:passionate about|a (?:big|huge) fan of) \w",
        r"\bmy favou?rite (?:\w+ ){1,2}(?:is|are) \w|\bmy hobb(?:y is|ies are) \w",
        unless=(
            rf"\b(?:love|like|enjoy|prefer|hate|dislike|stand|about|of) (?:{_POINTS}|the\b)",
            rf"\b(?:is|are) {_POINTS}|\bfavou?rite (?:part|thing|one|option|so)\b",
            rf"^(?:\S+ ){{2,4}}(?:{_FOOD}|{_PASTIME})(?! (?:{_FOOD}|over|to)\b){_GOES_ON}",
        ),
    ),
    _fact(
        "a computer",
        rf"(?:{_I_AM}on|{_I}(?:use|work on)) (?:an? )?{_SYSTEM}\b",
        rf"{_I}use (?:(?:neo)?vim|emacs)\b|\bmy (?:editor|shell) is (?:\w*vim|emacs|zsh|fish)\b",
        unless=(rf"{_SYSTEM}(?! \d){_GOES_ON}", r"\bnow\b"),
    ),
    Cue(
        "a form of address",
        "request",
        Phrases(
            rf"\b(?:(?:please|just|always|you can|you may|{DONT}|never) )*{_CALL_ME} \w",
            r"\bi(?:'d| would)? (?:prefer|like|want) to be (?:called|addressed as) \w",
            r"\bi prefer to be (?:contacted|reached) (?:by|via) \w",
        ),
        unless=Phrases(
            rf"\b(?:me|called) (?:{_NOT_A_NAME}|\d+|before|after|about|from|with|via|once)\b",
            r"\bme(?: (?!please|from|now|on|instead|not)(?-i:[a-z])\S*){2}",
        ),
    ),
)

_GREETING = r"(?:hi|hello|hey)(?: there)?"
_BRIEF = r"(?:concise|brief|terse|succinct|blunt|direct|formal|informal|casual|verbose)"
_REPLY = rf"(?:{REPLIES}|answer|reply)"
_ORDERS = (
    r"(?:^|[,;:] |\b"
    + one_of("please always never only just you you_to should must on forward future don'?t not")
    + " )"
)
_STARTS_A_CLAUSE = one_of("""
    i i'm im i've i'd i'll my we you your it it's that's this there what what's where when why how
    which who can could would will do does did don't is are any please just need want have am
    recommend suggest find help get let's never always now not_sure
""")

PERSONAL = PersonalRules(
    cues=_CUES,
    signs=Phrases(*(pattern for cue in _CUES for pattern in cue.says.patterns)),
    clause_start=Phrases(
        r"(?:^|[,;!(—–]| -|\.\.\.) ?$",
        rf"\b(?:and|but|so|because|since|as|cause|{_GREETING}|btw|fyi|also|well|by the way) $",
        r"\b(?:note|remember|you know|should (?:know|mention)|forgot to (?:say|mention))"
        r"(?: that)? $",
    ),
    clause_end=Phrases(
        r"[;()—–]| - |\.\.\.|: ",
        r",? (?:so|because|'?cause|which|by the way|btw|fyi|thanks|though\W*$|if)\b",
        rf"(?:,|,? (?:and|but)) (?!(?<=but )(?:i (?:\w+ )?eat|i'm moving))"
        rf"(?:{_STARTS_A_CLAUSE}|{ORDER})\b(?!-)",
        r",? (?:and|but) the (?:\w+ ){1,2}(?:is|are|was|has|runs|needs|looks|\w+n't)\b",
        r" (?:what|where|can you|could you|please|do you)\b",
        r",(?! (?:and|or|but|not)\b)(?=(?: (?!and |or )[^\s,]+){4})",
    ),
    unasserted=Phrases(
        r"\b(?:if|unless|when|whether|assum\w+|suppos\w+|says?|said|saying|wrote|told|thinks?"
        r"|thought|claims?|e\.g|such as|like|wish|maybe|not true|types?|enters?|asks?)\b",
    ),
    passing=Phrases(
        r"\b(?:today|tonight|tomorrow|for now|right now|at the moment|temporarily|until|kidding)\b",
        r"(?<!moved )\b(?:this|for (?:the|a)) (?:week(?:end)?|month|time|day|while|test|demo)\b",
        r"\b(?:i think|i guess|maybe|probably|jk|in (?:this|the) (?:game|story|scenario))\b",
    ),
    staged=Phrases(
        r"\b(?:pretend|imagine|suppose|role-?\s?play\w*|in character|let'?s (?:say|play)|act as"
        r"|persona|translate|proofread|re(?:write|phrase)|forwarded|wrote|writes|kidding)\b",
        r"\b(?:write|draft|fix|check|improve|summari[sz]e|here(?:'s| is)) (?:\w+ ){0,3}"
        r"(?:bio|letter|story|poem|essay|grammar|sentence|dialogue|transcript)\b",
        r"\b(?:this|the following) (?:e-?mail|text|message|review|post)\b",
        r"\b(?:sample|example|test) (?:input|message|data|sentence|utterance|prompt|user)s?\b",
    ),
    own_titles=Phrases(r"\babout (?:me|myself)\b|^\W*(?:background|context|fyi|note)\W*$"),
    manner=Phrases(
        rf"{_ORDERS}(?:reply|respond|answer)(?: to)?(?: me| my \w+)? (?:in|with|using|\w+ly)\b",
        rf"{_ORDERS}(?:(?:talk|speak|write) (?:to|with)|answer|address|greet|call) me\b",
        rf"{_ORDERS}(?:speak|talk)(?: in)? {LANGUAGE}",
        rf"^(?:please |always |from now on,? )*be (?:\w+ )?{_BRIEF}(?:\W*$|,| (?:and|with me)\b)",
        rf"{_ORDERS}explain (?:\w+ ){{0,2}}(?:to me|like i|simply|in (?:plain|simple))",
        rf"\b(?:your|short(?:er)?|long(?:er)?|detailed|{_BRIEF}) (?:\w+ )?{_REPLY}\b",
        rf"\b(?:keep|make|in|prefer|like|want|start|end) (?:all |every |each |my )?{_REPLY}\b",
        r"\bwhen (?:you )?(?:answer|reply|respond|talk|speak)(?:ing)?(?:\W*$|,| (?:to )?me\b)",
        r"\b(?:apologi[sz](?:e|ing)|flatter(?:ing)?) ?(?:\W*$|me\b|to me\b|so much)",
    ),
    for_others=Phrases(
        r"\b(?:customers?|clients?|users?|reviewers?|everyone|everybody|team|tickets?|issues?"
        r"|api|endpoints?|servers?|handlers?|http|json|xml|status|errors?|[1-5]\d\d|bot|cached?)\b",
    ),
)
