"""What a service function is given beside its request."""

from dataclasses import dataclass, field

from memhost.model.grants import Grant
from memhost.model.settings import Config
from memhost.store.transaction import Transaction
from memhost.text.redact import Redactor


@dataclass(frozen=True, slots=True)
class Caller:
    grant: Grant
    correlation_id: str


@dataclass(frozen=True, slots=True)
class Call:
    tx: Transaction
    caller: Caller
    config: Config
    redactor: Redactor
    reads: list[tuple[str, str]] = field(default_factory=list)
    """The kind and slug of each record that the caller was shown."""

    @property
    def grant(self) -> Grant:
        return self.caller.grant
