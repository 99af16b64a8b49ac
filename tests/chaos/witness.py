"""Puts each change of the lease's expiry in the audit log, which does not record renewals.

The entry is part of the transaction that made the change, so it is as durable and in order.
"""

from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

from memhost.service import audit
from tests import postgres

WITNESSED, REVOKED = "witness.lease", "witness.revoked"
_TRIGGER = f"""
    CREATE FUNCTION memhost.witness() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        INSERT INTO audit (at, action, status, reason, subject, correlation_id)
        SELECT NEW.at, '{WITNESSED}', 'completed', expires_at, 'run_' || fencing_token, ''
        FROM lease;
        RETURN NULL;
    END $$;
    CREATE TRIGGER witness AFTER INSERT ON memhost.all_audit FOR EACH ROW
    WHEN (NEW.action = 'staging.acquire' AND NEW.status = 'completed')
    EXECUTE FUNCTION memhost.witness()"""


def wrap_writes(store, around, around_pipeline=None):
    """Replace the store's writes by `around(transaction)` and `around_pipeline(send, messages)`."""
    make_writer = store.writer

    def wrapped(workspace_id):
        writer = make_writer(workspace_id)
        members = {name: getattr(writer, name) for name in dir(writer) if name[0] != "_"}
        members["writing"] = lambda **options: around(writer.writing(**options))
        if around_pipeline:
            members["pipeline"] = partial(around_pipeline, writer.pipeline)
        return SimpleNamespace(**members)

    store.writer = wrapped


@contextmanager
def witnessing(transaction):
    with transaction as tx:
        before = _lease(tx)
        yield tx
        after = _lease(tx)
        if after and after != before:
            token, expires_at, lease_id = after
            action = (
                REVOKED if lease_id.startswith("erase") else WITNESSED
            )  # an erase takes it over
            entry = (action, "completed", repr(expires_at), f"run_{token}", None, None, "")
            audit.record_many(tx, [(tx.now, *entry)])


def witness_pipelined_grants(database_url):
    """Add a trigger, since no Python runs inside a pipeline's transaction."""
    postgres.sql(database_url, _TRIGGER)


def _lease(tx):
    """On PostgreSQL, a released lease keeps its row, with an expiry of 0."""
    return tx.row("SELECT fencing_token, expires_at, lease_id FROM lease WHERE expires_at > 0")
