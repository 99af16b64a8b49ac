"""A context leaves out what the agent has read in its instruction files."""

import json

import pytest

from memhost.text.stated import is_stated, keys_in
from tests.cli.commands import memhost
from tests.gateways import gateway_in_a_thread
from tests.interop.hooks.conversations import REDIS, Conversation, said

FRIDAYS, OTHER = "Never deploy on Fridays.", "Indent with tabs."
LINE = f"- {FRIDAYS} <!-- 0123abcd.1.89abcdef -->\n"
BLOCK = f"<!-- memhost:begin default -->\n## Standing requests\n\n{LINE}<!-- memhost:end -->\n"


def write(kind, slug, content):
    memhost("call", "memory.write", json.dumps({"kind": kind, "slug": slug, "content": content}))


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path / "shop"))
    for name in ("CODE_USE_BEDROCK", "CODE_USE_VERTEX", "CODE_USE_FOUNDRY"):
        monkeypatch.delenv(f"CLAUDE_{name}", raising=False)
    write("request", "fridays", FRIDAYS)
    write("request", "tabs", OTHER)
    for name in (".git", ".claude", "api"):
        (tmp_path / "shop" / name).mkdir(parents=True)
    return tmp_path / "shop"


@pytest.mark.parametrize(
    ("agent", "files", "is_loaded"),
    [
        ("codex", {"AGENTS.md": BLOCK}, True),
        ("codex", {"api/AGENTS.md": FRIDAYS}, True),
        ("codex", {"CLAUDE.md": BLOCK, "../AGENTS.md": BLOCK}, False),
        ("codex", {"AGENTS.md": BLOCK, "AGENTS.override.md": "Hello."}, False),
        ("codex", {"AGENTS.md": "x" * 32_768, "api/AGENTS.md": BLOCK}, False),
        ("claude-code", {"CLAUDE.md": BLOCK}, True),
        ("claude-code", {"AGENTS.md": BLOCK}, True),
        ("claude-code", {"AGENTS.md": BLOCK, "CLAUDE.md": "See `@AGENTS.md`."}, False),
        (
            "claude-code",
            {"AGENTS.md": BLOCK, ".claude/CLAUDE.md": "@CLAUDE.md @../AGENTS.md"},
            True,
        ),
        ("claude-code", {"../rules.md": BLOCK, "CLAUDE.md": "@../rules.md @\0 @api"}, False),
    ],
)
def test_only_the_files_that_the_agent_loads_count(project, tmp_path, agent, files, is_loaded):
    for name, text in files.items():
        (project / name).write_text(text)
    conversation = Conversation(tmp_path, "rollout-1" if agent == "codex" else "1", agent)
    context = conversation.context(cwd=str(project / "api"))
    assert (FRIDAYS not in context, OTHER in context) == (is_loaded, True)


def test_a_session_has_the_files_as_they_were_at_its_start(project, tmp_path, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR")
    (project / "CLAUDE.md").write_text(f"{BLOCK}\n{OTHER}")
    session, here = Conversation(tmp_path, "1"), {"cwd": str(project)}
    assert session.hook("SessionStart", **here).output == ""
    write("decision", "redis", REDIS)
    (project / "CLAUDE.md").write_text(REDIS)
    assert session.hook("UserPromptSubmit", prompt="Deploy on Fridays?", **here).output == ""
    assert REDIS in session.context("UserPromptSubmit", prompt="Sessions in Redis?", **here)
    assert REDIS in session.context("SubagentStart", agent_type="Explore", **here)
    assert REDIS not in session.context(source="compact", **here)


def test_a_gateway_leaves_them_out_too(project, tmp_path, data):
    write("knowledge", "port", "The port is 9090.")
    (project / "CLAUDE.md").write_text(f"{BLOCK}\nThe port is 9090.")
    with gateway_in_a_thread(data) as (url, token):
        options = ("--url", url, "--token", token)
        context = Conversation(tmp_path, "1").context("SessionStart", *options, cwd=str(project))
    assert [text in context for text in (FRIDAYS, "9090", OTHER)] == [False, False, True]


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("# Style\nBe brief. **Use** `tabs`\r\nin  Go!", True),
        ("1. use tabs in Go <!-- why -->\n2. Test.", True),
        ("## Never\n\n- Panic.\n\n## Always\n\n> Use tabs in Go.", True),
        ("Never use tabs in Go.", False),
        ("Use tabs in Go tests.", False),
        ("Use tabs in Go?", False),
        ("**Do not:**\n\n- Panic.\n- Use tabs in Go.", False),
        ("## Anti-patterns\n- Use tabs in Go.", False),
        ("```md\n\nUse tabs in Go.\n\n```", False),
        ("<!--\n\nUse tabs in Go.\n\n-->", False),
    ],
)
def test_only_a_whole_asserted_sentence_counts(markdown, expected):
    assert is_stated("Use tabs in Go.", keys_in(markdown)) is expected
    assert not is_stated("Use tabs in Go. Use spaces in C.", keys_in(markdown))


@pytest.mark.parametrize("shown", [BLOCK, f"    12\t{LINE}", f"+{LINE}"])
def test_the_block_is_not_learned_from_a_transcript(tmp_path, shown):
    conversation = Conversation(tmp_path, "1").say(f"Look:\n{shown}{REDIS}")
    conversation.say(FRIDAYS, "assistant").hook("Stop")
    assert said() == [f"Look:\n[recalled memory]\n{REDIS}", "[recalled memory]"]
