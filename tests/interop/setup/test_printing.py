import json
import subprocess
import tomllib

import pytest

from memhost.interop.repositories import repository_at
from memhost.types.base import check_workspace_id
from tests.cli.commands import as_json, memhost
from tests.interop.hooks.conversations import REDIS, Conversation
from tests.interop.setup.repositories import repository


def workspace_for(folder):
    return repository_at(folder).name


@pytest.fixture
def set_up(monkeypatch):
    def set_up(folder):
        monkeypatch.chdir(folder)
        return as_json("setup", "claude-code")

    return set_up


def test_repositories_of_one_name_get_a_workspace_each_and_clones_share(tmp_path, set_up, data):
    work = repository(tmp_path / "work" / "api", "https://me:hunter2@git.example/acme/api.git")
    clone = repository(tmp_path / "clone" / "api", "git@git.example:acme/api")
    hobby = repository(tmp_path / "hobby" / "api", "https://git.example/me/api.git")
    local = repository(tmp_path / "local" / "api")
    made = [set_up(folder) for folder in (work, hobby, local, clone, hobby, local, work)]
    names = [one["workspace_id"] for one in made]
    assert (names[0], len(set(names))) == ("api", 3)
    assert names[3:] == names[:3] + names[:1]
    assert (made[0]["notes"], "-w api" in made[1]["notes"][0]) == ([], True)
    assert "example" not in (data / "repositories.json").read_text()


def test_an_existing_set_up_keeps_its_workspace_and_sharing_is_pointed_out(tmp_path, set_up):
    old, new = (repository(tmp_path / name / "api") for name in ("old", "new"))
    (old / ".claude").mkdir()
    (old / ".claude" / "settings.local.json").write_text('{"command": "/bin/memhost hook -w api"}')
    Conversation(tmp_path, "first").say(REDIS).hook("Stop", "-w", "api")
    for folder in (new, old):
        made = set_up(folder)
        assert (made["workspace_id"], "nother repository" in made["notes"][0]) == ("api", True)


def test_worktrees_and_subfolders_share_the_repositorys_name(tmp_path):
    repository = tmp_path / "Café Shop.js"
    (repository / "src").mkdir(parents=True)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ("init", "commit --allow-empty --no-gpg-sign -m start", "worktree add ../fix"):
        subprocess.run([*git, *command.split()], cwd=repository, check=True, capture_output=True)
    folders = (repository, repository / "src", tmp_path / "fix")
    assert set(map(workspace_for, folders)) == {"cafe-shop-js"}


def test_any_folder_gets_a_name_of_its_own(tmp_path):
    names = ["記憶", "商店", "_", "a" * 70, "a" * 71]
    assert len({check_workspace_id(workspace_for(tmp_path / name)) for name in names}) == len(names)


def test_the_printed_hook_runs_in_a_shell_without_the_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ("-w", "shop", "--data", 'it\'s "$HOME" 🧠')
    Conversation(tmp_path, "first").say(REDIS).hook("Stop", *options)
    claude = as_json("setup", "claude-code", *options)["files"]
    hooks = json.loads(claude[".claude/settings.local.json"])["hooks"]
    server = json.loads(claude[".mcp.json"])["mcpServers"]["memhost"]
    codex = tomllib.loads(memhost("setup", "codex", *options).stdout)
    assert codex["hooks"] == hooks
    assert codex["mcp_servers"]["memhost"]["args"] == server["args"]
    assert server["args"][-4:] == [*options[:3], str(tmp_path / options[3])]
    command = hooks["SessionStart"][0]["hooks"][0]["command"]
    event = Conversation(tmp_path, "second").event("SessionStart").encode()
    assert b"Redis" in subprocess.check_output(command, shell=True, input=event, env={}, cwd="/")


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
@pytest.mark.parametrize(
    ("options", "printed", "status"),
    [
        (["--url", "https://memory.example", "--token", "hunter2"], "MEMHOST_TOKEN", 0),
        (["--database-url", "postgresql://app:hunter2@db/memory"], "MEMHOST_DATABASE_URL", 0),
        (["--url", "https://app:hunter2@memory.example"], "URL looks like", 1),
    ],
)
def test_secrets_are_named_and_never_printed(agent, options, printed, status):
    output = memhost("setup", agent, *options, status=status).output
    assert printed in output
    assert "hunter2" not in output
