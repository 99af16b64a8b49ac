"""Ingest a folder of real transcripts, and check what is stored."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path


def check(arguments: argparse.Namespace, data: str) -> dict[str, bool]:
    def memhost(*words: str) -> dict:
        command = [sys.executable, "-m", "memhost", *words, "--json", "--data", data]
        return json.loads(subprocess.check_output(command))

    first, second = memhost("ingest", arguments.path), memhost("ingest", arguments.path)
    hits = memhost("query", arguments.query)["items"]
    workers = {hit["sources"][0]["worker_id"] for hit in hits if hit["kind"] == "observation"}
    stored = b"".join(file.read_bytes() for file in Path(data).rglob("*") if file.is_file())
    return {
        f"{len(first['files'])} transcripts, none rejected": first["rejected"] == 0,
        f"{len(first['learned'])} records, each with a source": all(
            r["sources"] for r in first["learned"]
        ),
        "ingesting again adds nothing": second["stored"] == 0 and not second["learned"],
        f"{arguments.absent} is in no byte of the data folder": arguments.absent.encode()
        not in stored,
        f"the query finds turns of {sorted(workers)}": len(workers) >= arguments.workers,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--absent", required=True, help="text that must not be stored")
    parser.add_argument("--query", required=True)
    parser.add_argument("--workers", type=int, default=1, help="how many the query must find")
    with tempfile.TemporaryDirectory() as folder:
        results = check(parser.parse_args(), folder)
    for description, passed in results.items():
        print("ok    " if passed else "FAILED", description)
    sys.exit(not all(results.values()))
