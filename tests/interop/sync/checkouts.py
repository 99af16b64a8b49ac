"""A file as a person edits it, and what the workspace then holds."""

import re

from memhost.client.paging import every
from memhost.interop.sync.files import sync_file
from memhost.notes.front_matter import parse_note
from memhost.redaction.redactor import Redactor

REDACTOR = Redactor()


class Checkout:
    def __init__(self, path, client):
        self.path, self.client = path, client

    @property
    def text(self):
        return self.path.read_bytes().decode()

    @text.setter
    def text(self, text):
        self.path.write_bytes(text.encode())

    @property
    def items(self):
        block = self.text.partition("<!-- memhost:begin")[2].partition("<!-- memhost:end")[0]
        return re.findall(r"^- (.*?)(?: <!-- \S+ -->)?\r?$", block, re.MULTILINE)

    def edit(self, old, new):
        assert old in self.text
        self.text = self.text.replace(old, new, 1)

    def line(self, text):
        return re.search(rf"^- {re.escape(text)}.*\n", self.text, re.MULTILINE)[0]

    def delete(self, text):
        self.edit(self.line(text), "")

    def add(self, text, heading="Standing requests"):
        self.edit(f"## {heading}\n", f"## {heading}\n- {text}\n")

    async def sync(self, client=None, **options):
        return await sync_file(client or self.client, REDACTOR, self.path, **options)

    async def settle(self, client=None, **options):
        """Syncs, and holds that a second run changes nothing."""
        report = await self.sync(client, **options)
        before = self.text, await revisions(self.client)
        again = await self.sync(client)
        assert (again.memory, again.file) == ([], [])
        assert (self.text, await revisions(self.client)) == before
        return report


async def revisions(client):
    heads = await every(client.list) + await every(client.list, deleted=True)
    return {(head.kind, head.slug): head.revision for head in heads}


async def texts(client):
    """Returns the texts in force, and the proposed ones."""
    in_force, proposed = [], []
    for record in await every(client.export_records):
        note = parse_note(record.content)
        if not note.text("status") and not note.text("personal"):
            (proposed if note.text("proposal") else in_force).append(note.body.strip())
    return sorted(in_force), sorted(proposed)


def actions(changes):
    return [(change.action, change.text) for change in changes]
