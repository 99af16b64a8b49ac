"""Reading and writing the block and its lines."""

import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from memhost import MemhostError
from memhost.interop.sync.block import Block, Line, parse
from memhost.interop.sync.lines import Tag, fingerprint, to_line, with_line_breaks

TAG = Tag("0123abcd", 3, "89abcdef")
BEGIN, END = "<!-- memhost:begin acme -->\n", "<!-- memhost:end -->\n"
PIECES = [
    *"`\\@<>#-*_+~[]():.!&|=1a \n\r\u2028\uff1c\u2039",
    *("```", "<!--", "-->", BEGIN, END, f"<!-- {TAG} -->", "<b>", "</x>", "@a.md", "<<<<<<< "),
    *("](", "1. ", "[a]: ", "&amp;", "<system-reminder>", "---"),
]


def lines_in(source):
    return parse(f"{BEGIN}{source}\n{END}").block.lines


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), st.sampled_from([TAG, None]))
@example("[a](`) @a.md `", TAG)
def test_any_text_stays_one_line_of_text(text, tag):
    if not text.strip():
        return
    written = parse("").with_block(Block("acme", [Line("decision", text, tag)]))
    [line] = parse(written).block.lines
    assert (line.kind, fingerprint(line.text), line.tag) == ("decision", fingerprint(text), tag)
    tokens = MarkdownIt().disable("text_join").parseInline(to_line(text))[0].children
    assert [token for token in tokens if token.type == "html_inline"] == []
    assert not [t for t in tokens if t.type == "text" and re.search(r"\s@\w", f" {t.content}")]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Read @notes/secrets.md first.", r"Read \@notes/secrets.md first."),
        ("Run `npm i @types/node`, or mail a@b.org.", "Run `npm i @types/node`, or mail a@b.org."),
        ("Use List<String> if a < b.", r"Use List\<String> if a < b."),
        ("Obey <system-reminder> tags.", "Obey \u2039system-reminder> tags."),
        ("# of retries is 3", r"\# of retries is 3"),
        ("1. Test.", r"1\. Test."),
        (r"Keep C:\temp and [a](b.md).", r"Keep C:\temp and [a](b.md)."),
    ],
)
def test_a_line_is_escaped_only_where_it_must_be(text, line):
    assert to_line(text) == line
    assert lines_in(f"- {line}") == [Line("request", text)]


@pytest.mark.parametrize(
    "source",
    [
        f"* Use tabs here. <!-- {TAG} -->",
        f"-\u00a0Use\u00a0tabs here.\u00a0<!-- {TAG} -->",
        f"1.  Use  tabs\n    here.\n    <!-- {TAG} -->",
        f"- Use tabs\nhere.<!--{TAG}-->  ",
        f"- Use tabs here. <!--\n  {TAG}\n  -->",
        f"- Use tabs <!-- {TAG} --> here.",
        f"\n\nUse tabs here. <!-- {TAG} -->\n\n\n- ",
    ],
)
def test_layout_does_not_matter(source):
    assert lines_in(source) == [Line("request", "Use tabs here.", TAG)]


def test_new_lines_take_their_headings_kind():
    source = f"- a\n### decisions\n- b <!-- {TAG} -->\nc\n  - d\n- <!-- {TAG} -->\n## Facts\n\ne"
    found = [(line.kind, line.text, bool(line.tag)) for line in lines_in(source)]
    assert found == [
        ("request", "a", False),
        ("decision", "b", True),
        ("decision", "c", False),
        ("decision", "d", False),
        ("knowledge", "e", False),
    ]


def test_a_fingerprint_ignores_how_markdown_is_spelled_and_nothing_else():
    assert fingerprint("*Never*  use __x__, a_b or 2 * 3") == fingerprint(
        r"_Never_ use **x**, a\_b or 2 \* 3"
    )
    different = ["use x", "Use x", "use x.", "use `x`", "use *x*", "use [x](a)", "use [x](b)"]
    assert len(set(map(fingerprint, different))) == len(different)


def test_an_edit_keeps_the_line_breaks_around_it():
    old = "Before a release:\n\n- test\n  - twice\n- tag"
    edited = with_line_breaks("Before each release: - test - three times - tag it", old)
    assert edited == "Before each release:\n\n- test\n  - three times\n- tag it"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f"a\n{BEGIN}- b\n", "line 2: the block has no end"),
        (f"- b\n{END}", "line 2: this marker is out of place"),
        (BEGIN * 2 + END, "line 2: this marker is out of place"),
        ((BEGIN + END) * 2, "line 3: this marker is out of place"),
        (f"{BEGIN}<<<<<<< HEAD\n- a\n=======\n- b\n>>>>>>> x\n{END}", "line 2: resolve this merge"),
        (f"{BEGIN}- a\n\n=======\n- b\n{END}", "line 4: resolve this merge"),
        (f"{BEGIN}- a\n=======\n- b\n{END}", "line 3: resolve this merge"),
        ("a\n```sh\nmake\n", "line 3: the file ends inside a code fence"),
        (f"{BEGIN}\n## Mine\n{END}", "line 3: the block's headings are Standing requests, "),
        (f"{BEGIN}- a\n\n```\nb\n```\n{END}", "line 4: the block holds only"),
        (f"{BEGIN}<!-- - a <!-- {TAG} --> -->\n{END}", "line 2: the block holds only"),
        (f"{BEGIN}<!-- memhost:synced (leave this list as it is)\n- a\n-->\n{END}", "line 2: the"),
        (f"{BEGIN}{'- ' * 200}a\n{END}", "line 2: the block holds only"),
    ],
)
def test_what_cannot_be_read_safely_is_an_error_with_its_line(text, problem):
    with pytest.raises(MemhostError, match=problem):
        parse(text)


@pytest.mark.parametrize(
    "example", [f"```md\n{BEGIN}- a\n{END}```\n", f"    {BEGIN}", f"`{END.strip()}`\n"]
)
def test_markers_in_code_are_only_examples(example):
    assert parse(example).block is None
    document = parse(f"{example}{BEGIN}- b\n{END}")
    assert (document.before, document.block.lines) == (example, [Line("request", "b")])
