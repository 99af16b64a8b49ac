"""The inbox: proposals, and records that look stale, which wait for a person."""

from typing import Literal

from pydantic import AwareDatetime

from memhost.types.base import Value
from memhost.types.records import Kind, Source

ProposalReason = Literal["untrusted", "review", "dispute"]


class InboxItem(Value):
    """A record that waits for a person to approve or reject it."""

    kind: Kind
    slug: str
    reason: ProposalReason | Literal["stale"]
    """A `stale` record is in force. The others are proposals, and are not."""
    other: str | None
    """The `kind:slug` that a proposal would replace or revise, or that makes a record stale."""
    revision: int
    """Pass it as `expected_revision`, to decide on just the text that was shown."""
    title: str
    text: str
    other_text: str | None = None
    detail: str = ""
    """Why a record looks stale, or what else approving a proposal would do."""
    author: str | None = None
    runtime_id: str | None = None
    at: AwareDatetime
    source: Source | None = None
    """Its latest quote, if it was learned."""
    other_source: Source | None = None
