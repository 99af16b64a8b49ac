"""Redacting an observation, field by field."""

import pytest

from memhost.redaction.fields import redacted
from memhost.redaction.redactor import Redactor
from memhost.types.observations import MemoryObservation
from tests.builders import made_up_key

NAMES = ("idempotency_key", "runtime_id", "worker_id", "session_id", "turn_id")
PARTS = ("text", "author", "tool", "call", "result", "segment", "ticket", "objective")
PLACES = (*NAMES, *PARTS, "provider", "model")


def full_observation(**texts):
    at = dict.fromkeys(PLACES, "plain") | texts
    return MemoryObservation(
        **{name: at[name] for name in NAMES},
        workspace_id="shop",
        observed_at="2026-03-01T12:00:00Z",
        excerpts=[{"role": "user", "text": at["text"], "author": at["author"]}],
        tools=[{"name": at["tool"], "call": at["call"], "result": at["result"]}],
        segments=[{"segment_id": at["segment"], "range": (0, 1)}],
        tickets=[at["ticket"]],
        objectives=[at["objective"]],
        model={"provider": at["provider"], "name": at["model"]},
    )


@pytest.mark.parametrize("places", [*zip(PLACES), PLACES])
def test_a_secret_is_redacted_and_counted_in_every_field(places):
    found = redacted(full_observation(**dict.fromkeys(places, made_up_key())), Redactor())
    assert found == (full_observation(**dict.fromkeys(places, "<redacted>")), len(places))
