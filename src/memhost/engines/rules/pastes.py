"""Tell what a user typed from pasted program output that reads like sentences."""

import re
from bisect import bisect_left

from memhost.engines.rules.language import Sentence, split_sentences
from memhost.text.output import looks_like_output

_LINE = re.compile(r"[^\n]*\n?")
_MAX_ASIDE = 120
_MIN_LOG = 8
"""In consecutive non-blank lines."""
_SHARE_IN_A_LOG = 0.35


def typed_sentences(text: str) -> list[Sentence]:
    """Return the prose sentences of a message, without those of pasted output."""
    sentences = list(split_sentences(text))
    typed = [s for s in sentences if not looks_like_output(text[s.start : s.end])]
    # People also write "we are on Python 3.12, Django 5.0.1 and Redis 7.2.4", but not in bulk.
    doubted = sum(s.end - s.start for s in sentences) - sum(s.end - s.start for s in typed)
    if doubted <= _MAX_ASIDE and len(sentences) - len(typed) <= 1:
        typed = sentences
    if text.count("\n") < _MIN_LOG:
        return typed
    logs = _logs(text, typed)
    starts = [start for start, _ in logs]

    def is_in_a_log(sentence: Sentence) -> bool:
        before = bisect_left(starts, sentence.start + 1)
        return before > 0 and sentence.end <= logs[before - 1][1]

    return [sentence for sentence in typed if not is_in_a_log(sentence)]


def _logs(text: str, typed: list[Sentence]) -> list[tuple[int, int]]:
    """Return the span from first to last output line in each run of lines that is largely output.

    People type directly before and after a paste, so lines outside that span are kept.
    """
    ends = [sentence.end for sentence in typed]
    logs, output, lines, fenced = [], list[tuple[int, int]](), 0, False
    for line in _LINE.finditer(text):
        is_a_fence = line[0].lstrip().startswith(("```", "~~~"))
        fenced ^= is_a_fence
        if line[0].strip() and not (fenced or is_a_fence):
            lines += 1
            following = bisect_left(ends, line.start() + 1)
            has_prose = following < len(typed) and typed[following].start < line.end()
            if not has_prose and not line[0].startswith(("#", "**", "    -", "\t")):
                output.append(line.span())
            continue
        if lines >= _MIN_LOG and len(output) >= _SHARE_IN_A_LOG * lines:
            logs.append((output[0][0], output[-1][1]))
        output, lines = [], 0
    return logs
