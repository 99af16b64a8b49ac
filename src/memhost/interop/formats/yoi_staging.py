"""A `.yoi` staging file, as staging entries."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from memhost.interop.formats.reader import ParsedFile, modified, text_of
from memhost.text.truncate import keep_ends, one_line
from memhost.types.base import Text
from memhost.types.diagnostics import explain
from memhost.types.ids import digest
from memhost.types.import_export import ExportedEntry
from memhost.types.observations import Segment
from memhost.types.records import Source
from memhost.types.staging import Candidate, StagingEntry

_Said = Annotated[Text, Field(pattern=r"\S")]
_Kind = Literal["decision", "request", "episode", "knowledge"]


class _Decision(BaseModel):
    options: list[Text] = []
    chosen: _Said
    rationale: Text = ""


class _Discussion(BaseModel):
    topic: _Said
    points: list[Text] = []


class _Attempt(BaseModel):
    action: _Said
    result: Text = ""
    succeeded: bool | None = None


class _Request(BaseModel):
    intent: _Said
    summary: Text = ""


class _Staged(BaseModel):
    source: Segment
    decisions: list[_Decision] = []
    discussions: list[_Discussion] = []
    attempts: list[_Attempt] = []
    requests: list[_Request] = []

    def statements(self) -> list[tuple[_Kind, str, str]]:
        """Each with its own words in the file, and its text."""
        found: list[tuple[_Kind, str, str]] = []
        for d in self.decisions:
            others = ", ".join(option for option in d.options if option != d.chosen)
            text = f"Chose {d.chosen}" + f" over {others}" * bool(others)
            found.append(("decision", d.chosen, f"{text}: {d.rationale}".removesuffix(": ")))
        for t in self.discussions:
            found.append(("knowledge", t.topic, "\n- ".join([t.topic, *t.points])))
        for a in self.attempts:
            ending = {True: " (succeeded)", False: " (failed)", None: ""}[a.succeeded]
            found.append(
                ("episode", a.action, f"{a.action}: {a.result}".removesuffix(": ") + ending)
            )
        found += [("request", r.intent, r.summary.strip() or r.intent) for r in self.requests]
        return found


def read(taken: ParsedFile) -> None:
    """One of an old schema, or cut short, goes into staging as it is, and stays there."""
    text = text_of(taken.path)
    key = digest(taken.path.name, text).hex()
    try:
        staged = _Staged.model_validate_json(text, extra="ignore")
    except ValidationError as error:
        taken.warnings.append(f"an invalid staging entry: {explain(error)}")
        taken.entries.append(ExportedEntry(key=key, entry=text))
        taken.kind = "invalid staging"
        return
    for number, (kind, quote, statement) in enumerate(staged.statements()):
        quote = quote[:2000]
        entry = StagingEntry(
            entry_id=0,
            candidate=Candidate(
                kind=kind, title=one_line(quote, 100), text=keep_ends(statement, 7500), quote=quote
            ),
            source=Source(
                segments=(staged.source,),
                role="user" if kind == "request" else "assistant",
                quote=quote,
            ),
            claimed_at=modified(taken.path),
        )
        taken.entries.append(ExportedEntry(key=f"{key}/{number}", entry=entry.model_dump_json()))
