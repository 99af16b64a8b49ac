import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from typing import get_args

import pytest

from memhost.cli.options import KINDS
from memhost.types.records import Kind
from tests.builders import observation
from tests.cli.commands import EXAMPLES, as_json, memhost


def test_ingest_prints_what_was_learned_and_from_where_and_then_nothing_new():
    printed = memhost("ingest", EXAMPLES).stdout
    assert "Read 5 transcripts into workspace default: 9 new observations, 0 rejected." in printed
    assert (
        "request no-push-directly-main\n"
        "  Never push directly to main.\n"
        "  from backend, turn t2, at 14-15, 2026-03-02\n"
        "  from deploy, turn t2, at 11-12, 2026-03-09\n"
    ) in printed
    assert "decision api-port-8080  (replaced by api-port-9090)" in printed
    assert "2026-03-06  no, we're a pnpm shop" in printed
    assert "Nothing new was learned." in memhost("ingest", EXAMPLES).stdout


def test_every_reading_command_works_on_the_result_as_text_and_as_json():
    learned = as_json("ingest", EXAMPLES, "-w", "shop")["learned"]
    for command, shown in [
        (["query", "redis", "sessions", "-k", "decision"], "keep-sessions-redis"),
        (["context", "which port?", "--budget", "400"], "the API port is 9090"),
        (["show", "Request", "no-push-directly-main"], "Never push directly to main."),
        (["list", "-k", "episode"], "token refresh"),
        (["status"], "run_"),
        (["audit", "--action", "consolidation"], "completed"),
        (["call", "memory.list", '{"kinds": ["request"]}'], "ISO 8601"),
    ]:
        assert shown in memhost(*command, "-w", "shop").stdout
        assert shown in json.dumps(as_json(*command, "-w", "shop"))
    assert len(as_json("list", "-w", "shop")["items"]) == len(learned) + 1
    assert as_json("list")["items"] == []


def test_a_broken_file_fails_the_command_but_not_the_other_files(tmp_path):
    (tmp_path / "bad.jsonl").write_text("{}\nnonsense\n")
    result = memhost("ingest", str(tmp_path / "bad.jsonl"), EXAMPLES, status=1)
    assert "bad.jsonl: line 2: not valid JSON" in result.stderr
    assert "9 new observations" in result.stdout


def test_a_folder_without_transcripts_is_a_failure(tmp_path, data):
    assert "no transcripts found" in memhost("ingest", str(tmp_path), status=1).stderr
    assert not data.exists()


def test_a_paused_pipeline_stays_paused_until_it_is_run(tmp_path):
    (config := tmp_path / "c.toml").write_text("[pipeline]\npaused = true")
    flags = ["--config", str(config), "--data", str(tmp_path / "elsewhere")]
    assert "paused" in memhost("ingest", EXAMPLES, *flags).stdout
    assert as_json("status", *flags)["pending"] == 9
    assert as_json("call", "pipeline.run", *flags)["extracted"] == 9


def test_a_turn_pushed_by_one_command_is_a_record_for_the_next():
    pushed = json.dumps(observation("We chose NATS for jobs.", workspace_id="default"))
    assert as_json("call", "observation.push", "-", input=pushed)["status"] == "queued"
    assert as_json("status")["records"] == {"decision": 1, "summary": 1}


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["show", "skill", "none"], 1, "not_found"),
        (["call", "memory.nothing"], 1, "memory.read"),
        (["call", "memory.read", "{}"], 1, "kind: Field required"),
        (["status", "--config", "missing.toml"], 1, "missing.toml"),
        (["status", "--data", "~no-such-user/x"], 1, "home folder"),
        (["ingest", "x" * 300], 1, "too long"),
        (["call", "memory.read", "{"], 2, "not valid JSON"),
        (["call", "memory.read", "[]"], 2, "must be an object"),
        (["list", "-w", "../x"], 2, "workspace id"),
        (["promote", "recipe", "a", "--to", "b"], 2, "not one of"),
    ],
)
def test_a_failure_names_its_cause_and_sets_the_status(arguments, status, cause):
    assert cause in memhost(*arguments, status=status).stderr


def test_with_json_a_failure_is_a_diagnostic():
    assert as_json("show", "skill", "none", status=1)["code"] == "not_found"


def test_stored_text_cannot_drive_the_terminal():
    hostile = "[bold]x[/bold] \x1b]0;title\x07 \x9b2J \u202e"
    memhost(
        "call", "memory.write", json.dumps({"kind": "request", "slug": "a", "content": hostile})
    )
    for command in (
        ["show", "request", "a"],
        ["query", "x"],
        ["context", "x"],
        ["query", "x", "--json"],
    ):
        printed = memhost(*command, color=True).stdout
        assert "[bold]x[/bold] \\u001b]0;title" in printed
        assert not {"\x07", "\x9b", "\u202e"} & set(printed)


@pytest.mark.slow
def test_a_pipe_gets_utf8_whatever_the_systems_code_page():
    memhost("remember", "部署只在星期二。")
    command = [sys.executable, "-m", "memhost", "list"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "部署只在星期二" in printed.decode()


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "memhost", "ingest", EXAMPLES]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stderr=theirs, stdout=subprocess.DEVNULL, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                shown += chunk
    assert b"100%" in shown


def test_help_loads_none_of_the_engine():
    script = "import sys, memhost.cli; print({'pydantic', 'trio', 'apsw'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
    assert list(get_args(Kind)) == KINDS


def test_the_benchmark_measures_both_sides_and_leaves_nothing(tmp_path):
    arguments = [
        "--workers",
        "4",
        "--observations",
        "64",
        "--runs",
        "1",
        "--scratch",
        str(tmp_path),
    ]
    figures = as_json("bench", "ingest", *arguments)
    share = figures["push"]["per_second"] / figures["limit_per_second"]
    assert figures["push"]["share_of_limit"] == pytest.approx(share)
    assert "ctx.turn()" in memhost("bench", "ingest", *arguments).stdout
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_the_remote_benchmark_measures_both_sides():
    figures = as_json("bench", "remote", "--workers", "4", "--observations", "64", "--runs", "1")
    share = figures["turn"]["per_second"] / figures["limit_per_second"]
    assert figures["turn"]["share_of_limit"] == pytest.approx(share)


def test_a_token_is_printed_alone_once_and_can_be_listed_and_revoked():
    flags = ["--runtime", "ci", "-w", "a", "-w", "team-*", "--allow", "Read, observe"]
    [secret] = memhost(
        "token", "create", *flags, "--worker", "coder", "--expires", "2h"
    ).stdout.splitlines()
    [token] = as_json("token", "list")["items"]
    assert (token["workspaces"], sorted(token["permissions"])) == (
        ["a", "team-*"],
        ["observe", "read"],
    )
    assert "active until" in (listed := memhost("token", "list").stdout)
    assert secret not in listed
    memhost("token", "revoke", token["token_id"])
    assert "revoked" in memhost("token", "list").stdout
