"""Apply the tidy hints that need no judgement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from memhost.engines.changeset import ChangeSet, DraftRecord
from memhost.engines.protocols import RecordSnapshots
from memhost.engines.rules import text_checks
from memhost.engines.rules.language import (
    Comparison,
)
from memhost.service.records.reader import body_digest
from memhost.text.truncate import keep_ends
from memhost.types.pipeline_admin import Hint
from memhost.types.staging import Change, StagingEntry

_MIN_REPEAT = 12
_EPISODE_CHARACTERS = 3000


@dataclass(frozen=True)
class RuleTidier:
    hints: Sequence[Hint]

    async def consolidate(
        self, entries: Sequence[StagingEntry], memory: RecordSnapshots
    ) -> list[Change]:
        changeset = ChangeSet()
        await memory.look(lambda reader: tidy(changeset.at(reader), self.hints))
        return changeset.changes()


def tidy(changeset: ChangeSet, hints: Sequence[Hint]) -> list[Hint]:
    """Apply the hints that need no judgement, and return the others that still hold."""
    left = []
    for hint in hints:
        draft = changeset.find(hint.kind, hint.slug)
        if not (draft and draft.stored and draft.stored.revision == hint.revision):
            continue
        if draft.protected or draft.change():
            continue
        if hint.action == "archive":
            draft.archived = True
            continue
        done = _trim(draft) if hint.action == "trim" else _merge(changeset, draft, hint.other or "")
        if not done:
            left.append(hint)
    return left


def _trim(draft: DraftRecord) -> bool:
    """Drop repeated lines: any in an episode, but elsewhere (as in steps) only consecutive ones."""
    kept, seen = list[str](), set[str]()
    for line in draft.note.body.splitlines(keepends=True):
        repeated = line in seen if draft.kind == "episode" else kept[-1:] == [line]
        if not repeated or len(line) < _MIN_REPEAT:
            kept.append(line)
        seen.add(line)
    body = "".join(kept)
    if draft.kind == "episode":
        body = keep_ends(body, _EPISODE_CHARACTERS)
    if body == draft.note.body or not (draft.stored and draft.stored.support):
        return False
    draft.note = replace(draft.note, body=body)
    draft.inherit(draft)
    return True


def _merge(changeset: ChangeSet, draft: DraftRecord, slug: str) -> bool:
    """Merge the draft into `slug` only if both say the same. Texts are never joined."""
    keeper = changeset.find(draft.kind, slug)
    if not keeper or not keeper.is_open or keeper.owner != draft.owner:
        return False
    identical = body_digest(draft.text) == body_digest(keeper.text)
    if (
        not identical
        and text_checks.compare_short(draft.text, keeper.text) is not Comparison.REPEATS
    ):
        return False
    keeper.inherit(draft)
    draft.replace_with(keeper)
    return True
