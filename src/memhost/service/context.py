"""What a service function is given beside its request."""

from dataclasses import dataclass

from memhost.redaction.redactor import Redactor
from memhost.store.transaction import Transaction
from memhost.types.grants import Caller, Grant
from memhost.types.records import Submitter
from memhost.types.settings import Config


@dataclass(frozen=True, slots=True)
class OperationContext:
    tx: Transaction
    caller: Caller
    config: Config
    redactor: Redactor

    @property
    def grant(self) -> Grant:
        return self.caller.grant

    @property
    def submitter(self) -> Submitter:
        grant, session_id = self.grant, self.caller.session_id
        return Submitter(
            runtime_id=grant.runtime_id, worker_id=grant.worker_id, session_id=session_id
        )
