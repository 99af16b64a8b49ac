"""What the clients were told. The checker holds the store to it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

WORKSPACE = "acme"
RUNTIME = "local"
MESSENGERS = ("north", "south")
"""The Runtimes whose Workers exchange messages."""


class Pushed(NamedTuple):
    observation_id: str
    text: str


class Written(NamedTuple):
    slug: str
    revision: int
    content: str
    word: str
    """What this write brought, and no other."""
    is_edit: bool


@dataclass
class Ledger:
    pushed: dict[str, Pushed] = field(default_factory=dict)
    """By idempotency key, which is also the turn's id."""
    written: list[Written] = field(default_factory=list)
    granted: list[tuple[int, str]] = field(default_factory=list)
    """Fencing tokens and lease ids."""
    committed: list[int] = field(default_factory=list)
    overstayed: dict[int, bool] = field(default_factory=dict)
    """For each token used after its expiry, whether the commit was acknowledged."""
    reflected: Counter[str] = field(default_factory=Counter)
    """How many candidates from each turn, by its key, a reflection was told were accepted."""
    erased: list[str] = field(default_factory=list)
    """Words whose erase was acknowledged."""
    censored: list[str] = field(default_factory=list)
    """The keys of turns that stay, without an erased word."""
    sent: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """The numbers of the messages that were acknowledged or answered, by sender."""
    unanswered: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    received: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    duplicate_receipts: int = 0
    retries: Counter[str] = field(default_factory=Counter)
    surprises: Counter[str] = field(default_factory=Counter)
    """Failures that no fault excuses: they were neither expected nor retryable."""
