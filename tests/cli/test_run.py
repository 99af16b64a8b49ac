"""`memhost run` as real processes, operated with `ps`, `stop` and `restart`."""

import json
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

import memhost as library
from tests.builders import PAUSED
from tests.cli.commands import EXAMPLES, as_json, memhost
from tests.gateways import gateway_process, token_for

TEAM = """
import os
import trio

async def idle(ctx, label="", *, loud=False):
    try:
        await trio.sleep_forever()
    finally:
        print("ends", ctx.worker_id, label, loud, flush=True)
        async with ctx.turn() as turn:
            turn.user(f"Goodbye from {ctx.worker_id}")

async def clings(ctx):
    try:
        await trio.sleep_forever()
    finally:
        print("cleaning up", flush=True)
        with trio.CancelScope(shield=True):
            while not os.path.exists(os.path.join(os.path.dirname(__file__), "let-go")):
                await trio.sleep(0.02)

async def once(ctx):
    await ctx.filesystem.write_text("done.txt", ctx.worker_id)

async def broken(ctx):
    raise ValueError("no luck")

async def exits(ctx):
    raise SystemExit(3)

def plain(ctx):
    pass
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "crew", raising=False)
    (tmp_path / "crew.py").write_text(TEAM)
    return tmp_path / "team.toml"


@contextmanager
def running(config, *flags):
    command = [sys.executable, "-m", "memhost", "run", "--json", "--config", config, *flags]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            process.started = json.loads(line)
            yield process
        finally:
            process.kill()


def until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def states(*flags):
    return {w["worker_id"]: (w["state"], w["restarts"]) for w in as_json("ps", *flags)["items"]}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('target = "crew:missing"', "[workers.w]: cannot load crew:missing: AttributeError"),
        ('target = "absent:idle"', "No module named 'absent'"),
        ('target = "crew.idle"', "target"),
        ('target = "crew:plain"', "is not an async function"),
        ('target = "crew:idle"\nargs = [1, 2]', "too many positional arguments"),
        ('target = "crew:idle"\nworkspace = "Bad Name"', "workspace"),
        ('target = "crew:idle"\npermissions = ["root"]', "permissions"),
        ('target = "crew:idle"\nfilesystem = "absent"', "existing folder"),
        ('target = "crew:idle"\ncount = 1\n[workers.w-1]\ntarget = "crew:idle"', "another table"),
        ('target = "crew:idle"\nfilesystem = "a\\u0000b"', "filesystem"),
        (f'target = "crew:idle"\n[workers.{"n" * 199}]\ntarget = "crew:idle"\ncount = 2', "200"),
    ],
)
def test_a_wrong_table_is_a_clear_error_before_anything_starts(config, table, cause):
    config.write_text(f'[workers.first]\ntarget = "crew:idle"\n[workers.w]\n{table}\n')
    assert cause in memhost("run", "--config", str(config), status=1).stderr
    assert states() == {}


def test_a_file_without_workers_for_this_runtime_says_so(config):
    assert "[workers.NAME]" in memhost("run", status=1).stderr
    config.write_text('[workers.w]\ntarget = "crew:idle"\nruntime = "cloud"\n')
    assert "--runtime" in memhost("run", "--config", str(config), status=1).stderr


def test_until_done_exits_by_whether_any_failed(config):
    config.write_text('\ufeff[workers.w]\r\ntarget = "crew:once"\r\nfilesystem = "."\r\n')
    assert "running 1 Worker" in memhost("run", "--config", str(config), "--until-done").stdout
    assert (config.parent / "done.txt").read_text() == "w"
    config.write_text('[workers.x]\ntarget = "crew:broken"\npolicy = { max_restarts = 1 }\n')
    memhost("run", "--config", str(config), "--until-done", status=1)
    assert states() == {"w": ("finished", 0), "x": ("failed", 1)}
    assert "ValueError: no luck" in memhost("ps").stdout
    config.write_text('[workers.y]\ntarget = "crew:exits"\nrestart = "temporary"\n')
    memhost("run", "--config", str(config), "--until-done", status=1)
    assert "sys.exit(3)" in memhost("ps").stdout


@pytest.mark.slow
def test_a_team_is_operated_from_outside_reread_and_stopped_in_reverse(config, data):
    def declare(label, count):
        config.write_text(
            f'[workers.lead]\ntarget = "crew:idle"\nargs = ["{label}"]\nkwargs.loud = true\n'
            f'[workers.coder]\ntarget = "crew:idle"\ncount = {count}\n'
        )

    declare("old", 2)
    with running(config, "--bind", "127.0.0.1:0") as process:
        assert process.started["workers"] == ["lead", "coder-1", "coder-2"]
        token = token_for(data, "-w", "default", "--allow", "read,maintain")
        remote = ("--url", process.started["url"], "--token", token)
        until(lambda: len(states(*remote)) == 3)
        assert memhost("stop", "coder-2", *remote).stdout == "coder-2 is stopped.\n"
        assert as_json("restart", "coder-2")["state"] == "running"
        assert process.stdout.readline() == "ends coder-2  False\n"

        config.write_text('[workers.lead]\ntarget = "crew:typo"\n')
        process.send_signal(signal.SIGHUP)
        assert any("nothing was changed" in line for line in process.stderr)
        declare("new", 3)
        process.send_signal(signal.SIGHUP)
        assert process.stdout.readline() == "ends lead old True\n"
        assert json.loads(process.stdout.readline()) == {
            "stopped": ["lead"],
            "started": ["lead", "coder-3"],
        }
        until(lambda: len(states()) == 4)
        assert states()["coder-1"] == ("running", 0)

        process.terminate()
        printed, _ = process.communicate()
    assert process.returncode == 0
    assert [line.split()[1] for line in printed.splitlines()] == [
        "coder-3",
        "lead",
        "coder-2",
        "coder-1",
    ]
    assert {state for state, _ in states().values()} == {"stopped"}
    assert as_json("status")["observations"] == 6


@pytest.mark.slow
def test_the_example_team_does_each_ticket_once_although_a_runtime_is_killed(data, tmp_path):
    folder = shutil.copytree(Path(EXAMPLES).parent / "shop_team", tmp_path / "team")
    config, helpers = folder / "team.toml", ("helper-1", "helper-2")
    with ExitStack() as stack:
        _, url = stack.enter_context(gateway_process(data, tmp_path / "log"))
        memory = stack.enter_context(library.connect("shop", config=PAUSED))

        def start(runtime):
            token = memhost("token", "create", "--runtime", runtime, "-w", "shop").stdout.strip()
            return stack.enter_context(running(config, "--url", url, "--token", token))

        def ps():
            return {w.worker_id: w.state for w in memory.ps().items}

        def held_in_the_cloud():
            return [
                t.id for t in memory.tickets(claimed=True).items if t.holder.worker_id in helpers
            ]

        cloud = start("cloud")
        until(lambda: ps() == dict.fromkeys(helpers, "running"))
        start("office")
        until(held_in_the_cloud)
        cloud.kill()
        until(lambda: not held_in_the_cloud())
        until(lambda: [ps()[name] for name in helpers] == ["lost", "lost"])
        start("cloud")
        until(lambda: [ps()[name] for name in helpers] == ["running", "running"])
        until(lambda: ps()["planner"] == "finished")

        tickets = [memory.ticket(head.id) for head in memory.tickets().items]
        others = set(ps()) - {"planner"}
        until(lambda: {ps()[name] for name in others} == {"running"})
    assert Counter((t.state, t.resolution) for t in tickets) == {
        ("closed", "Built, with a test."): 24
    }
    done = {t.id: sum(event.attributes.get("to") == "done" for event in t.thread) for t in tickets}
    assert done == dict.fromkeys(done, 1) | {"page-7": 2}  # which the reviewer sent back


@pytest.mark.slow
def test_a_second_interrupt_ends_a_clean_up_that_hangs(config):
    config.write_text('[workers.lead]\ntarget = "crew:clings"\n')
    with running(config) as process:
        until(states)
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "cleaning up\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == -signal.SIGINT


@pytest.mark.slow
def test_an_order_does_not_revive_a_worker_that_a_reread_is_removing(config):
    other = '[workers.other]\ntarget = "crew:idle"\n'
    config.write_text(other + '[workers.lead]\ntarget = "crew:clings"\n')
    with running(config) as process:
        until(lambda: len(states()) == 2)
        config.write_text(other)
        process.send_signal(signal.SIGHUP)
        assert process.stdout.readline() == "cleaning up\n"
        with library.connect("default", config=PAUSED) as client:
            client.restart_worker("lead")
            client.restart_worker("other")  # orders arrive in order
        assert process.stdout.readline() == "ends other  False\n"
        (config.parent / "let-go").touch()
        assert json.loads(process.stdout.readline())["stopped"] == ["lead"]
        until(lambda: states()["lead"][0] != "running")
        assert states()["lead"] == ("stopped", 0)
