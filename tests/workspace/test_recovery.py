"""Real processes on one data folder."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import apsw
import pytest
import trio

import memhost
from tests.builders import PAUSED, observation, records
from tests.failures import fails

DIES_MID_PIPELINE = """
import dataclasses, os, signal, sys, types, trio, memhost
from tests.builders import observation

async def die(*_):
    await acknowledged.wait()
    os.kill(os.getpid(), signal.SIGKILL)

async def main():
    stage = types.SimpleNamespace(extract=die, consolidate=die)
    engines = dataclasses.replace(memhost.RULE_ENGINES, **{sys.argv[1]: stage})
    config = {"pipeline": {"max_age_seconds": 0}}
    async with memhost.open_host(engines=engines, config=config, clock=lambda: 0) as host:
        for n in range(20):
            await host.client("acme").push(observation(f"We decided to use lib{n} for task{n}."))
        acknowledged.set()
        await trio.sleep_forever()

acknowledged = trio.Event()
trio.run(main)
"""

WRITES_AND_CONSOLIDATES = """
import sys, memhost
from tests.builders import observation

with memhost.connect("acme") as memory:
    for n in range(15):
        memory.push(observation("We decided to run CI on Python 3.12", worker_id=sys.argv[1]))
        memory.run_pipeline()
"""


def python(script, argument, pytestconfig):
    command = [sys.executable, "-c", script, argument]
    return subprocess.run(command, cwd=pytestconfig.rootpath, timeout=120, check=False).returncode


@pytest.mark.slow
@pytest.mark.parametrize(
    "stage", [pytest.param("extractor", marks=pytest.mark.slow), "consolidator"]
)
async def test_after_a_kill_the_backlog_drains_unprompted_and_exactly_once(
    data, stage, pytestconfig, autojump_clock
):
    assert python(DIES_MID_PIPELINE, stage, pytestconfig) == -signal.SIGKILL
    async with memhost.open_host(data, clock=autojump_clock.current_time) as host:
        await trio.sleep(20)  # past the dead holder's lease
        assert [record.support for record in await records(host.client("acme"))] == [1] * 20


@pytest.mark.slow
async def test_more_backlogs_than_slots_are_all_taken_up_and_then_forgotten(data, autojump_clock):
    names = [f"w{number}" for number in range(24)]
    async with memhost.open_host(data, config=PAUSED, clock=autojump_clock.current_time) as host:
        for name in names:
            await host.client(name).push(observation("We chose NATS for jobs.", workspace_id=name))
    config = {"host": {"max_open_workspaces": 4}}
    async with memhost.open_host(data, config=config, clock=autojump_clock.current_time) as host:
        await trio.sleep(60)
        assert [len(await records(host.client(name))) for name in names] == [1] * 24
    async with memhost.open_host(data) as host:
        assert host.open_workspaces == 0


@pytest.mark.slow
def test_processes_that_start_together_lose_and_double_nothing(pytestconfig):
    with ThreadPoolExecutor() as threads:
        ends = threads.map(lambda name: python(WRITES_AND_CONSOLIDATES, name, pytestconfig), "abc")
        assert list(ends) == [0, 0, 0]
    with memhost.connect("acme") as memory:
        assert [head.support for head in memory.list(kinds=["decision"]).items] == [45]


@pytest.mark.parametrize("trouble", ["damaged", "newer"])
async def test_an_unreadable_workspace_is_left_untouched_and_the_others_serve(host, data, trouble):
    file = data / "workspaces" / "bad.db"
    file.parent.mkdir(parents=True)
    if trouble == "damaged":
        file.write_bytes(b"not a database " * 500)
    else:
        apsw.Connection(str(file)).pragma("user_version", 999)
    before = file.read_bytes()
    for attempt in (host.client("bad").status(), host.client("bad").write("skill", "a", "text")):
        with fails("store_unreadable", trouble) as failure:
            await attempt
        assert str(data) not in str(failure.value)
    assert (await host.client("good").write("skill", "a", "text")).revision == 1
    assert file.read_bytes() == before


async def test_a_data_folder_that_is_a_file_is_a_failure_and_not_an_empty_memory(client, data):
    data.write_text("oops")
    for attempt in (client.query("a"), client.push(observation("Hello"))):
        with fails("store_unavailable"):
            await attempt
