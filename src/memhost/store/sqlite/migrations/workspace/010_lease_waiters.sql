-- The request that was granted the lease, so that its retry needs no stored reply.
ALTER TABLE lease ADD request_id TEXT NOT NULL DEFAULT '';

-- The first waiter of each process. One that stops polling loses its place at `expires_at`.
CREATE TABLE lease_waiters (
    request_id TEXT PRIMARY KEY,
    since REAL NOT NULL,
    expires_at REAL NOT NULL
) WITHOUT ROWID;
