"""Reads transcripts as release 488b894 did, only to find the bookmarks that it saved.

Those are digests of its steps, so its reading must be repeated exactly, faults included. Do not
change this module, or what it calls, in a way that changes its result.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from memhost.interop.transcripts import chat, claude_code, codex
from memhost.interop.transcripts.speakers import Speaker
from memhost.interop.transcripts.steps import (
    BrokenLineError,
    Position,
    Transcript,
    blocks_of,
    rendered,
    text_of,
)

_WRAPPER = re.compile(
    r"<(system[-_]reminder|environment_context|user_instructions|user_shell_command|turn_aborted|"
    r"task-notification|user-prompt-submit-hook|command-(?:name|message)|(?:bash|local-command)-\w+|"
    r"ide_\w+)>.*?(?:</\1>|\Z)|</?command-args>|\A\[Request interrupted by user[^\]]*\]"
    r"|\A# AGENTS\.md instructions for .*",
    re.DOTALL,
)
_SKIPPED_FLAGS = ("isMeta", "isCompactSummary", "isApiErrorMessage")

LegacyStep = tuple[int, tuple[object, ...]]
"""A line's number, and a step that was read from it."""


def steps_in(format: str, values: Iterable[tuple[int, Any]]) -> list[LegacyStep]:
    transcript = _Transcript(format)
    transcript.found = []
    readers = {"claude-code": _read_claude_code, "codex": _read_codex}
    readers |= dict.fromkeys(("plain", "openai", "anthropic"), _read_chat)
    try:
        if format in readers:
            readers[format](transcript, iter(values))
    except (BrokenLineError, RecursionError):
        pass  # it stopped there too
    return transcript.found


class _Transcript(Transcript):
    found: list[LegacyStep]

    def add_prompt(
        self, position: Position, text: str, author: str | None = None, *, typed: bool = False
    ) -> None:
        self.add_message(position, Speaker.PERSON, _WRAPPER.sub("", text), author)

    def add_message(
        self, position: Position, speaker: Speaker, text: str, author: str | None = None
    ) -> None:
        if text := text.strip():
            role = "user" if speaker == Speaker.PERSON else "assistant"
            self.found.append((position.line, (role, text, author)))

    def add_result(self, position: Position, call_id: object, output: str, ok: bool | None) -> None:
        call, result = self.take_call(call_id), _WRAPPER.sub("", output).strip()
        self.found.append((position.line, (call.name, rendered(call.arguments), result, ok)))

    @property
    def is_empty(self) -> bool:
        return not self.found


class _ChatReader(chat.ChatReader):
    def _is_output(self, text: str) -> bool:
        return super()._is_output(text) or (self._command is not None and "\n" in text.strip())


def _read_chat(transcript: Transcript, values: Iterator[tuple[int, Any]]) -> None:
    reader = _ChatReader()
    reader.transcript, transcript.format = transcript, "plain"
    for line, value in values:
        reader.feed(line, value)


def _read_claude_code(transcript: Transcript, values: Iterator[tuple[int, Any]]) -> None:
    seen = set()
    for line, event in values:
        if not claude_code.recognises(event) or any(map(event.get, _SKIPPED_FLAGS)):
            continue
        if isinstance(uuid := event.get("uuid"), str):
            if uuid in seen:
                continue
            seen.add(uuid)
        is_prompt, author = event["type"] == "user", None
        if event.get("isSidechain"):
            is_prompt, author = False, "parent agent" if is_prompt else "sub-agent"
        content = event["message"].get("content")
        chat.read_blocks(transcript, Position(line), content, author, is_prompt=is_prompt)


def _read_codex(transcript: Transcript, values: Iterator[tuple[int, Any]]) -> None:
    for line, event in values:
        match event:
            case {"type": "response_item", "payload": dict(item)}:
                _read_codex_item(transcript, Position(line), item)


def _read_codex_item(transcript: Transcript, position: Position, item: dict[str, Any]) -> None:
    call_id = item.get("call_id")
    match item:
        case {"type": "message", "role": "user" | "assistant" as role, "content": content}:
            texts = list(map(text_of, blocks_of(content)))
            chat.read_blocks(transcript, position, texts, None, is_prompt=role == "user")
        case {"type": "function_call" | "custom_tool_call", "name": str(name)}:
            transcript.add_call(0, call_id, name, item.get("arguments", item.get("input")))
        case {"type": "local_shell_call", "action": action}:
            transcript.add_call(0, call_id, "shell", action)
        case {"type": "function_call_output" | "custom_tool_call_output", "output": output}:
            transcript.add_result(position, call_id, *codex.outcome(output))
