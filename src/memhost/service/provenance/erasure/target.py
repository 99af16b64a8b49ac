"""Define what an erase is to remove: a text, or a Worker or session."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from memhost.service.provenance.erasure import fields
from memhost.text.loose_match import ERASED, LooseMatcher
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.grants import Grant
from memhost.types.provenance import EraseRequest

NAMES = ("runtime_id", "worker_id", "session_id")


@dataclass(frozen=True)
class Target:
    matcher: LooseMatcher | None
    names: dict[str, str]

    @classmethod
    def of(cls, request: EraseRequest) -> Self:
        if request.text is None:
            return cls(None, {name: value for name in NAMES if (value := getattr(request, name))})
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
        any_name = r'"(?:[^"\\]|\\.)*+"'
        return re.compile(",".join(f'"{name}":{values.get(name, any_name)}' for name in NAMES))

    def holds(self, stored: str) -> bool:
        if self.matcher:
            return fields.holds(self.matcher, stored)
        return bool(self.pattern.search(stored))

    def shows_in(self, path: str) -> bool:
        """Return whether a file's path has the text, or the name of the session or else Worker."""
        if self.matcher:
            return self.matcher.is_in(path)
        name = self.names.get("session_id") or self.names["worker_id"]
        return bool(re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", path))

    def without_names(self, grant: Grant) -> Grant:
        """Return the grant under which to erase, since its names go into the audit log."""
        names = {"runtime_id": grant.runtime_id, "worker_id": grant.worker_id}
        if self.matcher:
            names = {n: v and fields.name_without(self.matcher, v) for n, v in names.items()}
        elif self.names.items() <= names.items():
            names["worker_id"] = ERASED
        return grant.model_copy(update=names)
