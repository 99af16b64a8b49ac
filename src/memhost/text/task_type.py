"""What sort of task a query describes, by its wording."""

import re

from memhost.text.terms import fold
from memhost.types.recall import TaskType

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


def task_type_of(query: str) -> TaskType:
    """Classify a query by its first cue, except that a debugging cue outweighs a question."""
    text = fold(query[:_START].strip())
    places = {task: at.start() for task, cue in _PATTERNS.items() if (at := cue.search(text))}
    if "debugging" in places:
        places.pop("exploration", None)
    return min(places, key=places.__getitem__, default="exploration")
