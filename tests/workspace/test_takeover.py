"""Real processes on one store: what a dead one held or left is taken over, with no cleaning up."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest
import trio

import memhost
from tests.builders import PAUSED, observation, records
from tests.chaos.board import Moment, Phase, Trap
from tests.chaos.clients import statement
from tests.chaos.processes import Gateway, RiggedProcess, start_together
from tests.chaos.waiting import until
from tests.failures import fails
from tests.stores import POSTGRES_IS_SLOW

SWEEP_SECONDS = 0.2


class Site:
    """Its `memory` runs no pipeline, so that only the processes can do the work."""

    def __init__(self, memory, token, folder, flags, stack):
        self.memory, self._token = memory, token
        self._folder, self._stack = folder, stack
        config = folder / "memhost.toml"
        config.write_text("[pipeline]\nlease_seconds = 2\nmax_age_seconds = 0\n")
        self._flags = [*flags, "--config", config]

    def process(self, kind, name, *, hanging_in=None):
        process = self._stack.enter_context(kind(self._folder, name, self._flags, SWEEP_SECONDS))
        if hanging_in is not None:
            process.board.set_trap(Trap.HANG, hanging_in, Moment.IN_ENGINE)
        return process

    def runtime_of(self, gateway):
        return memhost.open_host(url=gateway.url, token=self._token)

    async def run_pipeline_command(self, **request):
        command = [sys.executable, "-m", "memhost", "call", "pipeline.run", json.dumps(request)]
        ended = await trio.run_process(
            [*command, "-w", "acme", "--json", *self._flags],
            capture_stdout=True,
            stderr=subprocess.DEVNULL,
            check=False,
        )
        return ended.returncode, json.loads(ended.stdout)

    async def drained(self):
        status = await self.memory.status()
        return not status.pending and not status.staged

    async def assert_each_took_effect_once(self, count):
        assert [record.support for record in await records(self.memory)] == [1] * count
        entries = (await self.memory.audit(limit=1000)).items
        for stage in ("staged", "consumed"):  # a second source would be dropped in silence
            assert sum(entry.counts.get(stage, 0) for entry in entries) == count


@pytest.fixture(params=POSTGRES_IS_SLOW)
def location(request, data):
    if request.param == "sqlite":
        return "data_dir", "--data", data
    return "database_url", "--database-url", request.getfixturevalue("database_url")


@pytest.fixture
async def site(location, tmp_path):
    argument, flag, place = location
    async with memhost.open_host(**{argument: place}, config=PAUSED) as host:
        token, _ = await host.tokens.create("local", ["acme"], memhost.Permission)
        with ExitStack() as stack:
            yield Site(host.client("acme"), token, tmp_path, [flag, place], stack)


def decisions(count):
    return [observation(statement(topic)) for topic in range(count)]


@pytest.mark.slow
async def test_a_command_meets_a_conflict_and_takes_over_once_the_gateway_is_killed(site):
    await site.memory.push_batch(decisions(3))
    gateway = site.process(Gateway, "gateway", hanging_in=Phase.CONSOLIDATION)
    await gateway.start()
    await until("the gateway consolidates", gateway.board.sprung)

    status, reply = await site.run_pipeline_command(wait_seconds=0)
    assert (status, reply["code"]) == (1, "consolidation_lock_conflict")
    assert await records(site.memory) == []

    assert gateway.kill() == [Phase.CONSOLIDATION]
    status, _ = await site.run_pipeline_command(wait_seconds=60)
    assert status == 0
    await site.assert_each_took_effect_once(3)


@pytest.mark.slow
async def test_a_gateway_meets_a_conflict_and_takes_over_once_the_command_is_killed(site):
    await site.memory.push_batch(decisions(3))
    command = site.process(RiggedProcess, "command", hanging_in=Phase.CONSOLIDATION)
    command.launch("call", "pipeline.run", "-w", "acme")
    await until("the command consolidates", command.board.sprung)
    gateway = site.process(Gateway, "gateway")
    await gateway.start()
    async with site.runtime_of(gateway) as runtime:
        with fails("consolidation_lock_conflict"):
            await runtime.client("acme").run_pipeline(wait_seconds=0)

    assert command.kill() == [Phase.CONSOLIDATION]
    await until("the gateway takes over", site.drained)
    await site.assert_each_took_effect_once(3)


async def acknowledge_twenty_and_die_in_extraction(site, gateway):
    async with site.runtime_of(gateway) as runtime:
        receipts = (await runtime.client("acme").push_batch(decisions(20))).items
    assert [receipt.status for receipt in receipts] == ["queued"] * 20
    await until("the gateway extracts", gateway.board.sprung)
    assert gateway.kill() == [Phase.EXTRACTION]
    assert (await site.memory.status()).pending == 20


async def test_a_gateway_killed_in_extraction_drains_the_backlog_when_it_is_back(site):
    gateway = site.process(Gateway, "gateway", hanging_in=Phase.EXTRACTION)
    await gateway.start()
    await acknowledge_twenty_and_die_in_extraction(site, gateway)
    await gateway.start()
    await until("the backlog has drained", site.drained)
    await site.assert_each_took_effect_once(20)


@pytest.mark.slow
async def test_a_host_that_never_gets_a_request_drains_what_a_killed_one_left(site):
    doomed = site.process(Gateway, "doomed", hanging_in=Phase.EXTRACTION)
    survivor = site.process(Gateway, "survivor")
    await start_together([doomed, survivor])
    survivor.pause()  # or it might win the work before the other has begun
    await acknowledge_twenty_and_die_in_extraction(site, doomed)
    survivor.resume()
    await until("the backlog has drained", site.drained)
    await site.assert_each_took_effect_once(20)
