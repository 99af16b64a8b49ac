-- Times are seconds since the epoch.

-- One row. Counters live here so that no write has to count a table.
CREATE TABLE state (
    last_seq INTEGER NOT NULL DEFAULT 0,
    observation_count INTEGER NOT NULL DEFAULT 0,
    observation_bytes INTEGER NOT NULL DEFAULT 0,
    pending_count INTEGER NOT NULL DEFAULT 0,
    backlog_marked INTEGER NOT NULL DEFAULT 0,
    prune_after REAL NOT NULL DEFAULT 0,
    fencing_token INTEGER NOT NULL DEFAULT 0
);
INSERT INTO state DEFAULT VALUES;

-- Append-only: rows never change, and only retention removes them.
CREATE TABLE observations (
    seq INTEGER PRIMARY KEY,
    key BLOB NOT NULL UNIQUE,  -- digest of workspace, Runtime, Worker and idempotency key
    digest BLOB NOT NULL,  -- of the content
    received_at REAL NOT NULL,
    observed_at TEXT NOT NULL,  -- with the speaker's offset
    searchable INTEGER NOT NULL,
    size INTEGER NOT NULL,
    content TEXT NOT NULL
);

-- Keys that are still recent when retention removes their observation.
CREATE TABLE retired_keys (
    seq INTEGER PRIMARY KEY,
    key BLOB NOT NULL UNIQUE,
    digest BLOB NOT NULL,
    received_at REAL NOT NULL
);
CREATE INDEX retired_keys_by_time ON retired_keys (received_at);

CREATE TABLE pending (seq INTEGER PRIMARY KEY, received_at REAL NOT NULL);
CREATE TABLE set_aside (seq INTEGER PRIMARY KEY, received_at REAL NOT NULL);

-- Finds the earlier observations of a turn or session. Filled at extraction, to keep its
-- indexes off the path of an acknowledgement.
CREATE TABLE extracted (
    seq INTEGER PRIMARY KEY,
    session BLOB NOT NULL,
    turn BLOB NOT NULL,
    recalled INTEGER NOT NULL
);
CREATE INDEX extracted_by_session ON extracted (session, seq);
CREATE INDEX recalls_by_session ON extracted (session, seq) WHERE recalled = 1;
CREATE INDEX extracted_by_turn ON extracted (turn, seq);

-- The key is a digest of Runtime, transcript and fingerprint.
CREATE TABLE bookmarks (key BLOB PRIMARY KEY, label TEXT NOT NULL) WITHOUT ROWID;

-- Replies to keyed writes other than observations.
CREATE TABLE replies (key BLOB PRIMARY KEY, digest BLOB NOT NULL, at REAL NOT NULL, reply TEXT NOT NULL);
CREATE INDEX replies_by_time ON replies (at);

CREATE TABLE staging (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    staged_at REAL NOT NULL,
    invalid INTEGER NOT NULL DEFAULT 0,
    size INTEGER NOT NULL,
    entry TEXT NOT NULL
);
CREATE INDEX staging_by_validity ON staging (invalid, id);

-- At most one row.
CREATE TABLE lease (
    lease_id TEXT NOT NULL,
    fencing_token INTEGER NOT NULL,
    ttl_seconds REAL NOT NULL,
    expires_at REAL NOT NULL,
    last_entry_id INTEGER NOT NULL  -- its snapshot is the valid entries up to this one
);

CREATE TABLE records (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    slug TEXT NOT NULL,
    revision INTEGER NOT NULL,
    life INTEGER NOT NULL,  -- rises when a deleted name is used anew, which starts without sources
    deleted INTEGER NOT NULL,
    title TEXT NOT NULL,
    status TEXT NOT NULL,
    replaced_by TEXT,
    origin TEXT NOT NULL,
    support INTEGER NOT NULL,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    claimed_at REAL NOT NULL,
    claimed_offset INTEGER NOT NULL,  -- the speaker's seconds from UTC
    digest BLOB NOT NULL,  -- of the body's words
    content TEXT NOT NULL,
    UNIQUE (kind, slug)
);
CREATE INDEX current_records ON records (kind, claimed_at) WHERE deleted = 0 AND status = 'open';
CREATE INDEX records_by_digest ON records (digest);

CREATE TABLE revisions (
    record_id INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    life INTEGER NOT NULL,
    at REAL NOT NULL,
    action TEXT NOT NULL,
    deleted INTEGER NOT NULL,
    runtime_id TEXT NOT NULL,
    worker_id TEXT,
    run_id TEXT,
    content TEXT NOT NULL,
    PRIMARY KEY (record_id, revision)
);

-- A source carries its quote, so evidence outlives the observation.
CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    record_id INTEGER NOT NULL,
    life INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    observation_id TEXT,
    claimed_at REAL NOT NULL,
    run_id TEXT,
    source TEXT NOT NULL,
    UNIQUE (observation_id, record_id, life)
);
CREATE INDEX sources_by_record ON sources (record_id, life, claimed_at);

-- Append-only, like observations.
CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    action TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    subject TEXT,
    runtime_id TEXT,
    worker_id TEXT,
    correlation_id TEXT NOT NULL,
    run_id TEXT,
    counts TEXT
);
CREATE INDEX audited_runs ON audit (id) WHERE action = 'consolidation';

-- One index, so that records and observations are scored alike. The rowid is an observation's
-- seq, or a record's id negated.
CREATE VIRTUAL TABLE search_index USING fts5 (
    title, body, tools, content = '', contentless_delete = 1, tokenize = 'porter unicode61'
);

-- Decisions, requests and patterns once more, so that the cost of finding related ones does not
-- grow with the observations.
CREATE VIRTUAL TABLE claim_index USING fts5 (
    body, content = '', contentless_delete = 1, tokenize = 'porter unicode61'
);
