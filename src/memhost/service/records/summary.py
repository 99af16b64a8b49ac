"""Build the summary: the text written into it, then a digest of the current records.

The digest is made when the summary is read, so it never lags behind a change or a deletion.
"""

import re

from memhost.service.records.reader import RecordReader, StoredRecord
from memhost.text.echo import label
from memhost.text.truncate import one_line
from memhost.types.records import Kind

BLANK = "---\ntitle: Workspace summary\n---\n"
HEADINGS: dict[Kind, str] = {
    "request": "Standing requests",
    "decision": "Decisions",
    "pattern": "Lessons",
    "episode": "Recent work",
}

_OPENING = "<!-- memhost keeps what follows up to date -->"
_CLOSING = "<!-- end of what memhost keeps -->"
_DIGEST = re.compile(rf"\n?^{_OPENING}$.*?(?:^{_CLOSING}$\n?|\Z)", re.DOTALL | re.MULTILINE)
_LATEST = """kind = ? AND deleted = 0 AND status = 'open' AND owner_runtime IS NULL
             ORDER BY claimed_at DESC, id DESC LIMIT ?"""
_EACH = 10
_LINE_CHARACTERS = 240


def digest_of(reader: RecordReader) -> str:
    sections = []
    for kind, heading in HEADINGS.items():
        if lines := [_line(record) for record in reader.where(_LATEST, kind, _EACH)]:
            sections.append("\n".join([f"## {heading}", *lines]))
    return "\n\n".join(sections)


def _line(record: StoredRecord) -> str:
    text = record.title if record.kind == "episode" else record.note.body or record.title
    name = label(record.kind, record.slug, record.claimed.date().isoformat())
    return f"- {name} {one_line(text, _LINE_CHARACTERS)}"


def with_digest(content: str, reader: RecordReader) -> str:
    digest = digest_of(reader)
    return f"{content}\n{_OPENING}\n{digest}\n{_CLOSING}\n" if digest else content


def without_digest(content: str) -> str:
    """Strip the digest, so that a summary can be read, changed and written back."""
    return _DIGEST.sub("", content)
