"""Convert the replies of keyed writes to and from the form in which they are kept for retries.

A long record's text is left out, and read back from its revision. Otherwise each comment or edit
would store the whole record once more.
"""

import json
from typing import Any

from memhost.notes.front_matter import parse_note
from memhost.service.context import OperationContext
from memhost.service.project import queries
from memhost.service.records import revision_text
from memhost.types.base import Value
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.operations import Reply
from memhost.types.project import NextClaim, Ticket, TicketClaim
from memhost.types.records import WrittenRecord

_LONG_CHARACTERS = 2000
_LONG_THREAD = 4
_HOLDERS: dict[type[Value], str] = {NextClaim: "claim", TicketClaim: "ticket"}
"""The replies that hold a ticket, and the field that leads to it."""


def to_stored(reply: Value) -> str:
    return reply.model_dump_json(exclude=_left_out(reply))


def _left_out(reply: Any) -> dict[str, Any]:
    if name := _HOLDERS.get(type(reply)):
        return {name: _left_out(getattr(reply, name))}
    if isinstance(reply, Ticket):
        texts = [reply.description, reply.resolution or ""]
        texts += (event.text for event in reply.thread[:_LONG_THREAD])
        if len(reply.thread) > _LONG_THREAD or sum(map(len, texts)) > _LONG_CHARACTERS:
            return dict.fromkeys(["description", "thread", "resolution"], True)
    # A summary's content includes a digest that no revision holds.
    if isinstance(reply, WrittenRecord) and reply.kind != "summary":
        is_long = len(reply.content) > _LONG_CHARACTERS
        return dict.fromkeys(["content", "facts", "relations"] if is_long else [], True)
    return {}


def from_stored(ctx: OperationContext, reply_type: type[Reply], stored: str) -> Reply:
    """Raise `not_found` if the reply, or the revision that it needs, was erased or pruned."""
    if not stored:
        raise _gone()
    fields = json.loads(stored)
    if reply_type is WrittenRecord and "content" not in fields:
        content = _content(ctx, fields["kind"], fields["slug"], fields["revision"])
        note = parse_note(content)
        fields |= {"content": content, "facts": note.facts, "relations": note.relations}
    elif reply_type is Ticket or reply_type in _HOLDERS:
        ticket = fields
        for name in _HOLDERS.values():
            ticket = ticket and ticket.get(name, ticket)
        if ticket and "thread" not in ticket:
            ticket |= queries.texts_of(_content(ctx, "ticket", ticket["id"], ticket["revision"]))
    return reply_type.model_validate(fields)


def _content(ctx: OperationContext, kind: str, slug: str, revision: int) -> str:
    record = ctx.records.find(kind, slug)
    if not record or not (found := revision_text.read(ctx.tx, record.id, revision, revision)):
        raise _gone()
    return found[revision]


def _gone() -> MemhostError:
    message = "this request was carried out before, and its reply has been erased"
    return MemhostError(Code.NOT_FOUND, message)
