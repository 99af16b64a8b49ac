"""What a service function is given beside its request."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from memhost.model.grants import Grant
from memhost.model.operations import Operation
from memhost.model.settings import Config
from memhost.store.transaction import Transaction
from memhost.text.redact import Redactor


@dataclass(frozen=True, slots=True)
class Caller:
    grant: Grant
    correlation_id: str
    session_id: str | None = None
    """What its reads and interactions are filed under. Unlike the grant's, it binds nothing."""


@dataclass(frozen=True, slots=True)
class Call:
    tx: Transaction
    caller: Caller
    config: Config
    redactor: Redactor

    @property
    def grant(self) -> Grant:
        return self.caller.grant


Functions = dict[Operation[Any, Any], Callable[[Call, Any], Any]]
