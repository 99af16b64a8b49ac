"""Define the context that every service function takes with its request."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from memhost.notes.tickets import SectionRedactor
from memhost.redaction.redactor import Redactor
from memhost.service.authority.viewer import Viewer
from memhost.service.records.reader import RecordReader
from memhost.store.transaction import Transaction
from memhost.types.grants import Caller, Grant
from memhost.types.records import Submitter
from memhost.types.settings import Config

if TYPE_CHECKING:
    from memhost.service.records.revisions import Prepared


@dataclass(frozen=True)
class OperationContext:
    tx: Transaction
    caller: Caller
    config: Config
    redactor: Redactor
    prepared: Mapping[tuple[str, str, str], "Prepared"] = field(default_factory=dict)
    """Records that were prepared outside the transaction, by kind, slug and content."""

    @property
    def grant(self) -> Grant:
        return self.caller.grant

    @cached_property
    def viewer(self) -> Viewer:
        return Viewer.of(self.tx, self.caller)

    @property
    def records(self) -> RecordReader:
        """The records that the caller may see."""
        return RecordReader(self.tx, self.viewer.records)

    @property
    def submitter(self) -> Submitter:
        grant, session_id = self.grant, self.caller.session_id
        return Submitter(
            runtime_id=grant.runtime_id,
            worker_id=grant.worker_id,
            session_id=session_id,
            author=grant.author,
            trusted=grant.trusted,
        )

    def for_saving(self, kind: str) -> "OperationContext":
        """Return the context with which to save a record. A ticket is redacted by section."""
        return replace(self, redactor=SectionRedactor(self.redactor)) if kind == "ticket" else self
