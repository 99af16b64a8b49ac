"""`python -m tests.fuzz`."""

import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import click

from tests import postgres
from tests.fuzz.targets import TARGETS

_GATEWAYS = {"gateway-sqlite": "sqlite", "gateway-postgres": "postgres"}
_LIMITS = ["-max_len=16384", "-timeout=10", "-rss_limit_mb=2048"]
_GRACE_SECONDS = 120
_EXECUTIONS = re.compile(rb"stat::number_of_executed_units: +(\d+)")


@click.command(context_settings={"show_default": True})
@click.argument("targets", nargs=-1, type=click.Choice([*TARGETS, *_GATEWAYS]))
@click.option("--seconds", type=click.IntRange(min=1), default=60, help="For each target.")
@click.option("--folder", type=Path, default=".fuzz", help="For corpora, logs and failing inputs.")
def main(targets, seconds, folder):
    """Fuzz the targets, by default all. Each stops at its first finding."""
    targets = targets or [*TARGETS, *_GATEWAYS]
    if "gateway-postgres" in targets and not postgres.programs():
        raise click.ClickException(f"{postgres.NOT_INSTALLED}; or name the other targets")
    click.echo(f"{'target':<18}{'seconds':>8}{'executions':>12}{'findings':>10}")
    failed = False
    for name in targets:
        (folder / name).mkdir(parents=True, exist_ok=True)
        log, start = folder / name / "log", time.monotonic()
        found = not _passes(_command(name, seconds, folder / name), seconds + _GRACE_SECONDS, log)
        executions = sum(map(int, _EXECUTIONS.findall(log.read_bytes())))
        row = f"{name:<18}{time.monotonic() - start:>8.0f}{executions:>12,}{found:>10}"
        click.echo(f"{row}  see {log}" if found else row)
        failed |= found
    raise SystemExit(int(failed))


def _command(name, seconds, folder):
    if name in _GATEWAYS:
        return ["tests.fuzz.gateway", _GATEWAYS[name], str(seconds)]
    flags = [*_LIMITS, f"-max_total_time={seconds}", "-print_final_stats=1"]
    return ["tests.fuzz.parsers", name, folder, *flags]


def _passes(command, timeout, log):
    with log.open("wb") as output:
        process = subprocess.Popen([sys.executable, "-m", *command], stdout=output, stderr=output)
    try:
        return process.wait(timeout) == 0
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGINT)  # it prints where it hung, and stops its database
        time.sleep(10)
        return False
    finally:
        process.kill()
        process.wait()


main()
