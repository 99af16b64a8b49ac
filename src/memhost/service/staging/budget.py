"""Store a workspace's engine choice and daily token cap, so that every process uses the same."""

from typing import Literal

from memhost.service import audit
from memhost.service.context import OperationContext
from memhost.service.staging import model_health
from memhost.store.transaction import Transaction
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.pipeline_admin import Configured, ConfigureRequest, Engine, Spend

Mode = Literal["rules", "model", "stand_in"]
"""`stand_in` means that the rules replace the LLM because the daily cap is reached."""

_DAY = 86_400
_DAYS_KEPT = 400


def adopt(ctx: OperationContext) -> None:
    """If this host has an LLM, make it the workspace's engine unless one was chosen."""
    if model := ctx.config.model:
        ctx.tx.execute("UPDATE state SET engine = 'model' WHERE engine = ''")
        if (cap := model.daily_tokens) is not None:
            ctx.tx.execute("UPDATE state SET daily_tokens = ? WHERE daily_tokens <> ?", cap, cap)


def configure(ctx: OperationContext, request: ConfigureRequest) -> Configured:
    tx = ctx.tx
    if request.engine:
        tx.execute("UPDATE state SET engine = ?", request.engine)
        model_health.reset(tx)
    if request.engine == "rules":
        tx.execute("DELETE FROM deferred")
    if (cap := request.daily_tokens) is not None:
        tx.execute("UPDATE state SET own_daily_tokens = ?", None if cap == "default" else cap)
    counts = {} if request.review is None else {"review": int(request.review)}
    if counts:
        tx.execute("UPDATE state SET review = ?", counts["review"])
    review = ctx.records.reviews_everything()
    now = Configured(engine=engine(ctx), daily_tokens=today(tx).daily_tokens, review=review)
    counts["cap"] = now.daily_tokens
    audit.record(ctx, "pipeline.configure", subject=now.engine, counts=counts)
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
    """Reserve a call's maximum tokens before it is made. Return the day, or None at the cap."""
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


def settle(ctx: OperationContext, day: int, correction: int, error: str | None) -> None:
    """Correct a reservation to the tokens used. Audit an outage once, and its recovery."""
    tx = ctx.tx
    tx.execute("UPDATE spend SET tokens = tokens + ? WHERE day = ?", correction, day)
    if (before := tx.value("SELECT model_trouble FROM state")) != error:
        tx.execute("UPDATE state SET model_trouble = ?", error)
        if not before:
            audit.record(ctx, "model", "failed", reason=Code.MODEL_UNAVAILABLE)
        elif not error:
            audit.record(ctx, "model", "recovered")
