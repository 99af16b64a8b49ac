"""Reads aider's chat history: Markdown, with a heading for each session.

Input starts with `####` and aider's own messages with `>`. Both end in two spaces, which tells
them from the headings and quotations in a reply.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from memhost.interop.transcripts.speakers import Speaker
from memhost.interop.transcripts.steps import Position, Transcript

_SESSION = re.compile(r"\s{0,8}# aider chat started at (.{1,40}?)\s*", re.IGNORECASE)
_HARD_BREAK = re.compile(r"^(?:>|####) .*  $", re.MULTILINE)
_COMMAND = re.compile(r"(?:/([a-z-]+)(?:\s+|$)|!)(.*)", re.DOTALL)
_PROMPTING_COMMANDS = ("ask", "code", "architect", "context", "ok")
_FAILED_CHECK = "# Fix any errors below, if possible."
_CHECK_COMMAND = re.compile(r"^## Running: (.*)", re.MULTILINE)
_HARNESS_OPENINGS = ("I ran this command:", "Output from ", "Here is the content of ", "<blank>")
# A file's name and a fenced edit of it, which the `edit` step stands for.
_EDIT = re.compile(r"^(?:\S+\n)?```\w*\n(?:\S+\n)?<{5,9} SEARCH\n(?:(?!```$).*\n)*+(?:```)?", re.M)
_APPLIED = "Applied edit to "
_USAGE = "> Tokens: "

Line = tuple[int, Speaker, str]


def read(text: str, file_name: str) -> list[Transcript]:
    if not _SESSION.fullmatch(text.lstrip()[:200].partition("\n")[0]):
        return []
    has_usage = _USAGE in text
    has_breaks = _HARD_BREAK.search(text) is not None  # an editor may have trimmed them
    sessions: list[tuple[Transcript, list[tuple[int, str]]]] = []
    for number, line in enumerate(text.split("\n"), start=1):
        if header := _SESSION.fullmatch(line):
            started_at = Position.of(number, header[1]).at
            assert started_at
            session_id = f"aider-{started_at:%Y%m%d-%H%M%S}"
            sessions.append((Transcript("aider", session_id, started_at=started_at), []))
        elif sessions:
            sessions[-1][1].append((number, line))
    for transcript, lines in sessions:
        _read_session(transcript, list(_attributed(lines, has_breaks, has_usage)))
    return [one for one, _ in sessions if one.steps] or [one for one, _ in sessions[:1]]


def _attributed(lines: list[tuple[int, str]], has_breaks: bool, has_usage: bool) -> Iterator[Line]:
    """Yield each line with its speaker. `has_usage` says that a token count ends each reply."""
    speaker, is_unfinished, prompted = Speaker.HARNESS, False, False
    for number, line in lines:
        if has_breaks:
            is_marked = line.endswith("  ")
        else:
            is_marked = not (has_usage and speaker == Speaker.ASSISTANT)
        if is_marked and line.rstrip().partition(" ")[0] == "####":
            speaker, line, prompted = Speaker.PERSON, line[5:].removesuffix("  "), True
        elif line[:1] == ">" and (is_marked or speaker != Speaker.ASSISTANT or _USAGE in line):
            # Only the last line of a message of several has the two spaces.
            speaker, line = Speaker.HARNESS, line[2:]
            is_unfinished = not line.endswith("  ") if has_breaks else line.startswith(_USAGE[2:])
        elif not line.strip():
            is_unfinished = False
            speaker = Speaker.HARNESS if speaker == Speaker.PERSON else speaker
        elif is_unfinished or not prompted:
            is_unfinished = not line.endswith("  ")
        else:
            speaker = Speaker.ASSISTANT
        yield number, speaker, line.rstrip()


def _read_session(transcript: Transcript, lines: list[Line]) -> None:
    last_words: list[str] = []
    for speaker, group in groupby(lines, key=itemgetter(1)):
        block = list(group)
        position, text = Position(block[0][0]), "\n".join(line for _, _, line in block).strip()
        if speaker == Speaker.HARNESS:
            for number, _, line in block:
                if line.startswith(_APPLIED):
                    path = {"path": line.removeprefix(_APPLIED)}
                    transcript.add_tool(Position(number), "edit", path, "", True)
        elif speaker == Speaker.ASSISTANT:
            transcript.add_message(position, speaker, _EDIT.sub("", text))
            last_words = text.split()
        elif text.startswith(_FAILED_CHECK):
            check = _CHECK_COMMAND.search(text)
            output = text[check.end() if check else len(_FAILED_CHECK) :]
            transcript.add_tool(position, "shell", check[1] if check else "lint", output, False)
        # aider logs again, as input, the text of a command and what an architect told its editor.
        elif (words := _typed(text)).split() != last_words:
            transcript.add_prompt(position, words)
            last_words = words.split() or last_words


def _typed(text: str) -> str:
    """Return a person's words in an input, which may be a command or aider's own report."""
    if command := _COMMAND.match(text):
        return command[2] if command[1] in _PROMPTING_COMMANDS else ""
    return "" if text.startswith(_HARNESS_OPENINGS) else text
