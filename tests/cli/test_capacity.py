import os
import signal
import subprocess
import sys
import time

import pytest
import trio

from memhost import open_host
from memhost.bench.load import observations, turn_texts
from tests.builders import PAUSED
from tests.cli.commands import as_json, memhost
from tests.gateways import gateway_in_a_thread
from tests.stores import POSTGRES_IS_SLOW

# The target outlasts any stall, and so few turns cannot make a backlog that counts.
TINY = ["bench", "capacity", "--max-agents", "2", "--think-seconds", "0.1"]
TINY += ["--seconds", "0.05", "--memory-turns", "20"]
PASSING = [*TINY, "--target-ms", "60000"]


async def leave_a_backlog(options):
    async with open_host(**options, config=PAUSED) as host:
        ids = {"workspace_id": "bench-mine", "runtime_id": host.runtime_id, "worker_id": "w"}
        await host.client("bench-mine").push_batch(observations(turn_texts(3), **ids))


async def pending(options):
    async with open_host(**options, config=PAUSED) as host:
        return (await host.client("bench-mine").status()).pending


@pytest.mark.parametrize("via", ["embedded", pytest.param("gateway", marks=pytest.mark.slow)])
@pytest.mark.parametrize("place", POSTGRES_IS_SLOW, indirect=True)
def test_it_recalls_from_a_filled_memory_and_leaves_the_store_as_it_was(place, via, tmp_path):
    trio.run(leave_a_backlog, place.options)
    config = tmp_path / "memhost.toml"
    config.write_text(
        """model = { provider = "command", command = "no-such-model" }
        pipeline = { paused = true, max_age_seconds = 0.5 }
        redaction.literals = ['a "quoted" 🔑']""",
        "utf-8",
    )
    found = as_json(
        *PASSING, "--via", via, "--workspaces", "2", "--config", str(config), *place.flags
    )
    assert (found["agents"], found["at_least"], found["via"]) == (2, True, via)
    assert [(t["agents"], t["errors"]) for t in found["trials"]] == [(1, 0), (2, 0), (2, 0)]
    assert found["trials"][-1]["context_tokens"] > 0
    usage = found["trials"][-1]["usage"]
    assert (usage["gateway_cpu"] is not None) == (via == "gateway" and sys.platform == "linux")
    assert found["warnings"] == ["a p99 needs 300 turns, but the last trial had 8; raise --seconds"]
    assert (place.workspaces(), trio.run(pending, place.options)) == (["bench-mine"], 3)


@pytest.mark.slow
def test_an_impossible_target_gives_zero_and_a_plot(tmp_path):
    plot = tmp_path / "plot.svg"
    printed = memhost(*TINY, "--target-ms", "0.001", "--plot", str(plot)).stdout
    assert printed.startswith("0 agents within a p99 of 0.001 ms\nLimit: ")
    assert "############|############>" in printed
    assert "Cores in use" in plot.read_text()


def test_a_gateway_s_model_is_never_called(data, tmp_path):
    called = tmp_path / "called"
    command = [sys.executable, "-c", f"open({str(called)!r}, 'w')"]
    config = {"model": {"provider": "command", "command": command}}
    with gateway_in_a_thread(data_dir=data, config=config) as (url, token):
        printed = memhost(*PASSING, "--url", url, "--token", token).stdout
    assert "At least 2 agents" in printed
    assert "through your gateway" in printed
    assert (called.exists(), as_json("workspaces")["items"]) == (False, [])


def test_it_says_what_the_token_lacks_and_that_a_pipeline_is_paused(data):
    narrow = memhost("token", "create", "--runtime", "ci", "-w", "bench-*").stdout.strip()
    with gateway_in_a_thread(data_dir=data) as (url, token):
        refused = memhost(*PASSING, "--url", url, "--token", narrow, status=1)
        measured = memhost(*PASSING, "--url", url, "--token", token)
    assert "read, observe, maintain and admin" in refused.stderr
    assert "pipeline is paused" in measured.stderr


@pytest.mark.parametrize(
    "flags",
    [
        "--target-ms 0",
        "--think-seconds nan",
        "--max-agents 0",
        "--plot plot.xyz",
        "--token unused",
        "--via embedded --url http://127.0.0.1:0",
    ],
)
def test_wrong_flags_are_refused_before_measuring(flags):
    memhost(*TINY, *flags.split(), status=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("via", "ending", "turns"), [("gateway", signal.SIGINT, 21), ("embedded", signal.SIGTERM, 0)]
)
def test_an_interrupted_run_leaves_nothing_behind(data, via, ending, turns):
    def is_under_way():
        names = [one["workspace_id"] for one in as_json("workspaces")["items"]]
        scratch = [name for name in names if name.startswith("bench-")]
        return scratch and as_json("status", "-w", scratch[0])["observations"] >= turns

    memhost("call", "memory.write", '{"kind": "knowledge", "slug": "a", "content": "Mine."}')
    flags = [*PASSING, "--via", via, "--seconds", "60", "--data", str(data)]
    with subprocess.Popen(
        [sys.executable, "-m", "memhost", *flags],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not is_under_way():
            time.sleep(0.1)
        os.killpg(process.pid, ending)  # as a terminal does
    assert (process.returncode, len(as_json("workspaces")["items"])) == (130, 1)
