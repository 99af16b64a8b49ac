"""`memhost explain`: what the rule engine makes of each sentence, and why."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from memhost.cli import terminal
from memhost.cli.invocation import Invocation
from memhost.engines.rules import remarks
from memhost.engines.rules.language import Verdict, find_causes, judge_sentences
from memhost.text.truncate import with_plain_spaces
from memhost.types.base import clean
from memhost.types.diagnostics import Code, MemhostError

Speaker = Literal["user", "assistant"]

_LINE = re.compile(r"\S[^\r\n]*")
_LIST_MARK = re.compile(r"\d{1,2}[.)、）]|[-*+] +\[[xX]\]")


@dataclass(frozen=True)
class Remark:
    score: float
    threshold: float
    kept: bool


@dataclass(frozen=True)
class Explanation:
    sentence: str
    kind: str | None = None
    text: str | None = None
    """The record's text."""
    cue: str | None = None
    reason: str | None = None
    """Why it makes no record."""
    remark: Remark | None = None
    names_cause: bool = False


async def explain(invocation: Invocation, sentence: str | bytes, role: Speaker) -> None:
    text = sentence.decode(errors="replace") if isinstance(sentence, bytes) else sentence
    if not text.strip():
        raise MemhostError(Code.INVALID_REQUEST, "there is nothing to explain; give a sentence")
    invocation.report({"role": role, "sentences": explanations(text, role)}, _render)


def explanations(message: str, role: Speaker) -> list[Explanation]:
    """One for each sentence, and for each line that is not prose, in order."""
    text = with_plain_spaces(clean(message))
    verdicts = judge_sentences(text, role)
    as_user = verdicts if role == "user" else judge_sentences(text, "user")
    scores = dict(remarks.scored_sentences(text)) if role == "user" else {}
    causes = set(find_causes(text)) if role == "assistant" else set()

    found: list[Explanation] = []
    position = recorded_until = 0
    for verdict, users in zip(verdicts, as_user, strict=True):
        start, end = verdict.sentence.start, verdict.sentence.end
        found += _not_prose(text[position:start])
        position = end
        said = text[start:end]
        if statement := verdict.statement:
            found.append(Explanation(said, statement.kind, statement.text, verdict.cue))
            recorded_until = start + len(statement.quote)
            continue
        remark = None
        if said in scores and start >= recorded_until:
            remark = Remark(scores[said], remarks.THRESHOLD, scores[said] >= remarks.THRESHOLD)
        cue, reason = _why_not(verdict, users, names_cause=said in causes)
        found.append(Explanation(said, None, None, cue, reason, remark, said in causes))
    return [*found, *_not_prose(text[position:])]


def _why_not(
    verdict: Verdict, as_user: Verdict, *, names_cause: bool
) -> tuple[str | None, str | None]:
    if verdict.reason == "no cue" and (as_user.cue or names_cause):
        return as_user.cue, "said by an assistant"
    return verdict.cue, verdict.reason


def _not_prose(between: str) -> Iterator[Explanation]:
    for match in _LINE.finditer(between):
        line = match[0].rstrip()
        if any(map(str.isalnum, line)) and not _LIST_MARK.fullmatch(line):
            yield Explanation(line, reason="not prose")


def _render(reply: dict[str, list[Explanation]]) -> None:
    if not reply["sentences"]:
        terminal.say("No record: not prose.")
    for number, found in enumerate(reply["sentences"]):
        if number:
            terminal.say()
        terminal.say(" ".join(found.sentence.split()), bold=True)
        if found.kind:
            terminal.say(f"  Becomes a {found.kind}, by {found.cue}: {found.text}")
        elif found.cue:
            terminal.say(f"  No record, despite {found.cue}: {found.reason}.")
        else:
            terminal.say(f"  No record: {found.reason}.")
        if found.names_cause:
            terminal.say("  Names the cause of a failure, which belongs in the task's episode.")
        if remark := found.remark:
            outcome = "Kept as a remark" if remark.kept else "Not kept as a remark"
            terminal.say(
                f"  {outcome}: it scores {remark.score:.2f}, and needs {remark.threshold}."
            )
