"""Ingest raw transcripts of six agents, and check whose words each file's turns hold.

The expected values were read off the files by a model. The files are not in this repository.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import trio

import memhost
from memhost.client.paging import every
from memhost.interop.transcripts.ingest import ingest_paths

# How many messages a person wrote, words from some of them, and words that are not theirs.
EXPECTED = {
    "aider/history-a.md": (7, ["remove `cache_missing`"], ["Aider v0", "/add", "SEARCH"]),
    "aider/history-b.md": (9, ["add subject to `confirm_ask` too"], ["Fix any errors", "flake8"]),
    "claude-code/queued-command.jsonl": (2, ["dependency PRs"], ["login", "Entire CLI"]),
    "claude-code/refused-tool-call.jsonl": (2, ["Entire Inc."], ["doesn't want to proceed"]),
    "claude-code/with-subagent": (1, ["Delegate a repo search"], ["TODO comments"]),
    "codex/rollout-exec.jsonl": (1, ["Thoroughly review"], ["plugins", "<cwd>"]),
    "codex/rollout-subagent.jsonl": (0, [], []),
    "cursor/agent-transcript.jsonl": (2, ["run ls command"], ["user_query"]),
    "gemini-cli/session-v0.40.jsonl": (1, ["Say hello"], []),
    "gemini-cli/session.json": (1, ["Wrap the demo gifs"], ["unofficial", "extension"]),
    "specstory/2025-02-cursor-early.md": (3, ["we simply don't support"], ["I'll convert"]),
    "specstory/2025-07-vscode-copilot-v2.1.md": (3, ["vue才是标准"], ["修改摘要"]),
    "specstory/2025-12-claude-code-v2.0.md": (7, ["Do not reinit"], ["Request interrupted"]),
}


async def faults_in(host: memhost.Host, workspace_id: str, folder: Path, name: str) -> list[str]:
    reports = await ingest_paths(host, workspace_id, [folder / name])
    again = await ingest_paths(host, workspace_id, [folder / name])
    turns = await every(host.client(workspace_id).observations)
    excerpts = [excerpt for turn in turns for excerpt in turn.excerpts]
    typed = [excerpt.text for excerpt in excerpts if excerpt.role == "user"]
    count, theirs, others = EXPECTED[name]
    faults = [problem for report in reports for problem in report.problems]
    faults += [f"{len(typed)} messages of a person, not {count}"] * (len(typed) != count)
    faults += [f"lost: {words}" for words in theirs if words not in "\n".join(typed)]
    faults += [f"taken for a person's: {words}" for words in others if words in "\n".join(typed)]
    faults += ["no words of an assistant"] * (len(typed) == len(excerpts))
    faults += ["a script is quoted"] * any("await tools." in t.call for o in turns for t in o.tools)
    return faults + ["ingesting again adds turns"] * any(report.stored for report in again)


async def main(folder: Path, data: str) -> bool:
    passed = True
    async with memhost.open_host(data, config={"pipeline": {"paused": True}}) as host:
        for number, name in enumerate(EXPECTED):
            faults = await faults_in(host, f"w{number}", folder, name)
            print("FAILED" if faults else "ok    ", name, "; ".join(faults))
            passed &= not faults
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not trio.run(main, parser.parse_args().folder, scratch))
