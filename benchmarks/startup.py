"""Time `memhost --help` and the hooks as whole processes, beside importing Trio and pydantic."""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import memhost

EXAMPLES = Path(__file__).parents[1] / "examples" / "transcripts"
MEMHOST = [sys.executable, "-m", "memhost"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("MEMHOST_")}


def seconds(command: list[str], event: dict[str, str] | None = None) -> float:
    # A new session each time, since a session is given each item only once.
    given = json.dumps(event and event | {"session_id": uuid.uuid4().hex}).encode()
    began = time.perf_counter()
    printed = subprocess.check_output(command, input=given, env=ENVIRONMENT)
    assert not event or event["hook_event_name"] == "Stop" or b"<memhost-context>" in printed
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--transcripts", default=str(EXAMPLES), help="What the workspace holds.")
    arguments = parser.parse_args()
    compileall.compile_dir(Path(memhost.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as data:
        seconds([*MEMHOST, "ingest", arguments.transcripts, "--data", data])
        hook = [*MEMHOST, "hook", "--data", data]
        event = {"transcript_path": str(EXAMPLES / "backend.jsonl")}
        prompt = {"hook_event_name": "UserPromptSubmit", "prompt": "Which port does the API use?"}
        cases = {
            "import trio, pydantic": ([sys.executable, "-c", "import trio, pydantic"], None),
            "memhost --help": ([*MEMHOST, "--help"], None),
            "hook for a prompt": (hook, event | prompt),
            "hook at a stop": (hook, event | {"hook_event_name": "Stop"}),
            "hook at the start": (hook, event | {"hook_event_name": "SessionStart"}),
        }
        # Interleave the cases, so that a busy period of the machine affects them all alike.
        rounds = [[seconds(*case) for case in cases.values()] for _ in range(arguments.runs)]
    print(f"{'seconds':24}  best  median  worst")
    for name, times in zip(cases, zip(*rounds, strict=True), strict=True):
        print(f"{name:24}{min(times):6.2f}{statistics.median(times):8.2f}{max(times):7.2f}")


if __name__ == "__main__":
    main()
