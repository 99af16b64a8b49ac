"""Transcripts as each agent writes them, and the events that it sends."""

import json

from tests.cli.commands import as_json, memhost

REDIS = "We decided to keep sessions in Redis."


class Conversation:
    def __init__(self, folder, name, agent="claude-code"):
        self.name, self.codex, self.path = name, agent == "codex", folder / f"{name}.jsonl"
        if self.codex:
            self.write(type="session_meta", payload={"id": name})

    def write(self, **line):
        with self.path.open("a") as file:
            print(json.dumps(line), file=file)

    def say(self, text, role="user"):
        message = {"type": "message", "role": role, "content": [{"type": "text", "text": text}]}
        if self.codex:
            self.write(type="response_item", payload=message)
        else:
            self.write(type=role, sessionId=self.name, message=message)
        return self

    def inject(self, context):
        if self.codex:
            self.say(context, "developer")
        else:
            attachment = {"type": "hook_additional_context", "content": [context]}
            self.write(type="attachment", attachment=attachment)

    def event(self, name, **fields):
        fields |= {"session_id": self.name, "transcript_path": str(self.path)}
        return json.dumps({"hook_event_name": name, **fields})

    def hook(self, name, *options, status=0, **fields):
        """In this process, which a hook that is late would end."""
        event = self.event(name, **fields)
        return memhost("hook", "--deadline", "600", *options, input=event, status=status)

    def context(self, name="SessionStart", *options, **fields):
        reply = json.loads(self.hook(name, *options, **fields).stdout)["hookSpecificOutput"]
        assert reply["hookEventName"] == name
        return reply["additionalContext"]


def said():
    turns = as_json("call", "observation.list")["items"]
    return sorted(excerpt["text"] for turn in turns for excerpt in turn["excerpts"])
