"""What differs on Windows. Other systems are made to take the same branches."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import click
import pytest

from memhost import cli
from memhost.cli import options
from memhost.host import atomic_files
from tests.cli.commands import as_json, memhost
from tests.interop.hooks.conversations import Conversation


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(options, "_WINDOWS", True)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path


def test_text_is_not_expanded(tmp_path, monkeypatch):
    (tmp_path / "main.py").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    words = ["Never", "put", "*.py", "in", "$PATH", "or", "%PATH%"]
    monkeypatch.setattr(sys, "argv", ["memhost", "remember", *words])
    with pytest.raises(SystemExit, match="0"):
        cli.main()
    assert " ".join(words) in memhost("context", "paths").stdout


@pytest.mark.parametrize(
    ("pattern", "names"),
    [("~/*.jsonl", ["[a].jsonl", "a.jsonl"]), ("~/[a].jsonl", ["[a].jsonl"])],
)
def test_paths_get_their_home_and_wildcards(home, pattern, names):
    for name in ("a", "[a]"):
        Conversation(home, name).say(f"We decided to call it {name}.")
    assert sorted(Path(file["path"]).name for file in as_json("ingest", pattern)["files"]) == names


def test_a_single_path_gets_its_home(home):
    memhost("remember", "Never push directly to main.")
    memhost("export", "~/notes")
    assert len(list(home.glob("notes/request*/*.md"))) == 1


@pytest.mark.parametrize(("refusals", "content"), [(2, "new"), (3, "old")])
def test_replacing_a_file_waits_a_while_for_its_readers(tmp_path, monkeypatch, refusals, content):
    path, replace, left = tmp_path / "note", Path.replace, iter(range(refusals, 0, -1))
    path.write_text("old")

    def refusing(draft, target):
        if next(left, 0):
            raise PermissionError
        replace(draft, target)

    monkeypatch.setattr(atomic_files, "_RETRY_PAUSES", [0, 0])
    monkeypatch.setattr(Path, "replace", refusing)
    with pytest.raises(PermissionError) if content == "old" else nullcontext():
        atomic_files.replace_file(path, "new")
    assert (path.read_text(), list(tmp_path.iterdir())) == (content, [path])


def test_a_failed_backup_names_its_cause_and_leaves_no_draft(tmp_path):
    (folder := tmp_path / "backups").mkdir()
    failed = memhost("backup", str(folder / "out.gz"), status=1)
    assert ("nothing has been written" in failed.stderr, list(folder.iterdir())) == (True, [])
