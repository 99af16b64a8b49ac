"""Turns the names that a person has in their own store into those of their token."""

from dataclasses import dataclass, replace
from typing import Any

from memhost.notes import authority
from memhost.notes.front_matter import parse_note
from memhost.notes.tickets import parse_ticket
from memhost.types.observations import Excerpt, MemoryObservation
from memhost.types.records import Kind, Person, Source


@dataclass(frozen=True)
class Renaming:
    here: Person
    there: Person
    """Its author is empty unless the token is bound to one."""

    def person(self, named: Person) -> Person:
        if named.runtime_id not in ("", self.here.runtime_id):
            return named
        if self.there.author and named.author in ("", self.here.author):
            return self.there
        # What has no author belongs to everyone in its Runtime, which invited people share.
        author = named.author or (self.here.author if named.runtime_id else "")
        return Person(self.there.runtime_id, author)

    def source(self, source: Source) -> Source:
        runtime_id, author = self.person(source.person)
        return source.model_copy(update={"runtime_id": runtime_id, "author": author or None})

    def content(self, kind: Kind, content: str) -> str:
        if kind == "ticket":
            return self._ticket(content)
        note = parse_note(content)
        owner = authority.owner_of(note)
        return authority.with_owner(note, self.person(owner)).render() if owner else content

    def _ticket(self, content: str) -> str:
        def signed(fields: dict[str, Any]) -> dict[str, Any]:
            if fields.get("runtime") != self.here.runtime_id:
                return fields
            # An event that no Worker wrote has its Runtime as its author.
            keys = (k for k in ("author", "runtime") if fields.get(k) == self.here.runtime_id)
            return fields | dict.fromkeys(keys, self.there.runtime_id)

        ticket = parse_ticket(content)
        events = tuple(replace(one, attributes=signed(one.attributes)) for one in ticket.events)
        renamed = replace(ticket, events=events, relations=tuple(map(signed, ticket.relations)))
        return content if renamed == ticket else renamed.render()

    def turn(self, turn: MemoryObservation, workspace_id: str) -> MemoryObservation:
        def excerpt(said: Excerpt) -> Excerpt:
            if said.role == "user":
                author = self.person(Person(turn.runtime_id, said.author or "")).author
            else:  # a bound token may name no agent
                author = "" if self.there.author else said.author or ""
            return said.model_copy(update={"author": author or None})

        return turn.model_copy(
            update={
                "workspace_id": workspace_id,
                "runtime_id": self.person(Person(turn.runtime_id, "")).runtime_id,
                "excerpts": tuple(map(excerpt, turn.excerpts)),
            }
        )
