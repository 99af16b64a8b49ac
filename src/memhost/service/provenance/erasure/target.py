"""Define what an erase is to remove: a text, a person, or a Worker or session."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from memhost.notes.authority import owner_of
from memhost.notes.front_matter import parse_note
from memhost.service.provenance.erasure import fields
from memhost.text.loose_match import ERASED, LooseMatcher
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Grant
from memhost.types.provenance import EraseRequest
from memhost.types.records import Person

NAMES = ("runtime_id", "worker_id", "session_id")


@dataclass(frozen=True)
class Target:
    matcher: LooseMatcher | None
    names: dict[str, str]

    @classmethod
    def of(cls, request: EraseRequest) -> Self:
        if request.text is None:
            names = {name: getattr(request, name) for name in NAMES} | {"author": request.person}
            return cls(None, {name: value for name, value in names.items() if value})
        try:
            return cls(LooseMatcher(request.text, whole_words=request.whole_words), {})
        except ValueError as error:
            raise MemhostError(Code.INVALID_REQUEST, str(error)) from None

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Matches the text in a file, or the names in the JSON of a turn, an entry or a source."""
        if self.matcher:
            return self.matcher.in_a_file
        values = {n: re.escape(json.dumps(v, ensure_ascii=False)) for n, v in self.names.items()}
        if "author" in values:
            return re.compile(f'"author":{values["author"]}')
        any_name = r'"(?:[^"\\]|\\.)*+"'
        return re.compile(",".join(f'"{name}":{values.get(name, any_name)}' for name in NAMES))

    def holds(self, stored: str) -> bool:
        if self.matcher:
            return fields.holds(self.matcher, stored)
        if "author" in self.names:
            return any(map(self.is_person, _people_in(stored, self.pattern)))
        return bool(self.pattern.search(stored))

    def is_person(self, person: Person) -> bool:
        is_in_runtime = self.names.get("runtime_id", person.runtime_id) == person.runtime_id
        return is_in_runtime and person.author == self.names["author"]

    def shows_in(self, path: str) -> bool:
        """Return whether a file's path has the text, or the name of the session or else Worker."""
        if self.matcher:
            return self.matcher.is_in(path)
        name = self.names.get("session_id") or self.names.get("worker_id")
        return bool(name and re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", path))

    def without_names(self, grant: Grant) -> Grant:
        """Return the grant under which to erase, since its names go into the audit log."""
        names = {"runtime_id": grant.runtime_id, "worker_id": grant.worker_id}
        if self.matcher:
            names = {n: v and fields.name_without(self.matcher, v) for n, v in names.items()}
        elif self.names.items() <= names.items():
            names["worker_id"] = ERASED
        return grant.model_copy(update=names)


def _people_in(stored: str, author: re.Pattern[str]) -> Iterator[Person]:
    """Yield a note's owner, or the speakers in JSON in which `author` occurs."""
    with suppress(ValueError, RecursionError, MemhostError):  # then it is neither
        if stored.startswith("{") and author.search(stored):
            yield from _speakers_in(json.loads(stored), "")
        elif "personal" in stored and (owner := owner_of(parse_note(stored))):
            yield owner


def _speakers_in(value: Any, runtime_id: str) -> Iterator[Person]:
    if isinstance(value, dict):
        runtime_id = value.get("runtime_id") or runtime_id
        if runtime_id and "author" in value:
            yield Person(runtime_id, value["author"])
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _speakers_in(item, runtime_id)
