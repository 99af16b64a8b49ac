"""Under any order of edits on both sides nothing is lost, and a second run changes nothing."""

import random
from contextlib import suppress
from itertools import count

import pytest

import memhost
from memhost.interop.sync import merge
from memhost.notes.front_matter import parse_note
from tests.interop.sync.checkouts import Checkout, texts

BEFORE, AFTER = "\ufeff# Shop\n\nRun  the tests. \n", "\nThe end"
HEADINGS = ["Standing requests", "Decisions", "Lessons", "Facts"]


class Dying:
    """A transport that loses the reply to its first write, as a killed process does."""

    def __init__(self, client):
        self._transport = client._transport

    async def send(self, operation, request):
        reply = await self._transport.send(operation, request)
        if operation.writes:
            raise ConnectionAbortedError
        return reply


class Team:
    """Every text is written once, so each can be followed."""

    def __init__(self, client, folder, seed):
        self.client, self.random, self.numbers = client, random.Random(seed), count()
        self.clones = [Checkout(folder / f"{seed}-{name}.md", client) for name in "ab"]
        self.commits = []
        self.owed = set()  # the texts that have reached the workspace or a sync
        self.given_up = set()  # the texts that somebody saw, and then changed or deleted
        self.ever_in_force = set()

    def new_text(self):
        return f"Follow rule {next(self.numbers)}."

    async def play(self, steps):
        await self.remember(None)
        for clone in self.clones:
            clone.text = BEFORE
            await clone.sync()
            clone.text += AFTER
        moves = [self.add, self.edit, self.edit, self.delete, self.check_out, self.crash]
        moves += [self.remember, self.change, self.change, self.sync, self.sync]
        for _ in range(steps):
            clone = self.random.choice(self.clones)
            await self.random.choice(moves)(clone)
            self.commits.append(clone.text)
        for clone in self.clones * 2:
            await self.sync(clone)
        assert self.clones[0].text == self.clones[1].text

    async def add(self, clone):
        clone.add(self.new_text(), self.random.choice(HEADINGS))

    async def edit(self, clone):
        if clone.items:
            self.given_up.add(old := self.random.choice(clone.items))
            clone.edit(old, self.new_text())

    async def delete(self, clone):
        if clone.items:
            self.given_up.add(old := self.random.choice(clone.items))
            clone.delete(old)

    async def check_out(self, clone):
        clone.text = self.random.choice([clone.text, *self.commits])

    async def crash(self, clone):
        with suppress(ConnectionAbortedError):
            await clone.sync(memhost.WorkspaceClient(self.client.workspace_id, Dying(self.client)))

    async def remember(self, _clone):
        self.owed.add(text := self.new_text())
        await self.client.write("request", f"r{next(self.numbers)}", text)

    async def change(self, _clone):
        """Rewords, pins or forgets a record, or settles a dispute."""
        if not (heads := (await self.client.list()).items):
            return
        head = self.random.choice(heads)
        name, move = (head.kind, head.slug), self.random.choice(["reword", "pin", "forget"])
        note = parse_note((await self.client.read(*name)).content)
        if move == "pin":
            await self.client.edit(*name, metadata={"pinned": True})
            return
        if note.text("proposal") and move == "reword":
            [item] = [one for one in (await self.client.inbox()).items if one.slug == head.slug]
            self.given_up.add(item.other_text)
            await self.client.approve(*name)
            return
        self.given_up.add(note.body.strip())
        if move == "forget":
            await self.client.delete(*name)
        else:
            self.owed.add(text := self.new_text())
            await self.client.write(*name, text)

    async def sync(self, clone):
        self.owed |= set(clone.items)
        before, _ = await texts(self.client)
        retired = self.ever_in_force - set(before)
        expected = await clone.sync(check=True)
        report = await clone.settle()
        in_force, proposed = await texts(self.client)
        assert self.owed - self.given_up <= {*in_force, *proposed}, "lost"
        assert not retired & set(in_force), "brought back"
        assert len({*in_force, *proposed}) == len(in_force + proposed), "twins"
        assert sorted(clone.items) == in_force
        assert clone.text.startswith(BEFORE)
        assert clone.text.endswith(AFTER)
        assert [one.action for one in expected.memory] == [one.action for one in report.memory]
        self.ever_in_force |= {*before, *in_force}


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 12))]
)
async def test_nothing_is_lost_and_a_second_run_changes_nothing(client, tmp_path, seed):
    await Team(client, tmp_path, seed).play(30)


async def drop(*_):
    pass


async def delete_anyway(self, record, _tag, delete=merge.Merge._delete):
    await delete(self, record, record.tag)


async def overwrite_anyway(self, record, _tag, text, edit=merge.Merge._edit):
    await edit(self, record, record.tag, text)


async def add_anyway(self, line):
    await self._save(line.kind, f"again-{len(self._records)}", merge.new_note(line.text))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "fault", "seed", "finding"),
    [
        ("_edit", overwrite_anyway, 2, "lost"),
        ("_delete", delete_anyway, 7, "lost"),
        ("_dispute", drop, 0, "lost"),
        ("_add", add_anyway, 9, "twins"),
    ],
)
async def test_the_property_catches_a_wrong_merge(
    client, tmp_path, monkeypatch, method, fault, seed, finding
):
    monkeypatch.setattr(merge.Merge, method, fault)
    with pytest.raises(AssertionError, match=f"^{finding}"):
        await Team(client, tmp_path, seed).play(30)
