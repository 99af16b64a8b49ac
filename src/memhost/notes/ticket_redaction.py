"""Redacting a ticket a section at a time.

In one text, a quote that a comment leaves open after `password=` would close in a later event, and
all the events between would be taken for the secret.
"""

from memhost.notes.tickets import sections
from memhost.redaction.redactor import Redacted, Redactor


class SectionRedactor(Redactor):
    def __init__(self, whole: Redactor) -> None:
        vars(self).update(vars(whole))

    def redact(self, text: str) -> Redacted:
        parts = list(map(super().redact, sections(text)))
        return Redacted("".join(part.text for part in parts), sum(part.count for part in parts))
