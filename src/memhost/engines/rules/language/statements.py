"""Pick the sentences that explicitly state something lasting.

A sentence is kept when a cue or a label gives it a kind, no veto applies, and it makes sense on its
own. When in doubt, make no record: a missed statement can still be quoted as a remark, while a
wrong one is served to every Worker as a rule.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import re2

from memhost.text.folding import ComposedText, compose

from . import personal
from .english import ENGLISH
from .rule_types import Cue, Kind, Language, Phrases, Role, Strength
from .sentences import QUOTED, Sentence, split_sentences
from .words import LANGUAGES, content_words, language_of

_MAX_QUOTE = 600
_MAX_TITLE = 120
# A message with this many sentences or list items that are not statements describes one task.
_TASK_SENTENCES = 7
_TASK_ITEMS = 3
_ASKS = ("?", "？")
_INTRODUCES = (":", "：")

_EMPHASIS = re.compile(
    r"(`[^`]*`)|(?<![\w/*])\*{1,3}([^\s*](?:[^*]*[^\s*])?)\*{1,3}(?![\w/*])", re.A
)
_STRAY_BOLD = re.compile(r"^\*\*|(?<=[.!。])\*\*$")
_CJK_WRAP = re.compile(r"(?<=[、-鿿，])\s*\n\s*(?=[、-鿿，])")
_QUOTATION = re.compile(rf"{QUOTED}|(?<!\w)'[^']{{1,300}}'(?!\w)")
_FIRST_WORDS = re.compile(r"[!-~]+(?: [!-~]+)?|.{0,3}")
_ANCHOR = re.compile(r"(?<!\[)\^")
_HEADING = re.compile(r"^#{1,4} \S", re.MULTILINE)


@dataclass(frozen=True)
class Statement:
    kind: Kind
    quote: str
    """An exact substring of the input: the sentence, and the next if it gives a reason or fix."""
    text: str
    """The quote as a record should read: without marks and lead-ins, but never reworded."""
    personal: bool = False
    """Whether it is about the speaker, or about how to answer them."""


@dataclass(frozen=True)
class Verdict:
    """Whether one sentence became a statement, and why."""

    sentence: Sentence
    statement: Statement | None = None
    cue: str | None = None
    """The cue, label or list title that was found, such as `the label "Rule:"`."""
    reason: str | None = None
    """Why there is no statement."""
    strength: Strength = Strength.IMPLIED
    further: tuple[Statement, ...] = ()
    """The statements after the first, as in "I'm vegan and I live in Porto"."""

    @property
    def statements(self) -> tuple[Statement, ...]:
        return (self.statement, *self.further) if self.statement else ()


def find_statements(text: str, role: Role) -> list[Statement]:
    """Return the decisions, requests, lessons and self-descriptions in one message, in order.

    An assistant's statements count only if they are labelled, or say "we decided".
    """
    message = ComposedText(text)
    is_personal = role == "user" and may_match(_own_filter(), message.text)
    if role == "tool" or not (is_personal or may_match(_statement_filter(role), message.text)):
        return []
    found = (one for verdict in judge_sentences(message.text, role) for one in verdict.statements)
    return [replace(one, quote=message.original(one.quote)) for one in found]


def judge_sentences(text: str, role: Role) -> list[Verdict]:
    """Return a verdict for each prose sentence of a message in NFC, in order."""
    verdicts, judged = [], dict[tuple[str, str, bool], Verdict]()
    for sentence in split_sentences(text):
        key = (text[sentence.start : sentence.end], sentence.title, sentence.listed)
        if key in judged:
            verdicts.append(replace(judged[key], sentence=sentence))
        else:
            judged[key] = _judge(text, sentence, role)
            verdicts.append(judged[key])
    if role == "user" and any(verdict.statement for verdict in verdicts):
        if is_boilerplate(text):
            verdicts = [_refuse(v, "part of a prompt or a pasted document") for v in verdicts]
        elif _describes_one_task(verdicts):
            reason = "part of the instructions for one task"
            verdicts = [
                v if v.strength is Strength.STANDING else _refuse(v, reason) for v in verdicts
            ]
    if role == "user":
        verdicts = list(_with_personal(text, verdicts))
    for place in range(len(verdicts) - 1):
        first, second = verdicts[place : place + 2]
        if longer := _completed(text, first, second):
            verdicts[place] = replace(first, statement=longer)
            verdicts[place + 1] = Verdict(second.sentence, reason="joined to the sentence before")
    return verdicts


def find_causes(text: str) -> list[str]:
    """Return the sentences of an assistant's message that name the cause of a failure."""
    if not may_match(_cause_filter(), compose(text)):
        return []
    sentences = (text[sentence.start : sentence.end] for sentence in split_sentences(text))
    return [sentence for sentence in sentences if _names_cause(compose(sentence))]


def is_boilerplate(text: str) -> bool:
    """Return whether a user message is really a program's prompt or a pasted document."""
    text = compose(text)
    if len(text) > 1200 and len(_HEADING.findall(text)) >= 3:
        return True
    return any(
        language.persona.found_in(text) or len(set(language.template_signs.regex.findall(text))) > 1
        for language in {ENGLISH, language_of(text)}
    )


def may_match(search: Callable[[bytes], object], text: str) -> bool:
    plain = text.replace("’", "'").replace("*", "")
    return bool(plain) and search(plain.encode(errors="replace")) is not None


@cache
def _statement_filter(role: Role) -> Callable[[bytes], object]:
    phrases = [language.polite for language in LANGUAGES if role == "user"]
    for language in LANGUAGES:
        cues = (*language.cues, *language.labels, *language.list_titles)
        phrases += [cue.says for cue in cues if cue.counts_for(role)]
    return prefilter(phrases)


@cache
def _own_filter() -> Callable[[bytes], object]:
    return prefilter(language.personal.signs for language in LANGUAGES)


@cache
def _cause_filter() -> Callable[[bytes], object]:
    return prefilter(cue.says for language in LANGUAGES for cue in language.causes)


def prefilter(phrases: Iterable[Phrases]) -> Callable[[bytes], object]:
    """Compile all the phrases into one automaton, so that most text is scanned only once."""
    patterns = [one for group in phrases for one in group.alternatives()]
    lead_ins = "|".join(p for language in LANGUAGES for p in language.lead_in.patterns)
    sentence_start = rf"(?:(?:\A|\n|[^\w\s])\s*(?:{lead_ins})*)"
    # Sharing one anchor keeps the automaton's states small, and so quick to build.
    openings = "|".join(pattern[1:] for pattern in patterns if pattern.startswith("^"))
    others = [pattern for pattern in patterns if not pattern.startswith("^")]
    source = "|".join([f"^(?:{openings})", *others] if openings else others)
    source = _ANCHOR.sub(lambda _: sentence_start, source).replace(" ", r"(?:\s+)")
    options = re2.Options()
    options.case_sensitive = False
    options.never_capture = True
    options.max_mem = 32 << 20
    search: Callable[[bytes], object] = re2.compile(source.encode(), options).search
    return search


def _refuse(verdict: Verdict, reason: str) -> Verdict:
    return replace(verdict, statement=None, reason=reason) if verdict.statement else verdict


def _with_personal(message: str, verdicts: list[Verdict]) -> Iterator[Verdict]:
    """Add what a user says of themselves, up to where a paste opens, and outside quotations."""
    is_staged = cache(lambda: personal.is_staged(message) or is_boilerplate(message))
    pasted, marks, position = False, 0, 0
    for verdict in verdicts:
        sentence = verdict.sentence
        marks += sum(message.count(mark, position, sentence.start) for mark in '"“”')
        position, quote = sentence.start, message[sentence.start : sentence.end]
        pasted = pasted or personal.introduces_a_paste(sentence.title[-_MAX_TITLE:])
        is_request = verdict.statement and verdict.statement.kind == "request"
        if len(quote) > _MAX_QUOTE or not (is_request or may_match(_own_filter(), quote)):
            yield verdict
            continue
        own = _as_personal(quote, verdict)
        if own.cue != verdict.cue and (pasted or marks % 2 or is_staged()):
            own = verdict if verdict.statement else _refuse(own, "role play or a paste")
        yield own


def _as_personal(quote: str, verdict: Verdict) -> Verdict:
    """Return the verdict with the sentence's personal clauses, or with its request as personal."""
    found, sentence = verdict.statement, verdict.sentence
    text, label = _strip_openers(_plain(quote))
    if label and label.strength is Strength.STANDING:
        return verdict  # "Rule:" and "Decision:" speak for the team
    said = _QUOTATION.sub(lambda match: "Q".ljust(len(match[0]), "q"), text.replace("’", "'"))
    clauses = personal.clauses_in(said) if may_match(_own_filter(), quote) else []
    if found and not personal.is_all_of(said, clauses):
        # "I'm diabetic, so never suggest sweets" is no rule for the team.
        is_own = found.kind == "request" and (clauses or personal.is_a_manner(said))
        if is_own and not _label_from(_plain(sentence.title[-_MAX_TITLE:]), listed=sentence.listed):
            return replace(verdict, statement=replace(found, personal=True))
        if found.kind == "request" or not label:
            return verdict
    if not clauses:
        return verdict
    first, *further = (
        Statement(cue.kind, text[span] if text[span] in quote else quote, text[span], personal=True)
        for cue, span in clauses
    )
    return Verdict(sentence, first, f"the cue for {clauses[0][0].name}", further=tuple(further))


def _describes_one_task(verdicts: list[Verdict]) -> bool:
    plain = [verdict.sentence for verdict in verdicts if not verdict.statement]
    items = {sentence.paragraph for sentence in plain if sentence.listed}
    return len(plain) >= _TASK_SENTENCES or len(items) >= _TASK_ITEMS


def _judge(message: str, sentence: Sentence, role: Role) -> Verdict:
    quote = message[sentence.start : sentence.end]
    if role == "tool":
        return Verdict(sentence, reason="said by a tool")
    if len(quote) > _MAX_QUOTE:
        return Verdict(sentence, reason="too long to quote")
    search = _statement_filter(role)
    if not (may_match(search, quote) or may_match(search, sentence.title[-_MAX_TITLE:])):
        return Verdict(sentence, reason="a question" if quote.endswith(_ASKS) else "no cue")

    text, label = _strip_openers(_plain(quote))
    said = _mask_quotations(text)
    language = language_of(said)
    title = _plain(sentence.title[-_MAX_TITLE:]).lstrip("# ")
    label = label or _label_from(title, listed=sentence.listed)
    if label and not label.counts_for(role):
        label = None
    cues = [cue for cue in language.cues if cue.counts_for(role)]
    said, cues = _without_politeness(said, cues, language)
    if said.rstrip("!！)）").endswith(_ASKS):
        return Verdict(sentence, reason="a question")
    if said.endswith(_INTRODUCES):
        return Verdict(sentence, reason="only introduces what follows")

    cue = next((cue for cue in cues if cue.fits(said)), None)
    deciding = cue if cue and not (label and _outranks(label, cue)) else label
    if not deciding:
        return Verdict(sentence, reason="no cue")
    name = f'the {"cue" if deciding is cue else "label"} "{deciding.name}"'
    strength = max(found.strength for found in (cue, label) if found)
    if title and language_of(title).borrowed_titles.found_in(title):
        reason: str | None = "under a title that quotes or proposes"
    else:
        reason = _veto_reason(said, deciding, cue, strength, language)
    statement = None if reason else Statement(deciding.kind, quote, text)
    return Verdict(sentence, statement, name, reason, strength)


def _without_politeness(said: str, cues: list[Cue], language: Language) -> tuple[str, list[Cue]]:
    """Return the order inside "Could you always…?", and the cues that may apply to it.

    Only an explicit cue turns a question into a request. Other sentences are returned unchanged.
    """
    if language.polite.found_in(said):
        order = language.polite.erased_from(said).strip(" ?？")
        lasting = [cue for cue in cues if cue.kind == "request" and cue.strength > Strength.IMPLIED]
        if any(cue.fits(order) for cue in lasting):
            return order, lasting
    return said, cues


def _outranks(label: Cue, cue: Cue) -> bool:
    """Return whether the label sets the kind. "Careful: never do X" is still a request."""
    return label.strength is Strength.STANDING or label.kind == cue.kind


def _label_from(title: str, *, listed: bool) -> Cue | None:
    if not title:
        return None
    # "Rule:" or "Remember:" on a line of its own usually heads the constraints of one task.
    rest, label = _strip_openers(title)
    if label and not rest and label.kind != "request" and label.strength is Strength.STANDING:
        return label
    titles = language_of(title).list_titles if listed else ()
    return next((cue for cue in titles if cue.fits(title)), None)


def _names_cause(quote: str) -> bool:
    if len(quote) > _MAX_QUOTE or not may_match(_cause_filter(), quote):
        return False
    said = _mask_quotations(_strip_openers(_plain(quote))[0])
    if said.endswith(_ASKS + _INTRODUCES):
        return False
    language = language_of(said)
    cue = next((cue for cue in language.causes if cue.fits(said)), None)
    return cue is not None and not _veto_reason(said, cue, cue, cue.strength, language)


def _plain(quote: str) -> str:
    """Return the quote on one line, without emphasis marks."""
    text = " ".join(_CJK_WRAP.sub("", quote).split())
    return _STRAY_BOLD.sub("", _EMPHASIS.sub(lambda match: match[1] or match[2], text))


def _strip_openers(text: str) -> tuple[str, Cue | None]:
    """Strip leading lead-ins and labels. Return the rest, and the last label."""
    label, start = None, 0
    folded = text.replace("’", "'")
    while True:
        before = start
        for language in LANGUAGES:
            for cue in language.labels:
                match = cue.says.regex.match(folded[start:])
                if match and cue.allows(folded[start + match.end() :]):
                    label, start = cue, start + match.end()
            if match := language.lead_in.regex.match(folded[start:]):
                start += match.end()
        if start == before:
            return text[start:].lstrip(), label


def _mask_quotations(text: str) -> str:
    """Replace each code span and quotation with one opaque word, so it cannot match a cue."""
    return _QUOTATION.sub("Quoted", text.replace("’", "'"))


def _veto_reason(
    said: str, deciding: Cue, cue: Cue | None, strength: Strength, language: Language
) -> str | None:
    """Return why a sentence with a cue or a label is not a statement, or None if it is one."""
    point = language.reason.erased_from(said).strip()
    frame = _frame(point, cue) if strength > Strength.IMPLIED else None
    for veto in language.vetoes:
        if deciding.kind in veto.kinds and veto.applies(point, frame):
            return veto.name
    min_words = min(deciding.min_words, cue.min_words) if cue else deciding.min_words
    if not _stands_alone(said if deciding.kind == "pattern" else point, min_words, language):
        return "needs its context"
    return None


def _frame(point: str, cue: Cue | None) -> str:
    """Return the text where a hedge would be: up to the cue's end, or a label's first words."""
    match = (cue.says.regex if cue else _FIRST_WORDS).search(point)
    return point[: match.end()] if match else point


def _stands_alone(text: str, min_words: int, language: Language) -> bool:
    def count(part: str) -> int:
        words = content_words(language.vague.erased_from(part), language)
        # An unspaced run of four characters is about two words.
        return sum(1 if word.isascii() or len(word) < 4 else 2 for word in words)

    pointer = language.pointer.regex.search(text)
    if pointer and count(text[: pointer.start()]) < 2:
        return False
    return count(text) >= min_words


def _completed(message: str, first: Verdict, second: Verdict) -> Statement | None:
    """Extend the first statement with the second sentence, if that gives its reason or fix."""
    if not first.statement or first.sentence.paragraph != second.sentence.paragraph:
        return None
    quote = message[first.sentence.start : second.sentence.end]
    if len(quote) > _MAX_QUOTE:
        return None
    said = _mask_quotations(_plain(message[second.sentence.start : second.sentence.end]))
    if said.endswith(_ASKS + _INTRODUCES):
        return None
    language = language_of(said)
    if first.statement.kind == "knowledge" or first.further:
        return None
    if first.statement.kind == "pattern":
        belongs = language.gives_fix.found_in(said) or language.gives_reason.found_in(said)
    else:
        separate = second.statement and second.statement.kind != "pattern"
        belongs = not separate and language.gives_reason.found_in(said)
    if not belongs:
        return None
    return replace(first.statement, quote=quote, text=_strip_openers(_plain(quote))[0])
