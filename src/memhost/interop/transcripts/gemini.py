"""Reads Gemini CLI's sessions: one JSON document, or JSON Lines that log changes to one."""

import html
import re
from dataclasses import replace
from typing import Any

from memhost.interop.transcripts.speakers import Speaker
from memhost.interop.transcripts.steps import (
    Position,
    Transcript,
    blocks_of,
    decoded,
    is_unique_id,
    text_of,
    texts_of,
)
from memhost.text.echo import CLOSING, OPENING

_REFERENCED_FILES = "--- Content from referenced files ---"
_HARNESS_OPENINGS = (
    "I ran the following shell command:",
    "This is the Gemini CLI. We are setting up the context",
    "System: Please continue.",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
)
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,9})$", re.MULTILINE)
_UNFINISHED = ("validating", "scheduled", "awaiting_approval", "executing")
_OUTCOMES = {"success": True, "error": False, "cancelled": False}


def recognises(value: Any) -> bool:
    """Recognise a session's header, which in a document also has the messages."""
    is_session = isinstance(value, dict) and "sessionId" in value
    return is_session and bool({"projectHash", "startTime"} & value.keys())


class GeminiReader:
    """Applies the log's changes first, and makes steps of the messages that remain."""

    def __init__(self) -> None:
        self._header: dict[str, Any] = {}
        self._messages: dict[str, tuple[Position, dict[str, Any]]] = {}

    def feed(self, line: int, event: Any) -> None:
        match event:
            case {"$rewindTo": str(message_id)}:
                while message_id in self._messages:
                    self._messages.popitem()
            case {"$set": dict(changes)}:
                self._set(line, changes)
            case {"type": str()}:
                self._put(line, event)
            case {"sessionId": _}:
                self._set(line, event)

    def _set(self, line: int, fields: dict[str, Any]) -> None:
        self._header |= fields
        if isinstance(messages := fields.get("messages"), list):
            self._messages = {}
            for message in messages:
                if isinstance(message, dict):
                    self._put(line, message)

    def _put(self, line: int, message: dict[str, Any]) -> None:
        """Add a message, or replace the one with its id where that stands."""
        name = str(message.get("id") or f"message {len(self._messages)}")
        position = Position.of(line, message.get("timestamp"))
        self._messages[name] = replace(position, ids=(name,) * is_unique_id(name)), message

    @property
    def transcript(self) -> Transcript:
        header = self._header
        transcript = Transcript("gemini-cli", str(header.get("sessionId") or "") or None)
        transcript.agent_id = "sub-agent" if header.get("kind") == "subagent" else None
        for folder in folders if isinstance(folders := header.get("directories"), list) else ():
            transcript.add_root(0, folder)
        for position, message in self._messages.values():
            if message.get("type") == "user":
                _read_prompt(transcript, position, message)
            elif message.get("type") == "gemini":
                _read_reply(transcript, position, message)
        return transcript


def _texts(content: Any) -> list[str]:
    parts = blocks_of(content)
    return texts_of(
        [part for part in parts if not (isinstance(part, dict) and part.get("thought"))]
    )


def _read_prompt(transcript: Transcript, position: Position, message: dict[str, Any]) -> None:
    """Read what the person typed. `content` also has the files and commands that it names."""
    for text in _texts(message.get("content")):
        transcript.add_context(position.line, html.unescape(text))
    typed = []
    for text in _texts(message.get("displayContent") or message.get("content")):
        words, files, _ = text.partition(_REFERENCED_FILES)
        if not words.lstrip().startswith(_HARNESS_OPENINGS):
            typed.append(words)
        if files:
            break
    transcript.add_prompt(position, "\n".join(typed))


def _read_reply(transcript: Transcript, position: Position, message: dict[str, Any]) -> None:
    reply = "".join(_texts(message.get("content")))
    # The model was shown a context with escaped tags, and repeats it that way.
    for tag in (OPENING, CLOSING):
        reply = reply.replace(html.escape(tag), tag)
    transcript.add_message(position, Speaker.ASSISTANT, reply)
    for call in calls if isinstance(calls := message.get("toolCalls"), list) else ():
        status = str(call.get("status")).strip().lower() if isinstance(call, dict) else ""
        match call:
            case {"name": str(name)} if status not in _UNFINISHED:
                output, arguments = _output_of(call.get("result")), call.get("args")
                match name, arguments, decoded(output):
                    case "ask_user", {"questions": list(questions)}, {"answers": dict(answers)}:
                        _read_answers(transcript, position, questions, answers)
                    case _:
                        codes = _EXIT_CODE.findall(output) if name == "run_shell_command" else []
                        ok = codes[-1:] in ([], ["0"]) and _OUTCOMES.get(status)
                        transcript.add_tool(position, name, arguments, output, ok, call.get("id"))


def _read_answers(
    transcript: Transcript, position: Position, questions: list[Any], answers: dict[str, Any]
) -> None:
    for number, question in enumerate(questions):
        if isinstance(question, dict) and str(number) in answers:
            transcript.add_message(position, Speaker.ASSISTANT, text_of(question.get("question")))
            transcript.add_interjection(position, text_of(answers[str(number)]))


def _output_of(result: Any) -> str:
    match result:
        case list():
            return "\n".join(filter(None, map(_output_of, result)))
        case {"functionResponse": {"response": {"output": output} | {"error": output} | output}}:
            return text_of(output)
        case {"inlineData": _}:
            return ""
    return text_of(result)
