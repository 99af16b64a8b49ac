"""Pick the sentences that are worth remembering.

A sentence is kept when a cue or a label gives it a kind, no veto applies, and it names enough to
make sense on its own. Every doubt ends in silence: a missed statement can still be found among the
observations, while junk is served to every Worker.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import re2

from .english import ENGLISH
from .grammar import Kind, Language, Role
from .sentences import QUOTED, Sentence, split_sentences
from .words import LANGUAGES, content_words, language_of

_MAX_QUOTE = 600
_MAX_TITLE = 120

_EMPHASIS = re.compile(
    r"(`[^`]*`)|(?<![\w/*])\*{1,3}([^\s*](?:[^*]*[^\s*])?)\*{1,3}(?![\w/*])", re.A
)
_STRAY_BOLD = re.compile(r"^\*\*|(?<=[.!。])\*\*$")
_CJK_WRAP = re.compile(r"(?<=[、-鿿，])\s*\n\s*(?=[、-鿿，])")
_QUOTATION = re.compile(rf"{QUOTED}|(?<!\w)'[^']{{1,300}}'(?!\w)")
_HEADING = re.compile(r"^#{1,4} \S", re.MULTILINE)


@dataclass(frozen=True)
class Statement:
    kind: Kind
    quote: str
    """An exact substring of the input: the sentence, and the next if it gives a reason or fix."""
    text: str
    """The quote as a record should read: without marks and lead-ins, but never reworded."""


def find_statements(text: str, role: Role) -> list[Statement]:
    """The decisions, requests and lessons in one message, in order."""
    if role == "tool" or not _has_cue(text):
        return []
    statements = []
    sentences = list(split_sentences(text))
    taken = 0
    for sentence, following in zip(sentences, [*sentences[1:], None], strict=False):
        if sentence.start < taken:
            continue
        quote = text[sentence.start : sentence.end]
        if not (statement := _read(quote, sentence, role)):
            continue
        if following and following.paragraph == sentence.paragraph:
            sequel = text[following.start : following.end]
            quote = text[sentence.start : following.end]
            if len(quote) <= _MAX_QUOTE and _completes(statement, sequel, role):
                statement = Statement(statement.kind, quote, _open(_plain(quote))[0])
                taken = following.end
        statements.append(statement)
    return [] if statements and role == "user" and is_boilerplate(text) else statements


def find_causes(text: str) -> list[str]:
    """The sentences of an assistant's message that name the cause of a failure."""
    return [found.quote for found in find_statements(text, "assistant") if found.kind == "pattern"]


def _has_cue(text: str) -> bool:
    plain = text.replace("’", "'").replace("*", "")
    return _prefilter()(plain.encode(errors="replace")) is not None


@cache
def _prefilter() -> Callable[[bytes], object]:
    """One automaton for all that can begin a statement, so that most text is read only once."""
    patterns: list[str] = []
    lead_ins: list[str] = []
    for language in LANGUAGES:
        lead_ins += language.lead_in.patterns
        for phrases in (
            *(cue.says for cue in language.cues),
            language.polite,
            *language.labels.values(),
            *language.list_titles.values(),
        ):
            patterns += phrases.patterns
    openers = "|".join(pattern[1:] for pattern in patterns if pattern.startswith("^"))
    others = "|".join(pattern for pattern in patterns if not pattern.startswith("^"))
    sentence_start = rf"(?:^|\n|[^\w\s])\s*(?:{'|'.join(lead_ins)})*"
    source = f"{sentence_start}(?:{openers})|{others}".replace(" ", r"(?:\s+)")
    options = re2.Options()
    options.case_sensitive = False
    options.never_capture = True
    options.max_mem = 32 << 20
    search: Callable[[bytes], object] = re2.compile(source.encode(), options).search
    return search


def is_boilerplate(text: str) -> bool:
    """Whether a program or a pasted document, and no person, is speaking as the user."""
    if len(text) > 1200 and len(_HEADING.findall(text)) >= 3:
        return True
    return any(
        language.persona.found_in(text) or len(set(language.template_signs.regex.findall(text))) > 1
        for language in {ENGLISH, language_of(text)}
    )


def _read(quote: str, sentence: Sentence, role: Role) -> Statement | None:
    title = _plain(sentence.title[-_MAX_TITLE:]).lstrip("# ")
    if len(quote) > _MAX_QUOTE or not (_has_cue(quote) or (title and _has_cue(title))):
        return None
    text, label = _open(_plain(quote))
    if title:
        language = language_of(title)
        if language.borrowed_titles.found_in(title):
            return None
        label = label or _open(title)[1]
        if sentence.listed and not label:
            titles = language.list_titles.items()
            label = next((kind for kind, phrases in titles if phrases.found_in(title)), None)
    kind = _kind_of(text, label, role)
    return Statement(kind, quote, text) if kind else None


def _plain(quote: str) -> str:
    """The quote on one line and without emphasis."""
    text = " ".join(_CJK_WRAP.sub("", quote).split())
    return _STRAY_BOLD.sub("", _EMPHASIS.sub(lambda match: match[1] or match[2], text))


def _open(text: str) -> tuple[str, Kind | None]:
    """Take lead-ins and labels off the front, and say which kind the last label names."""
    label, start = None, 0
    folded = text.replace("’", "'")
    while True:
        before = start
        for language in LANGUAGES:
            for kind, phrases in [*language.labels.items(), (None, language.lead_in)]:
                if match := phrases.regex.match(folded[start:]):
                    label, start = kind or label, start + match.end()
        if start == before:
            return text[start:].lstrip(), label


def _own_words(text: str) -> str:
    """The text with code and quotations made into one opaque word each: they hold no cues."""
    return _QUOTATION.sub("Quoted", text.replace("’", "'"))


def _kind_of(text: str, label: Kind | None, role: Role) -> Kind | None:
    said = _own_words(text)
    language = language_of(said)
    if role == "user" and language.polite.found_in(said):
        order = language.polite.erased_from(said).strip(" ?？")
        if language.lasting.found_in(order):
            return "request" if _holds(order, "request", 2, language) else None
    if said.rstrip("!！)）").endswith(("?", "？", ":", "：")):
        return None
    cue = next((cue for cue in language.cues if cue.fits(said, role)), None)
    if label == "pattern" and not (cue and cue.kind == "request"):
        kind: Kind = "pattern"
    elif label == "decision":
        kind = "decision"
    elif cue:
        kind = cue.kind
    elif label == "request" and role == "user":
        # "Remember:" and "Rule:" introduce facts as well as orders.
        kind = "request" if language.imperative.found_in(said) else "decision"
    else:
        return None
    min_words = 1 if label == "decision" else cue.min_words if cue else 2
    return kind if _holds(said, kind, min_words, language) else None


def _holds(said: str, kind: Kind, min_words: int, language: Language) -> bool:
    point = language.reason.erased_from(said).strip()
    if any(kind in veto.kinds and veto.says.found_in(point) for veto in language.vetoes):
        return False
    return _stands_alone(said if kind == "pattern" else point, min_words, language)


def _stands_alone(text: str, min_words: int, language: Language) -> bool:
    def count(part: str) -> int:
        words = content_words(language.vague.erased_from(part), language)
        # An unspaced run of four characters is about two words.
        return sum(1 if word.isascii() or len(word) < 4 else 2 for word in words)

    pointer = language.pointer.regex.search(text)
    if pointer and count(text[: pointer.start()]) < 2:
        return False
    return count(text) >= min_words


def _completes(statement: Statement, sequel: str, role: Role) -> bool:
    said = _own_words(_plain(sequel))
    if said.endswith(("?", "？", ":", "：")):
        return False
    language = language_of(said)
    if statement.kind == "pattern" and language.gives_fix.found_in(said):
        return True
    return language.gives_reason.found_in(said) and (
        statement.kind == "pattern" or _kind_of(said, None, role) in (None, "pattern")
    )
