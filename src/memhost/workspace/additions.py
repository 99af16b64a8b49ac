"""Serve `memory.add`, which has the rule engine name a record and find what it contradicts."""

from dataclasses import replace

from memhost.engines.rules.consolidator import contradicted_by
from memhost.engines.rules.language import topic_words
from memhost.engines.rules.naming import slug_for, title_for
from memhost.engines.rules.text_checks import MAX_STATEMENT
from memhost.notes.authority import as_proposal
from memhost.notes.front_matter import Note, normalize
from memhost.redaction.fields import redaction_warnings
from memhost.service.context import OperationContext
from memhost.service.learning import remarks
from memhost.service.records import operations, revisions, sources
from memhost.service.records.reader import Evidence
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.records import AddRequest, WrittenRecord

_ACTION = "memory.add"


def add(ctx: OperationContext, request: AddRequest) -> WrittenRecord:
    # Redact first, because a secret that has become part of a slug is no longer recognised.
    redacted = [ctx.redactor.redact(normalize(one)) for one in (request.text, request.title or "")]
    text, title = (one.text.strip() for one in redacted)
    warnings = redaction_warnings(sum(one.count for one in redacted))
    if not text:
        raise MemhostError(Code.INVALID_REQUEST, "the text is blank")
    said = remarks.sources_of(ctx, request.remark) if request.remark else []
    if request.remark and not said:
        raise MemhostError(
            Code.NOT_FOUND, "there is no such remark; a model may have read it since"
        )
    pinned = {"pinned": True} if request.pinned else {}
    note = Note({"title": title or title_for(text), **pinned}, f"{text}\n")
    name = title or text[:MAX_STATEMENT]
    blank = revisions.first_free(ctx, request.kind, slug_for(request.kind, name, topic_words(name)))
    draft = replace(blank, content=note.render(), deleted=False)
    if rivals := contradicted_by(ctx.records, draft) if len(text) <= MAX_STATEMENT else []:
        note = as_proposal(note, "dispute", replaces=[f"{r.kind}:{r.slug}" for r in rivals])
        warnings.append(f"it contradicts {rivals[0].name}, so it waits in the inbox")
    record, more = revisions.save_or_propose(ctx, blank, note.render(), _ACTION)
    if said:
        # As with a reflection, an untrusted caller's quote must not use up the speaker's words.
        cited = [source.model_copy(update=_submission(ctx)) for source in said]
        evidence = [Evidence(one, one.observed_at or record.claimed) for one in cited]
        sources.add(ctx.tx, record, evidence, None)
        record = ctx.records.get(record.kind, record.slug)
    return operations.finish_write(ctx, record, _ACTION, warnings + more)


def _submission(ctx: OperationContext) -> dict[str, object]:
    return {} if ctx.grant.trusted else {"submitted_by": ctx.submitter, "trusted": False}
