import os
import signal
import subprocess
import sys
import time

import pytest
import trio

from memhost.bench.contention import Lock, jain
from memhost.bench.harness import on_a_schedule
from memhost.service.staging import leases
from memhost.store.sqlite.transaction import SqliteTransaction
from tests.cli.commands import as_json, memhost
from tests.gateways import gateway_in_a_thread
from tests.stores import POSTGRES_IS_SLOW

# A run waits for its first grants for ten times as long, which must outlast any stall.
SMALL = ["bench", "contention", "--seconds", "0.3", "--contenders", "4"]


@pytest.mark.parametrize("place", POSTGRES_IS_SLOW, indirect=True)
def test_it_measures_each_combination_and_removes_its_workspaces(place, tmp_path):
    options = [
        "--workspaces",
        "1",
        "--workspaces",
        "skewed",
        "--ingest-share",
        "0.5",
        "--via",
        "embedded",
    ]
    rows = as_json(*SMALL, *options, "--plot", str(tmp_path / "plot.svg"), *place.flags)["items"]
    assert [(row["workspaces"], row["overlaps"]) for row in rows] == [(1, 0), ("skewed", 0)]
    assert all(row["grants_per_second"] > 0 < row["ack_p50_ms"] for row in rows)
    assert "Grants a second" in (tmp_path / "plot.svg").read_text()
    assert place.workspaces() == []


def test_it_can_be_aimed_at_a_gateway_and_says_what_the_token_lacks(data):
    narrow = memhost("token", "create", "--runtime", "ci", "-w", "bench-*").stdout.strip()
    with gateway_in_a_thread(data_dir=data) as (url, token):
        assert (
            "maintain and admin"
            in memhost(*SMALL, "--url", url, "--token", narrow, status=1).stderr
        )
        printed = memhost(*SMALL, "--url", url, "--token", token).stdout
    assert "gateway  4" in printed
    assert "Agents that only report and recall never wait for it" in printed
    assert as_json("workspaces")["items"] == []


def test_an_overlap_and_an_uneven_share_show():
    lock = Lock(client=None)
    lock.record_grant(1)
    lock.record_grant(2)
    lock.holders = 0
    lock.record_grant(2)
    assert (lock.overlaps, jain([3, 3, 3]), jain([4, 0])) == (2, 1, 0.5)


async def test_a_stall_counts_for_every_call_that_it_held_up(autojump_clock):
    waits = await on_a_schedule(lambda: trio.sleep_until(1), 4, lambda: trio.current_time() > 1)
    assert sorted(waits) == pytest.approx([0, 0.25, 0.5, 0.75, 1])


async def test_a_stall_of_the_loop_that_outlasts_the_run_counts_too(autojump_clock):
    async def stall_once():
        if not trio.current_time():
            autojump_clock.jump(1)

    waits = await on_a_schedule(stall_once, 4, lambda: trio.current_time() > 0.5)
    assert sorted(waits) == pytest.approx([0.25, 0.5, 0.75, 1])


@pytest.mark.slow
def test_a_lease_that_admits_two_fails_the_run(monkeypatch):
    acquire = SqliteTransaction.acquire_lease

    def acquire_whoever_holds_it(tx, message):
        leases.end(tx)
        return acquire(tx, message)

    monkeypatch.setattr(SqliteTransaction, "acquire_lease", acquire_whoever_holds_it)
    monkeypatch.setattr(SqliteTransaction, "release_lease", lambda tx, message: True)
    failed = memhost(*SMALL, "--via", "embedded", "--hold-ms", "300", status=1)
    assert "two held the lease at once" in failed.stderr


@pytest.mark.parametrize(
    "flags",
    [
        "--seconds nan",
        "--plot plot.xyz",
        "--plot absent/plot.png",
        "--token unused",
        "--via embedded --url http://127.0.0.1:0",
    ],
)
def test_wrong_flags_are_refused_before_measuring(flags):
    memhost(*SMALL, *flags.split(), status=2)


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing_behind(data, ending):
    memhost("call", "memory.write", '{"kind": "knowledge", "slug": "a", "content": "Mine."}')
    flags = ["--via", "gateway", "--seconds", "60", "--contenders", "4", "--data", str(data)]
    with subprocess.Popen(
        [sys.executable, "-m", "memhost", "bench", "contention", *flags],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and len(as_json("workspaces")["items"]) < 2:
            time.sleep(0.1)
        os.killpg(process.pid, ending)  # as a terminal does
    assert (process.returncode, len(as_json("workspaces")["items"])) == (130, 1)
    assert "revoked" in memhost("token", "list").stdout
