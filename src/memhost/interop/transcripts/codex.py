"""Reads Codex's rollouts. Their `event_msg` lines mostly repeat `response_item` lines."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from memhost.interop.transcripts.codex_scripts import calls_in, first_list_in, parse_output
from memhost.interop.transcripts.speakers import Speaker, element_name
from memhost.interop.transcripts.steps import (
    Call,
    Position,
    ToolStep,
    Transcript,
    decoded,
    is_unique_id,
    rendered,
    text_of,
    texts_of,
)

_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})$", re.MULTILINE)
_UUID7 = re.compile(r"(0[0-9a-f]{7})-([0-9a-f]{4})-7")
_SHELL_TOOLS = ("exec_command", "shell_command", "shell")
_COPYING_GAP = timedelta(seconds=2)
"""A fork's history is written in one go, so a longer pause ends it."""


def recognises(event: Any) -> bool:
    match event:
        case {"type": "session_meta" | "response_item", "payload": dict()}:
            return True
    return False


class CodexReader:
    def __init__(self) -> None:
        self.transcript = Transcript("codex")
        self._turn_id: str | None = None
        self._ancestors: list[str] = []
        self._copying_at: datetime | None = None
        """While the lines are a fork's copy of its history, the time of the latest."""
        self._unattributed: list[str] = []
        """Blocks that look like Codex's own, unless an event says that the person typed them."""
        self._logged: list[dict[str, Any]] = []
        """Commands that Codex logged while a script ran."""
        self._unknown_outcomes: dict[str, ToolStep] = {}
        self._running: dict[str, str] = {}
        """Commands that outlived their call, by the session id that later calls poll."""

    def feed(self, line: int, event: Any) -> None:
        match event:
            case {"type": "session_meta", "payload": dict(meta)}:
                self._read_meta(Position.of(line, event.get("timestamp")), meta)
            case {"type": "turn_context", "payload": dict(payload)}:
                self.transcript.add_root(line, payload.get("cwd"))
                self._start_turn(line, payload.get("turn_id"))
            case {"type": "event_msg", "payload": dict(payload)}:
                self._read_event(self._position(line, event), payload)
            case {"metadata": {"inherited_user_message": True}} if self.transcript.agent_id:
                pass
            case {"metadata": {"compaction_output": True}}:
                pass  # a summary of turns that were read already
            case {"type": "response_item", "payload": dict(item)}:
                position = self._position(line, event)
                # A sub-agent's inherited history is its parent's, whose own file has the speakers.
                if not (position.copied_from and self.transcript.agent_id):
                    self._read_item(position, item)

    def _read_meta(self, position: Position, meta: dict[str, Any]) -> None:
        """Read the header. Any further ones are the ancestors', which a fork copies."""
        transcript, session_id = self.transcript, str(meta.get("id") or "")
        transcript.add_root(position.line, meta.get("cwd"))
        if "header" not in transcript.state_lines:
            transcript.state_lines["header"] = position.line
            transcript.session_id = session_id or None
            transcript.agent_id = (session_id or "sub-agent") if _is_sub_agent(meta) else None
            match meta:
                case {"git": {"repository_url": str(url)}}:
                    transcript.remote = url
        for ancestor in (session_id, meta.get("forked_from_id")):
            if ancestor and ancestor not in (transcript.session_id, *self._ancestors):
                self._ancestors.append(str(ancestor))
                self._copying_at = self._copying_at or position.at

    def _start_turn(self, line: int, turn_id: Any) -> None:
        self._turn_id = turn_id if is_unique_id(turn_id) else None
        self.transcript.state_lines["turn"] = line
        started, forked = _time_in(turn_id), _time_in(self.transcript.session_id)
        if started and forked and started >= forked:
            self._copying_at = None

    def _position(self, line: int, event: dict[str, Any]) -> Position:
        position = Position.of(line, event.get("timestamp"))
        position = replace(position, ids=(self._turn_id,) if self._turn_id else ())
        if not (self._copying_at and position.at and position.at - self._copying_at < _COPYING_GAP):
            self._copying_at = None
            return position
        self._copying_at = max(self._copying_at, position.at)
        # A copy is stamped with the time of the fork, but ids still hold the original time.
        said_at = _time_in(self._turn_id) or _time_in(self._ancestors[-1]) or position.at
        return replace(position, at=min(said_at, position.at), copied_from=tuple(self._ancestors))

    def _read_event(self, position: Position, event: dict[str, Any]) -> None:
        match event:
            case {"type": "task_started"}:
                self._start_turn(position.line, event.get("turn_id"))
            case {"type": "user_message", "message": said} | {
                "item": {"type": "UserMessage", "content": said}
            } if text_of(said) in self._unattributed:
                self._unattributed.clear()
                self.transcript.add_prompt(position, text_of(said), typed=True)
            case {"type": "item_completed", "item": {"type": "CommandExecution"} as command}:
                if step := self._unknown_outcomes.pop(_command_of(command), None):
                    step.ok = _succeeded(command)
                elif self.transcript.awaits("exec"):
                    self._logged.append(command)

    def _read_item(self, position: Position, item: dict[str, Any]) -> None:
        transcript, call_id = self.transcript, item.get("call_id")
        match item:
            case {"type": "message", "role": "user"}:
                self._read_prompt(position, item)
            case {"type": "message", "role": "assistant", "content": content}:
                for text in texts_of(content):
                    transcript.add_message(position, Speaker.ASSISTANT, text)
            case {"type": "message", "role": "developer", "content": content}:
                transcript.add_context(position.line, text_of(content))
            case {"type": "agent_message", "content": content}:
                self._read_agent_message(position, text_of(content))
            case {"type": "function_call" | "custom_tool_call", "name": str(name)}:
                self._unknown_outcomes.clear()
                arguments = item.get("arguments", item.get("input"))
                transcript.add_call(position.line, call_id, name, arguments)
            case {"type": "local_shell_call", "action": action}:
                transcript.add_call(position.line, call_id, "shell", action)
            case {"type": "function_call_output" | "custom_tool_call_output", "output": output}:
                self._read_output(position, call_id, output)

    def _read_agent_message(self, position: Position, text: str) -> None:
        if text.startswith("Message Type: FINAL_ANSWER\n"):
            return  # a copy of a sub-agent's last reply, which its own file has
        text = text.partition("Payload:\n")[2] if text.startswith("Message Type:") else text
        self.transcript.add_message(position, Speaker.AGENT, text, "another agent")

    def _read_prompt(self, position: Position, item: dict[str, Any]) -> None:
        texts = texts_of(item.get("content"))
        match item.get("internal_chat_message_metadata_passthrough"):
            case {"content_item_kinds": list(kinds)} if len(kinds) == len(texts):
                pass
            case _:
                kinds = [None] * len(texts)
        self._unattributed.clear()
        for text, kind in zip(texts, kinds, strict=True):
            is_unmarked = kind in (None, "", "unknown")
            if is_unmarked and element_name(text):
                self._unattributed.append(text)
                self.transcript.add_context(position.line, text)
            elif is_unmarked or str(kind).startswith("user."):
                self.transcript.add_prompt(position, text, typed=not is_unmarked)

    def _read_output(self, position: Position, call_id: Any, output: Any) -> None:
        transcript = self.transcript
        call = transcript.take_call(call_id)
        match call.name, decoded(call.arguments), decoded(output):
            case "exec", str(), _:
                self._read_script(position, call_id, call, text_of(output))
            case "request_user_input", {"questions": list(questions)}, {"answers": dict(answers)}:
                self._read_answers(position, questions, answers)
            case _:
                text, ok = outcome(output)
                transcript.add_tool(position, call.name, call.arguments, text, ok, call_id)

    def _read_answers(self, position: Position, questions: list[Any], answers: Any) -> None:
        for question in questions:
            match question, isinstance(question, dict) and answers.get(str(question.get("id"))):
                case {"question": str(asked)}, {"answers": list(said)}:
                    self.transcript.add_message(position, Speaker.ASSISTANT, asked)
                    lines = [text_of(one).removeprefix("user_note: ") for one in said]
                    self.transcript.add_interjection(position, "\n".join(lines))

    def _read_script(self, position: Position, call_id: Any, script: Call, output: str) -> None:
        """Add a step for each call that a script made, instead of one that quotes the script."""
        ran, logged, self._logged = parse_output(output), self._logged, []
        steps: list[tuple[str, Any, str, bool | None]] = []
        commands = []
        calls = calls_in(script.arguments)
        for tool, arguments in calls:
            named = arguments if isinstance(arguments, dict) else {}
            if tool in _SHELL_TOOLS:
                commands.append(named.get("cmd") or named.get("command", ""))
            elif tool == "write_stdin":
                commands.append(self._running.get(named.get("session_id", ""), ""))
            else:
                is_alone = len(calls) == 1
                ok = not ran.failed if is_alone else None
                steps.append((tool, arguments, ran.text if is_alone else "", ok))
        if commands == [""] and len(listed := first_list_in(script.arguments)) == len(ran.results):
            commands = listed or commands  # a loop over a list of commands
        commands = [command or "(a command that the script computed)" for command in commands]
        results = self._command_results(commands, logged, ran.results, ran.text)
        steps += [("exec_command", {"cmd": command}, text, ok) for command, text, ok in results]
        for number, step in enumerate(steps or [("script", "", ran.text, not ran.failed)]):
            added = self.transcript.add_tool(position, *step, call_id=f"{call_id}/{number}")
            if added.ok is None:
                self._unknown_outcomes[added.call] = added

    def _command_results(
        self,
        commands: list[str],
        logged: list[dict[str, Any]],
        printed: list[dict[str, Any]],
        output: str,
    ) -> list[tuple[str, str, bool | None]]:
        """Pair commands with their results: as Codex logged them, or as the script printed them."""
        if logged:
            return [(_command_of(one), _output_of(one), _succeeded(one)) for one in logged]
        if len(printed) == len(commands):
            pairs = list(zip(commands, printed, strict=True))
            self._running |= {str(one.get("session_id")): command for command, one in pairs}
            return [(command, _output_of(one), _succeeded(one)) for command, one in pairs]
        if printed:  # such as from a loop, so it is unknown which result is whose
            failed = [one for one in printed if _succeeded(one) is False]
            text = "\n".join(map(_output_of, failed or printed))
            return [("\n".join(commands), text, not failed)] if commands else []
        if len(commands) == 1:
            return [(commands[0], *outcome(output))]
        return [("\n".join(commands), output, None)] if commands else []


def _is_sub_agent(meta: dict[str, Any]) -> bool:
    source = meta.get("source")
    by_source = "subagent" in source if isinstance(source, dict | str) else False
    return (
        by_source or meta.get("thread_source") == "subagent" or bool(meta.get("parent_thread_id"))
    )


def _time_in(identifier: Any) -> datetime | None:
    """Return the time that a version 7 UUID starts with."""
    if isinstance(identifier, str) and (found := _UUID7.match(identifier)):
        return datetime.fromtimestamp(int(found[1] + found[2], 16) / 1000, UTC)
    return None


def _command_of(logged: dict[str, Any]) -> str:
    return rendered({"command": logged.get("command")})


def _output_of(result: dict[str, Any]) -> str:
    streams = [result.get("stdout"), result.get("stderr")]
    return text_of(result.get("output") or result.get("aggregated_output") or streams)


def _succeeded(result: dict[str, Any]) -> bool | None:
    code = result.get("exit_code")
    return code == 0 if isinstance(code, int) else None


def outcome(output: Any) -> tuple[str, bool | None]:
    """Return a tool's output without Codex's wrapping, and whether it succeeded."""
    match decoded(output):
        case {"output": text, "metadata": {"exit_code": int(code)}}:
            return text_of(text), code == 0
        case {"content": text, "success": bool(ok)}:
            return text_of(text), ok
    text = text_of(output)
    if code_line := _EXIT_CODE.search(text, 0, 300):
        return text.partition("Output:\n")[2] or text, int(code_line[1]) == 0
    return text, None
