"""The examples in the docs and in examples/ run, and the references are complete."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import memhost
from memhost import cli
from memhost.types.operations import OPERATIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language):
    fence = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [
        pytest.param(code, id=page.stem)
        for page in PAGES
        for code in fence.findall(page.read_text())
    ]


def run(*arguments, folder):
    ended = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout


@pytest.mark.parametrize("code", blocks("python"))
def test_python_in_the_docs_runs(code, tmp_path):
    run("-c", code, folder=tmp_path)


@pytest.mark.parametrize("session", blocks("console"))
def test_commands_in_the_docs_succeed(session, monkeypatch, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    for line in session.splitlines():
        result = CliRunner().invoke(cli.main, shlex.split(line.removeprefix("$ memhost ")))
        assert (result.exit_code, bool(result.stdout)) == (0, True), line


@pytest.mark.parametrize("example", blocks("json"))
def test_the_observation_in_the_docs_is_accepted(example):
    with memhost.connect("acme") as memory:
        assert memory.push(json.loads(example)).status == "queued"


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("team", "We decided to keep sessions in Redis."),
        ("delegation", "plan.md: Ship on Tuesday.\n../salaries.csv: permission_denied"),
        ("script", "from Jest to Vitest (said to main)"),
    ],
)
def test_the_examples_run(name, printed, tmp_path):
    assert printed in run(ROOT / "examples" / f"{name}.py", folder=tmp_path)


def test_every_operation_and_code_is_in_the_reference():
    reference = "".join(page.read_text() for page in PAGES)
    assert [name for name in [*OPERATIONS, *memhost.Code] if f"| `{name}`" not in reference] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
