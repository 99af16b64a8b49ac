"""Damaged and deleted files, beside other processes' connections."""

import random
import threading
from contextlib import closing

import apsw
import pytest
import trio

import memhost
from tests.builders import PAUSED, bytes_in, learn, observation, records
from tests.failures import fails


def spoil(file, how):
    content = file.read_bytes()
    noise = random.Random(1).randbytes
    if how == "foreign":
        file.unlink()
        apsw.Connection(str(file)).execute("CREATE TABLE invoices (total)")
    else:
        spoiled = {
            "overwritten": noise(len(content)),
            "truncated": content[:5000],
            "holed": content[:4096] + noise(len(content) - 4096),
        }
        file.write_bytes(spoiled[how])


@pytest.mark.parametrize("how", ["overwritten", "truncated", "holed", "foreign"])
async def test_a_damaged_file_stays_as_it_is_until_a_restore_is_told_to_replace_it(
    data, tmp_path, how
):
    async with memhost.open_host(data, config=PAUSED) as host:
        await learn(host.client("acme"), "We chose NATS.")
        await host.backups.save("acme", backup := tmp_path / "acme.gz")
        await host.client("acme").push(observation("Leaves a backlog"))
    spoil(file := data / "workspaces" / "acme.db", how)
    before = file.read_bytes()
    async with memhost.open_host(data) as host:
        client = host.client("acme")
        for attempt in (client.push(observation("Hello")), client.query("nats")):
            with fails("store_unreadable", "left as it is"):
                await attempt
        with fails("workspace_exists", "cannot be read"):
            await host.backups.restore(backup)
        await learn(host.client("other"), "We chose Kafka.")
        assert len(await records(host.client("other"))) == 1
    assert file.read_bytes() == before

    async with memhost.open_host(data) as host:
        await host.backups.restore(backup, replace=True)
        assert len(await records(host.client("acme"))) == 1
        assert (await host.client("acme").check()).findings == []


async def test_a_deleted_workspace_leaves_no_file_and_no_mark(host, client, data):
    await client.push(observation("Hello"))
    await client.status()
    await client.delete_workspace()
    assert list((data / "workspaces").iterdir()) == []
    assert host.directory.resources.store.marked_workspaces() == []


async def test_a_host_that_had_a_deleted_workspace_open_loses_no_later_write(client, data):
    await client.push(observation("Before"))
    await client.status()
    async with memhost.open_host(data, config=PAUSED) as deleter:
        await deleter.client("acme").delete_workspace()
    assert b"Before" not in bytes_in(data)
    await client.push(observation("After"))
    async with memhost.open_host(data, config=PAUSED) as reader:
        stored = (await reader.client("acme").observations()).items
    assert [o.excerpts[0].text for o in stored] == ["After"]


async def test_a_locked_control_file_holds_up_no_token_and_lets_nothing_be_deleted(data):
    async with memhost.open_host(data, config=PAUSED | {"store": {"lock_seconds": 0.05}}) as host:
        secret, _ = await host.tokens.create("ci", ["acme"])
        await (client := host.client("acme")).write("skill", "a", "Kept.")
        with closing(apsw.Connection(str(data / "control.db"))) as other:
            other.execute("BEGIN IMMEDIATE")
            with fails("store_unavailable"):
                await client.delete_workspace(idempotency_key="once")
        assert len(await records(client)) == 1
        with host.directory.resources.store.control(write=True), trio.fail_after(5):
            await host.tokens.authenticate(secret)
        await client.delete_workspace(idempotency_key="once")
        assert await host.workspaces() == []


async def test_a_deletion_that_waits_for_a_writer_lets_it_mark_its_backlog(host, client):
    await client.write("skill", "a", "Doomed.")
    store = host.directory.resources.store
    async with trio.open_nursery() as tasks:
        with closing(store.writer("acme")) as writer, writer.writing():
            begun = threading.Event()
            tasks.start_soon(trio.to_thread.run_sync, store.delete, "acme", lambda _: begun.set())
            await trio.to_thread.run_sync(begun.wait, 5)
            writer.mark_backlog()
    assert (store.workspaces(), store.marked_workspaces()) == ([], [])


async def test_a_newer_control_file_stops_the_writes_of_a_running_host(client, data):
    await client.push(observation("Before"))
    with closing(apsw.Connection(str(data / "control.db"))) as newer:
        newer.pragma("user_version", 99)
    with fails("store_unreadable", r"control\.db was written by a newer memhost"):
        await client.write("skill", "a", "Refused.")
