import json

import pytest

from memhost.redaction.redactor import Redacted, Redactor

REDACTOR = Redactor()
ROOTED = REDACTOR.with_roots(
    "/home/a/proj", "/home/a/proj/vendor/lib/", "/box", "/Users/a/My Work", r"C:\Users\a\proj"
)


def assert_becomes(redactor: Redactor, text: str, expected: str) -> None:
    """As it is, and on a line of its own inside one and two layers of JSON."""
    for _ in range(3):
        assert redactor.suspects(text) or text == expected
        assert redactor.redact(text).text == expected
        assert redactor.redact(expected) == Redacted(expected, 0)
        text, expected = (json.dumps(f"a\n{s}\nb", ensure_ascii=False) for s in (text, expected))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/ann/proj/x.py", "<path>/x.py"),
        ("-I/home/ann/include", "-I<path>/include"),
        (r"D:\a\shop\shop\x.cs(10,5)", "<path>/x.cs(10,5)"),
        ("file:///c%3A/Users/ann/x.py", "<path>/x.py"),
        ("vscode-remote://wsl+Ubuntu/home/ann/x.py", "<path>/x.py"),
        ('curl -d "@/tmp/body.json"', 'curl -d "@<path>/body.json"'),
        ('File "/usr/lib/python3.11/json/decoder.py", line 5', 'File "<path>/decoder.py", line 5'),
        ("at run (/Users/ann/x.js:10:5)", "at run (<path>/x.js:10:5)"),
        ("See /var/log/app.log.", "See <path>/app.log."),
        ("PATH=/opt/a/bin:/home/ann/tools", "PATH=<path>/bin:<path>/tools"),
        ("cp /Users/ann/a.txt src/b.txt", "cp <path>/a.txt src/b.txt"),
        ("cc -I/Users/ann/include >/tmp/out", "cc -I<path>/include ><path>/out"),
        ("<cwd>/Users/ann/proj</cwd>", "<cwd><path>/proj</cwd>"),
        ("**/Users/ann/x.py**", "**<path>/x.py**"),
        ("/anywhere/else/main.go", "<path>/main.go"),
        ("/app/server.js", "<path>/server.js"),
        ("/Users/ann/Library/Application Support/App/x.db", "<path>/x.db"),
        ("/Users/ann/my\\ files/x.txt", "<path>/x.txt"),
        ("/home/ann/資料/メモ.txt", "<path>/メモ.txt"),
        ("これは/home/ann/a.pyと/home/ann/b.pyです", "これは<path>/a.pyと<path>/b.pyです"),
        ("file:///Users/ann/x.html", "<path>/x.html"),
        ("sqlite:////home/ann/x.db", "sqlite:///<path>/x.db"),
        ("http://localhost:5173/@fs/Users/ann/x.ts", "http://localhost:5173/@fs<path>/x.ts"),
        ("#!/home/ann/venv/bin/python", "#!<path>/python"),
        ("/mnt/c/Users/ann/x.py", "<path>/x.py"),
        (r"C:\Users\nancy\temp\x.py", "<path>/x.py"),
        (r"d:\work\x.py", "<path>/x.py"),
        (r"D:\repos\app\x.py", "<path>/x.py"),
        ("C:/Users/ann/x.py", "<path>/x.py"),
        ("file:///C:/Users/ann/x.py", "<path>/x.py"),
        (r"C:\Program Files (x86)\App\a.exe", "<path>/a.exe"),
        (r"\\server\share\dir\x.doc", "<path>/x.doc"),
        (r"\/Users\/ann\/x.py", "<path>/x.py"),
    ],
)
def test_a_host_path_keeps_only_its_last_name(text: str, expected: str) -> None:
    assert_becomes(REDACTOR, text, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/Users/ann", "<path>"),
        ("cd /home/ann/ now", "cd <path>/ now"),
        ("/home/annにあります", "<path>にあります"),
        ("/home/ann/sites/ann", "<path>"),
        ("/mnt/c/Users/ann", "<path>"),
        ("--- a/Users/ann/x.py", "--- a<path>/x.py"),
        ("/tmp/pytest-of-ann", "<path>"),
        ("/Users/Ann Lee/x.py", "<path>/x.py"),
        ("'/Users/ann lee/x.py'", "'<path>/x.py'"),
        (r"C:\Users\Ann Lee", "<path>"),
        (r"C:\Users\ann van lee\x.py", "<path>/x.py"),
        (r"C:\Users\O'Brien\x.py", "<path>/x.py"),
        ("~/.agent/projects/-Users-ann-dev-app/1.jsonl", "~/.agent/projects/<path>/1.jsonl"),
        ("/home/ann/.agent/projects/-home-ann-app", "<path>"),
        ("ls: C--Users-ann-app", "ls: <path>"),
        ("?dir=%2FUsers%2Fann%2Fapp&x=1", "?dir=<path>&x=1"),
    ],
)
def test_an_account_name_never_stays(text: str, expected: str) -> None:
    assert_becomes(REDACTOR, text, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/a/proj/src/x.py:12", "src/x.py:12"),
        ("cd /home/a/proj && ls", "cd . && ls"),
        ("/home/a/proj/", "./"),
        ("/home/a/proj/vendor/lib/y.c", "y.c"),
        ("/home/a/proj2/x.py", "<path>/x.py"),
        ("/home/a/proj.bak/x.py", "<path>/x.py"),
        ("/mnt/home/a/proj/x.py", "<path>/x.py"),
        ("file:///home/a/proj/x.py", "x.py"),
        ("/home/a/proj/@types/x.ts", "./@types/x.ts"),
        ("/box/README and /box", "README and ."),
        ("tool/box/README /boxes/1", "tool/box/README /boxes/1"),
        ("/Users/a/My Work/x.py", "x.py"),
        (r"C:\Users\a\proj\src\new.py", "src/new.py"),
        (r"C:\Users\a\proj", "."),
        ("c:/users/a/proj/src/x.py", "src/x.py"),
    ],
)
def test_a_path_under_a_root_becomes_relative(text: str, expected: str) -> None:
    assert_becomes(ROOTED, text, expected)


@pytest.mark.parametrize("root", ["", "/", ".", "proj", "C:\\", "/home", "/Users/"])
def test_a_root_that_is_no_project_folder_is_ignored(root: str) -> None:
    text = "/home/ann/x.py /Users/ann/y.py /v1/users"
    assert REDACTOR.with_roots(root).redact(text).text == "<path>/x.py <path>/y.py /v1/users"


def test_with_roots_adds_to_a_copy() -> None:
    first = Redactor(roots=["/srv/a"], literals=["heron"])
    second = first.with_roots("/srv/b")
    assert first.redact("/srv/a/x /srv/b/y heron").text == "x <path>/y <redacted>"
    assert second.redact("/srv/a/x /srv/b/y heron").text == "x y <redacted>"


@pytest.mark.parametrize(
    "endpoint",
    [
        "/var/run/example.sock",
        "/home/a/proj/app.sock",
        "/tmp/.s.PGSQL.5432",
        "unix:///run/example/api",
        "unix:/tmp/example.sock",
        "http+unix://%2Ftmp%2Fexample.sock/info",
        r"\\.\pipe\example_engine",
        "npipe:////./pipe/example_engine",
    ],
)
def test_sockets_and_pipes_go_whole(endpoint: str) -> None:
    assert_becomes(ROOTED, f"dial {endpoint} failed", "dial <endpoint> failed")


@pytest.mark.parametrize(
    "text",
    [
        "src/home/x.py ./tmp/x ../etc/y.py ~/notes/x.md src/Users/index.ts",
        "/v1/users /users/42 /api/openapi.json /healthz /static/app.js /app/settings",
        "GET /home",
        "GET /home/feed",
        'app.get("/home/feed")',
        "/workspaces/{id}/events",
        "/review the change",
        "diff --git a/src/x.py b/src/x.py\n--- a/lib/x.py\n+++ b/box/x.py\n.../tests/x.py",
        "https://example.com/home/ann/x.py https://example.com/scim/Users/1",
        "http://home/x/y.py",
        "2>/dev/null",
        "#!/usr/bin/env python\n#!/bin/sh",
        "3/4 of 2026/03/01 and/or TCP/IP",
        r"s/home/work/g /^\d+$/ \d:\d\d [a-z]:\w+",
        "</home></div><br/>",
        "**/tmp/*.log $HOME/bin/x ${ROOT}/lib/x.py",
        "with open(p) as f:\n\tread(f)\nPlan C:\nnothing",
        "--home-dir my-home-page-title",
    ],
)
def test_what_only_resembles_a_host_path_survives(text: str) -> None:
    assert_becomes(ROOTED, text, text)


@pytest.mark.parametrize("text", ['import a from "@/lib/auth"', "import '@/components/list.tsx'"])
def test_import_aliases_survive(text: str) -> None:
    assert_becomes(REDACTOR, text, text)
