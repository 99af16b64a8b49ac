"""Find records in force that look stale, for the inbox."""

from memhost.service.context import OperationContext
from memhost.service.records.reader import StoredRecord
from memhost.service.staging import tidy
from memhost.types.inbox import InboxItem


def items(ctx: OperationContext) -> list[InboxItem]:
    return [
        InboxItem(
            kind=old.kind,
            slug=old.slug,
            reason="stale",
            other=f"{new.kind}:{new.slug}",
            revision=old.revision,
            title=old.title,
            text=old.note.body.strip(),
            other_text=new.note.body.strip(),
            detail=f"A model took {new.name} to replace it.",
            at=new.claimed,
        )
        for old, new in tidy.doubts(ctx)
    ]


def dismiss(ctx: OperationContext, record: StoredRecord) -> bool:
    """Take a record out of the inbox. Return whether it was there."""
    was_doubted = any(old.id == record.id for old, _ in tidy.doubts(ctx))
    ctx.tx.execute("DELETE FROM doubts WHERE old_id = ?", record.id)
    return was_doubted
