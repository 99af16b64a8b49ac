"""The frequent writes as plain data, so that a store can apply each in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from memhost.types.grants import Caller

SNAPSHOT_ENTRIES = 256


class TurnFeatures(NamedTuple):
    session: int
    at: float
    length: int
    asks: int
    worker_id: str
    session_id: str
    authors: str
    runtime_id: str
    tickets: tuple[str, ...]
    """Must be the last field: it is stored in another table."""


class Admitted(NamedTuple):
    """An observation as it will be stored."""

    key: bytes
    digest: bytes
    content: str
    size: int
    observed_at: str
    runtime_id: str
    worker_id: str
    searchable: bool
    queued: bool
    said: str
    done: str
    features: TurnFeatures
    redactions: int


@dataclass(frozen=True, slots=True)
class Append:
    """Stores turns if all are new and fit the backlog. Its outcome is the first one's seq."""

    turns: Sequence[tuple[Admitted, str]]
    """Each turn, and its push's correlation id."""
    bookmarks: Sequence[tuple[bytes, str]]
    max_pending: int
    fingerprints: Sequence[bytes] | None
    """None of these may have been erased. Without them, no turn at all may have been."""


@dataclass(frozen=True, slots=True)
class Acquire:
    """Grants the lease, unless it is held or another request had a place before this one arrived.

    A refused request takes a place in `lease_waiters`, dated now, and a grant removes it. So a host
    serves those who were waiting when another host took its place, and then gives way.
    """

    caller: Caller
    lease_id: str
    request_id: str
    """The same for every attempt and retry. One that finds its lease granted gets it again."""
    ttl_seconds: float
    waited_seconds: float
    place_seconds: float
    """How long a refusal keeps its place. With 0 it takes none."""
    with_entries: bool
    creates: bool
    """Whether it may create the workspace."""


class Attempt(NamedTuple):
    """The outcome of an `Acquire`. It describes the current lease, whoever holds it."""

    request_id: str | None = None
    """The holder's. None if the lease is free but due to another request."""
    seconds_left: float = 0
    lease_id: str = ""
    fencing_token: int = 0
    expires_at: float = 0
    invalid: int = 0
    entries: Sequence[tuple[int, str]] = ()
    """The snapshot's ids and texts, if it was asked for and the lease is the caller's."""


@dataclass(frozen=True, slots=True)
class Release:
    """Ends the lease if it is still this one. Its outcome is whether it was."""

    caller: Caller
    lease_id: str


Message = Append | Acquire | Release
