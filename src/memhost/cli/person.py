"""The person at the keyboard: finds records for them, and changes those under their name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from memhost.cli.invocation import Invocation
from memhost.cli.output import echo, echo_labelled, printable_line, warn
from memhost.cli.record_names import find_record, look_up
from memhost.client.workspace_client import WorkspaceClient
from memhost.interop.authors import author_at, name_to_act_as
from memhost.redaction.redactor import Redactor
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import Kind, Record, RecordHead, WrittenRecord
from memhost.types.status import Description


@dataclass(frozen=True)
class Person:
    cmd: Invocation
    client: WorkspaceClient
    """Is bound to their name, if they have one, so it reaches nobody else's personal records."""
    unbound: WorkspaceClient
    """Reaches all that the store or the token allows."""
    described: Description
    redactor: Redactor

    def may(self, operation: str) -> bool:
        return operation in self.described.capabilities

    async def is_in_charge(self, *records: Record) -> bool:
        """Return whether their writes take effect, also on these records, or are only proposed."""
        trusted, permissions = self.described.trusted, self.described.permissions
        if not trusted or "maintain" in permissions:
            return trusted
        if any(is_set(record, "locked") for record in records):
            return False
        if "admin" in permissions:
            return True
        for record in records:
            if await self._is_anothers_pin(record):
                return False
        return not (self.may("workspace.status") and (await self.client.status()).review)

    async def _is_anothers_pin(self, record: Record) -> bool:
        """A caller with a name can change a pinned record only if they wrote its last revision."""
        if not (self.described.author and is_set(record, "pinned")):
            return False
        last = (await self.unbound.why(record.kind, record.slug)).revisions[-1]
        own = (self.described.runtime_id, self.described.author, None)
        return (last.runtime_id, last.author, last.run_id) != own

    async def client_for(self, kind: Kind, slug: str) -> WorkspaceClient:
        """Return the bound client, unless the record is another person's."""
        return self.client if await look_up(self.client, kind, slug) else self.unbound

    async def open(self, words: str) -> tuple[WorkspaceClient, Record]:
        """Return the record that the words mean, and the client to change it with."""
        chosen = await find_record(self.unbound, words, searcher=self.client)
        client = await self.client_for(chosen.kind, chosen.slug)
        if (await client.why(chosen.kind, chosen.slug)).record.deleted:
            undo = self.cmd.spelled("forget", "--undo", chosen.name)
            raise MemhostError(
                Code.NOT_FOUND, f"{chosen.name} was forgotten; {undo} brings it back"
            )
        return client, await client.read(chosen.kind, chosen.slug)

    def report(self, done: str, record: RecordHead, *notes: str) -> None:
        """Say what was done to a record, or that the change only became a proposal."""
        is_proposal = record.status == "proposed" and not record.deleted
        if isinstance(record, WrittenRecord):
            warn([one for one in record.warnings if not (is_proposal and "propos" in one)])
        if is_proposal:
            approve = self.cmd.spelled("inbox", "approve", name_of(record))
            who = "you run" if self.may("inbox.approve") else "a maintainer runs"
            done, notes = "Proposed", (f"It is not in force until {who} {approve}.",)

        def render(_: RecordHead) -> None:
            echo_labelled(f"{done} {name_of(record)}", printable_line(record.title, 100))
            for note in notes:
                echo(note)

        self.cmd.report(record, render)


def name_of(record: RecordHead) -> str:
    return f"{record.kind}/{record.slug}"


def is_set(record: Record, key: str) -> bool:
    return str(record.metadata.get(key)).lower() == "true"


@asynccontextmanager
async def open_person(cmd: Invocation, author: str | None) -> AsyncIterator[Person]:
    """Open the workspace as `author`, or else as git's user. It runs no pipeline while it waits."""
    async with cmd.host(paused=True) as host:
        unbound = host.client(cmd.workspace)
        name = await name_to_act_as(unbound, host.redactor, author_at(Path(), author))
        client = host.client(cmd.workspace, author=name)
        yield Person(cmd, client, unbound, await client.describe(), host.redactor)
