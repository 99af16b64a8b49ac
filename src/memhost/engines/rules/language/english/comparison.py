"""Patterns for what an English statement chooses, rejects and negates."""

from ..rule_types import ComparisonRules, Phrases, one_of
from .vocabulary import BREAKS, DONT, FAILED, LANGUAGE, ORDER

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

COMPARISON = ComparisonRules(
    aside=Phrases(
        r"(?<!e\.g)(?<!i\.e)(?<!\bvs)[.!] .*",
        rf"(?:;| [-–—] |—)(?! ?(?:{ORDER}|we|not|never|always|only|except|but|{DONT})\b).*",
        r"^(?:after|following) (?:the|some|a|much) (?:\w+ )?(?:review|discussion|debate|call),?",
    ),
    failure=Phrases(rf"\b(?:{BREAKS}|{FAILED}|caused?|culprit|happens)\b(?=.* \w)"),
    negation=Phrases(
        r"(?<![\w-])(?:not|no|never|cannot|dont)(?![\w-])(?! forget)",
        r"\b(?:avoid|refrain|against|disabled?)\b",
        r"n't\b(?! forget)|\bstop(?:ped)? \w+ing\b",
    ),
    double_negation=Phrases(r"(?:\bnot|\bnever|n't|\bdont) (?:ever |to )?(?:avoid|disable)\b"),
    condition=Phrases(
        r"\b(?:if|when|whenever|unless|that (?:is|are|do|has|have))[^,]*",
        r"\bwith [^,]* disabled\b",
    ),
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
        "not only": Phrases(rf"(?:\bnot|\bnever|n't) (?:\w+ )?(?:only|just) ({_PHRASE})"),
        "or": Phrases(rf"\bor ({_TOKEN})"),
    },
    rejected=Phrases(
        rf"(?:\b(?:instead of|rather than)|, (?:not|never)(?! {ORDER}\b)|\band not) ({_PHRASE})",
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
        Phrases(
            rf"\b(?:{_PLACE}|cut)\b.* (?:in|on|under|from) (?!mind|sync|.* order)({_PHRASE})\W*$"
        ),
        Phrases(rf"^\w+ in ((?-i:[A-Z]){_TOKEN})$"),
        Phrases(rf"\b(?:{_MOVE}|set|defaults?) .*\bto ({_NAME}){_ENDS}"),
        # deploy with Helm
        Phrases(
            rf"\b(?:deploy|manage|build|format|lint|install)\w* .*\b(?:with|via) ({_NAME}){_ENDS}"
        ),
        # the default branch is main
        Phrases(rf"\b{_SETTING} (?:is|will be|should be|must be) (?:now )?({_NAME}){_ENDS}"),
        # in English, on Fridays, in snake_case
        Phrases(rf"\bin ({LANGUAGE}|utc|local time)\b"),
        Phrases(r"\b(?:call me|address me as) (\w+(?:\.? (?-i:[A-Z])\w+)?)"),
        Phrases(r"\b(?:deploy|release|ship)\w* (?:\w+ )?(?:on|every) (\w+days?)\b"),
        Phrases(r"\b(tabs|spaces|(?:snake|camel|kebab|pascal)[-_ ]?case|single|double)\b"),
        # A number is a value only where it is a measure: in "service 2" it is a name.
        Phrases(
            rf"{_NOT_A_SCOPE}\b(?:is|are|be|to|at|of|below|under|above|{_SETTING}|python|node|java)"
            rf" ({_NUMBER}(?: ?{_UNIT}\b)?)",
            rf"{_NOT_A_SCOPE}\b({_NUMBER} ?{_UNIT}\b|\d+%|v?\d+\.[\d.]+)",
            rf"\b(?:for|after|every) ({_NUMBER} ?{_UNIT})\b",
        ),
    ),
    broad_purpose=Phrases(
        r"\bfor (?:\S+ ){0,2}"
        + one_of("""
            code front-?end back-?end services? apps? api projects? repo ui scripts? server client
            development production everything
        """)
        + r"\W*$"
    ),
    additive=Phrases(r"\b(?:also|too|as well|supports?|allows?|accepts?|adds?|includes?)\b"),
)
