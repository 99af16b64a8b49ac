"""Split a message into its prose sentences, with their offsets."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .rule_types import Phrases, one_of

_TAG = re.compile(r"<(/?)([A-Za-z][\w:-]{0,60})(?:\s[^<>\n]{0,200})?>")
_PLACEHOLDERS = {"redacted", "path"}
_AROUND_A_PERSONS_WORDS = {"user_query", "user_message", "b", "i", "em", "strong", "code"}
_RECALLED = "[recalled memory]"
_CUT = re.compile(r"(?<!\s)\s*+\[… [\d,]+ characters? cut …\]\s*")

_LINE = re.compile(r"\S[^\r\n]*")
_FENCE = re.compile(r"`{3,}+(?!.*```)|~{3,}")
_HEADING = re.compile(r"#{1,6}\s|\*\*[^*.。]{1,60}\*\*$")
_LIST_MARK = re.compile(r"(?:[-*+•–]\s+(?:\[[ xX]\]\s+)?|\d{1,2}[.)]\s+|[・•]\s*|\d{1,2}[、）]\s*)")
_NOT_PROSE_START = Phrases(
    r"[>|│┌├└]|[-=*_~]{3,}$",  # quotes, tables, rules
    r"\$ |//|/\*|<!--|-- |#!|@@ |diff --git|\+\+\+ |--- |\+\S",  # shells, comments, diffs
    r"[{}\]]|\[[{\"]|\"[\w-]+\":",  # JSON
    r"\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:|\[?\d\d:\d\d:\d\d",  # logs with a time
    r"(?-i:\[?(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL|FAILED|PASSED)\b|E {2,}|npm [A-Z]+)",
    r"(?-i:(?:error|warning|fatal|hint)(?:\[\w+\])?: |[\w.]+(?:Error|Exception|Warning): )",
    r"Traceback \(|File \"|at \S+ ?\(|Caused by: |[\w./-]+\.\w+:\d+:",  # stack traces
    r"(?-i:def \w+\(|class \w+[(:]|(?:const|let|var) \w+ =|from \S+ import |import [\w.]+$)",
    r"[\w.\[\]]+ [-+:]?= |[\w.]+\(.*\);?$",  # assignments and calls
)
_NOT_PROSE_END = ("{", ");", "|")

_OPENER = one_of("""
    we i let's always never don[’']?t do_not please use avoid prefer remember from_now decision
    also ok okay thanks can_you could_you turns_out heads_up btw fyi make_sure no_more
""")
_OPENS_SENTENCE = Phrases(rf"{_OPENER}\b", r"(?-i:(?:The|This|It|Our|All)\b)")
_LAST_WORD = one_of("""
    a an the to of in on at for from with by and or but if as is are was be because since unless
    than over without before after when we i you should must always never not use please
""")
_UNFINISHED = Phrases(rf"\b{_LAST_WORD}$", r"[,，、はがをにでとのも]$")
_WRAP_WIDTH = 50  # bytes of UTF-8, which also stand for the width of CJK text well enough

# Code and quotations come first, so that a stop within one is passed over.
QUOTED = r'`[^`]{1,300}`|"[^"]{1,300}"|“[^”]{1,300}”|「[^」]{1,300}」|『[^』]{1,300}』'
_STOP = re.compile(
    rf"(?:(?P<quoted>{QUOTED})"
    r"|(?<![.!?])[.!?]++[\"”')*_]*+(?=\s|$)"
    r"|[。！？][。！？」』）*]*|．(?!\d)|[.!?](?<=[぀-鿿].)(?![\w./])|[!?](?=[぀-鿿]))"
)
_MAY_STOP = re.compile(r"[`\"“「『.!?。！？．]")
_ABBREVIATION = Phrases(r"\b(?:e\.g|i\.e|vs|cf|approx|incl|esp|mr|mrs|dr)\.$")
_MAY_END = Phrases(r"\betc\.$", r"\.\.\.$", r"[.!?][\"”]$")
_CAPITAL = re.compile(r"\s+[A-Z]")
_STOPS = tuple(".!?。！？")


@dataclass(frozen=True, slots=True)
class Sentence:
    start: int
    end: int
    paragraph: int  # the same for the sentences of one paragraph or list item
    title: str  # the heading, or line with a colon, that introduces it
    listed: bool


@dataclass(slots=True)
class _Paragraph:
    runs: list[tuple[int, int]]  # lines, with the hard-wrapped ones joined
    title: str
    listed: bool


def prose_sentences(text: str) -> list[str]:
    """Return the prose sentences of `text`, as exact substrings.

    Code, block quotes, tables, headings, logs, tagged blocks and truncated sentences are left out.
    """
    return [text[sentence.start : sentence.end] for sentence in split_sentences(text)]


def split_sentences(text: str) -> Iterator[Sentence]:
    cuts = [cut.span() for cut in _CUT.finditer(text)] if " cut …]" in text else []
    before_cut, after_cut = {start for start, _ in cuts}, {end for _, end in cuts}
    prose = _blank(_blank(text, _wrappers(text)), cuts).replace(_RECALLED, "\n" * len(_RECALLED))
    for number, paragraph in enumerate(_paragraphs(prose)):
        for run in paragraph.runs:
            for start, end in _split_run(prose, *run):
                lost_end = end in before_cut and not prose.endswith(_STOPS, start, end)
                lost_start = start in after_cut and not (
                    prose[start].isupper() and _OPENS_SENTENCE.regex.match(prose, start)
                )
                if not (lost_start or lost_end):
                    yield Sentence(start, end, number, paragraph.title, paragraph.listed)


def _blank(text: str, spans: list[tuple[int, int]]) -> str:
    """Replace the spans with newlines, which preserves every offset."""
    if not spans:
        return text
    pieces, position = [], 0
    for start, end in spans:
        pieces += [text[position:start], "\n" * (end - start)]
        position = end
    return "".join([*pieces, text[position:]])


def _wrappers(text: str) -> list[tuple[int, int]]:
    """Return the spans of the outermost blocks that a program has wrapped in tags."""
    if "<" not in text:
        return []
    tags = [tag for tag in _TAG.finditer(text) if tag[2] not in _PLACEHOLDERS]
    last_closed = {tag[2]: tag.start() for tag in tags if tag[1]}
    spans, name, start, depth = [], "", 0, 0
    for tag in tags:
        starts_line = tag.start() == 0 or text[tag.start() - 1] == "\n"
        if depth:
            if tag[2] == name:
                depth += -1 if tag[1] else 1
            if not depth:
                spans.append((start, tag.end()))
        elif tag[2] in _AROUND_A_PERSONS_WORDS:
            if "_" in tag[2]:
                spans.append(tag.span())
        elif not tag[1] and (
            last_closed.get(tag[2], -1) > tag.start()
            # Truncation may have taken the closing tag; HTML has no such names.
            or (starts_line and not tag[2].isalnum())
        ):
            name, start, depth = tag[2], tag.start(), 1
    return [*spans, (start, len(text))] if depth else spans


def _unfenced_lines(text: str) -> Iterator[tuple[int, str]]:
    fence = ""
    for match in _LINE.finditer(text):
        line = match[0].rstrip()
        if fence:
            if line.startswith(fence) and not line.strip(fence[0]):
                fence = ""
        elif opening := _FENCE.match(line):
            fence = opening[0]
        else:
            yield match.start(), line


def _paragraphs(text: str) -> list[_Paragraph]:
    paragraphs: list[_Paragraph] = []
    title, previous, previous_end = "", "", 0
    for start, line in _unfenced_lines(text):
        gap, end = text[previous_end:start], start + len(line)
        adjoins = bool(previous) and gap.count("\n") <= 1 and gap.isspace()
        indented = gap.rpartition("\n")[2].startswith(("    ", "\t"))
        mark = _LIST_MARK.match(line)
        if _HEADING.match(line):
            title, line = line, ""
        elif mark and (not indented or title or (paragraphs and paragraphs[-1].listed)):
            paragraphs.append(_Paragraph([(start + mark.end(), end)], title, listed=True))
        elif _is_not_prose(line) or (indented and not (adjoins and paragraphs[-1].listed)):
            title, line = "", ""
        elif adjoins and _is_wrapped(previous, line):
            runs = paragraphs[-1].runs
            runs[-1] = (runs[-1][0], end)
        elif adjoins and not previous.endswith((":", "：")):
            paragraphs[-1].runs.append((start, end))
        else:
            if paragraphs and paragraphs[-1].title is title:
                title = ""  # a title covers only one list or one paragraph
            paragraphs.append(_Paragraph([(start, end)], title, listed=False))
        if not mark and line.rstrip("*").endswith((":", "：")):
            title = line
        previous, previous_end = line, end
    return paragraphs


def _is_not_prose(line: str) -> bool:
    return bool(
        _NOT_PROSE_START.regex.match(line) or line.endswith(_NOT_PROSE_END) or line.count(" | ") > 1
    )


def _is_wrapped(previous: str, line: str) -> bool:
    """Tell a wrapped sentence from chat, where a line break stands for a full stop."""
    if previous.endswith((":", "：", *_STOPS)):
        return False
    if _UNFINISHED.regex.search(previous, max(0, len(previous) - 10)):
        return True
    if _OPENS_SENTENCE.regex.match(line):
        return False
    width = len(previous.encode(errors="replace"))
    return width >= _WRAP_WIDTH or (line[0].islower() and previous.count(" ") >= 2)


def _split_run(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    stops = [stop.end() for stop in _stops(text, start, end) if _ends_sentence(text, stop)]
    for stop in [*stops, end]:
        sentence = text[start:stop].lstrip()
        if any(map(str.isalnum, sentence)):
            yield stop - len(sentence), stop
        start = stop


def _stops(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """Find `_STOP`'s matches. Searching for a set of characters first is several times quicker."""
    while mark := _MAY_STOP.search(text, start, end):
        stop = _STOP.match(text, mark.start(), end)
        start = (stop or mark).end()
        if stop:
            yield stop


def _ends_sentence(text: str, stop: re.Match[str]) -> bool:
    tail = (max(0, stop.end() - 8), stop.end())
    if _MAY_END.regex.search(text, *tail):
        return _CAPITAL.match(text, stop.end()) is not None
    return not (stop["quoted"] or _ABBREVIATION.regex.search(text, *tail))
