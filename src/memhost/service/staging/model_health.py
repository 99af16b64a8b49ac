"""Track why the LLM fails, for `status` and `doctor`.

Each stage has its own count, because a model may extract well and fail at every consolidation.
"""

from typing import Literal

from memhost.service.context import OperationContext
from memhost.store.transaction import Transaction

Stage = Literal["extraction", "consolidation"]

_STAGES: tuple[Stage, ...] = ("extraction", "consolidation")
_REPORTED_AFTER = 3


def note_extraction(ctx: OperationContext, cause: str | None) -> None:
    """Count a failed call, or with no cause, a call that worked."""
    failures = ctx.tx.value("SELECT extraction_failures FROM state") + 1
    if failures >= ctx.config.pipeline.attempts:  # there may be no further call to count
        failures = _REPORTED_AFTER
    _store(ctx.tx, "extraction", cause, failures)


def note_rejected_turn(ctx: OperationContext, cause: str) -> None:
    """Count a turn whose last attempt failed while harmless text worked."""
    tx, attempts = ctx.tx, ctx.config.pipeline.attempts
    if (failures := tx.value("SELECT extraction_failures FROM state")) < _REPORTED_AFTER:
        # Limit the count to different turns, since `staging retry` may repeat the same one.
        turns = tx.value("SELECT count(*) FROM set_aside")
        turns += tx.value("SELECT count(*) FROM pending WHERE attempts >= ?", attempts)
        _store(tx, "extraction", cause, min(failures + 1, turns))


def note_consolidation(ctx: OperationContext, cause: str | None, *, certain: bool = True) -> None:
    """Note a run's outcome. A failure is reported at once if `certain`, or else if it repeats."""
    select = "SELECT consolidation_failures FROM state WHERE consolidation_trouble = ?"
    failures = _REPORTED_AFTER if certain else (ctx.tx.value(select, cause) or 0) + 1
    _store(ctx.tx, "consolidation", cause, failures)


def reset(tx: Transaction) -> None:
    tx.execute("UPDATE state SET model_trouble = NULL")
    for stage in _STAGES:
        _store(tx, stage, None, 0)


def trouble(tx: Transaction) -> str | None:
    """Return the cause of a current outage, or else of each stage that keeps failing."""
    if outage := tx.value("SELECT model_trouble FROM state"):
        return str(outage)
    found = []
    for stage in _STAGES:
        select = f"SELECT {stage}_trouble FROM state WHERE {stage}_failures >= ?"
        if cause := tx.value(select, _REPORTED_AFTER):
            found.append(f"the model fails at {stage}: {cause}")
    return "; ".join(found) or None


def _store(tx: Transaction, stage: Stage, cause: str | None, failures: int) -> None:
    update = f"UPDATE state SET {stage}_trouble = ?, {stage}_failures = ?"
    tx.execute(update, cause, min(failures, _REPORTED_AFTER) if cause else 0)
