"""`python -m tests.chaos`."""

import logging
import math
import random
import signal
from itertools import product

import click
import trio

from tests import postgres
from tests.chaos.board import Phase
from tests.chaos.run import Plan, run
from tests.chaos.sites import LIMIT, SITES, TMPFS

# An erase reads the whole workspace. In a large one the next kill always comes first, and the
# pipeline, which waits for the erase, never runs again.
_KILLS_A_STORE = 100


@click.command(context_settings={"show_default": True})
@click.option("--store", type=click.Choice([*SITES, "both"]), default="both")
@click.option("--writers", type=click.IntRange(1, 1000), default=200)
@click.option("--kills", type=click.IntRange(min=len(Phase)), default=50)
@click.option("--seed", type=int, help="Chooses the faults' order and aim. By default, a new one.")
@click.option(
    "--full-disk",
    type=click.Choice([TMPFS, LIMIT]),
    help="By default a limit on SQLite and a tmpfs on PostgreSQL. A limit where mounting fails.",
)
def main(store, kills, seed, **options):
    """Inflict faults on three gateways under load, then check that nothing was lost or doubled."""
    stores = list(SITES) if store == "both" else [store]
    if "postgres" in stores and not postgres.programs():
        raise click.ClickException(f"{postgres.NOT_INSTALLED}; or pass --store sqlite")
    seed = random.randrange(10**6) if seed is None else seed
    click.echo(f"seed {seed}")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("tests.chaos").setLevel(logging.INFO)
    failed = False
    rounds = math.ceil(kills / _KILLS_A_STORE)
    for name, number in product(stores, range(rounds)):
        plan = Plan(name, kills=(kills + number) // rounds, seed=seed + number, **options)
        report = trio.run(_run_unless_ended, plan)
        if report is None:
            raise click.Abort
        click.echo(report)
        failed |= bool(report.violations)
    raise SystemExit(int(failed))


async def _run_unless_ended(plan):
    """A signal becomes a cancellation, so that the run cleans up."""

    async def cancel_on_signal():
        await anext(signals)
        nursery.cancel_scope.cancel()

    report = None
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(cancel_on_signal)
            report = await run(plan)
            nursery.cancel_scope.cancel()
    return report


main()
