"""Reads Codex CLI's rollouts. It skips `event_msg` lines, which repeat `response_item` lines."""

import re
from typing import Any

from memhost.interop.transcripts.steps import Position, Transcript, decoded, text_of

_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})$", re.MULTILINE)


def recognises(event: Any) -> bool:
    match event:
        case {"type": "session_meta" | "response_item", "payload": dict()}:
            return True
    return False


class CodexReader:
    def __init__(self) -> None:
        self.transcript = Transcript("codex")

    def feed(self, line: int, event: Any) -> None:
        transcript = self.transcript
        match event:
            case {"type": "session_meta" | "turn_context", "payload": dict(payload)}:
                transcript.add_root(payload.get("cwd"))
                if event["type"] == "session_meta" and payload.get("id"):
                    transcript.session_id = transcript.session_id or str(payload["id"])
            case {"type": "response_item", "payload": dict(item)}:
                self._read_item(Position.of(line, event.get("timestamp")), item)

    def _read_item(self, position: Position, item: dict[str, Any]) -> None:
        transcript, call_id = self.transcript, item.get("call_id")
        match item:
            case {"type": "message", "role": "user" | "assistant", "content": content}:
                for block in content if isinstance(content, list) else [content]:
                    transcript.add_message(position, item["role"], text_of(block))
            case {"type": "message", "role": "developer", "content": content}:
                transcript.add_context(text_of(content))
            case {"type": "function_call" | "custom_tool_call", "name": str(name)}:
                transcript.add_call(call_id, name, item.get("arguments", item.get("input")))
            case {"type": "local_shell_call", "action": action}:
                transcript.add_call(call_id, "shell", action)
            case {"type": "function_call_output" | "custom_tool_call_output", "output": output}:
                transcript.add_result(position, call_id, *_outcome(output))


def _outcome(output: Any) -> tuple[str, bool | None]:
    match decoded(output):
        case {"output": text, "metadata": {"exit_code": int(code)}}:
            return text_of(text), code == 0
        case {"content": text, "success": bool(ok)}:
            return text_of(text), ok
    text = text_of(output)
    if code_line := _EXIT_CODE.search(text, 0, 300):
        return text.partition("Output:\n")[2] or text, int(code_line[1]) == 0
    return text, None
