"""Sends a workspace's turns, and then the records that quote them.

Every step is safe to repeat, so a push that was interrupted is finished by the next.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio.to_thread

from memhost.client.paging import every
from memhost.client.workspace_client import WorkspaceClient
from memhost.interop.formats.importer import in_batches
from memhost.interop.push.references import TeamNames, in_order
from memhost.interop.push.renaming import Renaming
from memhost.interop.transcripts import bookmarks, files
from memhost.notes.front_matter import parse_note
from memhost.notes.lint import status_of
from memhost.types.base import Value
from memhost.types.diagnostics import MemhostError
from memhost.types.grants import Permission
from memhost.types.import_export import ExportedRecord
from memhost.types.merging import (
    MAX_EARLIER,
    EarlierRevision,
    ExportedTurn,
    Merged,
    MergedTurn,
    RecordToMerge,
)
from memhost.types.records import Person, Source

Progress = Callable[[str, float], None]

_STANDING = ("open", "resolved")
_HISTORY_CHARACTERS = 300_000
"""Of one record's earlier revisions, so that they fit a request together with it."""


@dataclass
class PushedTurns:
    sent: int = 0
    """Whole turns. In a dry run none is sent, and this counts those that would be."""
    known: int = 0
    """Those of them that the team had."""
    refused: Counter[str] = field(default_factory=Counter)
    """Those that it refused, by reason."""
    other_authors: Counter[str] = field(default_factory=Counter)
    """Who speaks in the refused ones."""
    remarks: int = 0
    kept_back: int = 0

    def add(self, turn: ExportedTurn, result: MergedTurn, author: str) -> None:
        self.known += turn.is_whole and result.outcome == "known"
        if result.reason:
            self.refused[result.reason] += turn.is_whole
            self.remarks -= len(turn.remarks)
            names = {one.author for one in turn.observation.excerpts if one.author and author}
            self.other_authors.update(names - {author})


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


@dataclass
class Pusher:
    laptop: WorkspaceClient
    team: WorkspaceClient
    here: Person
    progress: Progress
    dry_run: bool = False
    records_only: bool = False
    """Send only what is in force or resolved, with its quotes."""

    def __post_init__(self) -> None:
        self._turn_ids: dict[str | None, str] = {}
        """The team's id of each turn, by the laptop's."""

    async def push(self, records: Sequence[ExportedRecord], transcripts: Sequence[Path]) -> Pushed:
        """`transcripts` are sessions that the laptop may have read, and the team then need not."""
        described = await self.team.describe()
        renaming = Renaming(self.here, Person(described.runtime_id, described.author or ""))
        turns = PushedTurns(kept_back=(await self.laptop.status()).observations)
        sends_turns = Permission.OBSERVE in described.permissions and not self.records_only
        if sends_turns:
            await self._push_turns(renaming, turns)
        wanted = [record for record in records if not self.records_only or _stands(record)]
        items = await self._push_records(renaming, wanted)
        if sends_turns and not (self.dry_run or turns.refused):
            for done, path in enumerate(transcripts):
                self.progress("Marking sessions as read", done / len(transcripts))
                await self._copy_bookmarks(path)
        return Pushed(
            workspace_id=self.team.workspace_id,
            dry_run=self.dry_run,
            items=items,
            turns=turns,
            kept_back=len(records) - sum(item.outcome != "skipped" for item in items),
        )

    async def _push_turns(self, renaming: Renaming, counts: PushedTurns) -> None:
        total, cursor = max(1, counts.kept_back), None
        while True:
            self.progress("Pushing turns", min(1, counts.sent / total))
            page = await self.laptop.export_turns(cursor=cursor)
            renamed = []
            for turn in page.items:
                observation = renaming.turn(turn.observation, self.team.workspace_id)
                renamed.append((None, turn.model_copy(update={"observation": observation})))
                counts.sent += turn.is_whole
                counts.remarks += len(turn.remarks)
            for batch in () if self.dry_run else in_batches(renamed):
                merged = await self.team.merge_turns([turn for _, turn in batch])
                for (_, turn), result in zip(batch, merged.items, strict=True):
                    counts.add(turn, result, renaming.there.author)
                    if result.observation_id:
                        self._turn_ids[turn.observation_id] = result.observation_id
            if not (cursor := page.next_cursor):
                counts.kept_back = max(0, counts.kept_back - counts.sent)
                return

    async def _copy_bookmarks(self, path: Path) -> None:
        """Keep a session from being sent again. A store has only digests, so read the file."""
        try:
            contents = await anyio.to_thread.run_sync(files.read_file, path, False)
        except OSError:
            return  # then no hook or ingest can send it either
        for transcript in contents.transcripts:
            keys = [key for step in transcript.steps for key in transcript.keys(step)]
            read = await bookmarks.saved_keys(self.laptop, keys)
            await bookmarks.save_keys(self.team, sorted(read))

    async def _push_records(
        self, renaming: Renaming, records: Sequence[ExportedRecord]
    ) -> list[Merged]:
        items, names = list[Merged](), TeamNames()
        for group in in_order(records):
            ready = []
            for record in group:
                if content := names.rewritten(record):
                    ready.append((record, await self._to_merge(renaming, record, content)))
                else:
                    items.append(Merged(kind=record.kind, slug=record.slug, outcome="skipped"))
            for batch in in_batches(ready):
                self.progress("Pushing records", len(items) / len(records))
                sent = [item for _, item in batch]
                merged = await self.team.merge_records(sent, dry_run=self.dry_run)
                for (record, _), result in zip(batch, merged.items, strict=True):
                    names.add(record, result.stored_as)
                items += merged.items
        return items

    async def _to_merge(
        self, renaming: Renaming, record: ExportedRecord, content: str
    ) -> RecordToMerge:
        # A ticket holds its own history.
        has_history = not (self.records_only or self.dry_run or record.kind == "ticket")
        earlier = await self._earlier(renaming, record) if has_history else []
        changes = {
            "content": renaming.content(record.kind, content),
            "sources": [await self._source(renaming, said) for said in record.sources],
        }
        return RecordToMerge.model_validate(dict(record) | changes | {"earlier": earlier})

    async def _source(self, renaming: Renaming, said: Source) -> Source:
        is_named = said.author not in (None, self.here.author)
        if renaming.there.author and is_named and said.role != "user" and said.observation_id:
            # A bound token may name no agent, and only the turn tells an agent from a person.
            with suppress(MemhostError):
                turn = await self.laptop.observation(said.observation_id)
                users = (one.author for one in turn.excerpts if one.role == "user")
                said = said.model_copy(update={"author": next(users, None)})
        turn_id = self._turn_ids.get(said.observation_id, said.observation_id)
        return renaming.source(said).model_copy(update={"observation_id": turn_id})

    async def _earlier(self, renaming: Renaming, record: ExportedRecord) -> list[EarlierRevision]:
        """Return its latest revisions that were in force, back to any deletion, oldest first."""
        history = await every(self.laptop.history, kind=record.kind, slug=record.slug)
        earlier, size = list[EarlierRevision](), 0
        for one in reversed(history[:-1]):
            size += len(one.content)
            if one.deleted or size > _HISTORY_CHARACTERS or len(earlier) == MAX_EARLIER:
                break
            # The others name records by the laptop's slugs.
            if one.content and status_of(parse_note(one.content)) in _STANDING:
                content = renaming.content(record.kind, one.content)
                earlier.append(EarlierRevision(content=content, at=one.at))
        return earlier[::-1]


def _stands(record: ExportedRecord) -> bool:
    return status_of(parse_note(record.content)) in _STANDING
