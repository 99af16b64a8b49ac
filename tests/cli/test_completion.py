import os
import re
import shlex
import shutil
import socket
from pathlib import Path

import pytest

from memhost import connect
from tests.builders import PAUSED
from tests.cli.commands import MEMHOST, in_a_terminal, memhost
from tests.gateways import gateway_in_a_thread


def complete(line, shell="bash"):
    words = f"memhost {line}"
    at = len(words.split()) - (not line.endswith(" "))
    asked = {"_MEMHOST_COMPLETE": f"{shell}_complete", "COMP_WORDS": words, "COMP_CWORD": str(at)}
    result = memhost(env=asked, prog_name="memhost")
    assert result.stderr == ""
    return result.stdout.replace("plain,", "").split()


@pytest.fixture
def _records():
    with connect("shop", config=PAUSED) as memory:
        memory.write("request", "no-fridays", '---\ntitle: "Never\\non\\e[2J"\n---\nNever.')
        memory.write("decision", "nodejs", "We use Node.")
        memory.write("request", "notes", "---\nproposal: review\n---\nTake notes.")
        memory.write("request", "gone", "Go.")
        memory.delete("request", "gone")


LINES = {
    "rem": ["remember"],
    "remember - --pe": ["--personal"],
    "list -w s": ["shop"],
    "pin no": [],
    "pin -w shop no": ["no-fridays", "nodejs", "notes"],
    "edit -w shop no_": [],
    "why -w shop decision/": ["decision/nodejs"],
    "show -w shop request no": ["no-fridays", "notes"],
    "forget -w shop --undo ": ["gone"],
    "inbox -w shop approve ": ["notes"],
}


@pytest.mark.usefixtures("_records")
def test_commands_options_records_and_workspaces_are_completed():
    assert {line: complete(line) for line in LINES} == LINES
    assert complete("pin -w shop no-", "zsh") == ["plain", "no-fridays", "Never", "on\\u001b[2J"]


@pytest.mark.usefixtures("_records")
def test_a_gateway_completes_the_same(data, tmp_path, monkeypatch):
    with gateway_in_a_thread(data) as (url, token):
        monkeypatch.setenv("MEMHOST_DATA", str(tmp_path / "unused"))
        monkeypatch.setenv("MEMHOST_URL", url)
        monkeypatch.setenv("MEMHOST_TOKEN", token)
        assert {line: complete(line) for line in LINES} == LINES


@pytest.mark.slow
def test_postgres_completes_the_same(postgres_place, monkeypatch, request):
    monkeypatch.setenv("MEMHOST_DATABASE_URL", postgres_place.options["database_url"])
    request.getfixturevalue("_records")
    assert {line: complete(line) for line in LINES} == LINES


def test_trouble_completes_nothing_and_no_store_is_made(data):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        down = f"--url http://127.0.0.1:{refusing.getsockname()[1]} --token x"
        for options in ("", "-w ../x", "--config missing.toml", down):
            assert complete(f"pin {options} ") == complete(f"pin {options} -w ") == []
    assert not data.exists()


@pytest.mark.slow
@pytest.mark.usefixtures("_records")
def test_the_manuals_line_turns_it_on_in_bash(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/reference/everyday.md").read_text()
    [line] = re.findall(r"`(eval [^`]*bash_source[^`]*)`", manual)
    program = tmp_path / "bin" / "memhost"
    program.parent.mkdir()
    program.write_text(f"#!{MEMHOST[0]}\nfrom memhost.cli import main\nmain()\n")
    program.chmod(0o700)
    (tmp_path / "rc").write_text(
        f"PS1='ready> '\nPATH={shlex.quote(str(program.parent))}:$PATH\n{line}"
    )
    shown = in_a_terminal(
        [shutil.which("bash"), "--rcfile", str(tmp_path / "rc"), "-i"],
        ("ready> ", "memhost unp\t-w sh\tnod\t--js\t; exit\n"),
        env=os.environ | {"HOME": str(tmp_path), "TERM": "dumb", "INPUTRC": os.devnull},
    )
    assert '"slug": "nodejs"' in shown
