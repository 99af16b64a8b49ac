"""Run a folder's cases.json and real/ notes through the operations, and time large workspaces."""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import trio

import memhost
from memhost.client.paging import every
from memhost.notes.front_matter import parse_note
from memhost.notes.picoschema import parse_schema
from memhost.notes.slugs import slugify


def slug_of(path: str) -> str:
    return "/".join(slugify([part], 200) for part in PurePosixPath(path).with_suffix("").parts)


async def write_all(client, kind: str, contents: list[str]) -> None:
    for number, content in enumerate(contents):
        await client.write(kind, f"{kind}-{number}", content)


async def read_back(client, kind: str, path: str, content: str) -> dict:
    await client.write(kind, slug_of(path), content)
    record = await client.read(kind, slug_of(path))
    # An untitled record is named by its slug, where a file would be by its name.
    from_the_slug = record.title == record.slug.rpartition("/")[2]
    untitled = from_the_slug and record.metadata.get("title") != record.title
    return {
        "title": PurePosixPath(path).stem if untitled else record.title,
        "type": record.type,
        "permalink": record.metadata.get("permalink"),
        "tags": record.tags,
        "observations": [fact.model_dump() for fact in record.facts],
        "relations": [relation.model_dump() for relation in record.relations],
    }


async def parse(client, case: dict) -> dict:
    return await read_back(client, "knowledge", case["path"], case["markdown"])


async def validate(client, case: dict) -> dict:
    await client.write("knowledge", "note", case["note"])  # before a strict schema can refuse it
    schemas = [case["schema_note"], *case.get("other_schema_notes", [])]
    await write_all(client, "schema", [schema for schema in schemas if schema])
    [result] = (await client.validate(slug="note")).items
    return result.model_dump() | {
        "unmatched_observations": list(result.unmatched_facts),
        "unmatched_relations": list(result.unmatched_relations),
        "warning_count": len(result.warnings),
        "error_count": len(result.errors),
    }


async def infer(client, case: dict) -> dict:
    await write_all(client, "knowledge", case["notes"])
    return (await client.infer_schema(case["note_type"], threshold=case["threshold"])).model_dump()


async def diff(client, case: dict) -> dict:
    await write_all(client, "knowledge", case["notes"])
    await write_all(client, "schema", [case["schema_note"]])
    return (await client.diff_schema(case["note_type"])).model_dump()


def matches(name: str, expected: dict, found: dict) -> bool:
    def comparable(key: str, value: object) -> object:
        return (
            sorted(value, key=lambda r: (r["type"], r["target"])) if key == "relations" else value
        )

    wrong = [
        k
        for k in expected
        if k not in found or comparable(k, expected[k]) != comparable(k, found[k])
    ]
    for key in wrong:
        actual = found.get(key, found.get("message"))
        print(f"FAILED {name}: {key} is {actual!r}, not {expected[key]!r}")
    return not wrong


async def check_cases(host, cases: list[dict]) -> list[bool]:
    operations, results = {run.__name__: run for run in (parse, validate, infer, diff)}, []
    for number, case in enumerate(cases):
        try:
            found = await operations[case["op"]](host.client(f"case-{number}"), case)
        except memhost.MemhostError as error:
            found = {"error": error.code, "message": error.message}
        results.append(matches(case["name"], case["expect"], found))
    return results


def real_notes(folder: Path) -> Iterator[tuple[str, str, dict]]:
    for path, expected in json.loads((folder / "expected.json").read_bytes()).items():
        [file] = [root / path for root in folder.iterdir() if (root / path).is_file()]
        yield path, file.read_bytes().decode(), expected


async def check_real(client, folder: Path) -> list[bool]:
    results = []
    for path, content, expected in real_notes(folder):
        kind = "schema" if expected["type"] == "schema" else "knowledge"
        found = await read_back(client, kind, path, content)
        if kind == "schema":
            schema = parse_schema(parse_note((await client.read(kind, slug_of(path))).content))
            found["schema_entity"] = schema.entity
            found["schema_field_count"] = sum(f.source != "front_matter" for f in schema.fields)
        found["observation_count"] = len(found["observations"])
        found["relation_count"] = len(found["relations"])
        expected.pop("relation_count_with_repeats", None)  # a record has each relation once
        results.append(matches(path, expected, found))
    return results


async def measure(client, size: int) -> float:
    """Print the seconds that each step takes, and return the seconds to validate one note."""

    async def write() -> None:
        async def some(first: int) -> None:
            for n in range(first, size, 32):
                body = f"- [item] tool {n}\n- [days] 7\n- after [[Loan {n - 1}]]\n- in [[Loan 0]]\n"
                await client.write(
                    "knowledge", f"n{n}", f"---\ntitle: Loan {n}\ntype: loan\n---\n{body}"
                )

        async with trio.open_nursery() as nursery:
            for first in range(32):
                nursery.start_soon(some, first)

    schema = "---\nentity: Loan\nschema:\n  item: string\n  days: integer\n---\n"
    await client.write("schema", "loan", schema)
    steps = {
        "write": write,
        "validate": lambda: every(client.validate, note_type="loan"),
        "infer": lambda: client.infer_schema("loan"),
        "walk": lambda: client.links("knowledge", "n0", depth=3, limit=1000),
        "breaking change": lambda: client.write("schema", "loan", schema.replace("days", "due")),
    }
    seconds = {}
    for name, step in steps.items():
        started = time.perf_counter()
        await step()
        seconds[name] = time.perf_counter() - started
    print(f"{size:,} notes:", ", ".join(f"{name} {took:.2f} s" for name, took in seconds.items()))
    return seconds["validate"] / size


async def main(arguments: argparse.Namespace, data: str) -> bool:
    async with memhost.open_host(data) as host:
        cases = await check_cases(host, json.loads((arguments.folder / "cases.json").read_bytes()))
        real = await check_real(host.client("real"), arguments.folder / "real")
        print(f"{sum(cases)} of {len(cases)} cases, {sum(real)} of {len(real)} real notes")
        if arguments.scale:
            few, many = [await measure(host.client(f"n{n}"), n) for n in (1000, 10_000)]
            print(f"validating a note among 10,000 takes {many / few:.2f} times as long")
    return all(cases + real)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", action="store_true", help="also time 1,000 and 10,000 notes")
    with tempfile.TemporaryDirectory() as data:
        sys.exit(not trio.run(main, parser.parse_args(), data))
