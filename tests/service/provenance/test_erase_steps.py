"""An erase works in steps: writes get in between them, and it resumes after any of them."""

import shutil
from collections import Counter
from itertools import count

import anyio
import pytest

import memhost
from memhost.service.provenance.erasure import progress
from memhost.store.sqlite.transaction import SqliteTransaction
from memhost.workspace import erase_steps, reindexing
from memhost.workspace.erase_steps import EraseSteps
from tests.builders import PAUSED, column, learn, observation, until
from tests.failures import fails
from tests.service.provenance.stories import (
    MAIN,
    NATS,
    NEW_PORT,
    OLD_PORT,
    histories,
    said,
    slow_on_postgres,
    state,
)
from tests.stores import Place

TARGETS = pytest.mark.parametrize("target", [{"text": "marlow"}, {"worker_id": "marlow"}])


@pytest.fixture
def after_step(monkeypatch):
    """Make each task a step, and return a list of coroutine functions to call after each step."""
    monkeypatch.setattr(erase_steps, "STEP_SECONDS", 0)
    monkeypatch.setattr(reindexing, "PAUSE_SECONDS", 0)
    write, hooks = EraseSteps.write, []

    async def write_and_call(self, function):
        result = await write(self, function)
        for hook in hooks if function is not progress.renew else ():
            await hook()
        return result

    monkeypatch.setattr(EraseSteps, "write", write_and_call)
    return hooks


async def tell_story(host):
    client, marlow = host.client("acme"), host.client("acme", worker_id="marlow")
    await learn(client, said("ann", OLD_PORT), said("ann", MAIN))
    await learn(client, said("marlow", NEW_PORT, 2), said("marlow", "We chose Marlow for logs.", 2))
    await marlow.write("skill", "call-marlow", "Call Marlow.", idempotency_key="once")
    await client.write("skill", "old", "---\nstatus: replaced\nreplaced_by: call-marlow\n---\nOld.")
    await client.push(said("marlow", "Marlow is still waiting", 3))
    return client


def has_marlow(place):
    return b"marlow" in place.everything().lower()


@pytest.mark.slow
@TARGETS
async def test_a_crash_after_any_step_ends_as_an_unbroken_erase(host, tmp_path, after_step, target):
    client, crashes = await tell_story(host), []

    async def keep_what_is_committed():
        crashes.append(tmp_path / f"crash-{len(crashes)}.gz")
        await host.backups.save("acme", crashes[-1])

    after_step.append(keep_what_is_committed)
    assert (await client.erase(**target)).verified
    after_step.clear()
    expected = (await state(client), set(await histories(client)))
    assert len(crashes) > 15
    for crash in crashes[1:]:  # the first has changed nothing, and has not stored the request
        again = Place.in_folder(tmp_path / "again")
        again.clock.advance(progress.TTL_SECONDS)
        async with memhost.open_host(**again.options, config=PAUSED, clock=again.clock) as other:
            await other.backups.restore(crash)
            resumed = other.client("acme")
            assert (await resumed.erase(text="something else")).verified
            assert (await state(resumed), set(await histories(resumed))) == expected
            assert ((await resumed.check()).findings, has_marlow(again)) == ([], False)
            assert len((await resumed.audit(actions=["erase"])).items) == 2
        shutil.rmtree(tmp_path / "again")


@slow_on_postgres
@TARGETS
async def test_a_running_host_finishes_an_interrupted_erase(place, after_step, target):
    steps = count()

    async def stop_at_the_third():
        if next(steps) == 3:
            scope.cancel()

    async with memhost.open_host(**place.options, config=PAUSED, clock=place.clock) as host:
        client = await tell_story(host)
        after_step.append(stop_at_the_third)
        with anyio.CancelScope() as scope:
            await client.erase(**target)
        assert has_marlow(place)
        [finding] = (await client.check()).findings
        assert "erase was interrupted" in finding.message
    async with memhost.open_host(**place.options, clock=place.clock) as host:

        async def is_finished():
            return not await column(host, "SELECT erase_id FROM erasing")

        await until(is_finished)
        assert len((await host.client("acme").audit(actions=["erase"])).items) == 1
    assert not has_marlow(place)


@slow_on_postgres
@TARGETS
async def test_pushes_go_on_between_steps_and_the_pipeline_waits(host, place, after_step, target):
    client, receipts = await tell_story(host), []
    async with memhost.open_host(**place.options, config=PAUSED, clock=place.clock) as other:

        async def push():
            for one in (host, other):
                receipts.append(await one.client("acme").push(observation(NATS)))
            if len(receipts) == 4:  # after the plan was made
                await other.client("acme", worker_id="marlow").write("skill", "late", "Marlow!")
                with fails("consolidation_lock_conflict"):
                    await other.client("acme").run_pipeline(wait_seconds=0)
                with fails("store_unavailable", "an erase has begun"):
                    await other.client("team").promote("skill", "late", from_workspace="acme")

        after_step.append(push)
        assert (await client.erase(**target)).verified
    assert len(receipts) > 30
    assert {receipt.status for receipt in receipts} == {"queued"}
    await client.run_pipeline()
    assert (await state(client))[NATS] == ("open", len(receipts))
    assert ((await client.check()).findings, has_marlow(place)) == ([], False)


async def test_an_erase_stops_when_its_workspace_is_made_anew(host, after_step):
    client, steps = await tell_story(host), count()

    async def start_again():
        if next(steps) == 1:
            await client.delete_workspace()
            await client.push_batch([observation(NATS) for _ in range(5)])

    after_step.append(start_again)
    with fails("store_unavailable", "deleted or restored"):
        await client.erase(worker_id="marlow")
    assert (await client.status()).observations == 5


@slow_on_postgres
async def test_a_dry_run_needs_no_lock(host, place):
    client = await tell_story(host)
    with place.tampering():
        assert (await client.erase(worker_id="marlow", dry_run=True)).counts["observations"] == 3


async def test_two_erases_at_once_take_turns(host, place):
    client, reports = await tell_story(host), []

    async def erase(target):
        reports.append(await client.erase(**target))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(erase, {"text": "marlow"})
        tasks.start_soon(erase, {"worker_id": "ann"})
    assert ([report.verified for report in reports], has_marlow(place)) == ([True, True], False)


@pytest.mark.slow
@TARGETS
async def test_the_work_for_each_record_does_not_grow(host, monkeypatch, target):
    """SQLite's own count of instructions shows a scan for each record, as statements would not."""
    work, init = Counter(), SqliteTransaction.__init__

    def counting(self, connection, *arguments):
        connection.set_progress_handler(lambda: bool(work.update([size])), 100)
        init(self, connection, *arguments)

    for size in (25, 250):
        client = host.client(f"of-{size}")
        texts = [f"Remember: Marlow's locker{n} code is x{n}." for n in range(size)]
        names = {"workspace_id": client.workspace_id}
        await client.push_batch([said("marlow", text, **names) for text in texts])
        await client.run_pipeline()
        with monkeypatch.context() as patch:
            patch.setattr(SqliteTransaction, "__init__", counting)
            assert (await client.erase(**target)).counts["records_removed"] == size
    assert work[250] < 15 * work[25]
