"""Puts each change of the lease's expiry in the audit log, which does not record renewals.

The entry is part of the transaction that made the change, so it is as durable and in order.
"""

from contextlib import contextmanager

from memhost.service import audit

WITNESSED = "witness.lease"


class _WrappedWriter:
    def __init__(self, writer, around):
        self._writer, self._around = writer, around

    def __getattr__(self, name):
        return getattr(self._writer, name)

    def writing(self, **options):
        return self._around(self._writer.writing(**options))


def wrap_writes(store, around):
    """Run `around(transaction)` in place of each of the store's write transactions."""
    writer = store.writer
    store.writer = lambda workspace_id: _WrappedWriter(writer(workspace_id), around)


@contextmanager
def witnessing(transaction):
    with transaction as tx:
        before = _lease(tx)
        yield tx
        if (after := _lease(tx)) and after != before:
            token, expires_at = after
            entry = (WITNESSED, "completed", repr(expires_at), f"run_{token}", None, None, "")
            audit.record_many(tx, [(tx.now, *entry)])


def _lease(tx):
    return tx.row("SELECT fencing_token, expires_at FROM lease")
