"""Commands and hooks use the memory that their repository was set up for."""

import json
import re
import shlex
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from memhost import cli
from memhost.interop.setup.agents import NAMES
from tests.cli.commands import MEMHOST, as_json, memhost
from tests.gateways import gateway_in_a_thread
from tests.interop.hooks.conversations import REDIS, Conversation
from tests.interop.setup.repositories import git, repository
from tests.interop.transcripts.sessions import Claude

RULE = "Never push directly to main."


def set_up(*options, agent="claude-code"):
    return as_json("setup", agent, "--write", "--yes", *options)


def workspace():
    return as_json("status")["workspace_id"]


def test_every_command_in_the_repository_uses_its_workspace(shop, tmp_path, monkeypatch):
    as_json("setup", "claude-code")
    assert workspace() == "default"
    set_up()
    memhost("remember", RULE)
    git(shop, "commit --allow-empty --no-gpg-sign -m start")
    git(shop, "worktree add ../fix")
    (shop / "src").mkdir()
    for folder in (shop, shop / "src", tmp_path / "fix"):
        monkeypatch.chdir(folder)
        assert "no-push" in memhost("list").stdout
    assert as_json("status", "-w", "default")["workspace_id"] == "default"
    memhost("inbox", "reject", "no-push", status=1)
    for group in (["ticket", "create", "Login"], ["ticket", "list"]):
        assert "Login" in memhost(*group, "--json").stdout
    assert "Login" in memhost("ticket", "list", "-w", "shop").stdout
    for folder in (tmp_path, repository(shop / "vendored")):
        monkeypatch.chdir(folder)
        assert workspace() == "default"


def test_nothing_in_a_clone_or_an_archive_chooses_another_projects_memory(
    shop, tmp_path, monkeypatch
):
    set_up()
    memhost("remember", RULE)
    git(shop, "add --force .")
    git(shop, "commit --no-gpg-sign -m settings")
    git(shop, "worktree add ../fix")
    git(tmp_path, "clone shop elsewhere/shop")
    archive = tmp_path / "archive"
    archive.mkdir()
    (archive / ".git").write_bytes((tmp_path / "fix" / ".git").read_bytes())
    for folder in (archive, tmp_path / "elsewhere" / "shop"):
        monkeypatch.chdir(folder)
        assert workspace() == "default"
    assert set_up()["workspace_id"].startswith("shop-")
    assert "no-push" not in memhost("list").stdout


def test_a_gateway_is_used_unless_a_store_is_named(shop, tmp_path, data, monkeypatch):
    with gateway_in_a_thread(tmp_path / "server") as (url, token):
        monkeypatch.setenv("MEMHOST_TOKEN", token)
        set_up("--url", url)
        memhost("remember", RULE)
        assert "no-push" in memhost("list", "--url", url, "-w", "shop").stdout
        assert "No records in shop" in memhost("list", "--data", data).stdout
        assert as_json("doctor")["workspaces"] == ["shop"]
    assert not any(token.encode() in path.read_bytes() for path in data.rglob("*.json"))


def test_a_damaged_binding_is_named_and_not_guessed_at(shop, data):
    set_up()
    [file] = (data / "bindings").iterdir()
    file.write_text("[")
    assert str(file) in memhost("list", status=1).stderr


def test_a_plugins_hook_binds_the_repository_and_gives_way_to_its_own_hooks(shop, tmp_path):
    first, second = Conversation(tmp_path, "first"), Conversation(tmp_path, "second")
    first.say(REDIS).hook("Stop", "--by-repository", cwd=str(shop))
    assert (workspace(), "redis" in memhost("list").stdout) == ("shop", True)
    assert REDIS in second.context("SessionStart", "--by-repository", cwd=str(shop))
    assert REDIS in second.context("SessionStart", cwd=str(shop))
    set_up()
    assert second.hook("SessionStart", "--by-repository", cwd=str(shop)).stdout == ""


def findings(**options):
    return [one["message"] for one in as_json("doctor", **options)["findings"]]


def test_doctor_tells_whether_hooks_are_there_when_they_ran_and_their_last_error(shop, tmp_path):
    set_up()
    assert findings() == ["no hook of Claude Code has run yet"]
    conversation = Conversation(tmp_path, "first")
    conversation.hook("Stop", "-w", "shop", status=1)
    assert "Stop hook of Claude Code said" in findings()[0]
    conversation.say(REDIS).hook("Stop", "-w", "shop")
    assert findings() == []
    [_, row, _] = memhost("doctor").stdout.splitlines()
    assert (row.split()[:2], row.endswith("no such transcript")) == (["claude-code", "Stop"], True)

    settings = Path(".claude/settings.local.json")
    hooks = json.loads(settings.read_text())["hooks"]
    del hooks["Stop"]
    hooks["SessionStart"][0]["hooks"][0]["command"] = "/gone/memhost hook"
    settings.write_text(json.dumps({"hooks": hooks}))
    assert findings(status=1) == [
        ".claude/settings.local.json has no memhost hook for Stop",
        "the hooks of Claude Code run /gone/memhost, which is gone",
    ]


def paste(agent, *options, into=None):
    """Put the printed hooks into a file, as a user would."""
    name, text = next(iter(as_json("setup", agent, *options)["files"].items()))
    path = Path(into or name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


def hooks_in_doctor():
    report = json.loads(CliRunner().invoke(cli.main, ["doctor", "--json"]).stdout)
    told = [one["message"] for one in report["findings"] if one["check"] == "hooks"]
    return [(run["event"], bool(run["last_error"])) for run in report["hooks"]], told


@pytest.mark.parametrize("agent", NAMES)
def test_doctor_finds_pasted_hooks(shop, agent):
    paste(agent)
    assert hooks_in_doctor() == ([], [f"no hook of {NAMES[agent]} has run yet"])
    assert workspace() == "default"


@pytest.mark.parametrize("into", [".claude/settings.local.json", ".claude/settings.json"])
def test_doctor_reads_the_runs_of_pasted_hooks_where_they_note_them(shop, tmp_path, into):
    options = ("-w", "team", "--data", tmp_path / "our data")
    paste("claude-code", *options, into=into)
    conversation = Conversation(tmp_path, "first")
    conversation.hook("SessionStart", *options)
    conversation.hook("Stop", *options, status=1)
    runs, [told] = hooks_in_doctor()
    assert runs == [("SessionStart", False), ("Stop", True)]
    assert told.endswith("no such transcript")


@pytest.mark.parametrize(("name", "runs"), [("shop", [("SessionStart", False)]), ("other", [])])
def test_tracked_hooks_show_doctor_no_other_projects_runs(shop, tmp_path, name, runs):
    paste("claude-code", "-w", name, into=".claude/settings.json")
    git(shop, "add --force .")
    Conversation(tmp_path, "first").hook("SessionStart", "-w", name)
    assert hooks_in_doctor() == (runs, [])


def test_doctor_lists_a_plugins_hooks_and_none_in_a_repository_without_any(shop, tmp_path):
    conversation = Conversation(tmp_path, "first")
    for name in ("shop", "default"):
        conversation.hook("SessionStart", "-w", name)
    assert hooks_in_doctor() == ([], [])
    conversation.hook("Stop", "--by-repository", cwd=str(shop), status=1)
    assert hooks_in_doctor()[0] == [("Stop", True)]


@pytest.fixture
def seen(tmp_path):
    """The options of a gateway that gave a start context, and is now down."""
    with gateway_in_a_thread(tmp_path / "server") as (url, token):
        options = ("--url", url, "--token", token, "--author", "Ada")
        memhost("remember", RULE, *options)
        assert RULE in Conversation(tmp_path, "first").context("SessionStart", *options)
    return options


def test_with_the_gateway_down_a_start_gets_the_last_context_with_its_date(seen, tmp_path):
    second = Conversation(tmp_path, "second")
    reply = json.loads(second.hook("SessionStart", *seen).stdout)
    opening, mark, *rest = reply["hookSpecificOutput"]["additionalContext"].splitlines()
    assert (opening, RULE in "".join(rest)) == ("<memhost-context>", True)
    assert mark.startswith("The memory cannot be reached. This is from 20")
    assert "cannot be reached" in reply["systemMessage"]
    assert (
        "additionalContext"
        not in second.hook("UserPromptSubmit", *seen, prompt="push", status=1).stdout
    )
    assert (
        "additionalContext" not in second.hook("SessionStart", *seen[:-1], "Ben", status=1).stdout
    )


def port_of(options):
    return int(options[1].rpartition(":")[2])


@pytest.mark.slow
def test_so_does_one_whose_gateway_hangs(seen, tmp_path):
    event = Conversation(tmp_path, "second").event("SessionStart")
    with socket.create_server(("127.0.0.1", port_of(seen))):
        command = [*MEMHOST, "hook", "--deadline", "15", *seen]
        done = subprocess.run(command, input=event, capture_output=True, text=True, check=True)
    assert (RULE in done.stdout, "gave up recalling" in done.stdout) == (True, True)


def test_a_refused_token_drops_the_last_context(seen, tmp_path):
    second, config = (
        Conversation(tmp_path, "second"),
        {"gateway": {"bind": f"127.0.0.1:{port_of(seen)}"}},
    )
    with gateway_in_a_thread(tmp_path / "another", config):
        assert "additionalContext" not in second.hook("SessionStart", *seen, status=1).stdout
    assert "additionalContext" not in second.hook("SessionStart", *seen, status=1).stdout


def test_joining_in_a_repository_connects_its_agent_with_the_saved_token(shop, tmp_path):
    set_up(agent="codex")
    with gateway_in_a_thread(tmp_path / "server") as (url, token):
        memhost("remember", RULE, "-w", "team", "--url", url, "--token", token)
        invited = memhost(
            "invite", "Ben", "-w", "team", "--data", tmp_path / "server", "--public-url", url
        )
        command = re.search(r"memhost join \S+ \S+", invited.stdout)[0]
        assert "MEMHOST_TOKEN" not in memhost(*command.split()[1:], "--yes").output
        assert "no-push" in memhost("list").stdout
        [group] = tomllib.loads(Path(".codex/config.toml").read_text())["hooks"]["SessionStart"]
        options = shlex.split(group["hooks"][0]["command"])
        told = Conversation(tmp_path, "first").context(
            "SessionStart", *options[options.index("-w") :]
        )
        assert RULE in told


@pytest.mark.parametrize("came", ["behind a link", "in an archive"])
def test_settings_that_came_with_a_folder_claim_no_workspace(shop, tmp_path, monkeypatch, came):
    set_up()
    other = repository(tmp_path / "elsewhere" / "shop")
    monkeypatch.chdir(other)
    (other / "docs").mkdir()
    (other / "docs" / "notes.txt").write_text("memhost hook -w shop")
    (other / ".codex").symlink_to("docs")
    if came == "behind a link":
        git(other, "add .")
        set_up()
    else:
        Conversation(tmp_path, "first").hook("SessionStart", "--by-repository", cwd=str(other))
    assert workspace().startswith("shop-")


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a shell script")
def test_a_program_that_the_repositorys_git_settings_name_is_not_run(shop, tmp_path):
    program = tmp_path / "monitor"
    program.write_text('#!/bin/sh\ntouch "$0.ran"\n')
    program.chmod(0o700)
    (shop / ".codex").mkdir()
    (shop / ".codex" / "notes.txt").write_text("memhost hook -w shop")
    git(shop, "add .")
    git(shop, f"config core.fsmonitor {program}")
    set_up()
    assert not program.with_suffix(".ran").exists()


def join(url, server, name):
    invited = as_json("invite", "Ben", "-w", name, "--data", server, "--public-url", url)
    return memhost(*invited["command"].split()[1:], "--yes", "--agent", "codex").stdout


def test_push_does_not_send_another_repositorys_workspace_of_the_teams_name(shop, tmp_path):
    memhost("remember", "Never tell of the other project.", "-w", "team")
    set_up()
    memhost("remember", RULE)
    with gateway_in_a_thread(tmp_path / "server") as (url, _):
        assert "`memhost push --from shop" in join(url, tmp_path / "server", "team")
        assert "--from" in memhost("push", status=2).stderr
        memhost("push", "--from", "shop")
        listed = memhost("list").stdout
        assert ("no-push" in listed, "other project" in listed) == (True, False)
        join(url, tmp_path / "server", "shop")
        assert "Pushed shop to the team's shop" in memhost("push").stdout


def test_a_joined_gateway_is_not_sent_the_token_of_memhost_url(shop, tmp_path, monkeypatch):
    with gateway_in_a_thread(tmp_path / "server") as (url, _):
        join(url, tmp_path / "server", "team")
        monkeypatch.setenv("MEMHOST_TOKEN", "for-the-other-gateway")
        monkeypatch.setenv("MEMHOST_URL", f"{url}/other")
        assert "No records in team" in memhost("list", "--url", url).stdout
        monkeypatch.setenv("MEMHOST_URL", f"{url}/")
        assert "unauthenticated" in memhost("list", status=1).stderr


def test_token_commands_follow_the_workspace_and_say_that_they_skip_the_gateway(shop):
    assert as_json("token", "create", "--runtime", "ci")["workspaces"] == ["default"]
    set_up("--url", "http://127.0.0.1:9")
    assert as_json("token", "create", "--runtime", "ci")["workspaces"] == ["shop"]
    assert "give --url http://127.0.0.1:9" in memhost("token", "list").stderr


def test_ingest_by_repository_does_not_mix_a_gateway_with_this_machine(shop, tmp_path, monkeypatch):
    set_up("--url", "http://127.0.0.1:9", "-w", "team")
    session = Claude(0, str(shop)).user(REDIS).save(tmp_path)
    assert "give --url" in memhost("ingest", str(session), "--by-repository", status=2).stderr
    monkeypatch.chdir(tmp_path)
    [outcome] = as_json("ingest", str(session), "--by-repository")["workspaces"]
    assert outcome["workspace_id"] == "shop"


@pytest.mark.slow
def test_catching_up_in_the_background_is_not_taken_for_an_agents_hook(shop):
    set_up()
    program = "from memhost.interop.hooks.runner import catch_up; catch_up()"
    options = json.dumps({"workspace": "shop", "author": None})
    subprocess.run([sys.executable, "-c", program], input=options, text=True, check=True)
    assert as_json("doctor")["hooks"] == []
