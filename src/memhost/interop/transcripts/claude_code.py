"""Reads Claude Code's JSON Lines, one event a line."""

from typing import Any

from memhost.interop.transcripts.steps import Position, Transcript, read_blocks, text_of

_PROGRAM_WRITTEN = ("isMeta", "isCompactSummary", "isApiErrorMessage")


def recognises(event: Any) -> bool:
    match event:
        case {"type": "user" | "assistant", "message": dict()}:
            return True
    return False


class ClaudeCodeReader:
    def __init__(self) -> None:
        self.transcript = Transcript("claude-code")
        self._seen: set[str] = set()

    def feed(self, line: int, event: Any) -> None:
        match event:
            case {"attachment": {"content": given}} | {
                "message": {"role": "user", "content": given}
            }:
                self.transcript.add_context(text_of(given))
        if not recognises(event) or any(event.get(flag) for flag in _PROGRAM_WRITTEN):
            return
        if isinstance(uuid := event.get("uuid"), str):
            if uuid in self._seen:  # a resumed session writes its history again
                return
            self._seen.add(uuid)
        transcript, role, author = self.transcript, event["type"], None
        if event.get("sessionId") and not transcript.session_id:
            transcript.session_id = str(event["sessionId"])
        transcript.add_root(event.get("cwd"))
        if event.get("isSidechain"):
            # A sub-agent's "user" is the agent that started it, and makes no standing requests.
            role, author = "assistant", "parent agent" if role == "user" else "sub-agent"
        position = Position.of(line, event.get("timestamp"))
        read_blocks(transcript, position, role, event["message"].get("content"), author)
