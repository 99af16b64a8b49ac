"""Which JSON each real agent reads. `memhost setup` accepts the same, and refuses the rest."""

import pytest

from memhost.interop.setup.agents import FILES
from tests.agents.user import ALLOWING_TOOLS, connect, said

pytestmark = pytest.mark.slow


def with_a_comment(text):
    return text.replace("{", "{ // mine", 1)


def with_a_trailing_comma(text):
    return text.rstrip().removesuffix("}") + ",}"


def test_gemini_cli_reads_comments_but_no_trailing_comma(machine):
    path = machine.repository / FILES["gemini"][0]
    path.parent.mkdir()
    path.write_text('// Ours\n{\n  /* quiet */\n  "ui": {"hideTips": true} // the last\n}\n')
    connect(machine, "gemini")

    run = machine.ask("gemini", "Hello.", *ALLOWING_TOOLS["gemini"])
    assert run.requests[0].name_of("MemoryRemember")
    assert said(machine) == ["Hello.", "Done."]

    path.write_text(with_a_trailing_comma(path.read_text()))
    assert f"Error in {path}" in machine.ask("gemini", "Hello.", check=False).stderr


@pytest.mark.parametrize("change", [with_a_comment, with_a_trailing_comma])
def test_claude_code_ignores_a_file_with_either(machine, change):
    connect(machine, "claude-code")
    for name in FILES["claude-code"]:
        path = machine.repository / name
        path.write_text(change(path.read_text()))

    run = machine.ask("claude-code", "Hello.", *ALLOWING_TOOLS["claude-code"])

    assert "MemoryRemember" not in repr(run.requests[0].body)
    assert [*machine.home.glob(".local/share/memhost/hooks/*")] == []
