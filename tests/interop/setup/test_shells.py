"""The hooks' commands for Windows, run by real shells in the way that each agent starts them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from memhost.interop.hooks.target import Target
from memhost.interop.repositories import Repository
from memhost.interop.setup import agents
from tests.cli.commands import memhost

ON_WINDOWS = os.name == "nt"
RULE = "Always answer me in 日本語, s'il vous plaît."
FOR_BOTH_SHELLS = ["plain", "O'Brien", "O’Brien & Zoë (x86) [1]"]
FOR_POWERSHELL = ["R&D", "$HOME 50%OS% `a"]
[SCRIPT, *_] = agents._program()


def handler_for(monkeypatch, agent, program, author=None, data=None):
    monkeypatch.setattr(agents, "_program", lambda: [str(program)])
    made = agents.setup_for(agent, Target("shop", data=data), author, windows=True)
    return made.settings[agents.FILES[agent][0]]["hooks"]["SessionStart"][0]["hooks"][0]


@pytest.mark.parametrize("agent", agents.FILES)
@pytest.mark.parametrize("name", [".venv", *FOR_BOTH_SHELLS, *FOR_POWERSHELL])
@pytest.mark.parametrize("root", ["C:", "\\\\server\\share"])
def test_the_program_is_read_back_exactly(monkeypatch, agent, root, name):
    program = f"{root}\\{name}\\memhost.exe"
    assert agents.program_of(handler_for(monkeypatch, agent, program, name)) == program


@pytest.mark.parametrize("start", ["& 'C:\\memhost.exe' 'hook'", "C:\\memhost.exe hook"])
@pytest.mark.parametrize("rest", [" ; other", " && other", " | other"])
def test_a_command_that_does_more_is_the_users_own(start, rest):
    assert agents.program_of({"command": start + rest}) is None


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
@pytest.mark.parametrize("folder", ["plain", "R&D"])
@pytest.mark.parametrize("workspace", ["shop", "shop-two"])
def test_the_hooks_show_whose_workspace_it_is(tmp_path, monkeypatch, agent, folder, workspace):
    monkeypatch.setattr(agents, "_program", lambda: [f"C:\\{folder}\\memhost.exe"])
    name, text = next(iter(agents.setup_for(agent, Target(workspace), windows=True).files.items()))
    shop = tmp_path / "shop"
    (shop / name).parent.mkdir(parents=True)
    (shop / name).write_text(text, "utf-8")
    assert Repository(shop, None).is_set_up == (workspace == "shop")


@pytest.fixture(params=["pwsh", "powershell", "cmd"])
def shell(request, tmp_path, monkeypatch):
    name = request.param
    if name != "pwsh" and not ON_WINDOWS:
        pytest.skip("only Windows has this shell")
    if not shutil.which(name):
        (pytest.fail if os.environ.get("REQUIRE_POWERSHELL") else pytest.skip)(f"no `{name}`")
    monkeypatch.setenv("POWERSHELL_TELEMETRY_OPTOUT", "1")
    if not ON_WINDOWS:
        # This stands in for `cmd /d /c call`, so only PowerShell's half of that form is tested.
        (tmp_path / "cmd").write_text('#!/bin/sh\nshift 3\nexec "$@"\n')
        (tmp_path / "cmd").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.setenv("HOME", str(tmp_path))
    return name


def run(agent, shell, command):
    if agent == "gemini":
        if shell == "cmd":
            pytest.skip("Gemini CLI uses only PowerShell")
        command += "; if ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }"
    line = [shell, "-NoProfile", "-NonInteractive", "-Command", command]
    event = json.dumps({"hook_event_name": "SessionStart"}).encode()
    return subprocess.run(
        f'cmd /C "{command}"' if shell == "cmd" else line, input=event, capture_output=True
    )


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["codex", "gemini"])
@pytest.mark.parametrize("name", FOR_BOTH_SHELLS + FOR_POWERSHELL)
def test_the_hook_gets_its_folder_its_author_and_the_event(
    tmp_path, monkeypatch, shell, agent, name
):
    if shell == "cmd" and name in FOR_POWERSHELL:
        pytest.skip("no quoting of this name suits both shells")
    data = tmp_path / name
    data.mkdir()
    memhost("remember", RULE, "--personal", "--author", name, "-w", "shop", "--data", str(data))
    handler = handler_for(monkeypatch, agent, shutil.copy(SCRIPT, data), name, str(data))
    # A busy machine must not make the hook give up.
    deadline = " --deadline 100"
    command, separator, rest = handler["command"].partition("; if")
    done = run(agent, shell, command + deadline + separator + rest)
    assert done.returncode == 0, done.stderr
    assert RULE in json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]


@pytest.mark.slow
@pytest.mark.parametrize("program", ["gone", "exits with 2"])
def test_no_failure_has_a_status_that_makes_gemini_cli_block_the_prompt(
    tmp_path, monkeypatch, shell, program
):
    # Python exits with 2 when it finds no script named `hook`.
    path = Path(sys.executable) if program == "exits with 2" else tmp_path / "memhost"
    assert run("gemini", shell, handler_for(monkeypatch, "gemini", path)["command"]).returncode == 1
