"""One run: load, faults, a last backlog that nobody asks about, and the check."""

import logging
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from random import Random

import trio

import memhost
from memhost.workspace.registry import SWEEP_SECONDS
from tests.builders import PAUSED
from tests.chaos import faults
from tests.chaos.balancer import Balancer
from tests.chaos.board import MESSAGES, Moment, Phase, Trap
from tests.chaos.checker import check
from tests.chaos.clients import Client
from tests.chaos.ledger import Ledger
from tests.chaos.messengers import exchanging_messages
from tests.chaos.report import Report
from tests.chaos.scene import open_scene
from tests.chaos.waiting import PATIENCE_SECONDS, HarnessError, until

logger = logging.getLogger(__name__)

_PUSHES_A_SECOND = 100
_LEAST_REST_SECONDS = 0.2
_WRITERS_AN_EDITOR = 40
_OUTCOMES = ("written", "committed", "overstayed", "reflected", "erased", "received")


@dataclass(frozen=True)
class Plan:
    store: str
    writers: int
    kills: int
    seed: int
    full_disk: str | None = None
    lease_seconds: float = 2
    """Also the lock and idle-transaction timeouts."""
    sweep_seconds: float = SWEEP_SECONDS


def _leaves(error):
    if isinstance(error, ExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in _leaves(inner)]
    return [error]


async def run(plan):
    ledger, started = Ledger(), trio.current_time()
    report = Report(plan, ledger)
    async with open_scene(plan, ledger, report) as scene:
        try:
            await _inflict_under_load(scene, plan)
            await _drain_unprompted(scene)
        except* HarnessError as group:
            report.violations += [("harness", str(error)) for error in _leaves(group)]
        for gateway in scene.everyone:
            gateway.kill()
        # After a run that broke off, requests are unanswered and the store may be down.
        if not report.violations:
            async with memhost.open_host(**scene.site.location, config=PAUSED) as host:
                report.violations, report.stored = await check(host, ledger)
    report.seconds = trio.current_time() - started
    return report


async def _inflict_under_load(scene, plan):
    stopping, ledger = trio.Event(), scene.ledger
    between_pushes = max(_LEAST_REST_SECONDS, plan.writers / _PUSHES_A_SECOND)
    habits = [(Client.push, between_pushes)] * plan.writers
    habits += [(Client.change_page, 2 * _LEAST_REST_SECONDS)] * max(
        4, plan.writers // _WRITERS_AN_EDITOR
    )
    between_leases = 2 * plan.lease_seconds  # so that the gateways' own pipelines get their turn
    habits += [(Client.consolidate, between_leases), (Client.overstay, between_leases)] * 2
    habits += [(Client.hand_off, between_leases)] * 2
    habits += [(Client.reflect, plan.lease_seconds)] * 2 + [(Client.erase, 2 * between_leases)]
    with trio.CancelScope() as winding_up:
        async with exchanging_messages(scene, stopping), trio.open_nursery() as nursery:
            for number, (habit, rest_seconds) in enumerate(habits):
                random = Random(f"{plan.seed}/{number}")
                nursery.start_soon(_work, scene, number, habit, rest_seconds, random, stopping)
            await until("the first push is acknowledged", lambda: ledger.pushed)
            schedule = faults.schedule(plan.store, plan.kills, scene.random)
            for number, (name, fault) in enumerate(schedule, start=1):
                logger.info("%d of %d: %s", number, len(schedule), name)
                await _inflict(scene, name, fault)
            await until(
                "every kind of client has had its turn",
                lambda: all(getattr(ledger, kind) for kind in _OUTCOMES),
            )
            if plan.store == "postgres":
                await until("every kind of message is pipelined", partial(_all_pipelined, scene))
            for gateway in scene.everyone:
                gateway.board.set_trap(Trap.HANG, Phase.EXTRACTION, Moment.IN_ENGINE)
            await until("extraction hangs", lambda: any(g.board.sprung() for g in scene.everyone))
            stopping.set()
            winding_up.relative_deadline = PATIENCE_SECONDS
    if winding_up.cancelled_caught:
        raise HarnessError("some clients never had their last request answered")


def _all_pipelined(scene):
    return all(any(kind in g.board.pipelined() for g in scene.everyone) for kind in MESSAGES)


async def _work(scene, number, habit, rest_seconds, random, stopping):
    """A request that was begun is seen through, so in the end none has an unknown outcome."""
    async with aclosing(Balancer(scene.everyone, scene.token, scene.ledger, random)) as line:
        client = Client(number, line, scene.ledger, random)
        while True:
            with trio.move_on_after(random.uniform(0, 2 * rest_seconds)):
                await stopping.wait()
            if stopping.is_set():
                return
            started = trio.current_time()
            await habit(client)
            if habit is Client.erase:  # it holds the lease, and takes longer as the store grows
                rest_seconds = max(rest_seconds, 8 * (trio.current_time() - started))


async def _inflict(scene, name, fault):
    await fault(scene, *scene.random.sample(scene.gateways, 2))
    scene.report.faults[name] += 1
    for gateway in scene.everyone:
        await until(f"{gateway.name} writes again after: {name}", partial(scene.writes, gateway))


async def _drain_unprompted(scene):
    """All gateways die over a backlog. One comes back, and is asked for nothing but its status."""

    async def backlog():
        status = await scene.status(survivor)
        return status["pending"], status["staged"]

    async def differs_from(earlier):
        return await backlog() != earlier

    survivor = scene.random.choice(scene.gateways)
    scene.report.last_backlog = sum(await backlog())
    if not scene.report.last_backlog:
        raise HarnessError("no backlog was left to drain")
    for gateway in scene.everyone:
        gateway.kill()
    died = trio.current_time()
    await survivor.start()
    # A long backlog may take any time, as long as it moves. One that moves in circles is caught
    # by the number of steps, since each observation has two to take.
    for _ in range(2 * scene.report.last_backlog + 1):
        if not any(left := await backlog()):
            scene.report.drain_seconds = trio.current_time() - died
            return
        await until("the backlog moves", partial(differs_from, left), every=0.1)
    raise HarnessError("the backlog keeps changing, and does not drain")
