"""A workspace's engine and its daily cap. They are stored, so every process goes by the same."""

from typing import Literal

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.pipeline_admin import Configured, ConfigureRequest, Engine, Spend

Mode = Literal["rules", "model", "stand_in"]
"""At the cap, the rules stand in for the model."""

_DAY = 86_400
_DAYS_KEPT = 400


def adopt(ctx: OperationContext) -> None:
    """A host that has a model sets each workspace that it writes to use it."""
    if model := ctx.config.model:
        ctx.tx.execute("UPDATE state SET engine = 'model' WHERE engine = ''")
        if (cap := model.daily_tokens) is not None:
            ctx.tx.execute("UPDATE state SET daily_tokens = ? WHERE daily_tokens <> ?", cap, cap)


def configure(ctx: OperationContext, request: ConfigureRequest) -> Configured:
    tx = ctx.tx
    if request.engine:
        tx.execute("UPDATE state SET engine = ?, model_trouble = NULL", request.engine)
    if request.engine == "rules":
        tx.execute("DELETE FROM deferred")
    if (cap := request.daily_tokens) is not None:
        tx.execute("UPDATE state SET own_daily_tokens = ?", None if cap == "default" else cap)
    now = Configured(engine=engine(ctx), daily_tokens=today(tx).daily_tokens)
    audit.record(ctx, "pipeline.configure", subject=now.engine, counts={"cap": now.daily_tokens})
    return now


def engine(ctx: OperationContext) -> Engine:
    chosen: Engine | None = ctx.tx.value("SELECT engine FROM state")
    return chosen or ("model" if ctx.config.model else "rules")


def mode(ctx: OperationContext) -> Mode:
    if engine(ctx) == "rules":
        return "rules"
    if not ctx.config.model:
        raise MemhostError(
            Code.MODEL_REQUIRED,
            "this workspace uses a language model, so its pipeline is left to a host that has one; "
            'pipeline.configure with {"engine": "rules"} changes that',
        )
    return "stand_in" if today(ctx.tx).capped else "model"


def _day(tx: Transaction) -> int:
    return int(tx.now // _DAY)


def today(tx: Transaction) -> Spend:
    cap = tx.value("SELECT coalesce(own_daily_tokens, daily_tokens) FROM state")
    row = tx.row("SELECT tokens, calls, refused_at_cap FROM spend WHERE day = ?", _day(tx))
    tokens, calls, refused_at = row or (0, 0, -1)
    return Spend(tokens=tokens, calls=calls, daily_tokens=cap, capped=refused_at >= cap)


def has_room(tx: Transaction, tokens: int) -> bool:
    spent = today(tx)
    return spent.tokens + tokens <= spent.daily_tokens


def reserve(ctx: OperationContext, tokens: int) -> int | None:
    """Count the most that a call can take, before it is made. Returns the day; None at the cap."""
    tx, day, spent = ctx.tx, _day(ctx.tx), today(ctx.tx)
    if not spent.calls:
        tx.execute("DELETE FROM spend WHERE day < ?", day - _DAYS_KEPT)
        columns = "spend (day, tokens, calls, refused_at_cap)"
        tx.insert(columns, [(day, 0, 0, -1)], "ON CONFLICT DO NOTHING")
    if spent.capped:
        return None
    if not has_room(tx, tokens):
        tx.execute("UPDATE spend SET refused_at_cap = ? WHERE day = ?", spent.daily_tokens, day)
        counts = {"tokens": spent.tokens, "cap": spent.daily_tokens}
        audit.record(ctx, "model", "capped", reason="daily_tokens_reached", counts=counts)
        return None
    tx.execute("UPDATE spend SET tokens = tokens + ?, calls = calls + 1 WHERE day = ?", tokens, day)
    return day


def settle(ctx: OperationContext, day: int, correction: int, trouble: str | None) -> None:
    """Put what a call took in the place of its reservation. An outage is reported once."""
    tx = ctx.tx
    tx.execute("UPDATE spend SET tokens = tokens + ? WHERE day = ?", correction, day)
    if (before := tx.value("SELECT model_trouble FROM state")) != trouble:
        tx.execute("UPDATE state SET model_trouble = ?", trouble)
        if not before:
            audit.record(ctx, "model", "failed", reason=Code.MODEL_UNAVAILABLE)
        elif not trouble:
            audit.record(ctx, "model", "recovered")
