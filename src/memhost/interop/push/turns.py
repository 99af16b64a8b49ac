"""Sends a workspace's turns, and marks the sessions that they came from as sent."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import anyio.to_thread

from memhost.client.workspace_client import WorkspaceClient
from memhost.interop.formats.importer import in_batches
from memhost.interop.push.renaming import Renaming
from memhost.interop.transcripts import bookmarks, files
from memhost.types.merging import ExportedTurn, MergedTurn

Progress = Callable[[str, float], None]


@dataclass
class PushedTurns:
    """Counts of whole turns. In a dry run, all that would be sent count as new."""

    new: int = 0
    known: int = 0
    refused: Counter[str] = field(default_factory=Counter)
    """By reason."""
    remarks: int = 0
    """Those that came with new turns."""
    kept_back: int = 0

    def add(self, turn: ExportedTurn, result: MergedTurn) -> None:
        self.kept_back = max(0, self.kept_back - turn.is_whole)
        if result.outcome == "created":
            self.new += turn.is_whole
            self.remarks += len(turn.remarks)
        elif result.outcome == "known":
            self.known += turn.is_whole
        elif turn.is_whole:
            self.refused[result.reason or ""] += 1


@dataclass
class TurnPusher:
    laptop: WorkspaceClient
    team: WorkspaceClient
    renaming: Renaming
    counts: PushedTurns
    ids: dict[str | None, str | None] = field(default_factory=dict)
    """The team's id of each turn that it has had, by the laptop's. None if it may not be cited."""

    async def push(self, progress: Progress, *, dry_run: bool) -> None:
        total, cursor = max(1, self.counts.kept_back), None
        while True:
            progress("Pushing turns", 1 - self.counts.kept_back / total)
            page = await self.laptop.export_turns(cursor=cursor)
            own = [turn for turn in map(self._renamed, page.items) if turn]
            for batch in in_batches((None, turn) for turn in own):
                await self._send([turn for _, turn in batch], dry_run)
            if not (cursor := page.next_cursor):
                return

    def _renamed(self, turn: ExportedTurn) -> ExportedTurn | None:
        """Return None for another person's turn, which a bound token could not store."""
        observation = self.renaming.turn(turn.observation, self.team.workspace_id)
        bound_to = self.renaming.there.author
        others = [one.author for one in observation.excerpts if one.author not in (None, bound_to)]
        if bound_to and others:
            reason = f"said by {others[0]}; if that is you, give that name as --author"
            self.counts.add(turn, MergedTurn(outcome="refused", reason=reason))
            return None
        return turn.model_copy(update={"observation": observation})

    async def _send(self, turns: Sequence[ExportedTurn], dry_run: bool) -> None:
        results = [MergedTurn(outcome="created")] * len(turns)
        if not dry_run:
            results = (await self.team.merge_turns(turns)).items
        for turn, result in zip(turns, results, strict=True):
            self.counts.add(turn, result)
            if result.outcome != "refused" and not dry_run:
                self.ids[turn.observation_id] = result.observation_id

    async def mark_as_sent(self, transcripts: Sequence[Path], progress: Progress) -> None:
        for done, path in enumerate(transcripts):
            progress("Marking sessions as sent", done / len(transcripts))
            await bookmarks.save_keys(self.team, await ingested_steps(self.laptop, path))


async def ingested_steps(client: WorkspaceClient, transcript: Path) -> list[str]:
    """Return a transcript's bookmarks. A store has only their digests, so this reads the file."""
    try:
        contents = await anyio.to_thread.run_sync(files.read_file, transcript, False)
    except OSError:
        return []  # then no hook or ingest can send it either
    keys = [key for one in contents.transcripts for step in one.steps for key in one.keys(step)]
    return sorted(await bookmarks.saved_keys(client, keys))
