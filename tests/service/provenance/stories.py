"""Who said what, and what became of it."""

import pytest

from memhost.client.paging import every
from tests.builders import body, observation, records
from tests.stores import KINDS, POSTGRES_IS_SLOW

on_both_stores = pytest.mark.parametrize("place", KINDS, indirect=True)
slow_on_postgres = pytest.mark.parametrize("place", POSTGRES_IS_SLOW, indirect=True)

NATS = "We chose NATS for jobs."
MAIN = "Never push directly to main."
OLD_PORT, NEW_PORT = "Remember: the API port is 8080.", "Remember: the API port is 9090."


def said(worker, text, day=1, **fields):
    at = f"2026-03-{day:02}T09:30:00+09:00"
    return observation(text, worker_id=worker, observed_at=at, **fields)


async def state(client):
    """The status and support of each record, by its text."""
    return {body(record): (record.status, record.support) for record in await records(client)}


def outcomes(report):
    return {item.slug: item.outcome for item in report.items}


async def recalled(client, query):
    return (await client.context(query, token_budget=2000)).text


async def histories(client):
    heads = await every(client.list) + await every(client.list, deleted=True)
    return {head.slug: (await client.history(head.kind, head.slug)).items for head in heads}
