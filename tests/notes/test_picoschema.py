import pytest

from memhost.notes.front_matter import parse_note
from memhost.notes.picoschema import breaking_changes, parse_schema
from memhost.notes.schema_inference import diff, infer, survey
from memhost.notes.validation import Schemas, validate
from tests.failures import fails


def note(front_matter, body=""):
    return parse_note(f"---\n{front_matter}\n---\n{body}")


def schema(fields, more=""):
    return parse_schema(note(f"entity: Thing\nschema:\n  {fields}\n{more}"))


@pytest.mark.parametrize(
    ("fields", "good", "bad"),
    [
        ("a(enum): [active]", "- [a] active #tag (why)", "- [a] Active"),
        ("a?(enum, why (so)): [yes, no]", "- [a] yes", "- [a] perhaps"),
        ('a(enum): "[x, y], which"', "- [a] y", "- [a] which"),
        ("a(array, many): Person", "- a [[Ada]]", "- [a] Ada"),
        ("a:", "- [a] 1", "- a [[Ada]]"),
        ("on: string\n  2026: string", "- [on] 1\n- [2026] 2", "- [True] 1\n- [2026] 2"),
        ("a(object):\n    w: number\n    h: number", "- [w] 1\n- [h] 2", "- [w] 1"),
    ],
)
def test_what_meets_a_field(fields, good, bad):
    found = [len(validate(note("", body), schema(fields)).warnings) for body in (good, bad)]
    assert found == [0, 1]


@pytest.mark.parametrize(
    ("front_matter", "cause"),
    [
        ("schema: {a: string}", "entity"),
        ("entity: A\nschema: {}", "at least one"),
        ("entity: A\nschema: [a]", "indented"),
        ("entity: A\nschema: {a(enum): []}", "needs its values"),
        ("entity: A\nschema: {a: string}\nsettings: {validation: off}", "warn, strict"),
    ],
)
def test_an_unusable_schema_is_refused_with_the_cause(front_matter, cause):
    with fails("invalid_schema", cause):
        parse_schema(note(front_matter))


@pytest.mark.parametrize(
    ("front_matter", "entity"),
    [
        ("type: site visit", "SiteVisit"),
        ("type: SiteVisit\nschema: Long Loan", "Lease"),
        ("type: SiteVisit\nschema: unknown", "SiteVisit"),
        ("type: lease\nschema: {a: string}", "lease"),
        ("type: other", None),
    ],
)
def test_choosing_a_schema(front_matter, entity):
    schemas = Schemas.among(
        {
            "one": note("entity: SiteVisit\nschema: {a: string}"),
            "two": note("entity: Lease\npermalink: schema/long-loan\nschema: {a: string}"),
        }
    )
    assert getattr(schemas.for_note(note(front_matter)), "entity", None) == entity


def test_a_change_breaks_if_it_asks_for_more_under_the_same_version():
    old, stricter = schema("a(enum): [x, y]\n  b?: string"), "a(enum): [x]\n  b: string"
    assert len(breaking_changes(old, schema(stricter))) == 2
    assert breaking_changes(old, schema(stricter, "version: 2")) == []
    assert breaking_changes(old, schema("a(enum): [x, y, z]\n  c?: string")) == []


def test_notes_meet_the_schema_inferred_from_them_though_their_targets_are_missing():
    one = note("", "- [on] 1\n- by [[Nobody]]")
    inferred = infer("thing", survey([one], lambda _: None), 0.25)
    assert validate(one, parse_schema(parse_note(inferred.content))).warnings == []


@pytest.mark.parametrize("name", ["?", "why?", "a(array)", "a(enum,b"])
def test_a_name_that_a_schema_would_misread_is_not_inferred(name):
    one = note("", f"- [on] 1\n- {name} [[Ada]]\n- {name} [[Bo]]")
    inferred = infer("thing", survey([one], lambda _: None), 0.25)
    assert (inferred.required, inferred.excluded) == (["on"], [name])


def test_a_relation_written_as_a_fact_is_drift():
    drift = diff(schema("by: Person"), survey([note("", "- [by] Ada")], lambda _: None))
    assert drift.new_fields == drift.dropped_fields == ["by"]
