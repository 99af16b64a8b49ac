"""Reads Claude Code's JSON Lines, one event a line."""

import re
from dataclasses import replace
from typing import Any

from memhost.interop.transcripts.speakers import Speaker, attribute
from memhost.interop.transcripts.steps import Position, Transcript, blocks_of, is_unique_id, text_of

_HARNESS_FLAGS = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly", "isApiErrorMessage")
_AGENT_ORIGINS = ("peer", "coordinator", "channel")
_REFUSALS = ("The user doesn't want to ", "Permission for this tool use was denied")
_REASON = re.compile(r"the user said:|the following reason for the rejection:")
_CLOSING_NOTE = re.compile(r"\n\nNote: (?![a-z])(?:[^\n]|\n(?!\n))*+\Z")
_NO_REASON = "The user wants to clarify these questions"
_ANSWER = re.compile(r'"([^"\n]{1,1000})"="(.{0,8192}?)"(?=, "|\. [A-Z]|\.?\Z| \w+ ?\w*:)', re.S)
_RECENT_QUEUED = 16
_PLAN = "Implement the following plan:"
_PLAN_SOURCE = "read the full transcript at:"
_PLAN_FEEDBACK = "\nUser feedback on this plan:"


def recognises(event: Any) -> bool:
    match event:
        case {"type": "user" | "assistant", "message": dict()}:
            return True
    return False


class ClaudeCodeReader:
    def __init__(self) -> None:
        self.transcript = Transcript("claude-code")
        self._seen: set[str] = set()
        self._queued: list[str] = []

    def feed(self, line: int, event: Any) -> None:
        match event:
            case {"attachment": {"type": "queued_command"} as queued}:
                if position := self._position(line, event):
                    self._read_queued(position, event, queued)
            case {"attachment": {"content": context}}:
                self.transcript.add_context(line, text_of(context))
            case _ if recognises(event) and (position := self._position(line, event)):
                self._read_message(position, event)

    def _position(self, line: int, event: dict[str, Any]) -> Position | None:
        """Note the line's session and folder. Return None for a line that was read before."""
        position, transcript = Position.of(line, event.get("timestamp")), self.transcript
        if isinstance(uuid := event.get("uuid"), str):
            if uuid in self._seen:  # a resumed session writes its history again
                return None
            self._seen.add(uuid)
        if event.get("sessionId") and not transcript.session_id:
            transcript.session_id = str(event["sessionId"])
            transcript.state_lines["session"] = line
            if event.get("isSidechain"):
                transcript.agent_id = str(event.get("agentId") or uuid)
        transcript.add_root(line, event.get("cwd"))
        match event.get("forkedFrom"):
            case {"sessionId": str(parent), **fork}:
                ids, parents = [uuid, fork.get("messageUuid")], [parent]
            case _:
                ids, parents = [uuid], []
        unique = dict.fromkeys(filter(is_unique_id, ids))
        return replace(position, ids=tuple(unique), copied_from=tuple(parents))

    def _read_queued(self, position: Position, event: dict[str, Any], queued: Any) -> None:
        """Read a message that arrived in mid-turn. Notifications take the same form."""
        if queued.get("commandMode", "prompt") == "prompt":
            text = text_of(queued.get("prompt"))
            self._add_prompt(position, event | queued, text)
            self._queued.append(text)

    def _read_message(self, position: Position, event: dict[str, Any]) -> None:
        transcript, content = self.transcript, event["message"].get("content")
        for block in blocks_of(content):
            match block:
                case {"type": "tool_use", "name": str(name)}:
                    transcript.add_call(position.line, block.get("id"), name, block.get("input"))
                case {"type": "tool_result"}:
                    self._read_result(position, event, block)
                case str(text) | {"type": "text", "text": str(text)} if event["type"] == "user":
                    # Some versions write a queued message once more when they deliver it.
                    if text in self._queued[-_RECENT_QUEUED:]:
                        self._queued.remove(text)
                    else:
                        self._add_prompt(position, event, text)
                case str(text) | {"type": "text", "text": str(text)} if not _is_flagged(event):
                    author = "sub-agent" if event.get("isSidechain") else None
                    transcript.add_message(position, Speaker.ASSISTANT, text, author)
                    self._queued.clear()

    def _add_prompt(self, position: Position, marks: dict[str, Any], text: str) -> None:
        transcript, speaker = self.transcript, _speaker_of(marks)
        is_plan = text.startswith(_PLAN) and ("planContent" in marks or _PLAN_SOURCE in text)
        if speaker == Speaker.PERSON and is_plan:
            # A session that starts from an approved plan repeats it, and the assistant wrote that.
            plan, _, feedback = text.removeprefix(_PLAN).partition(_PLAN_FEEDBACK)
            transcript.add_message(position, Speaker.AGENT, plan, "approved plan")
            transcript.add_prompt(position, feedback)
        elif speaker == Speaker.PERSON:
            transcript.add_prompt(position, text, typed=bool(marks.get("origin")))
        else:
            transcript.add_context(position.line, text)
            sender = "parent agent" if marks.get("isSidechain") else "another agent"
            for _, words, name in attribute(text):
                transcript.add_message(position, speaker, words, name or sender)

    def _read_result(self, position: Position, event: dict[str, Any], block: Any) -> None:
        """Read a tool's result, and any words of the person's that come in its place."""
        transcript, call_id = self.transcript, block.get("tool_use_id")
        call, output = transcript.take_call(call_id), text_of(block.get("content"))
        failed = bool(block.get("is_error"))
        if failed and _is_refusal(event, output):
            transcript.add_tool(position, call.name, call.arguments, "Refused.", False, call_id)
            transcript.add_interjection(position, _reason_in(output))
        elif call.name == "AskUserQuestion" and not failed:
            for question, answer in _answers(event.get("toolUseResult"), output):
                transcript.add_message(position, Speaker.ASSISTANT, question)
                transcript.add_interjection(position, answer)
        else:
            transcript.add_tool(position, call.name, call.arguments, output, not failed, call_id)


def _is_flagged(event: dict[str, Any]) -> bool:
    return any(event.get(flag) for flag in _HARNESS_FLAGS)


def _speaker_of(marks: dict[str, Any]) -> Speaker:
    """Return who wrote a line that has the user's role. An unknown origin is not a person."""
    origin = marks.get("origin")
    kind = origin.get("kind") if isinstance(origin, dict) else origin
    if kind in _AGENT_ORIGINS:
        return Speaker.AGENT
    if _is_flagged(marks) or kind not in (None, "human"):
        return Speaker.HARNESS
    in_a_team = marks.get("teamName") and not marks.get("permissionMode")  # typed prompts have one
    return Speaker.AGENT if not kind and (marks.get("isSidechain") or in_a_team) else Speaker.PERSON


def _is_refusal(event: dict[str, Any], output: str) -> bool:
    """Tell a refusal from a command that ran and printed the same words."""
    ran = isinstance(event.get("toolUseResult"), dict)
    by_person = event.get("toolDenialKind", "user-rejected") == "user-rejected"
    return by_person and not ran and output.startswith(_REFUSALS)


def _reason_in(refusal: str) -> str:
    found = _REASON.search(refusal, 0, 400)
    reason = refusal[found.end() :].strip() if found else ""
    reason = _CLOSING_NOTE.sub("", reason)
    return "" if reason.startswith(_NO_REASON) else reason


def _answers(details: Any, output: str) -> list[tuple[str, str]]:
    """Return each question with the person's answer, and any notes on it."""
    if not (isinstance(details, dict) and isinstance(details.get("answers"), dict)):
        return _ANSWER.findall(output[:20_000])
    annotations, pairs = details.get("annotations"), []
    for question, answer in details["answers"].items():
        match annotations.get(question) if isinstance(annotations, dict) else None:
            case {"notes": str(notes)}:
                answer = notes if answer == "(notes only)" else f"{answer}\n{notes}"
        pairs.append((question, text_of(answer)))
    return [*pairs, ("", text_of(details.get("response")))]
