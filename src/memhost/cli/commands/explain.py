"""`memhost explain`: says what the rule engine makes of each sentence, and why."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple, TypedDict

import click

from memhost.cli.options import async_command, choice, or_standard_input
from memhost.cli.output import echo
from memhost.cli.root import main

if TYPE_CHECKING:
    from memhost.cli.invocation import Invocation
    from memhost.engines.rules.language import Verdict


Speaker = Literal["user", "assistant"]

_LINE = re.compile(r"\S[^\r\n]*")
_LIST_MARK = re.compile(r"\d{1,2}[.)、）]|[-*+] +\[[xX]\]")

# `explain` accepts the shared options but ignores these, so its help hides them.
_UNUSED = ["--data", "--database-url", "--config", "--url", "--token"]
_NO_STORE = [
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    click.option("-w", "--workspace", default="default", hidden=True),
    *(click.option(name, hidden=True) for name in _UNUSED),
]


class Remark(TypedDict):
    score: float
    threshold: float
    kept: bool


class Explanation(NamedTuple):
    sentence: str
    kind: str | None = None
    text: str | None = None
    """The record's text."""
    cue: str | None = None
    reason: str | None = None
    """Why the sentence makes no record."""
    remark: Remark | None = None
    names_cause: bool = False
    personal: bool = False


@main.command()
@click.argument("sentence", callback=or_standard_input)
@click.option(
    "--role",
    type=choice(["user", "assistant"]),
    default="user",
    show_default=True,
    help="Who says it.",
)
@async_command(_NO_STORE)
async def explain(cmd: Invocation, sentence: str | bytes, role: Speaker) -> None:
    """Say what a sentence would become without a model, and why.

    SENTENCE may be a whole message, and `-` reads it from standard input. No store is opened.
    """
    from memhost.types.diagnostics import Code, MemhostError

    text = sentence.decode(errors="replace") if isinstance(sentence, bytes) else sentence
    if not text.strip():
        raise MemhostError(Code.INVALID_REQUEST, "there is nothing to explain; give a sentence")
    found = explanations(text, role)
    reply = {"role": role, "sentences": [one._asdict() for one in found]}
    cmd.report(reply, lambda _: _print_explanations(found))


def explanations(message: str, role: Speaker) -> list[Explanation]:
    """Explain each sentence, and each line that is not prose, in order."""
    from memhost.engines.rules import remarks
    from memhost.engines.rules.language import find_causes, judge_sentences
    from memhost.text.folding import compose
    from memhost.text.truncate import with_plain_spaces
    from memhost.types.base import clean

    text = with_plain_spaces(compose(clean(message)))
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
        if verdict.statement:
            found += (
                Explanation(said, one.kind, one.text, verdict.cue, personal=one.personal)
                for one in verdict.statements
            )
            recorded_until = start + len(verdict.statement.quote)
            continue
        remark = None
        if said in scores and start >= recorded_until:
            score, threshold = scores[said], remarks.THRESHOLD
            remark = Remark(score=score, threshold=threshold, kept=score >= threshold)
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


def _print_explanations(sentences: list[Explanation]) -> None:
    if not sentences:
        echo("No record: not prose.")
    for number, found in enumerate(sentences):
        if number:
            echo()
        echo(" ".join(found.sentence.split()), bold=True)
        if found.kind:
            article = "" if found.kind == "knowledge" else "a "
            whose = "personal " if found.personal else ""
            echo(f"  Becomes {article}{whose}{found.kind}, by {found.cue}: {found.text}")
        elif found.cue:
            echo(f"  No record, despite {found.cue}: {found.reason}.")
        else:
            echo(f"  No record: {found.reason}.")
        if found.names_cause:
            echo("  Names the cause of a failure, which belongs in the task's episode.")
        if remark := found.remark:
            outcome = "Kept as a remark" if remark["kept"] else "Not kept as a remark"
            echo(f"  {outcome}: it scores {remark['score']:.2f}, and needs {remark['threshold']}.")
