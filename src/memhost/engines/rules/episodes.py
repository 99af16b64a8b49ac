"""Summarize a task as an episode: what was asked, changed and run, what failed, and the fix."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from memhost.engines.rules.language import find_causes, prose_sentences
from memhost.notes.slugs import slugify
from memhost.service.staging.grounding import turn_key
from memhost.text.actions import Action, actions_in
from memhost.text.echo import PLACEHOLDER
from memhost.text.reactions import is_correction
from memhost.text.terms import content_words, is_cjk, words
from memhost.text.truncate import one_line, single_spaced
from memhost.types.observations import Role, StoredObservation

_PLAIN_RETRY = "on another try"
_LISTED = 8
_FAILURES = 4
_CORRECTIONS = 3
_FAILURE_LABELS = ("failure", "fix")
_OUTCOME_CHARACTERS = 400
_HEADING_CHARACTERS = 40
_MESSAGES_BACK = 4
_MIN_CONTENT_WORDS = 3
_OPENING_CHARACTERS = 60

_ROLE_PROMPT = re.compile(r"\W*(?:you are|you're|system:|setting:|あなたは|你是)", re.I)
_TASK_LABEL = re.compile(
    r"(?:^|\b(?:this|the|following|your|github) )(?:issue|task|goal|ticket):\s*", re.I | re.M
)
_NARRATION = re.compile(
    r"\W*(?:(?:now|next|first|then|ok(?:ay)?),? )?(?:let'?s|let me|i'll|i will|i need to|"
    r"i'm going to|we should|we need to|calling|here's|here is|here are)\b",
    re.I,
)
_SUCCESS = re.compile(
    r"\b(?:fixed|resolved|pass(?:es|ed|ing)?|works|correctly|succe\w+|done)\b|しました|修复|完成|通过",
    re.I,
)
_RESERVATION = re.compile(r"\b(?:but|not|if|should|still|while)\b|n't", re.I)
_LINE_MARK = re.compile(r"(?:#+|[-*•]|\d+\.)\s+")


@dataclass(frozen=True)
class Episode:
    slug: str
    title: str
    text: str
    task: str
    """The task's exact text in the turn."""

    def quote_from(self, observation: StoredObservation) -> str:
        """Return the task's text if this observation contains it, or else its first line."""
        texts = [excerpt.text for excerpt in observation.excerpts]
        if self.task and any(self.task in text for text in texts):
            return self.task
        texts += [text for tool in observation.tools for text in (tool.call, tool.name)]
        return next((text.strip().partition("\n")[0][:200] for text in texts if text.strip()), "-")


def episode_of(parts: Sequence[StoredObservation]) -> Episode | None:
    """Summarize a task's turns. Return None if no tool ran, or there is nothing to report."""
    if not (every_action := actions_in(parts)):
        return None
    turns = [list(some) for _, some in groupby(parts, key=lambda part: part.turn_id)]
    # Work that the user then corrected is a bad example, so report only the correction.
    replies = enumerate(_correction(turn, before) for before, turn in pairwise(turns))
    corrections = {at: text for at, text in replies if text}
    kept = [turn for at, turn in enumerate(turns) if at not in corrections]
    kept_parts = [part for turn in kept for part in turn]
    actions = actions_in(kept_parts) if corrections else every_action
    worked = (turn for turn in reversed(kept) if len(turns) == 1 or actions_in(turn))
    reports = _said(next(worked, []), "assistant")
    task, outcome = _task(_said(turns[0], "user")), _outcome(reports)
    changed = _distinct(name for a in actions if not a.failed for name in a.changed)
    failures = [f for pair in failures_of(actions) for f in zip(_FAILURE_LABELS, pair, strict=True)]
    if not (_is_informative(task) or _is_informative(outcome) or changed or failures):
        return None
    ran = _distinct(_code(a.shown) for a in actions if not (a.changed or a.read_only or a.failed))
    looked = _distinct(_code(a.shown) for a in actions if a.read_only and not a.failed)
    told = _said(kept_parts, "assistant")
    facts = [
        ("task", one_line(task, 400)),
        *(("correction", text) for text in list(corrections.values())[-_CORRECTIONS:]),
        ("changed", _listed(changed)),
        ("ran", _listed(ran)) if ran or changed else ("looked", _listed(looked)),
        *failures,
        ("cause", _cause(told, outcome)),
        ("outcome", outcome),
    ]
    title = task if _is_informative(task) else outcome or task or every_action[0].shown
    # The slug must not change as the task grows.
    name = slugify(_slug_words(task or every_action[0].shown), 40) or "task"
    return Episode(
        slug=f"{name}-{turn_key(parts[0])[:4].hex()}",
        title=one_line(title, 100).rstrip(".。") or "A task",
        text="\n".join(f"- [{category}] {text}" for category, text in facts if text),
        task=task,
    )


def adds_to_a_task(part: StoredObservation) -> bool:
    """Return whether a follow-up adds to the episode. "Thanks" does not."""
    return bool(actions_in([part]) or _correction([part], []) or not _said([part], "user"))


def _correction(turn: Sequence[StoredObservation], before: Sequence[StoredObservation]) -> str:
    first = next(iter(_said(turn, "user")), "")
    corrects = is_correction(first, after="".join(_said(before, "assistant")[-1:]))
    return one_line(first.replace(PLACEHOLDER, " "), 200) if corrects else ""


def _cause(messages: list[str], outcome: str) -> str:
    """Return the assistant's last diagnosis, which supersedes its earlier ones."""
    causes = (cause for message in reversed(messages) for cause in find_causes(message)[::-1])
    cause = one_line(_without_markup(next(causes, "")), _OUTCOME_CHARACTERS)
    return "" if cause.rstrip(".") in outcome else cause


def _said(parts: Sequence[StoredObservation], role: Role) -> list[str]:
    return [excerpt.text for part in parts for excerpt in part.excerpts if excerpt.role == role]


def _is_informative(text: str) -> bool:
    """Return whether the text has enough content words. Its opening usually settles that."""
    opening = text[:_OPENING_CHARACTERS].rpartition(" ")[0]
    return any(len(content_words(part)) >= _MIN_CONTENT_WORDS for part in (opening, text))


def _slug_words(text: str) -> list[str]:
    has_cjk = not text.isascii() and any(map(is_cjk, words(text)))
    return [text] if has_cjk else content_words(text)


def _task(messages: list[str]) -> str:
    """Return the user's first request, skipping any harness preamble."""
    asked = []
    for message in messages:
        labels = list(_TASK_LABEL.finditer(message, 0, 300)) if ":" in message[:300] else []
        if labels:
            sentences = message[labels[-1].end() :].splitlines()[:1]
        elif _ROLE_PROMPT.match(message):
            continue
        else:
            sentences = prose_sentences(message.replace(PLACEHOLDER, "\n")[:2000])[:3]
        asked += [sentence.strip()[:400] for sentence in sentences]
    return next(filter(_is_informative, asked), asked[0] if asked else "")


def _outcome(messages: list[str]) -> str:
    """Return the start of the closing message, or else the last report of a success."""
    for back, message in enumerate(reversed(messages[-_MESSAGES_BACK:])):
        told = ""
        for sentence in _reports(message):
            if back and (not _SUCCESS.search(sentence) or _RESERVATION.search(sentence)):
                continue
            if told and len(told) + len(sentence) > _OUTCOME_CHARACTERS:
                break
            told += sentence + (" " if sentence[-1] in ".!?:。！？：" else "; ")
        if told:
            return one_line(told, _OUTCOME_CHARACTERS).rstrip(":：;")
    return ""


def _reports(message: str) -> Iterator[str]:
    """Yield a message's sentences and list items, without headings or narration of next steps."""
    for sentence in prose_sentences(message.replace(PLACEHOLDER, "\n")[:3000]):
        plain = single_spaced(_without_markup(sentence))
        is_heading = plain.endswith((":", "：")) and len(plain) < _HEADING_CHARACTERS
        if _is_informative(plain) and not is_heading and not _NARRATION.match(plain):
            yield plain


def _without_markup(sentence: str) -> str:
    mark = _LINE_MARK.match(sentence)
    return sentence[mark.end() if mark else 0 :].replace("**", "")


def failures_of(actions: list[Action]) -> Iterator[tuple[str, str]]:
    """Yield each failure with its fix, which is empty if the actions show none."""
    told: dict[tuple[str, str], None] = {}
    for at, failure in enumerate(actions):
        if not failure.failed or (failure.aim, failure.error) in told or len(told) == _FAILURES:
            continue
        fix = _fix(failure, actions[at + 1 :])
        # An empty search is not a failure, unless another kind of search then worked.
        if not failure.read_only or (fix and not fix.endswith(_PLAIN_RETRY)):
            told[failure.aim, failure.error] = None
            yield f"{_code(failure.shown)} gave {_code(failure.error)}", fix


def _fix(failure: Action, later: list[Action]) -> str:
    retry = next((at for at, a in enumerate(later) if a.aim == failure.aim and not a.failed), None)
    if retry is None:
        changed = _distinct(name for a in later if not a.failed for name in a.changed)
        blamed = [name for name in changed if failure.blames(name)]
        return f"Changed {_listed(blamed)}, but did not run it again" if blamed else ""
    between = [action for action in later[:retry] if not action.failed]
    steps = [action for action in between if not action.read_only]
    if failure.changed:  # a failed edit is fixed by rereading the file, not by other edits
        steps = [a for a in between if not a.changed and failure.changed[0] in a.shown]
    done = _distinct(
        f"changing {', '.join(a.changed)}" if a.changed else _code(a.shown) for a in steps
    )
    worked = f"{_code(later[retry].shown)} worked"
    if done:
        return f"After {_listed(done)}, {worked}"
    return f"{worked} {_PLAIN_RETRY}" if later[retry].shown == failure.shown else worked


def _code(text: str) -> str:
    return f"`{text.replace('`', chr(39))}`"


def _distinct(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return one_line(", ".join(items[:_LISTED]), 500) + more
