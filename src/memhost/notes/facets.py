"""The names and values by which records are filtered."""

from collections.abc import Iterator

from memhost.notes.front_matter import Note
from memhost.text.terms import fold

_CHARACTERS = 200


def facet(name: str, value: object) -> tuple[str, str]:
    return fold(name)[:_CHARACTERS], fold(str(value)).strip()[:_CHARACTERS]


def type_of(kind: str, note: Note) -> str:
    return note.text("type") or ("note" if kind == "knowledge" else kind)


def facets_of(kind: str, note: Note) -> set[tuple[str, str]]:
    def pairs() -> Iterator[tuple[str, object]]:
        own = {"type": type_of(kind, note), "tags": note.tags}
        for name, value in (note.metadata | own).items():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, str):
                    yield name, item

    return {facet(*pair) for pair in pairs()}
