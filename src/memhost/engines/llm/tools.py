"""Run a consolidating LLM's tool calls. They edit only the change set, and are validated."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from memhost.engines.changeset import ChangeSet, DraftRecord
from memhost.engines.llm import validation
from memhost.engines.llm.chat import BadReplyError, Message, Tool, ToolCall, as_data
from memhost.engines.llm.json_reply import json_object_in
from memhost.engines.llm.validation import Citations, RefusedError
from memhost.engines.rules.language import topic_words
from memhost.notes.authority import owner_of, with_owner
from memhost.notes.front_matter import Note, normalize
from memhost.notes.lint import lint, replacement_of, status_of, title_of
from memhost.redaction.redactor import Redactor
from memhost.service.records.reader import RecordReader
from memhost.service.schemas import enforcement
from memhost.text.truncate import keep_ends, one_line
from memhost.types.diagnostics import Code, MemhostError, explain
from memhost.types.pipeline_admin import Hint
from memhost.types.records import PROJECT_KINDS, Kind
from memhost.types.settings import Config
from memhost.types.staging import StagingEntry

KINDS: tuple[Kind, ...] = tuple(
    kind for kind in get_args(Kind) if kind not in ("schema", *PROJECT_KINDS)
)
_MAX_RESULTS = 6
_PREVIEW_CHARACTERS = 400
_READ_CHARACTERS = 8000
_DOUBTS = ("other_subject", "protected", "wrong_kind", "not_newer")
"""Refusals that leave a hint, because the model may still be right."""


def _listed(value: Any) -> Any:
    """Coerce to a list: small models send a single item, or a string."""
    if isinstance(value, str):
        return re.findall(r"""[^\s,\[\]"']+""", value)
    return [value] if isinstance(value, int) else value


_Ids = Annotated[list[int], BeforeValidator(_listed)]
_Names = Annotated[list[str], BeforeValidator(_listed)]


class _Query(BaseModel):
    """Search the records."""

    text: str


class _Read(BaseModel):
    """Read all of a record."""

    name: str


class _Change(BaseModel):
    name: str = Field(description="kind/slug, such as decision/api-port")
    evidence: _Ids = Field([], description="Ids of entries")


class _Edit(_Change):
    """Replace the one occurrence of `old` with `new`, or only add evidence."""

    old: str = ""
    new: str = ""
    derived_from: _Names = Field([], description="Names of records")


class _Write(_Change):
    """Create a record, or rewrite one."""

    title: str = ""
    body: str = ""
    replaces: _Names = Field([], description="Names of records that no longer hold")
    derived_from: _Names = Field([], description="Names of records")


class _Delete(_Change):
    """Retire a record in favour of another. It stays in the history."""

    replaced_by: str = ""


_ARGUMENTS: dict[str, type[BaseModel]] = {
    "query": _Query,
    "read": _Read,
    "write": _Write,
    "edit": _Edit,
    "delete": _Delete,
}


def _declared(name: str, arguments: type[BaseModel]) -> Tool:
    schema = arguments.model_json_schema()
    for shape in (schema, *schema["properties"].values()):
        shape.pop("title", None)
        shape.pop("default", None)
    return Tool(name, schema.pop("description"), schema)


TOOLS = [_declared(name, arguments) for name, arguments in _ARGUMENTS.items()]


class Toolbox:
    def __init__(
        self,
        changeset: ChangeSet,
        entries: Sequence[StagingEntry],
        hints: Sequence[Hint],
        config: Config,
        redactor: Redactor,
    ) -> None:
        self.filed: set[int] = set()
        """Ids of the entries that the model has dealt with."""
        self.retiring: set[str] = set()
        """Names of the records that the model has tried to retire."""
        self.refusals = Counter[str]()
        self._changeset, self._config, self._redactor = changeset, config, redactor
        self._entries = {entry.entry_id: entry for entry in entries}
        self._to_trim = {f"{hint.kind}/{hint.slug}" for hint in hints if hint.action == "trim"}
        self._seen_whole: set[DraftRecord] = set()

    def show(self, draft: DraftRecord, characters: int = _PREVIEW_CHARACTERS) -> dict[str, Any]:
        if len(draft.text) <= characters:
            self._seen_whole.add(draft)
        title = title_of(draft.note, draft.slug)
        shown = {
            "name": draft.name,
            "title": None if draft.text.startswith(title.rstrip("…")) else title,
            "date": draft.stored and draft.stored.claimed.isoformat(timespec="minutes"),
            "status": status_of(draft.note),
            "replaced_by": replacement_of(draft.note),
            "protected": draft.protected,
            "personal": draft.owner and (draft.owner.author or True),
            "body": keep_ends(draft.text, characters),
        }
        return {name: value for name, value in shown.items() if value}

    def is_finished(self, calls: Sequence[ToolCall], results: Sequence[Message]) -> bool:
        """Return whether every entry is filed, and the last calls were all successful changes."""
        only_changes = all(call.name not in ("query", "read") for call in calls)
        sound = all(result.text == as_data("ok") for result in results)
        return only_changes and sound and self.filed >= self._entries.keys()

    def run_calls(self, calls: Sequence[ToolCall], reader: RecordReader) -> list[Message]:
        self._changeset.at(reader)
        return [self._run_call(call) for call in calls]

    def _run_call(self, call: ToolCall) -> Message:
        """Run a tool call. An invalid call changes nothing, and its error goes to the model."""
        try:
            if call.name not in _ARGUMENTS:
                raise RefusedError(
                    "unknown_tool", f"there is no such tool; there are {', '.join(_ARGUMENTS)}"
                )
            fields = {k: v for k, v in json_object_in(call.arguments).items() if v is not None}
            tool: Callable[[Any], Any] = getattr(self, f"_{call.name}")
            return Message("tool", as_data(tool(_ARGUMENTS[call.name](**fields))), answers=call.id)
        except RefusedError as error:
            reason, cause = error.reason, str(error)
        except ValidationError as error:
            reason, cause = "bad_arguments", explain(error)
        except BadReplyError as error:
            reason, cause = "bad_arguments", str(error)
        except MemhostError as error:
            if error.code not in (Code.LINT_FAILED, Code.INVALID_SCHEMA):
                raise
            reason, cause = error.code, error.message
        self.refusals[reason] += 1
        return Message("tool", as_data({"error": cause}), answers=call.id, failed=True)

    def _query(self, request: _Query) -> list[dict[str, Any]]:
        records = self._changeset.reader.matching(request.text, KINDS, _MAX_RESULTS)
        found = map(self._changeset.open, records)
        return [self.show(draft) for draft in found if not draft.is_gone]

    def _read(self, request: _Read) -> dict[str, Any]:
        return self.show(self._existing(request.name), _READ_CHARACTERS)

    def _write(self, request: _Write) -> str:
        kind, slug = _name(request.name)
        draft = self._changeset.find(kind, slug)
        if draft is None or (draft.is_gone and not draft.archived):
            draft = DraftRecord(kind, slug, Note({}, ""))
        elif draft.text and draft not in self._seen_whole:
            raise RefusedError(
                "not_read",
                f"{draft.name} exists; read it before you rewrite it, or use another slug",
            )
        citations = self._citations(request.evidence, request.derived_from)
        cited = [entry.candidate for entry in citations.entries]
        title, body = request.title, request.body.strip()
        if cited and not body:
            title, body = title or cited[0].title, cited[0].text
        values: dict[str, Any] = {"title": one_line(self._redactor.redact(title).text, 200) or None}
        note = replace(draft.note.with_values(values), body=f"{body}\n")
        if not draft.text and kind != "summary" and (owner := next(iter(citations.owners), None)):
            note = with_owner(note, owner)
        written = self._put(draft, note, request)
        try:
            for old in request.replaces:
                self._delete(_Delete(name=old, replaced_by=draft.name, evidence=request.evidence))
        except RefusedError as error:
            raise RefusedError(error.reason, f"{draft.name} is written, but: {error}") from None
        return written

    def _edit(self, request: _Edit) -> str:
        draft = self._existing(request.name)
        body = draft.note.body
        if (request.old or request.new) and (not request.old or body.count(request.old) != 1):
            raise BadReplyError("`old` must occur exactly once in the record's body")
        note = replace(draft.note, body=body.replace(request.old, request.new, 1))
        return self._put(draft, note, request)

    def _put(self, draft: DraftRecord, note: Note, request: _Write | _Edit) -> str:
        note = replace(note, body=self._redactor.redact(normalize(note.body)).text)
        citations = self._citations(request.evidence, request.derived_from)
        validation.check_owner(draft, owner_of(note), citations)
        warnings = []
        if note == draft.note:
            validation.check_support(draft, citations)
        else:
            if self._redactor.redact(draft.slug).count:
                raise RefusedError("lint_failed", "the slug holds a secret or a path")
            lint(draft.kind, draft.slug, note.render())
            schemas = enforcement.schemas_in(self._changeset.reader)
            warnings = enforcement.check(schemas, draft.kind, note)
            if draft.name in self._to_trim and not citations.entries and not citations.records:
                citations = Citations([], [draft])
            validation.check_text(draft, note.body, citations, self._is_much_used(draft))
            if draft.kind == "request" and self._withstands(draft, citations.entries):
                cause = f"{draft.name} is another person's; write a new record that `replaces` it"
                raise RefusedError("protected", cause)
            if draft.kind == "summary":
                validation.check_summary(note.body, self._entries.values())
        known = draft.stored is not None
        draft.note = note
        self._seen_whole.add(self._changeset.add(draft, topic_words(draft.text[:1000])))
        for entry in citations.entries:
            if draft.kind != "summary":  # the summary's next rewrite may drop the entry
                self.filed.add(entry.entry_id)
            if not (known and validation.adds_nothing(entry, draft)):
                draft.cite(entry)
        for parent in citations.records:
            draft.inherit(parent)
        return "; ".join(["ok", *warnings])

    def _delete(self, request: _Delete) -> str:
        old = self._existing(request.name)
        self.retiring.add(old.name)
        if not request.replaced_by:
            raise BadReplyError("name the record that takes its place in `replaced_by`")
        new = self._existing(request.replaced_by)
        cited = self._citations(request.evidence, []).entries
        cited = cited or [self._entries[n] for n in new.evidence if n in self._entries]
        validation.check_owner(new, old.owner, Citations([], [new]))
        is_contested = old.is_open and old is not new and old.kind != "summary"
        if is_contested and (new.proposed_as or self._withstands(old, cited)):
            self._changeset.dispute(new, old)
            return "ok"
        merged = (old.kind, old.slug) in new.derived_from and not self._is_much_used(old)
        said = self._changeset.reader.sources(old.stored)[-3:] if old.stored else []
        quotes = [source.quote or "" for source in said]
        try:
            validation.check_retirement(old, quotes, new, cited, merged)
        except RefusedError as error:
            if error.reason in _DOUBTS and "summary" not in (old.kind, new.kind):
                new.doubt(old)
            raise
        old.replace_with(new)
        return "ok"

    def _withstands(self, draft: DraftRecord, cited: Sequence[StagingEntry]) -> bool:
        return any(self._changeset.withstands(draft, entry) for entry in cited)

    def _existing(self, name: str) -> DraftRecord:
        draft = self._changeset.find(*_name(name))
        if draft is None or draft.is_gone or (draft.stored and draft.proposed_as):
            raise RefusedError("unknown_record", "there is no record of that name")
        return draft

    def _citations(self, evidence: Sequence[int], derived_from: Sequence[str]) -> Citations:
        if not self._entries.keys() >= set(evidence):
            raise BadReplyError(f"`evidence` takes the ids of entries: {sorted(self._entries)}")
        return Citations([self._entries[n] for n in evidence], [*map(self._existing, derived_from)])

    def _is_much_used(self, draft: DraftRecord) -> bool:
        reads = self._changeset.reader.reads(draft.stored) if draft.stored else 0
        return reads >= self._config.tidy.much_used_reads


def _name(name: str) -> tuple[Kind, str]:
    written, _, slug = re.sub(r"^(\w+):", r"\1/", name.strip()).partition("/")
    for kind in KINDS:
        if kind == written and slug:
            return kind, slug
    raise RefusedError(
        "bad_arguments", f"a name is kind/slug, and the kinds are {', '.join(KINDS)}"
    )
