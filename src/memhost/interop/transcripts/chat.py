"""Reads message lists: OpenAI's, Anthropic's, and plain chat with commands in fenced blocks."""

import re
from typing import Any

from memhost.interop.transcripts.speakers import Speaker
from memhost.interop.transcripts.steps import Position, Transcript, blocks_of, text_of

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_FENCE = re.compile(r"^```([^\n`]*)\n(.*?)(?:^```[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
_SHELL_LANGUAGE = re.compile(r"bash|shell|command|console|^(?:sh|zsh|)$")
_ASKS_FOR_COMMANDS = re.compile(r"\bcommands?\b", re.IGNORECASE)
_MARKED_OUTPUT = re.compile(
    r"\A\s*(?:<(?:returncode|output|observation|stdout|stderr|exception|warning|tool_\w+)>|"
    r"(?:observation|output|command output|stdout|stderr|exit ?code|execution result)\b ?:)"
    r"|bash-\$\Z",
    re.IGNORECASE,
)
_EXIT_CODE = re.compile(r"(?:<returncode>|exit ?code: ?)(-?\d{1,9})", re.IGNORECASE)
_OUTPUT_TAGS = re.compile(r"<returncode>-?\d+</returncode>|</?output>")
_WORKING_FOLDER = re.compile(r"\((?:Current directory): (/[^)\n]{1,500})\)")


def recognises(message: Any) -> bool:
    return (
        isinstance(message, dict)
        and "role" in message
        and bool({"content", "tool_calls"} & message.keys())
    )


def messages_in(document: Any) -> list[Any] | None:
    match document:
        case list(messages) | {"history": list(messages)} | {"messages": list(messages)}:
            return messages
    return None


class ChatReader:
    def __init__(self) -> None:
        self.transcript = Transcript("plain")
        self._has_harness = False
        """Whether a program, not a person, is known to answer the assistant's commands."""
        self._command: str | None = None

    def feed(self, line: int, message: Any) -> None:
        if not recognises(message) or message.get("is_demo"):
            return
        role, content = str(message["role"]).strip().lower(), message.get("content")
        position = Position.of(line, message.get("timestamp"))
        text = text_of(content).replace("\r\n", "\n")
        author = name if isinstance(name := message.get("name"), str) else None
        self._note_format(message)
        if not self.transcript.roots and (folder := _WORKING_FOLDER.search(text)):
            self.transcript.add_root(line, folder[1])
        match _ROLES.get(role, role):
            case "system" | "developer":
                self._has_harness |= "```" in text and bool(_ASKS_FOR_COMMANDS.search(text))
            case "tool":
                ids = message.get("tool_call_ids")
                call_id = ids[0] if isinstance(ids, list) and ids else message.get("tool_call_id")
                self.transcript.add_result(position, call_id or author, text, None)
            case "assistant":
                read_blocks(self.transcript, position, content, author, is_prompt=False)
                self._note_calls(line, message, text)
            case "user" if self._is_output(text):
                self._add_output(position, text)
            case "user":
                self._command = None
                read_blocks(self.transcript, position, content, author, is_prompt=True)

    def _note_format(self, message: dict[str, Any]) -> None:
        content = message.get("content")
        if message.get("tool_calls") or message.get("function_call"):
            self.transcript.format = "openai"
        elif isinstance(content, list) and any(
            isinstance(block, dict) and block.get("type") in ("tool_use", "thinking")
            for block in content
        ):
            self.transcript.format = "anthropic"

    def _note_calls(self, line: int, message: dict[str, Any], text: str) -> None:
        calls = message.get("tool_calls") or [{"function": message.get("function_call")}]
        for call in calls if isinstance(calls, list) else ():
            match call:
                case {"function": {"name": str(name)} as function}:
                    arguments = function.get("arguments")
                    self.transcript.add_call(line, call.get("id", name), name, arguments)
        fenced = [
            body for language, body in _FENCE.findall(text) if _SHELL_LANGUAGE.search(language)
        ]
        self._command = fenced[-1].strip() if fenced and self.transcript.format == "plain" else None

    def _is_output(self, text: str) -> bool:
        """Whether a message is a command's output. People reply too, so it needs a harness."""
        if not self.transcript.is_empty and _MARKED_OUTPUT.search(text.rstrip()):
            self._has_harness = True
            return True
        return self._command is not None and self._has_harness

    def _add_output(self, position: Position, text: str) -> None:
        code = _EXIT_CODE.search(text, 0, 100)
        self.transcript.add_call(position.line, None, "shell", self._command)
        ok = int(code[1]) == 0 if code else None
        self.transcript.add_result(position, None, _OUTPUT_TAGS.sub("", text), ok)
        self._command = None


def read_blocks(
    transcript: Transcript, position: Position, content: Any, author: str | None, *, is_prompt: bool
) -> None:
    """Add Anthropic's content blocks to the transcript. Skip thinking, images and unknown ones."""
    for block in blocks_of(content):
        match block:
            case str(text) | {"type": "text" | "input_text" | "output_text", "text": str(text)}:
                if is_prompt:
                    transcript.add_prompt(position, text, author)
                else:
                    transcript.add_message(position, Speaker.ASSISTANT, text, author)
            case {"type": "tool_use", "name": str(name)}:
                transcript.add_call(position.line, block.get("id"), name, block.get("input"))
            case {"type": "tool_result"}:
                output, ok = text_of(block.get("content")), not block.get("is_error")
                transcript.add_result(position, block.get("tool_use_id"), output, ok)
