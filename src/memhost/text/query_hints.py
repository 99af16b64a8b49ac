"""Read a query's task type and period (in English, Japanese, Chinese, Korean or ISO 8601)."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from memhost.text.folding import fold
from memhost.types.recall import TaskType

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_SPELLINGS = [
    re.compile(spelling, re.ASCII)
    for spelling in (
        rf"\b{_YEAR}[-/](?P<month>\d\d?)(?:[-/](?P<day>\d\d?))?(?!\d)",
        rf"(?:{_YEAR} ?[年년] ?)?(?<!\d)(?P<month>\d\d?) ?[月월](?: ?(?P<day>\d\d?) ?[日号일])?",
        rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH},? (?:of )?{_YEAR}",
        rf"\b(?:in|of|during|last|since) {_MONTH}",
        rf"\b(?:in|of|during) {_YEAR}",
        rf"{_YEAR} ?[年년]",
    )
]
# For each phrase: how many days ago the period starts, and its length in days.
_RELATIVE = {
    "today|今日|今天|오늘": (0, 1),
    "yesterday|昨日|昨天|어제": (1, 1),
    "this week|今週|本周": (6, 7),
    "last week|先週|上周": (13, 13),
    "this month|今月|本月": (30, 31),
    "last month|先月|上个月": (61, 61),
}
_WORD_END = r"\b|"  # for the English phrase: `todayCount` and "this weekend" must not match
_RELATIVE_WORDS = re.compile(
    "|".join(rf"(\b{words.replace('|', _WORD_END, 1)})" for words in _RELATIVE), re.ASCII
)
_MAY_HOLD_A_DATE = re.compile(rf"\d|\b(?:{'|'.join(_MONTHS)})", re.ASCII)
_START = 2000
_CUES: dict[TaskType, str] = {
    "debugging": r"\b(?:(?:debug|fail|crash|error|exception|traceback|regress)\w*|bugs?|broke\w*"
    r"|fix(?:e[sd]|ing)?|flaky|hangs?|leaks?|not work\w*)\b|\werror\b|n't work"
    r"|バグ|エラー|失敗|不具合|修正|报错|错误|失败|修复|崩溃",
    "review": r"\b(?:review\w*|audit\w*|approve|critique|pull request|look over)\b"
    r"|レビュー|审查|评审",
    "refactoring": r"\b(?:(?:refactor|restructur|renam|simplif|dedupl|reorgani[sz])\w*|clean ?up"
    r"|extract|tidy|split)\b|リファクタ|整理|重构",
    "implementation": r"\b(?:implement\w*|add(?:ing)?|build|create|write|support|integrate|set ?up"
    r"|migrate|make)\b|実装|追加|作成|实现|添加|新增",
    "exploration": r"^(?:how (?:does|is|are)|what|where|which|who|when)\b"
    r"|\b(?:explain|explore|understand|overview)\b|調査|説明|了解|解释",
}
_PATTERNS = {task: re.compile(cues, re.ASCII) for task, cues in _CUES.items()}


class Period(NamedTuple):
    """A half-open interval, in seconds since the epoch."""

    start: float
    end: float
    words: str
    """The words that named it, as they appear in the folded text."""


def period_in(text: str, now: float, latest: Callable[[], float]) -> Period | None:
    """Return the UTC period that the text names. A missing year is the last one up to `latest`."""
    text = fold(text)
    for spelling in _SPELLINGS if _MAY_HOLD_A_DATE.search(text) else ():
        if found := spelling.search(text):
            with suppress(ValueError, OverflowError):  # such as 30 February
                return _period(found, latest)
    if found := _RELATIVE_WORDS.search(text):
        back, days = list(_RELATIVE.values())[(found.lastindex or 1) - 1]
        start = (now // 86_400 - back) * 86_400
        return Period(start, start + days * 86_400, found[0])
    return None


def _period(found: re.Match[str], latest: Callable[[], float]) -> Period:
    year, month, day = (found.groupdict().get(part) for part in ("year", "month", "day"))
    if month and month.isalpha():
        month = _MONTHS.index(month[:3]) + 1
    within = (int(month or 1), int(day or 1))
    if not year:
        last = datetime.fromtimestamp(latest(), UTC)
        year = last.year - (within > (last.month, last.day))
    start = datetime(int(year), *within, tzinfo=UTC)
    end = start + timedelta(1) if day else (start + timedelta(31 if month else 366)).replace(day=1)
    return Period(start.timestamp(), end.timestamp(), found[0])


def task_type_of(query: str) -> TaskType:
    """Classify a query by its first cue, except that a debugging cue outweighs a question."""
    text = fold(query[:_START].strip())
    places = {task: at.start() for task, cue in _PATTERNS.items() if (at := cue.search(text))}
    if "debugging" in places:
        places.pop("exploration", None)
    return min(places, key=places.__getitem__, default="exploration")
