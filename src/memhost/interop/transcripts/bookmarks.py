"""Finds the steps of a transcript that have not been ingested, by their content and not its path.

In a session with an id, every step is bookmarked by itself, under names that its copies share. So
a fork, a moved file or a mended line adds only what is its own. Other transcripts may start alike
by chance, so theirs are digests of everything up to a step.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import anyio.to_thread

from memhost.client.workspace_client import WorkspaceClient
from memhost.interop.transcripts import legacy
from memhost.interop.transcripts.files import FileContents
from memhost.interop.transcripts.speakers import Speaker
from memhost.interop.transcripts.steps import MessageStep, ToolStep, Transcript, fingerprint
from memhost.types import operations as op
from memhost.types.base import clean, digest
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.observations import Bookmark

KEYS_PER_REQUEST = 2000
STEPS = "steps"
"""The transcript id under which all sessions' steps are bookmarked."""


@dataclass
class Unread:
    transcript_id: str
    label: str
    """Tells apart the runs that share a name, and stays the same as a transcript grows."""
    steps: list[MessageStep | ToolStep]
    keys: dict[int, list[str]]
    """The fingerprints to save with each step, by its `id()`."""
    missing: list[str] = field(default_factory=list)
    """Fingerprints of steps that were ingested under another of their names."""

    def bookmark(self, steps: Sequence[MessageStep | ToolStep]) -> Bookmark:
        if self.transcript_id == STEPS:  # without a label, retention can pack them
            keys = [key for step in steps for key in self.keys[id(step)]]
            return Bookmark(transcript_id=STEPS, fingerprints=keys)
        # Without a session id: the last step, and the one before in case the last still grows.
        keys = self.keys[id(steps[-1])]
        return Bookmark(transcript_id=self.transcript_id, fingerprints=keys, label=self.label)

    async def save_missing(self, client: WorkspaceClient) -> None:
        await save_keys(client, self.missing)


async def find_unread(
    client: WorkspaceClient, contents: FileContents, transcript: Transcript, name: str
) -> Unread:
    """Return what is new in a transcript. `name` stands in for a session id that it lacks."""
    if transcript.session_id:
        unread = await _unread_steps(client, transcript)
    else:
        unread = await _unread_end(client, transcript, name)
    if unread.steps and not contents.is_resumed:
        await _leave_out_legacy(client, contents, transcript, name, unread)
    return unread


async def _unread_steps(client: WorkspaceClient, transcript: Transcript) -> Unread:
    keys = {id(step): transcript.keys(step) for step in transcript.steps}
    saved = await saved_keys(client, [key for some in keys.values() for key in some])
    unread = Unread(STEPS, fingerprint(transcript.session_id, transcript.agent_id)[:12], [], keys)
    for step in transcript.steps:
        if saved.isdisjoint(keys[id(step)]):
            unread.steps.append(step)
        else:
            unread.missing += (key for key in keys[id(step)] if key not in saved)
    return unread


async def save_keys(client: WorkspaceClient, keys: list[str]) -> None:
    for start in range(0, len(keys), KEYS_PER_REQUEST):
        some = keys[start : start + KEYS_PER_REQUEST]
        await client.push_batch([], bookmark=Bookmark(transcript_id=STEPS, fingerprints=some))


async def saved_keys(client: WorkspaceClient, keys: list[str]) -> set[str]:
    saved = set()
    try:
        for start in range(0, len(keys), KEYS_PER_REQUEST):
            some = keys[start : start + KEYS_PER_REQUEST]
            reply = await client.call(op.BOOKMARKS.name, transcript_id=STEPS, fingerprints=some)
            saved.update(reply.fingerprints)
    except MemhostError as error:
        if error.code != Code.UNSUPPORTED_OPERATION:
            raise
        # An older gateway tells only the last one, so all before that count as saved.
        count, _ = await furthest_read(client, STEPS, ["", *keys])
        return set(keys[:count])
    return saved


async def _unread_end(client: WorkspaceClient, transcript: Transcript, name: str) -> Unread:
    steps, transcript_id = transcript.steps, _transcript_id(name)
    digests = fingerprints(step.content for step in steps)
    count, found = await furthest_read(client, transcript_id, digests)
    keys = {id(step): digests[max(1, at) : at + 2] for at, step in enumerate(steps)}
    first_turn = sum(step.turn == 1 for step in steps)
    label = found.label if found else digests[first_turn][:12]
    return Unread(transcript_id, label, steps[count:], keys)


async def _leave_out_legacy(
    client: WorkspaceClient,
    contents: FileContents,
    transcript: Transcript,
    name: str,
    unread: Unread,
) -> None:
    """Leave out the lines that release 488b894 ingested, from this session or its ancestors."""
    old = await anyio.to_thread.run_sync(legacy.steps_in, transcript.format, contents.values)
    digests = await anyio.to_thread.run_sync(fingerprints, [step for _, step in old])
    ancestors = dict.fromkeys(one for step in unread.steps for one in step.position.copied_from)
    count = 0
    for session in (*ancestors, transcript.session_id or name):
        read, found = await furthest_read(client, _transcript_id(session), digests)
        count = max(count, read)
    if not count:
        return
    unread.label = found.label if found else unread.label
    last_line = old[count - 1][0]
    heard_lines = {line for line, step in old if step[0] == "user"}
    heard_texts = {step[1] for _, step in old if step[0] == "user"}

    def was_overlooked(step: MessageStep | ToolStep) -> bool:
        """That release missed some of a person's words, such as those typed in mid-turn."""
        if not isinstance(step, MessageStep) or step.speaker != Speaker.PERSON:
            return False
        return step.position.line not in heard_lines and step.text not in heard_texts

    steps, unread.steps = unread.steps, []
    for step in steps:
        if step.position.line > last_line or (transcript.session_id and was_overlooked(step)):
            unread.steps.append(step)
        elif transcript.session_id:
            unread.missing += unread.keys[id(step)]


def _transcript_id(name: str) -> str:
    return digest(clean(name)).hex()


def fingerprints(items: Iterable[object]) -> list[str]:
    """Return a digest of each prefix of the items, starting with the empty one."""
    running, digests = hashlib.sha256(), [""]
    for item in items:
        running.update(ascii(item).encode())
        digests.append(running.hexdigest()[:24])
    return digests


async def furthest_read(
    client: WorkspaceClient, transcript_id: str, digests: list[str]
) -> tuple[int, Bookmark | None]:
    """Return how many items were ingested before, and the bookmark that records it."""
    for end in range(len(digests), 1, -KEYS_PER_REQUEST):
        start = max(1, end - KEYS_PER_REQUEST)
        found = await client.bookmark(transcript_id, digests[start:end])
        if found.fingerprints:
            return digests.index(found.fingerprints[-1], start), found
    return 0, None
