"""Lets the tests speak as several people."""

from datetime import UTC, datetime, timedelta
from itertools import count

from tests.builders import body, observation, records

NEVER, ALWAYS = "Never deploy on Fridays.", "Always deploy on Fridays."

_seconds = count()


def turn(author, text, **fields):
    """Each is said later than the one before."""
    at = datetime(2026, 3, 2, tzinfo=UTC) + timedelta(seconds=next(_seconds))
    excerpt = {"role": "user", "text": text} | ({"author": author} if author else {})
    fields = {"observed_at": at.isoformat(), "session_id": author or "s"} | fields
    return observation(excerpts=[excerpt], **fields)


async def states(client):
    """Each record's text, with its status."""
    return sorted((body(record), record.status) for record in await records(client))


async def in_force(client):
    return [text for text, status in await states(client) if status == "open"]


async def waiting(client):
    return [(item.text, item.reason, item.other_text) for item in (await client.inbox()).items]


async def named(client, text):
    return next((r.kind, r.slug) for r in await records(client) if body(r) == text)
