import json
from pathlib import Path

import pytest

from tests.cli.commands import EXAMPLES, as_json, memhost
from tests.gateways import gateway_in_a_thread


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    memhost("ingest", EXAMPLES)
    assert "Added a block to AGENTS.md." in memhost("sync", "AGENTS.md").stdout
    return Path("AGENTS.md")


def edit(file, old, new):
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))


def test_a_check_of_nothing_creates_nothing(tmp_path):
    result = memhost("sync", str(tmp_path / "AGENTS.md"), "--check", status=1)
    assert "has no block" in result.stdout
    assert list(tmp_path.iterdir()) == []


def test_a_check_needs_only_read_and_writes_nothing(file, data):
    token = memhost("token", "create", "--runtime", "ci", "--allow", "read").stdout.strip()
    edit(file, "9090", "9191")
    before = file.read_bytes(), as_json("audit"), as_json("stats")
    with gateway_in_a_thread(data) as (url, _):
        remote = ("sync", "AGENTS.md", "--url", url, "--token", token)
        assert memhost(*remote, "--check", status=1).stdout == (
            "In the workspace default, a sync would change:\n  changed   the API port is 9191.\n"
        )
        assert (file.read_bytes(), as_json("audit"), as_json("stats")) == before
        assert "(permission_denied" in memhost(*remote, status=1).stdout
        [change] = as_json("sync", "AGENTS.md")["memory"]
        assert (change["action"], change["text"]) == ("changed", "the API port is 9191.")
        assert "is in step" in memhost(*remote, "--check").stdout


def test_changes_name_their_author_and_a_record_made_personal_leaves(file):
    edit(file, "9090", "9191")
    edit(file, "in Redis", "in Valkey")
    port, redis = as_json("sync", "AGENTS.md", "--author", "Ann")["memory"]
    assert "Ann" in memhost("why", *port["record"].split(":")).stdout
    kind, slug = redis["record"].split(":")
    bobs = {"kind": kind, "slug": slug, "metadata": {"personal": True, "author": "Bob"}}
    memhost("call", "memory.edit", json.dumps(bobs))
    memhost("sync", "AGENTS.md", "--author", "Ann")
    assert b"Valkey" not in file.read_bytes()


def test_an_empty_store_keeps_the_lines_and_can_adopt_them(file):
    before, empty = file.read_bytes(), ("sync", "AGENTS.md", "--data", "empty")
    assert "has no record for 6 lines" in memhost(*empty).stdout
    assert file.read_bytes() == before
    assert len(as_json(*empty, "--adopt")["memory"]) == 6


def test_a_new_file_has_the_usual_mode(file):
    Path("usual").touch()
    assert file.stat().st_mode == Path("usual").stat().st_mode


def test_a_file_that_codex_would_cut_gets_a_warning(file):
    file.write_bytes(b"word " * 7000 + b"\n\n" + file.read_bytes())
    assert "only the first 32 KiB" in memhost("sync", "AGENTS.md").stderr


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.md", "café".encode("cp1252"), "a.md: this is not UTF-8"),
        ("a.md", "cafe".encode("utf-16-le"), "a.md: this is not UTF-8"),
        ("a.md", b"a\n<!-- memhost:begin -->\n- b\n", "a.md: line 2: the block has no end"),
        (".", None, "this is no file"),
        ("no/a.md", None, "its folder does not exist"),
        ("a" * 300, None, "too long"),
    ],
)
def test_a_bad_file_is_a_plain_error(tmp_path, name, content, problem):
    if content:
        (tmp_path / name).write_bytes(content)
    assert problem in memhost("sync", str(tmp_path / name), status=1).stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content] * bool(content)


def test_a_read_only_file_is_refused_before_the_memory_changes(file):
    edit(file, "9090", "9191")
    file.chmod(0o444)
    assert "read-only" in memhost("sync", "AGENTS.md", status=1).stderr
    assert "9191" in memhost("sync", "AGENTS.md", "--check", status=1).stdout
