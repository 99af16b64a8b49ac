"""The audit log tells every outcome apart, and people are shown only what matters."""

import json

import pytest
import trio

import memhost
from tests.builders import PAUSED, STAGE_ONLY, learn, observation, until
from tests.cli.commands import as_json
from tests.cli.commands import memhost as command
from tests.failures import fails
from tests.stores import Place

DECIDED = "We decided to keep sessions in Redis."
OLD_SHAPES = ['{"decisions": []}', "not JSON"]


async def outcomes(client):
    log = (await client.audit(actions=["consolidation"])).items
    return [(entry.reason or entry.status, entry.invalid) for entry in log]


async def shown(client):
    return [(event.action, event.status) for event in (await client.poll_events(0)).items]


def stage_old_shapes(place, workspace_id="acme"):
    with place.tampering(workspace_id) as tx:
        rows = [(n, 0, 1, text) for n, text in enumerate(OLD_SHAPES, 1000)]
        tx.insert("staging (id, staged_at, size, entry)", rows)


async def test_empty_checks_after_a_run_are_logged_once_and_never_hide_it(client):
    await learn(client, DECIDED)
    for _ in range(5):
        await client.run_pipeline()
    assert await outcomes(client) == [("started", 0), ("completed", 0), ("no_staging_entries", 0)]
    assert await shown(client) == [("consolidation", "started"), ("consolidation", "completed")]
    run = (await client.status()).last_run
    assert (run.status, run.counts["created"]) == ("completed", 1)


async def test_waiting_for_the_threshold_or_the_lease_is_logged_and_not_shown(data):
    async with memhost.open_host(data, config=STAGE_ONLY) as host:
        client = host.client("acme")
        await client.push(observation(DECIDED))

        async def is_waiting():
            return ("threshold_not_reached", 0) in await outcomes(client)

        await until(is_waiting)
    # Paused, or the background run could log the threshold again after the conflict.
    async with memhost.open_host(data, config=PAUSED) as host:
        client = host.client("acme")
        await client.acquire(60)
        with fails("consolidation_lock_conflict"):
            await client.run_pipeline(wait_seconds=0)
        assert (await outcomes(client))[-1] == ("consolidation_lock_conflict", 0)
        assert await shown(client) == []


async def test_an_idle_workspaces_log_does_not_grow(data, autojump_clock):
    clock = trio.lowlevel.current_clock().current_time
    async with memhost.open_host(data, clock=clock) as host:
        client = host.client("acme")
        await learn(client, DECIDED)
        await trio.sleep(30)
        before = (await client.audit()).items
        await trio.sleep(600)
        assert (await client.audit()).items == before


async def test_invalid_entries_are_reported_once_block_nothing_and_stay(place):
    async with memhost.open_host(**place.options, config=PAUSED, clock=place.clock) as host:
        client = host.client("acme")
        await client.push(observation(DECIDED))
        stage_old_shapes(place)
        assert (await client.run_pipeline()).created == 1
        place.clock.advance(400 * 86_400)
        for _ in range(3):
            await client.run_pipeline()
        assert (await outcomes(client))[-1] == ("no_valid_staging_entries", 2)
        assert [entry.unparsed for entry in (await client.staging()).items] == OLD_SHAPES


async def test_invalid_entries_need_attention_once(client, data):
    await client.push(observation("Hello"))
    stage_old_shapes(Place.in_folder(data))
    for _ in range(3):
        await client.run_pipeline()
    assert await shown(client) == [("staging", "invalid")]
    assert await outcomes(client) == [("no_valid_staging_entries", 2)]


@pytest.mark.parametrize("place", ["sqlite"], indirect=True)
def test_invalid_entries_are_listed_and_dropped_by_hand(place):
    command("call", "observation.push", json.dumps(observation("Hi", workspace_id="default")))
    stage_old_shapes(place, "default")
    assert "not JSON" in command("staging", "list").stdout
    assert "--yes" in command("staging", "drop", "--invalid", status=1).stderr
    assert "none was dropped" in command("staging", "drop", "1000", "7", "--yes", status=1).stderr
    assert as_json("staging", "drop", "1000", "--yes") == {"dropped": 1}
    assert as_json("staging", "drop", "--invalid", "--yes") == {"dropped": 1}
    assert "Nothing is staged" in command("staging", "list").stdout
