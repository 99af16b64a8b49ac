"""Measure the rule engine's precision and recall, through the whole pipeline.

PATH is JSON Lines of {"role", "text", "keep"}, where `keep` is the kind of record that the text
should become, or null. A record of another kind counts against both figures.

The two figures are for users. An assistant's words should become a record only under a label or
with an outright "we decided", whatever `keep` says, so those cases are counted apart: the check
fails if too many of them become records, or if one with no `keep` does. A tool's never may.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import trio

import memhost

KINDS = {"decision", "request", "pattern"}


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
    return {head.kind for head in (await client.list()).items} & KINDS


async def learn(cases: list[dict]) -> list[tuple[dict, set[str]]]:
    with tempfile.TemporaryDirectory() as folder:
        async with memhost.open_host(folder, config={"pipeline": {"paused": True}}) as host:
            return [
                (case, await kinds_learned(host, f"case-{number}", case))
                for number, case in enumerate(cases)
            ]


def precision_and_recall(results: list[tuple[dict, set[str]]]) -> tuple[float, float]:
    right = sum(case["keep"] in kinds for case, kinds in results)
    made = sum(len(kinds) for _, kinds in results)
    wanted = sum(case["keep"] is not None for case, _ in results)
    return right / max(made, 1), right / max(wanted, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--precision", type=float, default=0.9, help="fail below this")
    parser.add_argument("--recall", type=float, default=0.8, help="fail below this")
    parser.add_argument(
        "--others", type=float, default=0.1, help="fail if more of the other roles' cases are kept"
    )
    arguments = parser.parse_args()
    lines = arguments.path.read_bytes().splitlines()
    cases = [json.loads(line) for line in lines if line.strip()]
    results = trio.run(learn, cases)
    users = [(case, kinds) for case, kinds in results if case["role"] == "user"]
    others = [(case, kinds) for case, kinds in results if case["role"] != "user"]
    kept = [(case, kinds) for case, kinds in others if kinds]
    wrong = sum(kinds != {case["keep"]} or case["role"] == "tool" for case, kinds in kept)
    for case, kinds in users + kept:
        if kinds != {case["keep"]} - {None}:
            print(f"wanted {case['keep']}, got {sorted(kinds)}: {case['text']!r}")
    precision, recall = precision_and_recall(users)
    print(f"{len(users)} by users: precision {precision:.2f}, recall {recall:.2f}")
    print(f"{len(others)} by assistants and tools: {len(kept)} kept, {wrong} of them wrongly")
    sys.exit(
        precision < arguments.precision
        or recall < arguments.recall
        or wrong > 0
        or len(kept) > arguments.others * len(others)
    )
