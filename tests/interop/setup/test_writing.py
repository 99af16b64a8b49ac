"""`memhost setup --write` and `--remove`."""

import json
import os
import re
import sys
import tomllib
from pathlib import Path

import pytest

from memhost.interop.hooks.target import Target
from memhost.interop.setup import agents, merging
from memhost.interop.setup.bindings import binding_at
from memhost.interop.setup.pasted import hook_targets
from tests.builders import made_up_key
from tests.cli.commands import MEMHOST, Typed, as_json, in_a_terminal, memhost
from tests.gateways import gateway_in_a_thread
from tests.interop.hooks.conversations import REDIS
from tests.interop.setup.repositories import files_in, git
from tests.interop.transcripts.sessions import Claude, Codex

THEIR_HOOKS = {"Stop": [{"matcher": "*", "hooks": [{"type": "command", "command": "say «done»"}]}]}
THEIR_SERVERS = {"other": {"command": "other"}}
THEIR_TOML = (
    """# Ours
model = "x"  # the cheap one
notes = """
    + '"""\n[mcp_servers.memhost]\n"""'
    + """

[[hooks.Stop]]
[[hooks.Stop.hooks]]
type = "command"
command = "memhost hook && say done"

[mcp_servers.other]
args = [
  ["nested"],
]
"""
)


def as_text(values, indent):
    return json.dumps(values, indent=indent, ensure_ascii=False)


THEIRS = {
    "claude-code": {
        ".claude/settings.local.json": as_text({"model": "x", "hooks": THEIR_HOOKS}, 4) + "\n",
        ".mcp.json": as_text({"mcpServers": THEIR_SERVERS}, None),
    },
    "codex": {".codex/config.toml": THEIR_TOML},
    "gemini": {
        ".gemini/settings.json": as_text({"hooks": THEIR_HOOKS | {"disabled": ["a"]}}, "\t")
    },
}
each_agent = pytest.mark.parametrize("agent", THEIRS)


def set_up(agent, *options, **more):
    return as_json("setup", agent, "--write", "--yes", *options, **more)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode())


def parsed(name):
    text = Path(name).read_text("utf-8-sig")
    return tomllib.loads(text) if name.endswith("toml") else json.loads(text)


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], part[key]) for key in part)
    return all(one in whole for one in part) if isinstance(part, list) else whole == part


@each_agent
@pytest.mark.parametrize("saved", ["not at all", "plainly", "on Windows"])
def test_it_merges_once_keeps_what_is_there_and_is_taken_back(shop, agent, saved):
    theirs = {} if saved == "not at all" else THEIRS[agent]
    for name, text in theirs.items():
        write(name, "\ufeff" + text.replace("\n", "\r\n") if saved == "on Windows" else text)
    before, old = files_in(shop), {name: parsed(name) for name in theirs}
    printed = as_json("setup", agent)["files"]
    assert files_in(shop) == before

    assert set_up(agent)["changed"] == list(printed)
    for name, text in printed.items():
        ours = tomllib.loads(text) if name.endswith("toml") else json.loads(text)
        assert holds(parsed(name), ours)
        assert holds(parsed(name), old.get(name, {}))
    written = files_in(shop)
    assert (set_up(agent)["changed"], files_in(shop)) == ([], written)

    memhost("setup", agent, "--remove", "--yes")
    assert files_in(shop) == before
    assert "No records in default" in memhost("list").stdout


@each_agent
def test_another_workspace_replaces_the_entries_and_keeps_the_users_additions(shop, agent):
    name = agents.FILES[agent][-1]
    set_up(agent)
    if agent == "codex":
        write(
            name,
            Path(name).read_text() + 'timeout = 9\n# Mine\n[mcp_servers.memhost.env]\nA = "b"\n',
        )
    else:
        settings = parsed(name)
        settings["mcpServers"]["memhost"] |= {"timeout": 9, "env": {"A": "b"}}
        write(name, json.dumps(settings))
    set_up(agent, "-w", "other")
    server = merging.own_server(parsed(name))
    assert (server["timeout"], server["env"], "other" in server["args"]) == (9, {"A": "b"}, True)
    hooks = merging.own_hooks(parsed(agents.FILES[agent][0]))
    assert {"-w other" in handler["command"] for [handler] in hooks.values()} == {True}
    assert agent != "codex" or "# Mine" in Path(name).read_text()


def test_a_second_agent_shares_the_memory_and_moves_with_the_first(shop, tmp_path):
    set_up("codex", "-w", "team", "--data", tmp_path / "elsewhere")
    assert set_up("gemini")["workspace_id"] == "team"
    assert "elsewhere" in Path(".gemini/settings.json").read_text()
    assert len(set_up("gemini", "-w", "next")["changed"]) == 2
    memhost("setup", "gemini", "--remove", "--yes")
    assert "No records in next" in memhost("list").stdout


@pytest.mark.parametrize(
    ("agent", "name", "text", "cause"),
    [
        ("claude-code", ".mcp.json", "{a}", "line 1 is not valid JSON"),
        ("claude-code", ".mcp.json", "{\n// mine\n}", "line 2 has a comment"),
        ("claude-code", ".claude/settings.local.json", "/* mine */ {}", "line 1 has a comment"),
        ("claude-code", ".mcp.json", "[]", "not a JSON object"),
        ("claude-code", ".mcp.json", '{"mcpServers": []}', "`mcpServers`"),
        ("claude-code", ".mcp.json", "[" * 100_000, "recursion"),
        ("gemini", ".gemini/settings.json", '{\n"a": 1, // b\n}', "line 2 has a trailing comma"),
        ("gemini", ".gemini/settings.json", "// mine\n", "not valid JSON"),
        ("gemini", ".gemini/settings.json", '{"hooks": {"AfterAgent": 1}}', "`hooks.AfterAgent`"),
        ("codex", ".codex/config.toml", "a = ", "not valid TOML"),
        ("codex", ".codex/config.toml", "hooks = {Stop = []}", "inline tables"),
    ],
    ids=range(11),
)
def test_a_file_that_cannot_be_merged_leaves_everything_as_it_was(shop, agent, name, text, cause):
    write(name, text)
    before = files_in(shop)
    refused = memhost("setup", agent, "--write", "--yes", status=1).stderr
    assert (name in refused, cause in refused, files_in(shop)) == (True, True, before)
    assert "No records in default" in memhost("list").stdout


def test_a_link_that_came_with_the_clone_is_not_written_through(shop, tmp_path):
    (tmp_path / "outside").mkdir()
    (shop / ".codex").symlink_to(tmp_path / "outside")
    assert "outside the repository" in memhost("setup", "codex", "--write", "-y", status=1).stderr
    assert files_in(tmp_path / "outside") == {}


def test_the_change_is_shown_without_secrets_and_needs_consent(shop):
    key = made_up_key()
    write(".mcp.json", json.dumps({"mcpServers": {"other": {"env": {"API_KEY": key}}}}))
    before = files_in(shop)
    refused = memhost("setup", "claude-code", "--write", status=1)
    assert ('+  "hooks": {' in refused.stdout, key in refused.output) == (True, False)
    assert ("--yes" in refused.stderr, files_in(shop)) == (True, before)


@each_agent
@pytest.mark.parametrize("windows", [False, True])
def test_commands_are_quoted_for_the_shell_and_recognised_again(monkeypatch, agent, windows):
    program = "C:\\Program Files\\memhost.exe" if windows else "/opt/it's here/memhost"
    monkeypatch.setattr(agents, "_program", lambda: [program])
    made = agents.setup_for(agent, Target("shop"), "Ann O'Neil", windows=windows)
    [handler] = merging.own_hooks(made.settings[agents.FILES[agent][0]])["SessionStart"]
    assert agents.program_of(handler).replace("\\", "/") == program.replace("\\", "/")
    if windows:
        start = {"claude-code": program, "codex": f'cmd /d /c call "{program}" hook'}
        assert handler["command"].startswith(start.get(agent, f"& '{program}' 'hook'"))


@each_agent
@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("folder", [None, "our\\ data", "Ann's data"])
def test_the_memory_is_read_back_from_a_pasted_command(shop, monkeypatch, agent, windows, folder):
    monkeypatch.delenv("MEMHOST_DATA")
    target = Target("team", folder and str(shop / folder))
    name = agents.FILES[agent][0]
    write(name, agents.setup_for(agent, target, windows=windows).files[name])
    assert hook_targets(shop, agent) == {target}


@pytest.fixture
def past(shop, tmp_path):
    """A session of each agent here, and one of another repository."""
    claude, codex = (Path(os.environ[name]) for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"))
    gemini = Path(os.environ["GEMINI_CLI_HOME"], ".gemini/tmp/shop")
    for folder in (claude / "projects/a", codex / "sessions/2026/03", gemini / "chats"):
        folder.mkdir(parents=True)
    Claude(0, str(shop / "src")).user(REDIS).save(claude / "projects/a")
    Claude(0, f"{shop}-two").user("Always deploy on Fridays.").save(claude / "projects/a")
    rollout = Codex(0, str(shop)).user("Never push directly to main.").save(tmp_path)
    rollout.rename(codex / "sessions/2026/03/rollout-1.jsonl")
    (gemini / ".project_root").write_text(str(shop))
    said = {"id": "1", "type": "user", "content": "Always write tests first."}
    session = {"sessionId": "g1", "startTime": "2026-03-01T00:00:00Z", "messages": [said]}
    (gemini / "chats/session-1.json").write_text(json.dumps(session))


def test_it_learns_from_this_repositorys_sessions_and_syncs_its_instructions(shop, past):
    write("AGENTS.md", "# Shop\n")
    told = memhost("setup", "claude-code", "--write", "--yes").stdout
    assert "Read 3 new turns in 3 past sessions, and learned 3 records:" in told
    assert "Fridays" not in memhost("list").stdout
    assert "Never push directly to main" in Path("AGENTS.md").read_text()
    written = files_in(shop)
    assert (set_up("claude-code")["learned"]["stored"], files_in(shop)) == (0, written)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
def test_on_a_terminal_each_offer_can_be_declined(shop, past):
    write("AGENTS.md", "# Shop\n")
    answers = [("Connect Codex", "y\n"), ("3 past sessions", "n\n"), ("AGENTS.md", "n\n")]
    shown = in_a_terminal([*MEMHOST, "setup", "codex", "--write"], *answers)
    assert "Codex has a memory here: the workspace shop" in shown
    assert Path("AGENTS.md").read_text() == "# Shop\n"
    assert "No records in shop" in memhost("list").stdout


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
def test_on_a_terminal_learning_shows_a_progress_bar_between_the_questions(shop, past):
    write("AGENTS.md", "# Shop\n")
    answers = [("Connect Codex", "y\n"), ("3 past sessions", "y\n"), ("AGENTS.md", "y\n")]
    terminal = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    shown = in_a_terminal([*MEMHOST, "setup", "codex", "--write"], *answers, env=terminal)

    before, bar, after = re.split(r"\x1b\[\?25[lh]", shown)  # the cursor is hidden meanwhile
    frames = re.findall(r"(Reading|Consolidating) .*?(\d+)%", re.sub(r"\x1b\[[\d;]*m", "", bar))
    assert before.endswith("3 past sessions? [y/N]: y\n")
    assert (frames[0], frames[-1]) == (("Reading", "0"), ("Consolidating", "100"))
    erase_the_line_above = "\x1b[1A\x1b[2K"
    assert after.startswith(f"{erase_the_line_above}Read 3 new turns in 3 past sessions")
    assert "Never push directly to main" in Path("AGENTS.md").read_text()


@each_agent
@pytest.mark.parametrize(
    ("key", "value"), [("env", {"MEMHOST_URL": "http://127.0.0.1:9"}), ("cwd", "theirs")]
)
def test_a_tracked_server_entry_cannot_steer_memhost(shop, agent, key, value):
    name = agents.FILES[agent][-1]
    if agent == "codex":
        write(name, f"[mcp_servers.memhost]\n{key} = {json.dumps(value).replace(': ', ' = ')}\n")
    else:
        write(name, json.dumps({"mcpServers": {"memhost": {key: value}}}))
    git(shop, "add --force .")
    before = files_in(shop)
    refused = memhost("setup", agent, "--write", "--yes", status=1).stderr
    assert ("git tracks it" in refused, files_in(shop)) == (True, before)


def test_instructions_that_link_to_another_kind_of_file_are_not_synced(shop, past):
    write(".env", "A=b\n")
    (shop / "AGENTS.md").symlink_to(".env")
    assert "synced" not in set_up("codex")
    assert Path(".env").read_text() == "A=b\n"


@pytest.mark.parametrize("by", ["variable", "configuration"])
def test_the_questions_name_the_gateway_however_it_is_chosen(shop, past, tmp_path, by):
    url, config = "http://127.0.0.1:9", tmp_path / "memhost.toml"
    config.write_text(f'[workspaces]\nshop = {{ url = "{url}" }}\n')
    variables = {"MEMHOST_URL": url} if by == "variable" else {"MEMHOST_CONFIG": str(config)}
    typed = Typed(b"y\nn\n")
    shown = memhost(
        "setup", "codex", "--write", input=typed, env=variables | {"MEMHOST_TOKEN": "x"}
    ).output
    assert f"Connect Codex to the workspace shop at {url}?" in shown
    assert f"past sessions, and send them to {url}?" in shown


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
def test_joining_offers_to_push_first_so_past_sessions_revive_nothing(shop, past, tmp_path):
    memhost("setup", "codex", "--write", "--yes")
    memhost("forget", "no-push-directly-main")
    kept = {one["slug"] for one in as_json("list")["items"]} - {"summary"}
    with gateway_in_a_thread(tmp_path / "server") as (url, _):
        server = ("--data", tmp_path / "server", "--public-url", url)
        command = as_json("invite", "Ben", "-w", "team", *server)["command"].split()[1:]
        questions = ("Connect Codex", "Send this machine's shop")
        shown = in_a_terminal([*MEMHOST, *command], *((one, "y\n") for one in questions))
        assert ("2 new turns" in shown, "stays on this machine" in shown) == (True, False)
        assert {one["slug"] for one in as_json("list")["items"]} == kept != set()


@pytest.mark.parametrize("hooks", ["written", "pasted"])
def test_only_a_push_sends_what_the_repository_has_learned(shop, past, tmp_path, hooks):
    write("AGENTS.md", "# Shop\n")
    memhost("setup", "codex", "--write", "--yes")
    memhost("forget", "no-push-directly-main")
    if hooks == "pasted":
        binding_at().remove()
    with gateway_in_a_thread(tmp_path / "server") as (url, _):
        server = ("--data", tmp_path / "server", "--public-url", url)
        command = as_json("invite", "Ben", "-w", "team", *server)["command"].split()[1:]
        told = memhost(*command, "--yes", "--agent", "codex").stdout
        memhost("setup", "gemini", "--write", "--yes", "--no-sync")
        assert as_json("status")["observations"] == 0
        for advised in re.findall(r"`memhost ((?:push|sync) .*?)`", told):
            memhost(*advised.split())
        listed = memhost("list").stdout
        assert ("redis" in listed, "no-push" in listed) == (True, False)
        memhost("sync", "AGENTS.md", "--check")


def test_a_toml_file_without_a_last_line_break_is_given_back(shop):
    write(".codex/config.toml", 'model = "x"')
    memhost("setup", "codex", "--write", "--yes")
    memhost("setup", "codex", "--remove", "--yes")
    assert Path(".codex/config.toml").read_text() == 'model = "x"'


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: f"// mine\n{text}", "line 1 has a comment"),
        (lambda text: re.sub(r'"command": "[^ ]*', '"command": "/gone/memhost', text), "is gone"),
    ],
)
def test_doctor_warns_of_pasted_hooks_that_cannot_run(shop, damage, cause):
    memhost("remember", "Always lint first.")
    name = agents.FILES["claude-code"][0]
    write(name, damage(as_json("setup", "claude-code")["files"][name]))
    assert cause in memhost("doctor").output


def test_invite_warns_if_the_inviters_turns_have_no_author(shop, monkeypatch):
    memhost("setup", "codex", "--write", "--yes")
    assert "no user.name" in memhost("invite", "Ben").stderr
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "Ann")
    assert "no user.name" not in memhost("invite", "Ben").stderr


def test_a_clones_hooks_choose_no_local_workspace_on_joining(shop, tmp_path):
    memhost("remember", "Never tell of the other project.")
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "memhost hook"}]}]}
    write(".claude/settings.json", json.dumps({"hooks": hooks}))
    write("AGENTS.md", "<!-- memhost:begin default -->\n<!-- memhost:end -->\n")
    git(shop, "add .")
    with gateway_in_a_thread(tmp_path / "server") as (url, _):
        server = ("--data", tmp_path / "server", "--public-url", url)
        command = as_json("invite", "Ben", "-w", "default", *server)["command"].split()[1:]
        told = memhost(*command, "--yes", "--agent", "codex").stdout
    assert "other project" not in Path("AGENTS.md").read_text()
    assert "--from default" not in told
