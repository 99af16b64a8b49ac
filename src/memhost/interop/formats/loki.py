"""Reads a `.loki/memory` store. `timeline.json` and `index.json` are derived, so it skips them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from memhost.interop.formats import reader
from memhost.notes.front_matter import Note
from memhost.redaction.rules.private import without_private
from memhost.text.truncate import keep_ends, one_line
from memhost.types.base import clean, digest
from memhost.types.import_export import ExportedRecord
from memhost.types.records import Kind, Source

Fields = dict[str, Any]

_MAX_CHARACTERS: dict[Kind, int] = {"episode": 19_000, "skill": 19_000, "pattern": 7500}
_MAX_FILES = 50
# The fields that are copied to the front matter.
_KEPT = ("task_id", "agent", "outcome", "git_commit", "category", "confidence", "duration_seconds")


def read(memory: Path) -> Iterator[reader.ParsedFile]:
    for file in reader.files_in(memory / "episodic", ".json", deep=True):
        if file.name.lower() != "index.json":
            yield reader.try_read(file, "episode", partial(_read_one, "episode", _episode))
    for name, key in (("patterns.json", "patterns"), ("anti-patterns.json", "anti_patterns")):
        if (file := memory / "semantic" / name).exists():
            yield reader.try_read(file, "pattern", partial(_read_patterns, key))
    for file in reader.files_in(memory / "skills", ".json"):
        yield reader.try_read(file, "skill", partial(_read_one, "skill", _skill))


def _plain(value: Any) -> str:
    """Return a field of any shape as one line of text."""
    if isinstance(value, dict):
        # An action's `t` may be invented, so only the order is kept.
        return " · ".join(filter(None, (_plain(v) for key, v in value.items() if key != "t")))
    if isinstance(value, list):
        return "; ".join(filter(None, map(_plain, value)))
    return "" if value is None else " ".join(str(value).split())


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _facts(**values: Any) -> Iterator[str]:
    for category, value in values.items():
        yield from (f"- [{category}] {text}" for one in _as_list(value) if (text := _plain(one)))


def _steps(steps: Any) -> Iterator[str]:
    yield ""
    yield from (f"{number}. {_plain(step)}" for number, step in enumerate(_as_list(steps), 1))
    yield ""


def _files(names: Any) -> str:
    listed = _as_list(names)
    more = f", and {len(listed) - _MAX_FILES} more" if listed[_MAX_FILES:] else ""
    return ", ".join(map(_plain, listed[:_MAX_FILES])) + more


def _episode(fields: Fields) -> tuple[str, Iterable[str]]:
    context = fields["context"] if isinstance(fields.get("context"), dict) else {}
    if not (task := _plain(context.get("goal") or fields.get("goal") or fields.get("task_id"))):
        raise reader.unreadable("an episode needs `context.goal` or `task_id`")
    return task, [
        *_facts(task=task, phase=context.get("phase"), outcome=fields.get("outcome")),
        *_facts(error=fields.get("errors_encountered")),
        *_steps(fields.get("action_log")),
        *_facts(
            changed=_files(fields.get("files_modified")), read=_files(fields.get("files_read"))
        ),
        *_facts(produced=_files(fields.get("artifacts_produced"))),
    ]


def _pattern(fields: Fields) -> tuple[str, Iterable[str]]:
    if not (text := _plain(fields.get("pattern") or fields.get("what_fails"))):
        raise reader.unreadable("it has no `pattern` or `what_fails`")
    episodes = [reader.slug_of(_plain(name)) for name in _as_list(fields.get("source_episodes"))]
    return text, [
        f"{text}\n",
        *_facts(when=fields.get("conditions"), why=fields.get("why")),
        *_facts(do=fields.get("correct_approach"), prevention=fields.get("prevention")),
        *_facts(avoid=fields.get("incorrect_approach")),
        *(f"- learned_from [[{slug}]]" for slug in episodes[:_MAX_FILES]),
    ]


def _skill(fields: Fields) -> tuple[str, Iterable[str]]:
    if not (name := _plain(fields.get("name"))):
        raise reader.unreadable("a skill needs a `name`")
    return name, [
        f"{_plain(fields.get('description'))}\n",
        *_facts(needs=fields.get("prerequisites")),
        *_steps(fields.get("steps")),
        *_facts(error=fields.get("common_errors"), done=fields.get("exit_criteria")),
    ]


Renderer = Callable[[Fields], tuple[str, Iterable[str]]]


def _record(
    parsed: reader.ParsedFile, kind: Kind, render: Renderer, fields: Any, more: Fields
) -> ExportedRecord:
    if not isinstance(fields, dict):
        raise reader.unreadable("it is not a JSON object")
    try:
        title, lines = render(fields)
        kept = {
            key: without_private(_plain(fields[key]))[:200]
            for key in _KEPT
            if fields.get(key) is not None
        }
    except RecursionError:
        raise reader.unreadable("the JSON is nested too deeply") from None
    body = without_private(clean("\n".join(lines))).replace("\n\n\n", "\n\n").strip()
    if len(body) > _MAX_CHARACTERS[kind]:
        parsed.warnings.append(f"the middle of a {kind} of {len(body):,} characters was left out")
    names = ("timestamp", "created_at", "updated_at", "last_used")
    times = [at for name in names if (at := reader.parse_time(parsed, name, fields.get(name)))]
    times = times or [reader.modified(parsed.path)]
    name = _plain(fields.get("id")) or (digest(body).hex()[:12] if more else parsed.path.stem)
    source = {
        "worker_id": kept.get("agent"),
        "turn_id": kept.get("task_id"),
        "observed_at": times[0],
    }
    front_matter = {"title": one_line(without_private(clean(title)), 200), **kept, **more}
    return ExportedRecord(
        kind=kind,
        slug=reader.slug_of(name),
        content=Note(front_matter, keep_ends(body, _MAX_CHARACTERS[kind]) + "\n").render(),
        created_at=min(times),
        updated_at=max(times),
        sources=[Source.model_validate(source)] if kind == "episode" else [],
    )


def _read_one(kind: Kind, render: Renderer, parsed: reader.ParsedFile) -> None:
    parsed.records.append(_record(parsed, kind, render, reader.json_of(parsed.path), {}))


def _read_patterns(key: str, parsed: reader.ParsedFile) -> None:
    """Read a file of patterns. A malformed one is reported, and the others are kept."""
    document = reader.json_of(parsed.path)
    listed = document.get(key) if isinstance(document, dict) else document
    if not isinstance(listed, list):
        raise reader.unreadable(f"it has no list `{key}`")
    tags, problems = {"tags": [key.removesuffix("s").replace("_", "-")]}, []
    for number, fields in enumerate(listed, 1):

        def add(_: reader.ParsedFile, fields: Any = fields) -> None:
            parsed.records.append(_record(parsed, "pattern", _pattern, fields, tags))

        if problem := reader.try_read(parsed.path, "pattern", add).problem:
            problems.append(f"item {number}: {problem}")
    parsed.problem = "; ".join(problems[:5]) or None
