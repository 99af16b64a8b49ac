"""Describe a workspace, and report the state of its pipeline."""

from memhost.service import audit
from memhost.service.authority import inbox
from memhost.service.context import OperationContext
from memhost.service.learning import unconfirmed, unread
from memhost.service.records import quota
from memhost.service.staging import backlog, budget, consolidation, leases, model_health
from memhost.types.base import Empty
from memhost.types.grants import without_included
from memhost.types.operations import OPERATIONS
from memhost.types.status import API_VERSION, Description, WorkspaceStatus


def describe(ctx: OperationContext, _: Empty) -> Description:
    grant = ctx.grant
    return Description(
        workspace_id=grant.workspace_id,
        runtime_id=grant.runtime_id,
        api_version=API_VERSION,
        permissions=sorted(without_included(grant.permissions)),
        capabilities=[name for name, op in OPERATIONS.items() if op.is_granted(grant)],
        record_characters=ctx.config.limits.record_characters,
        observation_bytes=ctx.config.limits.observation_bytes,
        trusted=grant.trusted,
        author=grant.author,
    )


def status(ctx: OperationContext, _: Empty) -> WorkspaceStatus:
    tx, waiting, lease = ctx.tx, backlog.measure(ctx), leases.current(ctx.tx)
    ages = tx.column("SELECT ? - received_at FROM pending ORDER BY seq LIMIT 1", tx.now)
    if waiting.staged:
        ages.append(waiting.staged_age)
    by_kind = tx.rows("SELECT kind, count(*) FROM records WHERE deleted = 0 GROUP BY kind")
    return WorkspaceStatus(
        workspace_id=ctx.grant.workspace_id,
        records=dict(by_kind),
        observations=tx.value("SELECT observation_count FROM state"),
        pending=waiting.pending,
        set_aside=tx.value("SELECT count(*) FROM set_aside"),
        staged=waiting.staged,
        invalid=waiting.invalid,
        deferred=tx.value("SELECT count(*) FROM deferred"),
        backlog_age_seconds=max(ages, default=None),
        lease_expires_at=lease.to_lease().expires_at if lease else None,
        paused=ctx.config.pipeline.paused,
        last_run=consolidation.last_run(tx),
        engine=budget.engine(ctx),
        spend=budget.today(tx),
        model_trouble=model_health.trouble(tx),
        unread=unread.count(ctx),
        remarks=tx.value("SELECT count(*) FROM remarks"),
        unconfirmed=unconfirmed.count(tx),
        record_bytes=quota.used(tx),
        quota_bytes=ctx.config.limits.record_bytes,
        proposals=inbox.count_proposals(ctx),
        review=ctx.records.reviews_everything(),
        extracting=bool(tx.value("SELECT 1 FROM claim WHERE expires_at > ?", tx.now)),
        last_audit_id=audit.last_id(tx),
    )
