import re
import shlex
import sys
from pathlib import Path

import pytest

from memhost import connect
from tests.builders import PAUSED
from tests.cli.commands import Typed, as_json, memhost
from tests.gateways import gateway_in_a_thread, token_for

RULES = {
    "request/no-fridays": "Never deploy on Fridays",
    "request/tags": "Always deploy from a tag",
    "decision/tags": "We sign our releases",
    "decision/orders": "We use PostGIS for maps",
    "decision/parser": "The parser is in C#",
}


@pytest.fixture(autouse=True)
def _rules():
    with connect("default", config=PAUSED) as memory:
        for name, text in RULES.items():
            memory.write(*name.split("/"), f"---\ntitle: {text}\n---\n{text}.\n")
        memory.write("knowledge", "team/ops", "Bo is on call, and likes herons.")


@pytest.fixture
def editor(monkeypatch, tmp_path):
    """Sets an editor that runs each of the given scripts in turn, with the file as $1."""
    drafts = tmp_path / "my drafts"
    drafts.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(drafts))

    def use(*scripts):
        for number, script in enumerate(scripts):
            (tmp_path / f"editor-{number}").write_text(script)
        run = f'for s in {shlex.quote(str(tmp_path))}/editor-?; do mv "$s" "$s.used"; '
        monkeypatch.setenv("VISUAL", shlex.join(["sh", "-c", f'{run}. "$s.used"; exit; done', "-"]))
        return drafts

    return use


def changing(old, new):
    return f"""sed 's/{old}/{new}/' "$1" > "$1.new" && mv "$1.new" "$1"\n"""


def content(name="no-fridays"):
    return as_json("show", name)["content"]


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("no-fridays", "request/no-fridays"),
        ("Request no-fridays", "request/no-fridays"),
        ("decision/tags", "decision/tags"),
        ("request:tags", "request/tags"),
        ("team/ops", "knowledge/team/ops"),
        ("knowledge/team/ops", "knowledge/team/ops"),
        ("the Friday deploys", "request/no-fridays"),
        ("C# parser", "decision/parser"),
    ],
)
def test_a_record_is_found_by_its_name_or_its_words(words, name):
    for command in ("show", "pin"):
        record = as_json(command, *words.split())
        assert f"{record['kind']}/{record['slug']}" == name
    assert as_json("why", words)["record"]["revision"] == 2


@pytest.mark.parametrize(
    ("words", "code", "listed"),
    [
        ("deploy", "invalid_request", ["request/no-fridays", "request/tags"]),
        ("tags", "invalid_request", ["decision/tags", "request/tags"]),
        ("postgres for maps", "not_found", ["decision/orders"]),
        ("C++ parser", "not_found", ["decision/parser"]),
        ("do not sign releases", "not_found", ["decision/tags"]),
        ("herons", "not_found", ["knowledge/team/ops"]),
        ("request/fridays", "not_found", ["request/no-fridays"]),
        ("zebra", "not_found", []),
        ("%", "not_found", []),
    ],
)
def test_an_unsure_match_changes_nothing_and_lists_the_choices(words, code, listed):
    before = as_json("list")
    error = as_json("forget", words, status=1, input="1\n")
    assert error["code"] == code
    assert sorted(line.split()[0] for line in error["message"].splitlines()[1:]) == listed
    assert as_json("list") == before


def test_on_a_terminal_the_person_chooses():
    memhost("forget", "tags", input=Typed(b"q\n"), status=1)
    shown = memhost("forget", "tags", input=Typed(b"7\n2\n"))
    assert "  2  request/tags  Always deploy from a tag\n" in shown.stderr
    assert [(h["kind"], h["slug"]) for h in as_json("list", "--deleted")["items"]] == [
        ("request", "tags")
    ]


def test_words_mean_the_rule_in_force_and_not_another_persons():
    memhost("remember", "Always deploy on Fridays", "--replace")
    slug = as_json("remember", "Fridays are my days off", "--personal", "--author", "Bo")["slug"]
    assert as_json("pin", "fridays", "--author", "Ana")["slug"] == "deploy-fridays"
    assert "is replaced" in memhost("pin", "no-fridays", status=1).stderr
    assert as_json("forget", slug, "--author", "Ana")["deleted"]


@pytest.mark.parametrize(("verb", "key"), [("pin", "pinned"), ("lock", "locked")])
def test_pinning_and_locking_can_be_repeated_and_taken_back(verb, key):
    before = content()
    assert memhost(verb, "fridays").stdout.startswith(f"{key.title()} request/no-fridays  Never")
    assert memhost(verb, "fridays").stdout.startswith("Already")
    assert f"\n{key}: true\n" in content()
    for _ in range(2):
        record = as_json(f"un{verb}", "fridays")
        assert (record["revision"], record["content"]) == (3, before)


def test_forget_says_how_to_get_it_back(data):
    memhost("remember", "Never use tabs", "-w", "shop")
    shown = memhost("forget", "tabs", "-w", "shop", "--data", str(data)).stdout
    assert "`memhost erase`" in shown
    assert "was forgotten" in memhost("forget", "no-tabs", "-w", "shop", status=1).stderr
    assert "Brought back" in memhost(*shlex.split(shown.split("`")[1])[1:]).stdout
    assert "not forgotten" in memhost("forget", "--undo", "no-tabs", "-w", "shop", status=1).stderr
    memhost("forget", "fridays")
    assert not as_json("forget", "--undo", "deploy", "friday")["deleted"]


def test_an_edit_is_saved_with_a_title_that_follows_the_text(editor):
    drafts = editor("true", changing("Fridays\\.", "Mondays."))
    assert memhost("edit", "fridays").stdout.startswith("Unchanged")
    assert memhost("edit", "fridays", "--author", "Ana").stdout.startswith("Saved")
    assert content() == "---\ntitle: Never deploy on Mondays\n---\nNever deploy on Mondays.\n"
    assert re.search(r"\n2 .* memory.write +Ana +local ", memhost("why", "mondays").stdout)
    assert list(drafts.iterdir()) == []


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (changing("^title: ", "title: ["), "front matter cannot be read"),
        (changing("^title: ", "status: "), "lint_failed"),
        ("printf '\\377' >> \"$1\"\n", "not UTF-8"),
        ("false\n", "Editing failed"),
    ],
)
def test_a_failed_edit_keeps_the_text_and_can_go_on(editor, script, cause):
    repair = "printf 'Never deploy on Mondays.\\r' > \"$1\""
    drafts, before = editor(changing("Fridays", "Mondays") + script, repair), content()
    failed = memhost("edit", "fridays", status=1).stderr
    [draft] = drafts.iterdir()
    assert (cause in failed, b"Mondays" in draft.read_bytes(), content()) == (True, True, before)
    memhost(*shlex.split(failed.split("`")[1])[1:])
    assert content() == "Never deploy on Mondays.\n"


def test_an_emptied_file_or_a_missing_editor_changes_nothing(editor, monkeypatch):
    drafts, before = editor(': > "$1"'), content()
    assert "memhost forget" in memhost("edit", "fridays", status=1).stderr
    for name in ("no-such-editor", "'", ""):
        monkeypatch.setenv("VISUAL", name)
        monkeypatch.setenv("EDITOR", name)
        assert "$EDITOR" in memhost("edit", "fridays", status=1).stderr
    assert (content(), list(drafts.iterdir())) == (before, [])


@pytest.mark.slow
@pytest.mark.parametrize("typed", [None, b"e\n"])
def test_an_edit_of_an_old_revision_loses_neither_text(editor, typed):
    meanwhile = f"{shlex.quote(sys.executable)} -m memhost pin fridays\n"
    drafts = editor(meanwhile + changing("Fridays", "Mondays"), changing("Mondays", "Sundays"))
    shown = memhost("edit", "fridays", input=typed and Typed(typed), status=not typed).stderr
    assert "someone else changed it" in shown
    assert "  +pinned: true\n" in shown
    assert "pinned: true" in as_json("show", "no-fridays", "--revision", "2")["content"]
    kept = content() if typed else Path(*drafts.iterdir()).read_text()
    assert ("Sundays" if typed else "Mondays") in kept


@pytest.mark.slow
def test_a_token_is_refused_before_it_types_or_keeps_its_text_or_proposes(editor, data):
    memhost("lock", "fridays")
    before = content()
    drafts = editor(changing("^title", "locked: true\\\ntitle"), changing("Fridays", "Mondays"))
    with gateway_in_a_thread(data) as (url, _):
        writer = ("--url", url, "--token", token_for(data))
        for command in ("edit", "unlock", "forget"):
            assert "maintain" in memhost(command, "fridays", *writer, status=1).stderr
        assert "Your text is kept" in memhost("edit", "parser", *writer, status=1).stderr
        untrusted = ("--url", url, "--token", token_for(data, "--untrusted"))
        assert "cannot pin" in memhost("pin", "parser", *untrusted, status=1).stderr
        assert memhost("edit", "fridays", *untrusted).stdout.startswith("Proposed")
    assert (content(), len(list(drafts.iterdir()))) == (before, 1)
