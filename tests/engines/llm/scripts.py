"""What a scripted model does in the pipeline's tests."""

import json

from tests.builders import observation
from tests.models import call, say

DONE = say("done")


def turns_in(asked):
    turns = asked.messages[0].text.partition("Turns:\n")[2]
    return [json.loads(line) for line in turns.split("\n") if line[:1] == "{"]


def said_in(asked):
    return [said for line in turns_in(asked) if (said := line.get("user", line.get("assistant")))]


def task_of(asked):
    return json.loads(asked.messages[0].text)


def results_in(asked):
    return [json.loads(message.text) for message in asked.messages if message.role == "tool"]


def item(quote, kind="decision", text=None):
    return {"quote": quote, "kind": kind, "title": quote[:30], "text": text or quote}


def keeps_all(asked):
    """It takes every message for a decision, and leaves the filing to the rules."""
    return DONE if asked.tools else say({"candidates": [*map(item, said_in(asked))]})


def extracting(script):
    return lambda asked: DONE if asked.tools else script(asked)


def filing(plan, extract=keeps_all):
    """`plan` takes the task and gives the calls of the first reply."""

    def script(asked):
        if not asked.tools:
            return extract(asked)
        calls = plan(task_of(asked)) if len(asked.messages) == 1 else []
        return call(*calls) if calls else DONE

    return script


def write(name, body, *entries, **more):
    evidence = [entry["id"] for entry in entries]
    return "write", {"name": name, "title": body[:30], "body": body, "evidence": evidence} | more


def extractions(model):
    return [asked for asked in model.requests if not asked.tools]


def decision(number, **fields):
    return observation(f"We decided to use library{number} for task{number}.", **fields)
