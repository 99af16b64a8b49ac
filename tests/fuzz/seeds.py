"""Each target's first inputs, and the words to mutate them with, from the tests and the source."""

import ast
import json
from itertools import combinations
from pathlib import Path

from tests import models
from tests.builders import observation
from tests.engines.llm.scripts import item, write
from tests.engines.llm.test_replies import WRAPPINGS
from tests.fuzz.targets import SAID
from tests.interop.transcripts import test_other_agents as others
from tests.interop.transcripts.sessions import REFUSAL, Claude, Codex
from tests.redaction.test_redactor import PIECES

ROOT = Path(__file__).parents[2]
_TAGS = "binary bool float int map merge null omap pairs seq set str timestamp value"
_YAML = [*(f"!!{tag} " for tag in _TAGS.split()), "{=: 1}", "<<: ", "? ", "&a ", "*a", "0x", "1:"]


def _strings_in(folder):
    """The string literals of a folder's modules, without docstrings."""
    nodes = [n for file in folder.rglob("*.py") for n in ast.walk(ast.parse(file.read_bytes()))]
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    values = [n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings]
    return sorted({value for value in values if value and isinstance(value, str)})


def words(target):
    """Atheris cannot see the keys of a `match` or what RE2 looks for, so it has to be told."""
    package, _ = _SOURCES[target]
    found = _strings_in(ROOT / "src/memhost" / package) + _strings_in(ROOT / "tests" / package)
    return [word for word in found if len(word) < 200] + PIECES + _YAML


def seeds(target):
    _, inputs = _SOURCES[target]
    return [text.encode(errors="replace") for text in inputs()]


def _lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def _transcripts():
    files = [*ROOT.glob("examples/transcripts/*"), *ROOT.glob("tests/interop/*/*/*.json*")]
    claude = Claude().user(SAID).call("Bash", {"command": "ls"}).result(REFUSAL + "No", True)
    claude.queued("Wait").call("AskUserQuestion", {})
    claude.result("", toolUseResult={"answers": {"Why?": "Speed"}, "annotations": {}})
    codex = Codex().user(SAID).script('text(await tools.exec_command({cmd: "ls"}))')
    codex.logged("ls", 0, "a.py").printed({"exit_code": 0, "output": "a.py"}).assistant("Done")
    gemini = [
        others.gemini(1, "user", SAID, timestamp="2026-03-02T09:00:00Z"),
        others.gemini(2, "gemini", "Done", toolCalls=others.shell("success", "Exit Code: 2")),
    ]
    query = [{"type": "text", "text": f"<user_query>{SAID}</user_query>"}]
    return [
        *(file.read_text("utf-8") for file in sorted(files)),
        *(session.text() for session in (claude, claude.fork(), codex, codex.fork(60))),
        _lines(others.HEADER, *gemini, {"$rewindTo": "m2"}, {"$set": {"directories": ["/box"]}}),
        json.dumps(others.HEADER | {"messages": gemini}),
        _lines({"role": "user", "message": {"content": query}}, {"type": "turn_ended"}),
        _lines(observation(SAID), observation(tools=[{"name": "sh", "result": "ok"}])),
        others.SPECSTORY,
        others.AIDER,
    ]


def _notes():
    texts = _strings_in(ROOT / "tests/notes") + _strings_in(ROOT / "tests/service/project")
    body = "- [a] x #tag (why)\n- by [[Ada]]\n"
    return [
        *texts,
        *(f"---\n{text}\n---\n{body}" for text in texts if ":" in text),
        *(f"---\nentity: A\nschema:\n  {text}\n---\n{body}" for text in texts if ":" in text),
    ]


def _replies():
    found = [item("keep sessions in Redis"), item(SAID, "request") | {"replaces": "0"}]
    return [wrapping.replace("@", json.dumps({"candidates": found})) for wrapping in WRAPPINGS]


def _responses():
    said = [models.say("Done"), models.say("Do", True), models.call(("read", {"name": "a"}))]
    for protocol in (new() for new in models._BY_NAME.values()):
        for reply in (*said, models.fail("refusal")):
            yield json.dumps(protocol.write(reply, 1, 10, 10))
        for _, code, message in protocol.errors.values():
            yield json.dumps(protocol.error(code, message))


def _tool_calls():
    new = write("decision/new", SAID, {"id": 1}, replaces=["decision/old"])
    edit = {"name": "decision/old", "old": "Redis.", "new": "Redis!", "evidence": [1]}
    delete = {"name": "decision/old", "replaced_by": "decision/new"}
    calls = [("query", {"text": "redis"}), ("read", {"name": "decision/old"}), ("edit", edit)]
    calls += [new, ("delete", delete), write("summary/summary", SAID, derived_from="decision/old")]
    return [json.dumps(pair) for pair in combinations(calls, 2)]


# For each target, the package that it tests and what makes its seeds.
_SOURCES = {
    "transcripts": ("interop/transcripts", _transcripts),
    "ingest": ("interop/transcripts", _transcripts),
    "notes": ("notes", _notes),
    "tickets": ("notes", _notes),
    "picoschema": ("notes", _notes),
    "replies": ("engines/llm", _replies),
    "providers": ("engines/llm", _responses),
    "tool_calls": ("engines/llm", _tool_calls),
    "redaction": ("redaction", lambda: _strings_in(ROOT / "tests/redaction")),
}
