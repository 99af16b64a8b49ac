"""Decide which records and turns a caller is shown, as conditions that every read applies.

A caller that is bound to an author is kept out of other people's personal records and
conversations. `person=` only tailors a recall, for a caller that could also ask without it.
"""

from typing import NamedTuple

from memhost.store.search import ANY, Sql, all_of
from memhost.store.transaction import Transaction
from memhost.types.grants import Caller, another_author
from memhost.types.records import Person


class Viewer(NamedTuple):
    author: str | None = None
    runtime_id: str | None = None
    """None if the author may be any Runtime's."""
    own_runtime: str = ""
    is_bound: bool = False

    @classmethod
    def of(cls, tx: Transaction, caller: Caller) -> "Viewer":
        """`person` means the caller's own Runtime's author of that name, if it has one."""
        grant, own = caller.grant, caller.grant.runtime_id
        if grant.author:
            if caller.person not in (None, grant.author):
                raise another_author()
            return cls(grant.author, own, own, is_bound=True)
        if caller.person is None:
            return EVERYONE
        known = """SELECT 1
            WHERE EXISTS (SELECT 1 FROM records WHERE owner_author = ? AND owner_runtime = ?)
            OR EXISTS (SELECT 1 FROM turns WHERE authors = ? AND runtime_id = ?)"""
        is_known = tx.value(known, caller.person, own, caller.person, own)
        return cls(caller.person, own if is_known else None, own)

    def is_another(self, person: Person) -> bool:
        """Return whether that is somebody else. A turn without an author may be the viewer's."""
        if self.author is None:
            return False
        if not person.author:
            return person.runtime_id != self.own_runtime
        return person.author != self.author or self.runtime_id not in (None, person.runtime_id)

    def _is_theirs(self, author: str, runtime: str) -> Sql:
        """Return the opposite of `is_another`, for two columns."""
        named = f"{author} = ? AND {runtime} = coalesce(?, {runtime})"
        values = [self.author, self.runtime_id, self.own_runtime]
        return Sql(f"(({named}) OR ({author} = '' AND {runtime} = ?))", values)

    @property
    def records(self) -> Sql:
        """A condition on `records`. An episode quotes its turn, so it is hidden with that."""
        if self.author is None:
            return ANY
        theirs = self._is_theirs("owner_author", "owner_runtime")
        sibling = self._is_theirs("other.owner_author", "other.owner_runtime")
        quotes_another = f"""EXISTS (
            SELECT 1 FROM sources AS same_turn
            JOIN records AS other ON other.id = same_turn.record_id
            WHERE same_turn.observation_id = own.observation_id
            AND other.owner_runtime IS NOT NULL AND NOT {sibling.text})"""
        values = [*theirs.values, *sibling.values]
        if self.is_bound:
            speaker = self._is_theirs("(own.source ->> 'author')", "(own.source ->> 'runtime_id')")
            quotes_another += f" OR (own.observation_id IS NOT NULL AND NOT {speaker.text})"
            values += speaker.values
        return Sql(
            f"""(owner_runtime IS NULL OR {theirs.text}) AND (kind <> 'episode' OR NOT EXISTS (
                SELECT 1 FROM sources AS own
                WHERE own.record_id = records.id AND ({quotes_another})))""",
            values,
        )

    @property
    def own_turns(self) -> Sql:
        """A condition on `turns`: those that a bound caller may draw statements from."""
        return (
            all_of([self.turns, self._is_theirs("authors", "runtime_id")]) if self.is_bound else ANY
        )

    @property
    def turns(self) -> Sql:
        """A condition on `turns`."""
        if self.author is None:
            return ANY
        theirs = self._is_theirs("authors", "runtime_id")
        if not self.is_bound:
            return Sql(f"(personal = 0 OR {theirs.text})", theirs.values)
        # Nothing can tell in time which turns are personal, and an agent's reply repeats them.
        others = f"SELECT session FROM turns WHERE authors <> '' AND NOT {theirs.text}"
        return Sql(
            f"""CASE WHEN authors <> '' THEN {theirs.text}
                ELSE (personal = 0 OR {theirs.text}) AND session NOT IN ({others}) END""",
            [*theirs.values] * 3,
        )


EVERYONE = Viewer()


def seq_among(turns: Sql, column: str = "seq") -> Sql:
    """Return a condition on another table's seq, given one on `turns`."""
    if turns is ANY:
        return ANY
    return Sql(f"{column} IN (SELECT seq FROM turns WHERE {turns.text})", turns.values)
