"""The short form of `make chaos`."""

import pytest

from tests.chaos import faults, waiting
from tests.chaos.board import Board, Phase
from tests.chaos.run import Plan, run


def short(store):
    return Plan(store, writers=12, kills=5, seed=7, lease_seconds=0.75, sweep_seconds=0.5)


@pytest.mark.slow
@pytest.mark.parametrize(("store", "kinds"), [("sqlite", 8), ("postgres", 11)])
async def test_nothing_is_lost_or_doubled_under_any_fault(store, kinds, request):
    if store == "postgres":
        request.getfixturevalue("needs_postgres")
    report = await run(short(store))
    assert report.violations == [], str(report)
    assert len(report.faults) == kinds
    assert all(report.kills_in[phase] for phase in Phase)
    assert report.stored["sources"] == len(report.ledger.pushed) + report.ledger.reflected.total()


@pytest.mark.slow
async def test_a_fault_that_never_fires_fails_the_run(monkeypatch):
    def forget_the_trap(*_):
        monkeypatch.setattr(waiting, "PATIENCE_SECONDS", 0.2)

    monkeypatch.setattr(Board, "set_trap", forget_the_trap)
    monkeypatch.setattr(faults, "schedule", lambda *_: [("crash", faults.crash_actor)])
    report = await run(short("sqlite"))
    [(kind, what)] = report.violations
    assert (kind, report.faults) == ("harness", {})
    assert "in vain" in what
