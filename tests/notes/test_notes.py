import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from memhost.notes.body import parse_body
from memhost.notes.front_matter import Note, parse_note
from memhost.notes.slugs import slug_problem, slugify
from memhost.types.import_export import ExportedRecord
from memhost.types.records import EditRequest, WriteRequest
from tests.failures import fails

words = st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=20)


@given(title=words | st.sampled_from(["no", "2026-03-01", "#ops", "a: b", "---"]), body=words)
def test_a_rendered_note_parses_back_the_same(title, body):
    for note in (Note({"title": title}, body), Note({}, f"---\n{body}\n---\n")):
        assert parse_note(note.render()) == note


yaml_signs = [*"aé中 :#-,'\"[]{}&*!|>%@`\\\t\xa0\u2028…😀1.", "no", "Null", ": ", " #"]


@given(
    key=st.sampled_from(["title", "replaced_by", "y"]),
    value=st.lists(st.sampled_from(yaml_signs), max_size=5).map("".join),
    start=st.sampled_from(["", "a", "N"]),
)
def test_front_matter_is_read_and_written_as_yaml_has_it(key, value, start):
    values, line = {key: start + value}, f"{key}: {start}{value}\n"
    block = Note(values, "").render().removeprefix("---\n").removesuffix("---\n")
    assert yaml.load(block, yaml.CSafeLoader) == values
    try:
        expected = yaml.load(line, yaml.CSafeLoader)
    except yaml.YAMLError:
        with fails("lint_failed"):
            parse_note(f"---\n{line}---\n")
    else:
        assert parse_note(f"---\n{line}---\n").front_matter == expected


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ("- a list", "key: value"),
        ("when: 2026-13-45", "month"),
        ("a: &x [*x]", "alias must come after"),
        ("a: &x " + "b" * 9000 + "\nb: &y [*x, *x, *x]\nc: [*y, *y]", "aliases expand"),
        (f"a: &x {'[' * 15}{']' * 15}\nb: {'[' * 15}*x{']' * 15}", "nested"),
        ("a: " + "[" * 5000 + "]" * 5000, "nest"),
        ("a: " + "b" * 40_000, "longer"),
        ("a: 1" + ":1" * 400 + ".5", "too large"),
        ("a: 0x" + "f" * 5000, "digits"),
        ("a: !!timestamp {=: 1}", "cannot be read"),
        ("a: !!value [b]", "line 2"),
        ("a: !!python/object:os.system x", "line 2"),
    ],
    ids=lambda value: value[:12],
)
def test_unreadable_front_matter_is_refused_with_the_cause(block, cause):
    with fails("lint_failed", cause):
        parse_note(f"---\n{block}\n---\ntext")


@pytest.mark.parametrize(
    ("value", "read"),
    [
        ("!!omap [x: 1]", [["x", "1"]]),
        ("!!set {z, x, y}", ["x", "y", "z"]),
        ('!!int {=: "1"}', "1"),
    ],
)
def test_yamls_rare_types_are_read_and_written_back(value, read):
    note = parse_note(f"---\na: {value}\n---\n")
    assert note.metadata == parse_note(note.render()).metadata == {"a": read}


def test_a_few_aliases_are_read():
    note = parse_note("---\na: &x {k: 1}\nb: {<<: *x, on: 2}\n---\n")
    assert note.metadata["b"] == {"k": "1", "on": "2"}


@pytest.mark.parametrize("value", ["'a, #b'", "[a, '#b', null]", '\'["a", "b"]\''])
def test_tags_may_be_written_in_several_ways(value):
    assert parse_note(f"---\ntags: {value}\n---\n").tags == ["a", "b"]


@pytest.mark.parametrize(
    ("line", "facts"),
    [
        ("- [rule] wrapped\n  line (a (b))", [("rule", "wrapped line", "a (b)")]),
        ("- [rule] call foo()", [("rule", "call foo()", None)]),
        ("Plain text with a #tag", [("note", "Plain text with a #tag", None)]),
        ("- [ref] see [doc](url)", [("ref", "see [doc](url)", None)]),
        ("- [決定] 行う(提案)", [("決定", "行う", "提案")]),
        ("- " * 30 + "[deep] down", [("deep", "down", None)]),
        ("- ``a ` #b``", []),
        ("- [x] done #tag", []),
        ("- [00:12] a time", []),
        ("- `#code`", []),
        ("> - [rule] quoted", []),
        ("```\n- [rule] fenced\n```", []),
    ],
)
def test_facts(line, facts):
    assert [(f.category, f.content, f.context) for f in parse_body(line)[0]] == facts


@pytest.mark.parametrize(
    ("line", "relations"),
    [
        ("- uses [[A]] (why)", [("uses", "A", "why")]),
        ('- "part of" [[p::A]]', [("part of", "p/A", None)]),
        ("- see [[A]] and [[B]], [[A]]", [("links_to", "A", None), ("links_to", "B", None)]),
        ("- [rule] [[A]]", [("links_to", "A", None)]),
        ("- `[[A]]`", []),
        ("- ![[a.png]]", [("links_to", "a.png", None)]),
        ("- 詳細は[[A]] [[B]]", [("links_to", "A", None), ("links_to", "B", None)]),
        ("- uses [[A [draft]]]", [("uses", "A [draft]", None)]),
    ],
)
def test_relations(line, relations):
    assert [(r.type, r.target, r.context) for r in parse_body(line)[1]] == relations


@given(st.lists(st.text(max_size=30), max_size=8))
def test_slugify_gives_a_valid_slug_or_nothing(parts):
    slug = slugify(parts)
    assert slug == "" or slug_problem(slug) is None


def test_nul_is_discarded_however_a_note_arrives():
    name, text = {"kind": "knowledge", "slug": "a"}, "a\0b\ud800"
    written, imported = WriteRequest(**name, content=text), ExportedRecord(**name, content=text)
    edit = EditRequest(**name, old=text, new=text)
    assert {written.content, imported.content, edit.old, edit.new} == {"ab\ufffd"}
    with pytest.raises(ValueError, match="at least 1"):
        EditRequest(**name, old="\0", new="")


@given(values=st.dictionaries(words, st.text("a #:'\\\n\x85\u2028é😀", max_size=8), min_size=1))
def test_any_text_in_front_matter_comes_back(values):
    assert parse_note(Note(values, "").render()).front_matter == values


def test_emoji_in_front_matter_stay_readable():
    assert "title: Ship 🚀" in Note({"title": "Ship 🚀"}, "").render()


@pytest.mark.parametrize(
    "block", ["- " * 21 + "x", "? " * 21 + "x", "{" * 21 + "}" * 21, "[a: " * 11 + "]" * 11]
)
def test_no_way_of_nesting_passes_the_bound(block):
    with fails("lint_failed", "nested"):
        parse_note(f"---\n{block}\n---\n")
