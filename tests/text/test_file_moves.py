import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memhost.text.file_moves import is_at, moves_by, paths_in
from memhost.types.observations import ToolSummary


def shell(command, **fields):
    return ToolSummary(name="Bash", call=json.dumps({"command": command}), **fields)


def gone(tool):
    return [move for move in moves_by(tool) if move.old]


@pytest.mark.parametrize(
    ("tool", "moves"),
    [
        (shell("git mv src/a.py lib/b.py"), [("src/a.py", "lib/b.py")]),
        (shell("mv -f ./a.py b.py lib"), [("a.py", "lib/a.py"), ("b.py", "lib/b.py")]),
        (shell("cd web && git rm -r old/ 2>&1 | tail -1"), [("web/old", "")]),
        (shell('ls\nrm -f "a.py" 2>/dev/null; echo done > log.txt'), [("a.py", "")]),
        (shell("mv <path>/a.py <path>/b.py"), [("/a.py", "/b.py")]),
        (ToolSummary(name="apply_patch", call="*** Delete File: a.py\n"), [("a.py", "")]),
        (
            ToolSummary(name="apply_patch", call="*** Update File: a.py\n*** Move to: b.py\n@@"),
            [("a.py", "b.py")],
        ),
        (
            ToolSummary(name="move_file", call='{"source": "a.py", "destination": "b.py"}'),
            [("a.py", "b.py")],
        ),
        (ToolSummary(name="git", call="mv a.py b.py"), [("a.py", "b.py")]),
        (ToolSummary(name="rm", call="-f a.py"), [("a.py", "")]),
        (ToolSummary(name="delete_file", call='{"target_file": "a.py"}'), [("a.py", "")]),
    ],
)
def test_a_call_moves_or_deletes_files(tool, moves):
    assert gone(tool) == moves


@pytest.mark.parametrize(
    "tool",
    [
        shell("git mv a.py b.py", ok=False),
        shell("mv a.py b.py; ls", result="mv: cannot move 'a.py'", ok=True),
        shell("git rm --cached a.py"),
        shell("git mv -n a.py b.py"),
        shell("rm *.py $FILE"),
        shell("mv a.py $NEW"),
        shell("docker rm web.1"),
        shell("git remote rm origin"),
        shell("echo 'x; rm a.py'"),
        shell("cat <<EOF\nrm a.py\nEOF"),
        shell("ls # ; rm a.py"),
        shell("rm 'a.py"),
        ToolSummary(name="Write", call='{"file_path": "x.sh", "content": "rm a.py"}'),
        ToolSummary(name="rename_symbol", call='{"path": "a.py", "new_name": "total"}'),
    ],
)
def test_a_failure_a_pattern_or_a_mention_does_not(tool):
    assert gone(tool) == []


@pytest.mark.parametrize(
    ("text", "path", "named"),
    [
        ("Edit `src/pay.py`.", "src/pay.py", True),
        ("Edit pay.py.", "src/pay.py", True),
        ("Edit src/pay.py", "/pay.py", True),
        ("See src/old/a.py", "src/old", True),
        ("Keep it in legacy/", "legacy", True),
        ("Targets are in the Makefile", "Makefile", True),
        ("Edit lib/pay.py", "src/pay.py", False),
        ("Edit repay.py or pay.pyi", "pay.py", False),
        ("Edit src/index.ts", "/index.ts", False),
        ("The legacy code", "legacy", False),
        ("See https://example.com/pay.py", "pay.py", False),
    ],
)
def test_paths_are_compared_by_their_ends(text, path, named):
    assert any(is_at(one, path) for one, _ in paths_in(text)) == named


PIECES = ["rm ", "mv ", "git ", "cd ", "a.py", "/", "..", " ", "'", '"', ";", ">", "\n", "\\", "-"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_script_gives_plain_paths(script):
    for move in moves_by(ToolSummary(name="bash", call=script)):
        assert any(move)
        assert not set("".join(move)) & set(" '\";>\n\\")
