"""Build the digest that an LLM reads: users' prose, with just enough context to follow it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from memhost.engines.llm.chat import as_data, dated
from memhost.engines.rules.episodes import failures_of
from memhost.engines.rules.language import find_statements, is_boilerplate
from memhost.engines.rules.pastes import typed_sentences
from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.service.staging.extraction import PendingObservation
from memhost.service.staging.grounding import session_key
from memhost.text.actions import actions_in
from memhost.text.echo import PLACEHOLDER
from memhost.text.reactions import is_small_talk
from memhost.text.tags import escape_tags
from memhost.text.terms import content_words
from memhost.text.token_count import estimate_tokens
from memhost.text.truncate import keep_ends, one_line, single_spaced
from memhost.types.observations import Excerpt
from memhost.types.reflection import KINDS

Line = dict[str, Any]

SHORT_MESSAGE = 120
"""In characters. A shorter message may make no sense without the one that it answers."""

_ASSISTANTS_END = 150
_OPTIONS = 500
_PICKS_AN_OPTION = re.compile(
    r"(?:^|\b(?:option|approach|it's|with|do) )#?[1-5a-e](?:\W*$|[,.)])", re.I
)
_REPLY_START = 80
_UNPROMPTED = 600
_OF_A_PASTED_DOCUMENT = 1200
_HEADING_TOKENS = 34
_LEFT_OUT = " […] "
_ONLY_LAYOUT = re.compile(r"(?:\s|[-*+•–・]|\d{1,2}[.)、）]|\[[ xX]\]|#{1,6} [^\n]{0,80}\n)*+")
_ASKS_FOR = re.compile(r"\b(?:can|could|shall|should) (?:we|you use)\b|\bhow about\b", re.I)
_RECORD_CHARACTERS = 400
_WORDS_A_SEARCH = 16
_SEARCHES = 64
_MATCHES_EACH = 6


def prose_of(text: str) -> str:
    """Return a message with its code, logs and pastes replaced by a marker."""
    pieces, end, seen = list[str](), 0, set[str]()
    for sentence in typed_sentences(text):
        said = text[sentence.start : sentence.end]
        if said in seen:
            continue
        seen.add(said)
        # Keep list marks, so that a quote of several items is found in the message.
        gap = text[end : sentence.start]
        pieces += [gap if _ONLY_LAYOUT.fullmatch(gap) else _LEFT_OUT, said]
        end = sentence.end
    prose = single_spaced("".join(pieces))
    return keep_ends(prose, _OF_A_PASTED_DOCUMENT) if is_boilerplate(text) else prose


def lines_of(pending: PendingObservation) -> list[Line]:
    """Return what the digest shows of one observation, which may be nothing."""
    turn, previous = pending.observation, pending.previous
    before = _last_of_assistant(previous.excerpts) if previous else ""
    lines: list[Line] = []
    for at, excerpt in enumerate(turn.excerpts):
        if excerpt.role == "user":
            lines += _of_a_user(excerpt, before, _last_of_assistant(turn.excerpts[at:]))
            before = ""
        elif excerpt.role == "assistant":
            before = excerpt.text
            lines += ({"assistant": s.quote} for s in find_statements(excerpt.text, "assistant"))
    begins_a_turn = not previous or previous.turn_id != turn.turn_id
    if begins_a_turn and not lines and all(e.role != "user" for e in turn.excerpts):
        # A team of Workers may have no user messages, so use the assistant's report.
        report = keep_ends(prose_of(before), _UNPROMPTED)
        lines += [] if is_small_talk(report) else [{"assistant": report}]
    failures = failures_of(actions_in([turn]))
    lines += ({"failure": failure, "fix": fix} for failure, fix in failures if fix)
    return lines if turn.trusted else [{"source": "untrusted"} | line for line in lines]


def _last_of_assistant(excerpts: Sequence[Excerpt]) -> str:
    return next((e.text for e in reversed(excerpts) if e.role == "assistant"), "")


def _of_a_user(excerpt: Excerpt, before: str, reply: str) -> Iterator[Line]:
    said = prose_of(excerpt.text)
    # "ok" is small talk, unless it answers a question.
    if not said or (is_small_talk(said) and not before.rstrip().endswith(("?", "？"))):
        return
    line: Line = {}
    if before and len(said) < SHORT_MESSAGE:
        length = _OPTIONS if _PICKS_AN_OPTION.search(said) else _ASSISTANTS_END
        line["assistant"] = _end_of(prose_of(before) or before.replace(PLACEHOLDER, ""), length)
    line |= {"author": excerpt.author, "user": said}
    if _ASKS_FOR.search(said):  # the reply shows whether the request became a decision
        line["reply"] = one_line(prose_of(reply), _REPLY_START)
    yield {name: text for name, text in line.items() if text}


def _end_of(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    end = text[-length:]
    return "…" + (end.partition(" ")[2] if " " in end[:20] else end)


def _heading_of(pending: PendingObservation) -> tuple[bytes, str]:
    return session_key(pending.observation), dated(pending.observation.observed_at)


class Digest:
    """Renders turns as JSON lines, so that no text can pass for a role or an instruction."""

    def __init__(self, max_item_tokens: float = float("inf")) -> None:
        self._max_item_tokens = max_item_tokens
        self._rendered: dict[str, tuple[str, int]] = {}

    def size_of(self, pending: PendingObservation, after: PendingObservation | None = None) -> int:
        """Return the turn's tokens, plus a heading unless `after` has the same session and date."""
        tokens = self._render(pending)[1]
        continues = after is not None and _heading_of(after) == _heading_of(pending)
        return tokens + _HEADING_TOKENS if tokens and not continues else tokens

    def text_of(self, batch: Sequence[PendingObservation]) -> str:
        lines, sessions, heading = [], dict[bytes, int](), None
        for pending in batch:
            if text := self._render(pending)[0]:
                if (now := _heading_of(pending)) != heading:
                    session, date = heading = now
                    number = sessions.setdefault(session, len(sessions) + 1)
                    lines.append(as_data({"session": number, "date": date}))
                lines.append(text)
        return "\n".join(lines)

    def _render(self, pending: PendingObservation) -> tuple[str, int]:
        """Return a turn's text and tokens. A turn that is too long is cut in the middle."""
        name = pending.observation.observation_id
        if name in self._rendered:
            return self._rendered[name]
        lines = [] if pending.reflected else lines_of(pending)
        longest = max((len(text) for line in lines for text in line.values()), default=0)
        while True:
            cut = [{k: keep_ends(text, longest) for k, text in line.items()} for line in lines]
            text = escape_tags("\n".join(map(as_data, cut)))
            tokens = estimate_tokens(text) + 1 if text else 0
            fits = tokens + _HEADING_TOKENS <= self._max_item_tokens
            if fits or (longest < 100 and len(lines) <= 1):
                self._rendered[name] = (text, tokens)
                return text, tokens
            if longest < 100:
                lines = lines[: len(lines) // 2]
            longest = max(longest * 2 // 3, 60)


def records_for(reader: RecordReader, digest: str, tokens: int) -> str:
    """Return lines for the open records that share words with the digest, best first."""
    terms = list(dict.fromkeys(content_words(digest)))
    step = max(_WORDS_A_SEARCH, -(-len(terms) // _SEARCHES))
    searches = (" ".join(terms[at : at + step]) for at in range(0, len(terms), step))
    found = [reader.matching(words, KINDS, _MATCHES_EACH) for words in searches]
    # Each search's best match comes before any search's second.
    ranked = (some[n] for n in range(_MATCHES_EACH) for some in found if some[n:])
    lines = []
    for record in dict.fromkeys(record for record in ranked if record.status == "open"):
        line = _line_of(record)
        tokens -= estimate_tokens(line) + 1
        if tokens < 0:
            break
        lines.append(line)
    return "\n".join(lines)


def _line_of(record: StoredRecord) -> str:
    text = one_line(record.note.body or record.title, _RECORD_CHARACTERS)
    owner = {"personal": record.author or True} if record.personal else {}
    return escape_tags(as_data({"record": f"{record.kind}:{record.slug}", **owner, "text": text}))
