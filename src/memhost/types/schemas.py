"""Schema validation, inference and drift, and the links between notes."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from memhost.types.base import FailFast, ForPerson, Limit, Name, PageRequest, Text, Value
from memhost.types.records import Kind, RecordName

Mode = Literal["warn", "strict"]
FieldSource = Literal["fact", "relation", "front_matter"]
Direction = Literal["out", "in", "both"]


class FieldResult(Value):
    name: str
    source: FieldSource
    required: bool
    status: Literal["present", "missing", "enum_mismatch"]
    values: list[str]


class Validation(Value):
    schema_entity: str | None = None
    """None if no schema applies, which is no failure."""
    passed: bool = True
    """False only under a strict schema."""
    missing: list[str] = Field(default_factory=list)
    invalid_enum: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    errors: list[str] = Field(default_factory=list)
    fields: list[FieldResult] = Field(default_factory=list)
    unmatched_facts: dict[str, int] = Field(default_factory=dict)
    """Undeclared categories, and how often each occurs. They never fail a note."""
    unmatched_relations: dict[str, int] = Field(default_factory=dict)


class ValidatedNote(Validation):
    kind: Kind
    slug: str


class ValidateRequest(PageRequest):
    """With neither `note_type` nor `slug`, every note that has a schema."""

    note_type: Name | None = None
    slug: Annotated[Text, Field(max_length=1000)] | None = None
    kind: Kind | None = None

    @model_validator(mode="after")
    def _has_one_scope(self) -> Self:
        if self.note_type is not None and self.slug is not None:
            raise ValueError("give `note_type` or `slug`, not both")
        return self


class TypeRequest(Value):
    note_type: Name


class InferRequest(TypeRequest):
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.25
    """The share of the notes that makes a field optional."""


class Frequency(Value):
    """How the notes of a type use one field."""

    name: str
    source: FieldSource
    count: int = 0
    """How many notes have it."""
    share: float = 0
    is_array: bool = False
    """Whether more than half of those repeat it."""
    samples: list[str] = Field(default_factory=list)
    target_type: str | None = None
    """The most common type among the notes that a relation leads to."""


class Inference(Value):
    """A schema suggested by the notes of one type."""

    note_type: str
    notes_analyzed: int
    required: list[str]
    optional: list[str]
    excluded: list[str]
    arrays: list[str]
    suggested_schema: dict[str, str]
    frequencies: list[Frequency]
    content: str | None
    """A schema record that is ready to write, if any field was found."""


class Drift(Value):
    """How the notes of a type differ from their schema."""

    schema_entity: str
    notes_analyzed: int
    new_fields: list[str]
    dropped_fields: list[str]
    cardinality_changes: list[str]
    frequencies: list[Frequency]


class TypesRequest(PageRequest):
    without_schema: bool = False


class NoteType(Value):
    note_type: str
    """In the normalized form in which types are compared."""
    notes: int
    schema_slug: str | None


class LinksRequest(RecordName, ForPerson):
    direction: Direction = "both"
    """`in` gives backlinks."""
    depth: Annotated[int, Field(ge=1, le=5)] = 1
    relation_types: Annotated[FailFast[list[Name]], Field(max_length=100)] | None = None
    limit: Limit = 100
    """The maximum number of links."""


class Linked(Value):
    """A record at one end of a link."""

    kind: Kind
    slug: str
    title: str


class Link(Value):
    source: Linked
    type: str
    target: str
    """As it was written."""
    resolved: Linked | None
    """None while no record has that name."""
    depth: int


class Links(Value):
    items: list[Link]
    """The nearest first."""
    truncated: bool
