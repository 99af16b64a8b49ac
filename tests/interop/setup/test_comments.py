"""Setup edits an agent's JSON in place, and keeps the comments that Gemini CLI allows."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memhost.interop.setup import merging
from memhost.interop.setup.jsonc import Document, without_comments
from tests.cli.commands import as_json, memhost

NAME = ".gemini/settings.json"
COMMENTED = """\
// Ours, from https://example.com/"wiki"
{
    /* "hooks": {}, is off
       for now */
    "url": "https://example.com/*", "tools": ["a","\\u00e9\\\\"], // on one line
    "hooks": {
        "AfterAgent": [
            {"hooks": [{"type": "command", "command": "say done"}]} // loud
        ],
        "SessionEnd": [ /* none yet */ ]
    },
    "mcpServers": {
        // "old": {"command": "old"}
    },
    "ratio": 1.50 // the last
}
/* The end */"""
TEXTS = {
    "commented": COMMENTED,
    "on Windows": COMMENTED.replace("\n", "\r\n"),
    "mixed line ends": COMMENTED.replace("\n", "\r\n", 3),
    "only a comment": "{\n  // later\n}\n",
    "a heading": "// Ours\n{\n}\n",
    "one line": '{"a": 1 /* b */} // c',
    "minified": '{"hooks":{"AfterAgent":[]},"mcpServers":{}}',
    "empty": "{}\n",
    "empty tables": '{\n\t"hooks": {"AfterAgent": []},\n\t"mcpServers": {}\n}',
}


def change(*options):
    return as_json("setup", "gemini", "--yes", *options)["changed"]


def write(text):
    Path(NAME).parent.mkdir(exist_ok=True)
    Path(NAME).write_bytes(text.encode())


def read():
    return Path(NAME).read_bytes().decode()


def is_within(part, whole):
    characters = iter(whole)
    return all(one in characters for one in part)


@pytest.mark.parametrize("kind", TEXTS)
def test_it_only_inserts_text_and_gives_the_same_bytes_back(shop, kind):
    write(TEXTS[kind])
    assert (change("--write"), change("--write")) == ([NAME], [])
    assert is_within(TEXTS[kind], read())
    assert [one["message"] for one in as_json("doctor")["findings"]] == [
        "no hook of Gemini CLI has run yet"
    ]
    change("--write", "-w", "other")
    assert "other" in merging.own_server(merging.read_settings(shop, NAME))["args"]
    change("--remove")
    assert read() == TEXTS[kind]


def test_comments_and_hooks_that_were_put_among_memhosts_entries_stay(shop):
    change("--write")
    text = read().replace('"args": [', '"args": [ // why').replace('"name"', '/* ours */ "name"', 1)
    write(text.replace('"hooks": [', '"hooks": [{"command": "say hello"}, // first', 1))
    change("--write", "-w", "other")
    change("--remove")
    assert re.findall("first|ours|why", read()) == ["first", "ours", "why"]
    assert merging.read_settings(shop, NAME) == {
        "hooks": {"SessionStart": [{"hooks": [{"command": "say hello"}]}]},
        "mcpServers": {},
    }


def test_a_key_that_is_there_twice_is_not_half_removed(shop):
    server = '"memhost": {"command": "memhost"}'
    write(f'{{"mcpServers": {{{server}, {server}}}}}')
    assert "the same key twice" in memhost("setup", "gemini", "--remove", "-y", status=1).stderr


GAPS = st.sampled_from(["", " ", "\n  ", "\r\n", '/* note, "] */', "// note }\n", "/* note\n//*/"])


@settings(deadline=None)
@given(st.lists(GAPS, min_size=17, max_size=17), st.sampled_from("abc"))
def test_any_layout_is_edited_without_loss(gaps, key):
    tokens = [
        "{",
        '"a"',
        ":",
        '"//"',
        ",",
        '"b"',
        ":",
        "[",
        "1",
        "]",
        ",",
        '"c"',
        ":",
        "{",
        "}",
        "}",
    ]
    text = "".join(gap + token for gap, token in zip(gaps, [*tokens, ""], strict=True))
    document, values = Document(text), {"a": "//", "b": [1], "c": {}}

    document.add(("c",), [2], "d")
    document.add(("b",), {"e": 3})
    assert json.loads(without_comments(document.text)) == values | {
        "b": [1, {"e": 3}],
        "c": {"d": [2]},
    }
    document.remove(("c", "d"))
    document.remove(("b", 1))
    assert document.text == text

    document.replace(("b",), 4)
    document.remove((key,))
    values["b"] = 4
    del values[key]
    assert json.loads(without_comments(document.text)) == values
    assert document.text.count("note") == text.count("note")
