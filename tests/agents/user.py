"""What a user does around an agent: set it up, trust it, and look at what is remembered."""

import json
import re
from contextlib import contextmanager

from memhost.interop.setup.agents import FILES
from tests.cli.commands import as_json

ALLOWING_TOOLS = {
    "claude-code": ["--allowedTools", "mcp__memhost"],
    "codex": [],
    "gemini": ["--allowed-mcp-server-names", "memhost"],
}
"""Without a terminal, an agent cannot ask whether it may use a tool."""


def connect(machine, agent, *flags):
    """Run `memhost setup`, and agree to what the agent then asks."""
    machine.run("memhost", "setup", agent, "--write", "--yes", *flags)
    allow_for_a_busy_machine(machine.repository / FILES[agent][0])
    trust(machine, agent)


def allow_for_a_busy_machine(path):
    """Raise the hooks' deadlines, and the agent's timeouts with them."""
    text = path.read_text().replace("memhost hook ", "memhost hook --deadline 100 ")
    limit = 110_000 if path.parent.name == ".gemini" else 110
    text = re.sub(r'(timeout"?(?::| =) )\d+', rf"\g<1>{limit}", text)
    heading = "[mcp_servers.memhost]\n"
    path.write_text(text.replace(heading, f"{heading}startup_timeout_sec = 110\n"))


def trust(machine, agent):
    """Store what the agent's own dialogues would. `claude -p` asks nothing."""
    folder = str(machine.repository)
    if agent == "gemini":
        trusted = machine.home / ".gemini/trustedFolders.json"
        trusted.write_text(json.dumps({folder: "TRUST_FOLDER"}))
    elif agent == "codex":
        with codex_server(machine) as codex:
            codex.save("projects", {folder: {"trust_level": "trusted"}})
            (listed,) = codex.call("hooks/list", cwds=[folder])["data"]
            hashes = {
                hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in listed["hooks"]
            }
            codex.save("hooks.state", hashes)


class CodexServer:
    """Speaks to `codex app-server`, as Codex's own terminal interface does."""

    def __init__(self, process):
        self._process = process

    def call(self, method, **params):
        request = {"id": method, "method": method, "params": params}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        reply = next(one for one in self.messages() if one.get("id") == method)
        assert "result" in reply, reply
        return reply["result"]

    def save(self, key, value):
        edit = {"keyPath": key, "value": value, "mergeStrategy": "upsert"}
        self.call("config/batchWrite", edits=[edit], reloadUserConfig=True)

    def warnings_of_a_turn(self, folder, prompt):
        """Return what the hooks of a new conversation give Codex to show."""
        thread = self.call("thread/start", cwd=str(folder))["thread"]["id"]
        self.call("turn/start", threadId=thread, input=[{"type": "text", "text": prompt}])
        shown = []
        for message in self.messages():
            if message.get("method") == "turn/completed":
                break
            if message.get("method") == "hook/completed":
                shown += [
                    e["text"] for e in message["params"]["run"]["entries"] if e["kind"] == "warning"
                ]
        return shown

    def messages(self):
        return map(json.loads, self._process.stdout)


@contextmanager
def codex_server(machine):
    with machine.started("codex", "app-server") as process:
        server = CodexServer(process)
        server.call("initialize", clientInfo={"name": "test", "version": "1"})
        yield server


def on_the_store(machine, *command):
    """Run a command on the repository's workspace, in this process to save a second."""
    return as_json(*command, "-w", "shop", "--data", str(machine.home / ".local/share/memhost"))


def earlier_turn(machine, prompt):
    """Write a transcript of one turn, and return its path."""
    path = machine.home / "earlier.jsonl"
    messages = [
        {"role": "user", "content": prompt},
        {"role": "assistant", "content": "I will look."},
    ]
    path.write_text("\n".join(map(json.dumps, messages)))
    return str(path)


def records(machine):
    """Return each record's title, with the number of times that it was said."""
    heads = on_the_store(machine, "list")["items"]
    return {head["title"]: head["support"] for head in heads if head["kind"] != "summary"}


def said(machine):
    """Return every text of the stored turns."""
    turns = on_the_store(machine, "call", "observation.list")["items"]
    return [excerpt["text"] for turn in turns for excerpt in turn["excerpts"]]
