"""The manual's examples print what it says, its links resolve, and its references are current.

A `console` block is run, and each command must print the lines below it. A `python` block is run,
and must print the `text` block that follows it. In both, `...` stands for any text.
"""

import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import memhost
from memhost import cli
from tests.gateways import gateway_process

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
GENERATOR = runpy.run_path(str(ROOT / "docs" / "generate.py"))
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
DEFAULT_URL = "http://127.0.0.1:8420"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return [code for found, code in FENCE.findall(page.read_text()) if found == language]


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


def prose(page):
    return FENCE.sub("", page.read_text())


def assert_prints(printed, expected):
    """Spacing is ignored, because columns are as wide as their values."""
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in expected.split("..."))
    assert re.fullmatch(pattern, " ".join(printed.split())), f"{printed}\nis not\n{expected}"


def run(*command, folder):
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 0, ended.stderr
    return ended


def run_python(*arguments, folder):
    ended = run(sys.executable, *arguments, folder=folder)
    assert ended.stderr == ""
    return ended.stdout


def run_memhost(command):
    """Runs it in this process, which saves the start-up of one process for each command."""
    result = CliRunner().invoke(cli.main, shlex.split(command, comments=True)[1:])
    assert result.exit_code == 0, f"{command}\n{result.output}"
    return result.stdout


def python_examples():
    for page in PAGES:
        fences = FENCE.findall(page.read_text())
        if page.name not in ("CONTRIBUTING.md", "architecture.md"):  # these show parts of files
            for (language, code), following in zip(fences, [*fences[1:], None], strict=False):
                if language == "python":
                    yield pytest.param(code, following, id=name_of(page))


@pytest.mark.slow
@pytest.mark.parametrize(("code", "following"), list(python_examples()))
def test_python_prints_what_the_page_shows(code, following, tmp_path):
    language, expected = following
    assert language == "text"
    assert_prints(run_python("-c", code, folder=tmp_path), expected)


@pytest.mark.slow
@pytest.mark.parametrize("page", pages_with("console"), ids=name_of)
def test_commands_print_what_the_page_shows(page, data, monkeypatch, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    session = "".join(blocks(page, "console"))
    steps = re.findall(r"^\$ ((?:.*\\\n)?.*\n(?:    .*\n)*)((?:(?!\$ ).*\n)*)", session, re.M)
    assert steps
    url = None
    with ExitStack() as stack:
        for command, expected in steps:
            printed = ""
            if command == "memhost serve &\n":
                _, url = stack.enter_context(gateway_process(data, tmp_path / "gateway.log"))
            elif export := re.fullmatch(r"export (\w+)=\$\((.*)\)\n", command):
                monkeypatch.setenv(export[1], run_memhost(export[2]).strip())
            elif export := re.fullmatch(rf"export (\w+)={DEFAULT_URL}\n", command):
                monkeypatch.setenv(export[1], url)  # the test's gateway has a free port instead
            elif command.startswith("memhost "):
                printed = run_memhost(command)
            else:
                printed = run("sh", "-ec", command, folder=tmp_path).stdout
            assert_prints(printed, expected)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_commands_that_are_not_run_have_only_real_options(page):
    for line in re.findall(r"^memhost (.*)", "".join(blocks(page, "sh")), re.MULTILINE):
        words, command = shlex.split(line, comments=True), cli.main
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        options = {name for parameter in command.params for name in parameter.opts}
        assert {word for word in words if word.startswith("-")} <= options


@pytest.mark.parametrize("page", pages_with("toml"), ids=name_of)
def test_configurations_are_accepted_as_written(page):
    for text in blocks(page, "toml"):
        written = tomllib.loads(text)
        assert memhost.load_config(written).model_dump(mode="json", exclude_unset=True) == written


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("team", "We decided to keep sessions in Redis."),
        ("delegation", "plan.md: Ship on Tuesday.\n../salaries.csv: permission_denied"),
        ("script", "from Jest to Vitest (said to main)"),
    ],
)
def test_the_examples_run(name, printed, tmp_path):
    assert printed in run_python(ROOT / "examples" / f"{name}.py", folder=tmp_path)


@pytest.mark.parametrize("path", GENERATOR["GENERATED"])
def test_generated_files_are_current(path):
    is_current = (ROOT / path).read_text() == GENERATOR["GENERATED"][path]()
    assert is_current, f"{path} is out of date: run `make docs`"


@pytest.mark.parametrize("columns", ["40", "200"])
def test_the_command_reference_is_the_same_at_any_terminal_width(columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", columns)
    assert GENERATOR["commands_page"]() == (ROOT / "docs/reference/commands.md").read_text()


def test_every_operation_is_explained():
    declared = {operation.name: text for operation, _, text in GENERATOR["declared_operations"]()}
    with memhost.connect("acme") as memory:
        assert declared.keys() == set(memory.describe().capabilities)
    assert [name for name, text in declared.items() if not text] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Yields each link's file and anchor."""
    without_code = re.sub(r"(?<!\[)`[^`\n]*`(?!\])", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", without_code):
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_and_anchors_lead_somewhere(page):
    targets = set(links(page))
    assert [path for path, _ in targets if not path.exists()] == []
    assert [(p, anchor) for p, anchor in targets if anchor and anchor not in anchors(p)] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_files_that_a_page_names_exist(page):
    folders = "src|tests|benchmarks|examples|config|docs"
    named = re.findall(rf"(?<![\w/.])(?:{folders})/[\w/.-]*\w", page.read_text())
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", ["docs/internals/architecture.md", "CONTRIBUTING.md"])
def test_modules_that_a_page_names_exist(page):
    named = re.findall(r"`(?!src/|tests/|docs/)([a-z]+/[\w/.]*)`", (ROOT / page).read_text())
    assert len(named) > 10
    assert [path for path in named if not (ROOT / "src/memhost" / path).exists()] == []


def pages_named_in_code():
    """Yields each page and anchor that a message, a comment or a configuration file names."""
    files = [ROOT / "Makefile", ROOT / "pyproject.toml", *ROOT.glob("config/*.toml")]
    files += [path for folder in ("src", "tests", "benchmarks") for path in sources(folder)]
    for path in files:
        # A quoted path on its own is a test's sample data.
        yield from re.findall(r"(?<![\w/.\"'])(docs/[\w/-]+\.md)#?([\w-]*)", path.read_text())


def sources(folder):
    return [path for path in (ROOT / folder).rglob("*") if path.suffix in (".py", ".js", ".html")]


def test_pages_that_the_code_names_exist():
    named = set(pages_named_in_code())
    assert named
    assert [page for page, _ in named if not (ROOT / page).exists()] == []
    assert [(p, anchor) for p, anchor in named if anchor and anchor not in anchors(ROOT / p)] == []


def test_the_index_links_to_every_page():
    index = ROOT / "docs" / "README.md"
    assert {path for path, _ in links(index)} >= set((ROOT / "docs").glob("*/*.md"))
