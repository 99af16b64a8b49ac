"""Sends a workspace's turns, and then the records that quote them.

Every step is safe to repeat, so a push that was interrupted is finished by the next.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from memhost.client.paging import every
from memhost.client.workspace_client import WorkspaceClient
from memhost.interop.formats.importer import in_batches
from memhost.interop.push.references import TeamNames, in_order
from memhost.interop.push.renaming import Renaming
from memhost.interop.push.turns import Progress, PushedTurns, TurnPusher
from memhost.notes.front_matter import parse_note
from memhost.notes.lint import status_of
from memhost.types.base import Value
from memhost.types.diagnostics import MemhostError
from memhost.types.grants import Permission
from memhost.types.import_export import ExportedRecord
from memhost.types.merging import MAX_EARLIER, EarlierRevision, Merged, RecordToMerge
from memhost.types.records import Person, Source
from memhost.types.status import Description

_IN_FORCE = ("open", "resolved")
_HISTORY_CHARACTERS = 300_000
"""Of one record's earlier revisions, so that they fit a request together with it."""


class Pushed(Value):
    workspace_id: str
    dry_run: bool
    items: list[Merged]
    turns: PushedTurns
    kept_back: int
    """Records that were not sent."""


async def written_records(client: WorkspaceClient) -> list[ExportedRecord]:
    """Return all but a blank summary, which only holds the pipeline's digest."""
    records = await every(client.export_records)
    return [r for r in records if r.kind != "summary" or parse_note(r.content).body.strip()]


class Pusher:
    def __init__(
        self,
        laptop: WorkspaceClient,
        here: Person,
        team: WorkspaceClient,
        token: Description,
        *,
        dry_run: bool = False,
        records_only: bool = False,
    ) -> None:
        self.records_only = records_only or Permission.OBSERVE not in token.permissions
        self._laptop, self._team, self._dry_run = laptop, team, dry_run
        self._renaming = Renaming(here, Person(token.runtime_id, token.author or ""))
        self._turns = TurnPusher(laptop, team, self._renaming, PushedTurns())

    def sends(self, record: ExportedRecord) -> bool:
        """An episode retells its conversation, so it stays behind with that."""
        if not self.records_only:
            return True
        return record.kind != "episode" and status_of(parse_note(record.content)) in _IN_FORCE

    async def push(
        self, records: Sequence[ExportedRecord], transcripts: Sequence[Path], progress: Progress
    ) -> Pushed:
        """`transcripts` are sessions that the laptop may have read, and the team then need not."""
        turns = self._turns
        turns.counts.kept_back = (await self._laptop.status()).observations
        if not self.records_only:
            await turns.push(progress, dry_run=self._dry_run)
        items = await self._push_records([*filter(self.sends, records)], progress)
        if not (self.records_only or self._dry_run or turns.counts.refused):
            await turns.mark_as_sent(transcripts, progress)
        return Pushed(
            workspace_id=self._team.workspace_id,
            dry_run=self._dry_run,
            items=items,
            turns=turns.counts,
            kept_back=len(records) - len(items),
        )

    async def _push_records(
        self, records: Sequence[ExportedRecord], progress: Progress
    ) -> list[Merged]:
        items, names = list[Merged](), TeamNames()
        for group in in_order(records):
            ready = []
            for record in group:
                if self._retells_known_turns(record):
                    items.append(Merged(kind=record.kind, slug=record.slug, outcome="known"))
                else:
                    ready.append((record, await self._to_merge(names.rewritten(record))))
            for batch in in_batches(ready):
                progress("Pushing records", len(items) / len(records))
                sent = [item for _, item in batch]
                merged = await self._team.merge_records(sent, dry_run=self._dry_run)
                for (record, _), result in zip(batch, merged.items, strict=True):
                    names.add(record, result.stored_as)
                items += merged.items
        return items

    def _retells_known_turns(self, record: ExportedRecord) -> bool:
        """Return whether it is an episode of turns that the team has had, but it cannot cite."""
        ids, turns = self._turns.ids, [source.observation_id for source in record.sources]
        are_gone = bool(turns) and all(turn in ids and ids[turn] is None for turn in turns)
        return record.kind == "episode" and are_gone

    async def _to_merge(self, record: RecordToMerge) -> RecordToMerge:
        # A ticket holds its own history.
        has_history = not (self.records_only or self._dry_run or record.kind == "ticket")
        changes = {
            "content": self._renaming.content(record.kind, record.content),
            "sources": [await self._source(said) for said in record.sources],
            "earlier": await self._earlier(record) if has_history else [],
        }
        return record.model_copy(update=changes)

    async def _source(self, said: Source) -> Source:
        is_named = said.author not in (None, self._renaming.here.author)
        if self._renaming.there.author and is_named and said.role != "user" and said.observation_id:
            # A bound token may name no agent, and only the turn tells an agent from a person.
            with suppress(MemhostError):
                turn = await self._laptop.observation(said.observation_id)
                users = (one.author for one in turn.excerpts if one.role == "user")
                said = said.model_copy(update={"author": next(users, None)})
        turn_id = self._turns.ids.get(said.observation_id) or said.observation_id
        return self._renaming.source(said).model_copy(update={"observation_id": turn_id})

    async def _earlier(self, record: ExportedRecord) -> list[EarlierRevision]:
        """Return its latest revisions that were in force, back to any deletion, oldest first."""
        history = await every(self._laptop.history, kind=record.kind, slug=record.slug)
        earlier, size = list[EarlierRevision](), 0
        for one in reversed(history[:-1]):
            size += len(one.content)
            if one.deleted or size > _HISTORY_CHARACTERS or len(earlier) == MAX_EARLIER:
                break
            # The others name records by the laptop's slugs.
            if one.content and status_of(parse_note(one.content)) in _IN_FORCE:
                content = self._renaming.content(record.kind, one.content)
                earlier.append(EarlierRevision(content=content, at=one.at))
        return earlier[::-1]
