"""Time import, validate and lint on 1,000 and 10,000 notes. The cost a note should not grow."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from memhost.bench.load import turn_texts

SIZES = (1000, 10_000)
RUNS = 5
SCHEMA = "---\ntype: schema\nentity: Task\nschema: {owner: string, 'after?': Task}\n---\n"


def seconds(size: int, scratch: Path) -> dict[str, float]:
    (notes := scratch / "notes").mkdir()
    (notes / "Task.md").write_text(SCHEMA)
    texts = turn_texts(size)
    names = ["-".join(text.user.split()[:3]) + f"-{n}" for n, text in enumerate(texts)]
    for name, before, text in zip(names, names[-1:] + names, texts, strict=False):
        body = f"{text.assistant}\n\n- [owner] team-{len(name)}\n- after [[{before}]]\n"
        (notes / f"{name}.md").write_text(f"---\ntype: task\ntags: [a, b]\n---\n{body}")
    commands = {
        "start": ["status"],
        "import": ["import", notes],
        "validate": ["schema", "validate", "task"],
        "lint": ["lint"],
        "lint PATH": ["lint", notes],
    }
    elapsed = {}
    for name, arguments in commands.items():
        started = time.perf_counter()
        command = [sys.executable, "-m", "memhost", *arguments, "--data", scratch / "data"]
        subprocess.run(command, check=True, capture_output=True)
        elapsed[name] = time.perf_counter() - started
    start = elapsed.pop("start")
    return {name: total - start for name, total in elapsed.items()}


def one_run() -> list[dict[str, float]]:
    with TemporaryDirectory() as one, TemporaryDirectory() as other:
        return [seconds(SIZES[0], Path(one)), seconds(SIZES[1], Path(other))]


if __name__ == "__main__":
    smalls, larges = zip(*(one_run() for _ in range(RUNS)), strict=True)
    for name in smalls[0]:
        small, large = (median(run[name] for run in runs) for runs in (smalls, larges))
        ratio = large / SIZES[1] / (small / SIZES[0])
        print(f"{name:10} {small:5.1f} s {large:6.1f} s  {ratio:.2f} times a note")
