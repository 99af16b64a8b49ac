"""English patterns for a user's report that something is no longer used."""

from ..rule_types import DropRules, Phrases, one_of
from .vocabulary import DONT

_ADVERBS = r"(?:(?:\w+ly|also|just|now|already|all|since|(?:gone|went) ahead and) )*"
_WE_DID = rf"(?:\b(?:we|i|ive|team)(?:'ve| have| has)? |^(?:\w+, )?){_ADVERBS}"
_WE_ARE = rf"\b(?:we're|we are|i'm|i am|we(?:'ve| have)? decided to) {_ADVERBS}"
_WE = rf"(?:{_WE_DID}|{_WE_ARE})"
_ENDS_A_NAME = one_of("""
    and but or so as at by for from in into on to with because since when after before now today
    yesterday last this that it it's its is are was we i you any anymore entirely completely
    altogether already too recently instead which a an the over back please earlier here there
    has have
""")
_WORD = r"[\w@`.#+/-]{0,60}[\w`#+]"
_NAME = rf"(?!{_ENDS_A_NAME}(?![\w-]|\.\w)){_WORD}"
_PHRASE = rf"{_NAME}(?: {_NAME}){{0,2}}(?![\w`'])(?! {_NAME})"
_OLD = rf"(?:support for )?(?P<article>(?:the|our|my) (?:old |legacy )?)?(?P<old>{_PHRASE})"
_NEW = rf"(?:the |an? |using )?(?P<new>{_PHRASE})"
_SCOPE = rf"(?:all |the |our )*(?P<scope>{_PHRASE})"
_FOR = rf"(?: (?:for|in|on|from|as) {_SCOPE})?"
_CHANGED = r"(?:switch|migrat|mov|transition)(?:ed|ing|e)?"
_DROPPED = one_of("""
    drop(?:ped|ping)? ditch(?:ed|ing)? retir(?:ed|ing) deprecat(?:ed|ing) abandon(?:ed|ing)
    uninstalled decommissioned (?:got|gotten|getting)_rid_of phas(?:ed|ing)_out ripped_out
""")
# Without a subject, "drop" and "move" give orders, and have not happened yet.
_DONE = r"(?:(?<=to )|(?=\w*(?:ed|ing|ot|otten)\b))"

_WE_CHANGED = rf"{_WE}{_DONE}{_CHANGED}"

DROPS = DropRules(
    signs=Phrases(
        rf"\b(?:{_DROPPED}|removed|deleted|replac(?:ed|ing)|swapped|renamed|no longer)\b",
        r"\b(?:(?:switch|migrat|mov|transition)(?:ed|ing)|stopped|gone|decided to|any ?more)\b",
    ),
    reports=(
        Phrases(rf"{_WE_CHANGED} (?:away from|off of|off) {_OLD}(?: to {_NEW})?"),
        Phrases(rf"{_WE_CHANGED} (?:over |{_SCOPE} )?from {_OLD}(?: (?:over )?to {_NEW})?"),
        Phrases(rf"{_WE_CHANGED} (?:over |{_SCOPE} )?to {_NEW} from {_OLD}"),
        Phrases(rf"{_WE}{_DONE}{_DROPPED} {_OLD} (?:in favou?r of|for(?= (?-i:[A-Z`]))) {_NEW}"),
        Phrases(rf"{_WE}{_DONE}ditch(?:ed|ing) {_OLD} for {_NEW}"),
        Phrases(rf"{_WE}{_DONE}{_DROPPED} {_OLD}{_FOR}"),
        Phrases(rf"{_WE}(?:no longer|stopped) (?:use|using|support(?:ing)?) {_OLD}{_FOR}"),
        Phrases(
            rf"\b(?:we|i)(?: {DONT}|(?:'re|'m| are| am) not| aren't) (?:use|using|have|support|on) "
            rf"{_OLD}{_FOR} any ?more\b"
        ),
        Phrases(
            rf"(?:^|, ){_OLD} (?:is|are|was|has been) {_ADVERBS}(?:gone|retired|dropped|deprecated"
            rf"|no longer (?:used|in use|supported)|not used any ?more|replaced (?:by|with) {_NEW})"
            rf"{_FOR}"
        ),
    ),
    edits=(
        Phrases(rf"{_WE}(?:replac(?:ed|ing)|swapped(?: out)?) {_OLD} (?:with|by|for) {_NEW}{_FOR}"),
        Phrases(rf"{_WE}renamed (?:(?:\S+ ){{1,3}}from )?{_OLD} to {_NEW}"),
        Phrases(rf"{_WE}(?:removed|deleted) {_OLD}{_FOR}"),
    ),
    successor=Phrases(
        rf"\b(?:it's|it is|we use|we're (?:on|using)|now use|(?:moved|switched|went) (?:to|with))"
        rf" {_NEW}"
    ),
    undone=Phrases(
        r"\b(?:accidentally|by (?:mistake|accident)|temporarily|locally|to (?:test|see|check))\b",
        r"\b(?:re-?(?:add|install|creat|stor|vert)\w*|(?:it|them|switched|went|moved) back)\b",
        r"\b(?:but|should(?:n't| not) have|almost|nearly)\b",
    ),
    unspecific=Phrases(
        r"\b(?:support|integration|dependency|package|library|sdk|service|stuff|file|folder)$",
        r"^(?:(?:the |our )?(?:whole |entire )?(?:project|repo|codebase|stack|app)|good|ever)$",
        r"^(?:them|these|those|every\w*|some\w*|all|more|most|one|both|lots?|ball|off|out|down|\d+)"
        r"(?: .*)?$",
    ),
)
