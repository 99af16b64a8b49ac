import pytest
import trio

from memhost.bench.contention import Lock, jain
from memhost.bench.timing import on_a_schedule
from tests.cli.commands import as_json, memhost
from tests.gateways import gateway_in_a_thread

SMALL = ["bench", "contention", "--seconds", "0.05", "--contenders", "4"]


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
        assert "gateway  4" in memhost(*SMALL, "--url", url, "--token", token).stdout
    assert as_json("workspaces")["items"] == []


def test_an_overlap_and_an_uneven_share_show():
    lock = Lock(client=None)
    lock.taken(1)
    lock.taken(2)
    lock.holders = 0
    lock.taken(2)
    assert (lock.overlaps, jain([3, 3, 3]), jain([4, 0])) == (2, 1, 0.5)


async def test_a_stall_counts_for_every_call_that_it_held_up(autojump_clock):
    waits = await on_a_schedule(lambda: trio.sleep_until(1), 4, lambda: trio.current_time() > 1)
    assert sorted(waits) == pytest.approx([0, 0.25, 0.5, 0.75, 1])
