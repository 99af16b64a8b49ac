"""Builds Claude Code and Codex sessions, line by line."""

import itertools
import json
from datetime import UTC, datetime, timedelta

from memhost.interop.transcripts.files import read_file
from memhost.interop.transcripts.steps import MessageStep

EPOCH = datetime(2026, 3, 2, 9, tzinfo=UTC)
REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected. "
    "To tell you how to proceed, the user said:\n"
)
_numbers = itertools.count(1)


def steps_in(file):
    """Each message as (speaker, text), and each tool call as (name, call, result, ok)."""
    return [
        (s.speaker, s.text) if isinstance(s, MessageStep) else (s.name, s.call, s.result, s.ok)
        for transcript in read_file(file).transcripts
        for s in transcript.steps
    ]


def uuid(second=0):
    """A version 7 UUID, which starts with its time."""
    digits = f"{int((EPOCH.timestamp() + second) * 1000):012x}"
    return f"{digits[:8]}-{digits[8:]}-7000-8000-{next(_numbers):012x}"


class Session:
    def __init__(self, second=0, folder="/srv/shop"):
        self.id, self.second, self.folder, self.lines = uuid(second), second, folder, []

    def now(self):
        self.second += 5
        return (EPOCH + timedelta(seconds=self.second - 5)).isoformat()

    def text(self):
        return "".join(json.dumps(line) + "\n" for line in self.lines)

    def save(self, folder, name=None):
        (path := folder / f"{name or self.id}.jsonl").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text())
        return path


class Claude(Session):
    def add(self, kind, **fields):
        names = {"uuid": uuid(), "sessionId": self.id, "cwd": self.folder}
        self.lines.append({"type": kind, "timestamp": self.now(), **names, **fields})
        return self

    def user(self, content, **marks):
        return self.add("user", message={"role": "user", "content": content}, **marks)

    def assistant(self, content, **marks):
        return self.add("assistant", message={"role": "assistant", "content": content}, **marks)

    def call(self, name, arguments):
        self.call_id = f"toolu_{next(_numbers)}"
        block = {"type": "tool_use", "id": self.call_id, "name": name, "input": arguments}
        return self.assistant([block])

    def result(self, output, failed=False, **marks):
        block = {"type": "tool_result", "tool_use_id": self.call_id, "content": output}
        return self.user([block | {"is_error": failed}], **marks)

    def queued(self, prompt, **marks):
        queued = {"type": "queued_command", "commandMode": "prompt", "prompt": prompt}
        return self.add("attachment", attachment=queued | marks)

    def fork(self, marked=True, new_ids=False):
        copy = Claude(self.second + 3600)
        for line in self.lines:
            mark = {"forkedFrom": {"sessionId": self.id, "messageUuid": line["uuid"]}}
            ids = {"sessionId": copy.id, "uuid": uuid() if new_ids else line["uuid"]}
            copy.lines.append(line | ids | (mark if marked else {}))
        return copy


class Codex(Session):
    def __init__(self, second=0, folder="/srv/shop", turn_ids=True, **meta):
        super().__init__(second, folder)
        self.turn_ids = turn_ids
        self.add("session_meta", id=self.id, cwd=folder, **meta)

    def add(self, kind, **payload):
        self.lines.append({"timestamp": self.now(), "type": kind, "payload": payload})
        return self

    def item(self, kind, **fields):
        return self.add("response_item", type=kind, **fields)

    def injected(self, *texts, **fields):
        return self.item("message", role="user", content=[{"text": t} for t in texts], **fields)

    def user(self, text):
        if self.turn_ids:
            self.add("turn_context", turn_id=uuid(self.second))
        return self.injected(text).add("event_msg", type="user_message", message=text)

    def assistant(self, text):
        return self.item("message", role="assistant", content=[{"text": text}])

    def script(self, source):
        self.call_id = f"call_{next(_numbers)}"
        return self.item("custom_tool_call", name="exec", call_id=self.call_id, input=source)

    def printed(self, *values, state="completed"):
        texts = [v if isinstance(v, str) else json.dumps(v) for v in values]
        blocks = [{"text": t} for t in [f"Script {state}\nWall time 1 seconds\nOutput:\n", *texts]]
        return self.item("custom_tool_call_output", call_id=self.call_id, output=blocks)

    def logged(self, command, code, output):
        ran = {"command": ["sh", "-lc", command], "exit_code": code, "aggregated_output": output}
        return self.add("event_msg", type="item_completed", item={"type": "CommandExecution"} | ran)

    def fork(self, second, **meta):
        copy = Codex(second, self.folder, self.turn_ids, forked_from_id=self.id, **meta)
        copy.lines += [line | {"timestamp": copy.lines[0]["timestamp"]} for line in self.lines]
        return copy
