import errno
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import closing

import apsw
import pytest

from memhost.interop.hooks.events import DEADLINES
from memhost.interop.hooks.pending import PendingTranscripts
from memhost.interop.hooks.target import Target
from tests.builders import bytes_in
from tests.cli.commands import as_json, memhost
from tests.gateways import gateway_in_a_thread
from tests.interop.hooks.conversations import REDIS, Conversation, said
from tests.interop.transcripts.sessions import Claude, Codex


@pytest.fixture
def first(tmp_path):
    return Conversation(tmp_path, "first").say(REDIS)


@pytest.fixture
def second(tmp_path):
    return Conversation(tmp_path, "second")


@pytest.fixture
def broken_config(tmp_path):
    (tmp_path / "broken.toml").write_text("[")
    return "--config", str(tmp_path / "broken.toml")


def as_a_process(event, *options, python=()):
    """Its standard input is never closed."""
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as stdin, os.fdopen(writing, "wb", buffering=0) as agent:
        agent.write(event.encode())
        command = [sys.executable, *python, "-m", "memhost", "hook", *options]
        return subprocess.run(command, stdin=stdin, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    ("agent", "ending"),
    [("claude-code", "Stop"), ("claude-code", "PreCompact"), ("codex", "SessionEnd")],
)
def test_what_one_conversation_decides_the_next_is_told(tmp_path, second, agent, ending):
    assert second.hook("SessionStart").output == ""
    first = Conversation(tmp_path, "first", agent).say(REDIS)
    assert first.hook(ending).output == ""
    assert "[decision/" in second.context()
    third = Conversation(tmp_path, "third")
    assert "Redis" in third.context("UserPromptSubmit", prompt="Where are sessions kept?")
    assert "second" in memhost("stats").stdout


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_context_is_not_learned_again_even_if_a_later_turn_repeats_it(tmp_path, first, agent):
    first.hook("Stop")
    second = Conversation(tmp_path, "second", agent)
    second.inject(second.context())
    second.say("Hello.").hook("Stop")
    second.say("Go on.").say(REDIS, "assistant").hook("Stop")
    assert said() == ["Go on.", "Hello.", REDIS, "[recalled memory]"]


def test_a_failed_last_stop_is_caught_up_as_the_next_one_starts(first, second, broken_config):
    assert "not valid TOML" in first.hook("Stop", *broken_config, status=1).stderr
    assert second.hook("SessionStart", "-w", "other").output == ""
    assert second.hook("SessionStart").output == ""  # it does not wait for the ingest
    pending = PendingTranscripts(Target())
    deadline = time.monotonic() + 60
    while pending.overdue() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert "Redis" in second.context("UserPromptSubmit", prompt="Where are sessions kept?")


def test_late_lines_and_turns_that_never_stopped_are_caught_up(tmp_path, first, second):
    first.hook("Stop")
    first.say("Written late.", "assistant")
    crashed, live = (Conversation(tmp_path, name).say(name) for name in ("crashed", "live"))
    for conversation in (crashed, live):
        conversation.hook("UserPromptSubmit", prompt="Go on.")
    os.utime(crashed.path, (1e9, 1e9))
    second.hook("SessionEnd")
    assert said() == [REDIS, "Written late.", "crashed"]


@pytest.mark.slow
def test_the_end_of_a_session_does_not_wait_for_what_came_after_its_stop(first, broken_config):
    first.hook("Stop")
    first.say("Written late.", "assistant")
    assert first.hook("SessionEnd", *broken_config).output == ""
    first.hook("SessionEnd")
    pending = PendingTranscripts(Target())
    deadline = time.monotonic() + 60
    while pending.grown() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert said() == [REDIS, "Written late."]


@pytest.mark.parametrize(("name", "status"), [("rollout-1", 0), ("first", 1)])
def test_a_failure_is_a_message_that_the_agent_shows(tmp_path, broken_config, name, status):
    """Codex shows the message only after a success."""
    stopped = Conversation(tmp_path, name).say(REDIS).hook("Stop", *broken_config, status=status)
    assert "not valid TOML" in json.loads(stopped.stdout)["systemMessage"]


def test_a_broken_transcript_is_reported_once(first, second):
    first.path.write_text(first.path.read_text() + "{broken\n{}\n")
    assert "line 2" in first.hook("Stop", status=1).stderr
    assert second.hook("SessionStart").stderr == ""


def test_turns_after_a_torn_line_are_learned_and_the_next_stop_is_quiet(first):
    first.path.write_text(first.path.read_text() + '{"type": "assis\n')
    assert "line 2" in first.say("Never push to main.").hook("Stop", status=1).stderr
    assert first.say("Thanks.").hook("Stop").stderr == ""
    assert said() == ["Never push to main.", "Thanks.", REDIS]


def test_the_last_message_is_taken_from_the_event_and_not_again_from_the_file(first, data):
    first.hook("Stop", last_assistant_message="Noted.")
    assert said() == ["Noted.", REDIS]
    first.say("Noted.", "assistant").hook("Stop")
    assert said() == ["Noted.", REDIS]
    assert b"Noted" not in bytes_in(data / "hooks")


def test_a_sub_agent_gets_a_start_context_of_its_own(first, second):
    first.hook("Stop")
    assert "Redis" in second.context()
    for agent_id in "ab":
        assert "Redis" in second.context("SubagentStart", agent_id=agent_id)
    assert second.hook("UserPromptSubmit", prompt="Where are sessions kept?").stdout == ""


@pytest.mark.parametrize("event", ["SubagentStop", "Stop"])
def test_a_sub_agents_file_is_read_as_agents_words(first, event):
    brief = Claude().user("Never modify any file.", isSidechain=True, agentId="a")
    own = brief.save(first.path.with_suffix("") / "subagents", "agent-a")
    first.hook(event, agent_id="a", agent_transcript_path=str(own))
    assert "Never modify any file." in said()
    assert as_json("list", "-k", "request")["items"] == []


def test_a_codex_sub_agents_brief_sets_no_rule(tmp_path, first):
    own = Codex(source={"subagent": "review"}).user("Never modify any file.").save(tmp_path)
    first.hook("SubagentStop", agent_transcript_path=str(own), last_assistant_message="None was.")
    assert said() == ["Never modify any file.", "None was."]
    assert as_json("list", "-k", "request")["items"] == []


def test_a_models_backlog_is_worked_off_by_a_detached_process(tmp_path, first):
    quote, go = "keep sessions in Redis", tmp_path / "go"
    answer = {
        "candidates": [{"kind": "decision", "text": "Sessions are in Redis.", "quote": quote}]
    }
    wait = f"while not os.path.exists({str(go)!r}): time.sleep(0.02)"
    command = [sys.executable, "-c", f"import os, time\n{wait}\nprint({json.dumps(answer)!r})"]
    config = tmp_path / "model.toml"
    config.write_text(f'[model]\nprovider = "command"\ncommand = {json.dumps(command)}')
    try:
        first.hook("Stop", "--config", str(config))
        status = as_json("status")  # the hook has not waited for the model
        assert (status["engine"], status["pending"], status["records"]) == ("model", 1, {})
    finally:
        go.touch()
    deadline = time.monotonic() + 60
    while not as_json("status")["records"] and time.monotonic() < deadline:
        time.sleep(0.05)
    assert "Sessions are in Redis." in Conversation(tmp_path, "next").context()


def test_a_hook_without_the_workspaces_model_leaves_its_turns_to_another_host(first):
    memhost("call", "pipeline.configure", '{"engine": "model"}')
    first.hook("Stop")
    assert (as_json("status")["pending"], as_json("status")["records"]) == (1, {})


def test_a_hook_inside_the_models_own_program_does_nothing(first, data, monkeypatch):
    monkeypatch.setenv("MEMHOST_NO_HOOKS", "1")
    assert first.hook("Stop").output == memhost("hook", input="no event").output == ""
    assert not data.exists()


def test_a_session_is_told_a_thing_once_until_it_is_compacted(tmp_path, first, second):
    def told(prompt):
        return second.hook("UserPromptSubmit", prompt=prompt).stdout

    first.hook("Stop")
    assert "Redis" in second.context(source="startup")
    assert (
        told("Where are sessions kept?")
        == second.hook("SessionStart", source="resume").stdout
        == ""
    )
    first.say("Never push to main.").hook("Stop")
    assert told("thanks") == told("yes, go ahead") == ""
    news = told("Rename the session store")
    assert ("Never push" in news, "Redis" in news) == (True, False)
    assert "Redis" in second.context(source="compact")
    second.say("Hello.").hook("PreCompact")
    assert "Redis" in told("Where are sessions kept?")
    assert b"Redis" not in bytes_in(tmp_path / "data" / "hooks")


def test_gemini_cli_is_told_again_when_it_resumes(tmp_path, first):
    first.hook("Stop")
    resumed = Conversation(tmp_path / "chats", "resumed")
    assert "Redis" in resumed.context()
    assert "Redis" in resumed.context(source="resume")


def test_the_summary_of_a_compaction_in_codex_is_not_stored(tmp_path):
    codex = Conversation(tmp_path, "codex", "codex").say(REDIS).say("Noted.", "assistant")
    summary = {"type": "message", "role": "assistant", "content": [{"text": f"So far: {REDIS}"}]}
    codex.write(type="response_item", payload=summary, metadata={"compaction_output": True})
    codex.hook("Stop")
    assert said() == ["Noted.", REDIS]


def test_a_session_is_not_told_its_own_turns(first, second):
    first.say("the importer chokes on the vendor feed").hook("Stop")
    prompt = {"prompt": "look at the importer and its feed"}
    assert "chokes" in second.context("UserPromptSubmit", **prompt)
    assert first.hook("UserPromptSubmit", **prompt).stdout == ""


@pytest.mark.parametrize(("options", "most"), [((), 4500), (("--budget", "50000"), 10_000)])
def test_the_start_context_stays_within_the_agents_limit(first, second, options, most):
    for number in range(100):
        first.say(f"Always run check{number} for the {'rather ' * 12}long job{number}.")
    first.hook("Stop")
    context = second.context("SessionStart", *options)
    assert most * 0.9 < len(context.encode()) <= most
    assert "MemoryReflect" in context.splitlines()[-2]


def test_through_a_gateway(tmp_path, first, second):
    with gateway_in_a_thread(tmp_path / "served") as (url, token):
        refused = ("--url", url, "--token", "wrong")
        assert "unauthenticated" in first.hook("Stop", *refused, status=1).stderr
        assert "unauthenticated" in second.hook("SessionStart", *refused, status=1).stderr
        assert second.hook("SessionStart").output == ""  # it is owed to the gateway alone
        options = ("--url", url, "--token", token)
        second.say("Hello.").hook("Stop", *options)
        assert "Redis" in second.context("UserPromptSubmit", *options, prompt="sessions")


@pytest.mark.parametrize(
    ("arguments", "given"),
    [
        (["hook", "--no-such-option"], "{}"),
        (["-w", "shop", "hook"], "{}"),
        (["hook", "--deadline", "soon"], "{}"),
        (["hook", "-w", "../up"], '{"hook_event_name": "Stop"}'),
        (["hook"], '{"hook_event_name": "Stop", "transcript_path": "missing.jsonl"}'),
        *((["hook"], given) for given in ["", "[]", "{}", "{no}", b"\xff"]),
    ],
)
def test_trouble_never_blocks_the_agent(arguments, given):
    result = memhost(*arguments, input=given, status=1)
    assert result.stderr
    assert json.loads(result.stdout or "{}").keys() <= {"systemMessage"}


def test_other_events_are_passed_over(first):
    assert first.hook("PreToolUse").output == ""
    memhost("hook", input=json.dumps({"hook_event_name": "Stop", "transcript_path": None}))


def test_the_deadline_holds_while_no_event_comes():
    ended = as_a_process("", "--deadline", "0.05")
    assert (ended.returncode, "gave up reading" in ended.stderr) == (1, True)


def test_the_deadline_holds_while_the_gateway_hangs(first):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        options = ("--url", f"http://127.0.0.1:{silent.getsockname()[1]}", "--token", "t")
        ended = as_a_process(first.event("SessionStart"), *options, "--deadline", "0.5")
    assert (ended.returncode, "gave up" in ended.stderr) == (1, True)
    assert json.loads(ended.stdout) == {"systemMessage": ended.stderr.strip()}


def test_a_locked_store_delays_turns_and_not_context(data, first, second):
    first.hook("Stop")
    first.say("Never push to main.")
    with closing(apsw.Connection(str(data / "workspaces" / "default.db"))) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "Redis" in second.context()
        ended = as_a_process(first.event("Stop"), "--deadline", "1")
    assert (ended.returncode, "gave up ingesting" in ended.stderr) == (1, True)
    second.say("Hello.").hook("Stop")
    assert "Never push" in second.context()


@pytest.mark.slow
def test_on_a_full_disk_every_hook_names_the_cause_and_nothing_is_lost(data, first, second):
    first.hook("Stop")
    first.say("Never push to main.")
    notes = {*(data / "hooks").rglob("*")}
    hook = [sys.executable, "-m", "memhost", "hook", "--deadline", "60"]
    command = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh", *hook]
    for name in sorted(DEADLINES.keys() - {"SessionEnd"}):  # which waits for nothing after a stop
        event = first.event(name, agent_transcript_path=str(first.path), prompt="Sessions?")
        ended = subprocess.run(command, input=event, capture_output=True, text=True, timeout=90)
        assert ended.returncode == 1, name
        causes = {line.rpartition(": ")[2] for line in ended.stderr.splitlines()}
        assert causes == {os.strerror(errno.EFBIG)}, name
    assert {*(data / "hooks").rglob("*")} <= notes
    second.hook("SessionEnd")
    assert said() == ["Never push to main.", REDIS]


def test_context_loads_no_host_and_waits_for_no_end_of_input(first, second):
    first.hook("Stop")
    ended = as_a_process(
        second.event("SessionStart"), "--deadline", "50", python=["-X", "importtime"]
    )
    assert "Redis" in ended.stdout
    loaded = {line.rpartition(" ")[2] for line in ended.stderr.splitlines()}
    assert not loaded & {"trio", "anyio", "httpx", "memhost.host.host", "memhost.engines"}


def test_on_postgresql(database_url, first, second):
    first.hook("Stop", "--database-url", database_url)
    assert "[decision/" in second.context("SessionStart", "--database-url", database_url)
