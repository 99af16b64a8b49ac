"""Precision and recall of the rule engine, through the whole pipeline.

PATH is JSON Lines of {"role", "text", "keep"}, where `keep` is the kind of record that the text
should become, or null. A record of another kind counts against both figures.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import trio

import memhost


async def kinds_learned(host: memhost.Host, workspace_id: str, case: dict) -> set[str]:
    client = host.client(workspace_id)
    names = dict.fromkeys(
        ["idempotency_key", "runtime_id", "worker_id", "session_id", "turn_id"], "x"
    )
    excerpts = [{"role": case["role"], "text": case["text"]}]
    when = "2026-01-01T00:00:00Z"
    await client.push(
        names | {"workspace_id": workspace_id, "observed_at": when, "excerpts": excerpts}
    )
    await client.run_pipeline()
    return {head.kind for head in (await client.list()).items} - {"summary"}


async def measure(cases: list[dict]) -> tuple[float, float]:
    right = made = 0
    with tempfile.TemporaryDirectory() as folder:
        async with memhost.open_host(folder, config={"pipeline": {"paused": True}}) as host:
            for number, case in enumerate(cases):
                kinds = await kinds_learned(host, f"case-{number}", case)
                right += case["keep"] in kinds
                made += len(kinds)
                if kinds != {case["keep"]} - {None}:
                    print(f"wanted {case['keep']}, got {sorted(kinds)}: {case['text']!r}")
    return right / max(made, 1), right / sum(case["keep"] is not None for case in cases)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--precision", type=float, default=0.9, help="fail below this")
    parser.add_argument("--recall", type=float, default=0.8, help="fail below this")
    arguments = parser.parse_args()
    lines = arguments.path.read_bytes().splitlines()
    cases = [json.loads(line) for line in lines if line.strip()]
    precision, recall = trio.run(measure, cases)
    print(f"{len(cases)} utterances: precision {precision:.2f}, recall {recall:.2f}")
    sys.exit(precision < arguments.precision or recall < arguments.recall)
