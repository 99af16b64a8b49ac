"""The faults. Each returns only once it has seen its effect, and so cannot pass without firing."""

import os
import signal
from functools import partial
from itertools import count

import httpx
import trio

from memhost import MemhostError
from tests.chaos.balancer import CONNECTION_LOST
from tests.chaos.board import Moment, Phase, Trap
from tests.chaos.waiting import HarnessError, until

KILL = "SIGKILL"
UNAVAILABLE = "store_unavailable"
_IN_STORE = [Moment.BEFORE_COMMIT, Moment.AFTER_COMMIT]
_KILLS_A_ROUND = 16
_TRAP_SECONDS = 1
_MOST_MISSES = 12
_POOL_RESTARTS = 3


def schedule(store, kills, random):
    """Names and functions. Every kind comes at least once, and half of the kills are aimed."""
    aimed = max(len(Phase), kills // 2)
    faults = [(KILL, partial(kill_in, Phase(number % len(Phase)))) for number in range(aimed)]
    in_the_pool = max(1, kills // 8)
    faults += [("SIGKILL of a serving process", kill_in_the_pool)] * in_the_pool
    faults += [(KILL, kill_at_any_time)] * (kills - aimed - in_the_pool)
    others = _ON_BOTH | (_ON_POSTGRES if store == "postgres" else _ON_SQLITE)
    faults += list(others.items()) * max(1, kills // _KILLS_A_ROUND)
    random.shuffle(faults)
    return faults


async def kill_at_any_time(scene, victim, other):
    await trio.sleep(scene.random.uniform(0, 0.5))
    await _bury_and_restart(scene, victim)


async def kill_in_the_pool(scene, *_):
    """Kill one process, or all of them before the parent would give one up."""
    pool = scene.pool
    await trio.sleep(scene.random.uniform(0, 0.5))
    if pool.restarts == _POOL_RESTARTS:
        await _restart_pool(scene)
        return
    before = pool.children()
    os.kill(scene.random.choice(sorted(before)), signal.SIGKILL)
    pool.restarts += 1
    await until("the parent starts another process", lambda: pool.children() - before)


async def _restart_pool(scene):
    scene.pool.kill()
    await scene.pool.start()


async def _spring(scene, trap, phase, moment, victim, other):
    """Returns the gateway that it caught, and the other.

    One host may keep the claim or the lease to itself, so the trap moves to and fro. The pool
    has no traps, so it is restarted if it seems to be that host.
    """
    pair, misses = [victim, other], count(1)

    async def caught():
        board = pair[0].board
        board.set_trap(trap, phase, moment)
        with trio.move_on_after(_TRAP_SECONDS):
            await until("it springs", board.sprung)
        board.withdraw_trap()
        if not board.sprung():
            pair.reverse()
            if next(misses) % _MOST_MISSES == 0:
                await _restart_pool(scene)
            return None
        return pair

    return await until(f"a gateway reaches {phase.name}, {moment.name}", caught)


async def kill_in(phase, scene, *gateways):
    moment = scene.random.choice(_IN_STORE if phase is Phase.INGEST else list(Moment))
    victim, _ = await _spring(scene, Trap.KILL, phase, moment, *gateways)
    await until(f"{victim.name} dies", victim.has_ended)
    await _bury_and_restart(scene, victim)


async def _bury_and_restart(scene, victim):
    scene.report.count_kill(victim.kill())
    await victim.start()


async def _pause(scene, phase, moment, gateways):
    victim, other = await _spring(scene, Trap.PAUSE, phase, moment, *gateways)
    await until(f"{victim.name} pauses", victim.is_paused)
    return victim, other


async def pause_past_expiry(phase, scene, *gateways):
    """It wakes with a finished plan in hand, after another has done the same work."""

    async def through_the_phase():
        status = await scene.status(other)
        staged = status["staged"] if phase is Phase.CONSOLIDATION else 0
        return status["observations"] - status["pending"] - staged

    async def taken_over():
        return await through_the_phase() > before

    victim, other = await _pause(scene, phase, Moment.IN_ENGINE, gateways)
    before = await through_the_phase()
    await until(f"another takes over {phase.name.lower()}", taken_over, every=0.1)
    victim.resume()


async def pause_in_postgres_transaction(scene, *gateways):
    phase = scene.random.choice(list(Phase))
    victim, other = await _pause(scene, phase, Moment.BEFORE_COMMIT, gateways)
    await until(f"{other.name} writes while {victim.name} is paused", lambda: scene.writes(other))
    victim.resume()


async def pause_in_sqlite_transaction(scene, *gateways):
    async def refused():
        try:
            await scene.probe(other)
        except httpx.TransportError:
            return False
        except MemhostError as error:
            return error.code == UNAVAILABLE and error.retryable
        raise HarnessError(f"{other.name} wrote while {victim.name} held the write lock")

    phase = scene.random.choice(list(Phase))
    victim, other = await _pause(scene, phase, Moment.BEFORE_COMMIT, gateways)
    await until(f"{other.name} gives a retryable error", refused)
    victim.resume()


async def _repeat_until_felt(gateway, failure, blow):
    """A blow may fall when no client is there to feel it."""
    before = gateway.failures[failure]

    async def felt():
        await blow()
        with trio.move_on_after(0.5):
            await until("it is felt", lambda: gateway.failures[failure] > before)
        return gateway.failures[failure] > before

    await until(f"a client of {gateway.name} meets {failure}", felt)


async def crash_actor(scene, victim, other):
    moment = scene.random.choice(_IN_STORE)

    async def crash():
        victim.board.set_trap(Trap.CRASH, Phase.INGEST, moment)
        await until(f"the actor of {victim.name} crashes", victim.board.sprung)

    await _repeat_until_felt(victim, "actor_crashed", crash)


async def _cut(relay):
    relay.stall()  # so that some of what is lost is the reply to a commit
    await trio.sleep(0.1)
    relay.cut()
    relay.resume()


async def cut_clients(scene, victim, other):
    await _repeat_until_felt(victim, CONNECTION_LOST, partial(_cut, victim.relay))


async def cut_database(scene, victim, other):
    await _repeat_until_felt(victim, UNAVAILABLE, partial(_cut, scene.site.relays[victim.name]))


async def fill_disk(scene, victim, other):
    retries = scene.ledger.retries
    with scene.site.disk_full(scene.gateways):
        before = retries[UNAVAILABLE]
        await until("a write fails on the full disk", lambda: retries[UNAVAILABLE] > before)
        await trio.sleep(scene.random.uniform(0.1, 0.5))


async def restart_postgres(mode, scene, victim, other):
    before = scene.ledger.retries[UNAVAILABLE]
    await trio.to_thread.run_sync(scene.site.cluster.stop, mode)
    await until("a client misses the server", lambda: scene.ledger.retries[UNAVAILABLE] > before)
    await trio.to_thread.run_sync(scene.site.cluster.start)


_ON_BOTH = {
    "paused past the staging lease": partial(pause_past_expiry, Phase.CONSOLIDATION),
    "paused past the extraction claim": partial(pause_past_expiry, Phase.EXTRACTION),
    "actor crashed": crash_actor,
    "disk full": fill_disk,
    "client connections cut": cut_clients,
}
_ON_SQLITE = {"paused in a transaction": pause_in_sqlite_transaction}
_ON_POSTGRES = {
    "paused in a transaction": pause_in_postgres_transaction,
    "database connections cut": cut_database,
    "PostgreSQL restarted, immediate": partial(restart_postgres, "immediate"),
    "PostgreSQL restarted, fast": partial(restart_postgres, "fast"),
}
