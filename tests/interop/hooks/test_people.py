"""Hooks and `ingest` know whose turns they report, and whose context they fetch."""

import json
import shlex
import time

import pytest

from memhost.interop.hooks.pending import PendingTranscripts
from memhost.interop.hooks.target import Target
from tests.cli.commands import as_json, memhost
from tests.gateways import gateway_in_a_thread, token_for
from tests.interop.hooks.conversations import REDIS, Conversation


def speakers():
    turns = as_json("call", "observation.list")["items"]
    return [(said["role"], said["author"]) for turn in turns for said in turn["excerpts"]]


def remember_languages(*options):
    for name, language in (("Ana", "Portuguese"), ("Bo", "Swedish")):
        memhost("remember", f"Reply in {language}.", "--personal", "--author", name, *options)


def languages(conversation, *options, **fields):
    context = conversation.context("SessionStart", *options, **fields)
    return [language for language in ("Portuguese", "Swedish") if language in context]


@pytest.mark.parametrize(
    ("flags", "author", "told"),
    [
        ([], "Ana", ["Portuguese"]),
        (["--author", "Bo"], "Bo", ["Swedish"]),
        (["--author", ""], None, ["Portuguese", "Swedish"]),
    ],
)
def test_the_author_is_the_flags_or_else_gits(tmp_path, repository_of, flags, author, told):
    folder = str(repository_of("Ana"))
    remember_languages()
    session = Conversation(tmp_path, "one").say(REDIS).say("Noted.", "assistant")
    assert languages(session, *flags, cwd=folder) == told
    session.hook("Stop", *flags, cwd=folder)
    assert speakers() == [("user", author), ("assistant", None)]


def test_a_bound_tokens_author_wins_and_nothing_is_refused(tmp_path, repository_of, data):
    folder, session = str(repository_of("Ana")), Conversation(tmp_path, "one").say(REDIS)
    helper = tmp_path / "one" / "subagents" / "agent-1.jsonl"
    helper.parent.mkdir(parents=True)
    line = {"type": "user", "sessionId": "one", "isSidechain": True, "agentId": "1"}
    helper.write_text(json.dumps(line | {"message": {"role": "user", "content": "Look."}}) + "\n")
    with gateway_in_a_thread(data) as (url, _):
        unbound = ("--url", url, "--token", token_for(data))
        remember_languages(*unbound)
        assert languages(session, *unbound, cwd=folder) == ["Portuguese"]
        bound = ("--url", url, "--token", token_for(data, "--author", "Bo"))
        assert languages(session, *bound, cwd=folder) == ["Swedish"]
        assert session.hook("Stop", *bound, cwd=folder).output == ""
    # The subagent's turn has no user, and is still that person's to see and erase.
    assert sorted(speakers()) == [("assistant", "Bo"), ("user", "Bo")]


@pytest.mark.slow
def test_a_transcript_that_is_caught_up_keeps_the_author(tmp_path):
    pending = PendingTranscripts(Target())
    pending.note(Conversation(tmp_path, "one").say(REDIS).path, "owed")
    Conversation(tmp_path, "two").hook("SessionStart", "--author", "Bo")
    deadline = time.monotonic() + 60
    while pending.overdue() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert speakers() == [("user", "Bo")]


def test_another_sessions_transcript_gets_its_own_repositorys_author(tmp_path, repository_of):
    earlier = tmp_path / "earlier.jsonl"
    line = {"type": "user", "sessionId": "earlier", "cwd": str(repository_of("Bo"))}
    earlier.write_text(json.dumps(line | {"message": {"role": "user", "content": "Hi."}}) + "\n")
    PendingTranscripts(Target()).note(earlier, "owed")
    Conversation(tmp_path, "one").say(REDIS).hook("Stop", cwd=str(repository_of("Ana")))
    assert sorted(speakers()) == [("user", "Ana"), ("user", "Bo")]


def test_turns_that_were_stored_without_an_author_are_not_stored_again(tmp_path):
    session = Conversation(tmp_path, "one").say(REDIS)
    memhost("ingest", str(session.path))
    session.say("Go on.").hook("Stop", "--author", "Ana")
    assert as_json("ingest", str(session.path), "--author", "Bo")["stored"] == 0
    assert speakers() == [("user", None), ("user", "Ana")]


def test_nor_are_those_that_got_no_bookmark(tmp_path):
    said = [("2020-01-01", "Old.", None), ("2021-01-01", "New.", None), ("2021-01-02", "Hi.", "Cy")]
    chat = tmp_path / "chat.json"
    messages = [{"role": "user", "content": c, "timestamp": t, "name": n} for t, c, n in said]
    chat.write_text(json.dumps(messages))
    memhost("ingest", str(chat), "--since", "2020-06-01")
    for stored in (1, 0):
        report = as_json("ingest", str(chat), "--author", "Ana")
        assert (report["stored"], report["rejected"]) == (stored, 0)
    assert speakers() == [("user", None), ("user", "Cy"), ("user", "Ana")]
    assert sum(entry["status"] == "rejected" for entry in as_json("audit")["items"]) <= 1


def test_setup_passes_the_author_on():
    name = "Zoë O'Neil"
    files = as_json("setup", "claude-code", "-w", "shop", "--author", name)["files"]
    [hook] = json.loads(files[".claude/settings.local.json"])["hooks"]["Stop"][0]["hooks"]
    assert shlex.split(hook["command"])[-2:] == ["--author", name]
    assert json.loads(files[".mcp.json"])["mcpServers"]["memhost"]["args"][-2:] == [
        "--person",
        name,
    ]
