-- A ticket has at most one that has not expired. One that has stays until the ticket is closed,
-- so that the Worker that lost it is known.
CREATE TABLE ticket_claims (
    claim_id TEXT PRIMARY KEY,
    record_id INTEGER NOT NULL,
    runtime_id TEXT NOT NULL,
    worker_id TEXT,
    session_id TEXT,
    ttl_seconds REAL NOT NULL,
    expires_at REAL NOT NULL
);
CREATE INDEX claims_by_ticket ON ticket_claims (record_id);

-- The tickets that searchable observations name, in lower case.
CREATE TABLE ticket_mentions (
    ticket TEXT NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (ticket, seq)
) WITHOUT ROWID;
CREATE INDEX mentions_by_seq ON ticket_mentions (seq);

INSERT INTO ticket_mentions
SELECT DISTINCT lower(value), seq
FROM observations, json_each(iif(json_valid(content), content, '{}'), '$.tickets')
WHERE searchable = 1;
