-- Turns that the rules have extracted and that no model has read. A pending turn is unread too,
-- unless it is marked, so an acknowledgement writes nothing here.
CREATE TABLE unread (seq INTEGER PRIMARY KEY, at REAL NOT NULL);
CREATE INDEX unread_by_time ON unread (at, seq);
ALTER TABLE pending ADD COLUMN reflected INTEGER NOT NULL DEFAULT 0;

INSERT INTO unread
SELECT seq, at FROM turns JOIN extracted USING (seq)
WHERE (SELECT engine FROM state) <> 'model' OR seq IN (SELECT seq FROM deferred);

-- Users' own sentences. Each carries its source, so that it can outlive its observation.
CREATE TABLE remarks (
    seq INTEGER NOT NULL,
    ordinal INTEGER NOT NULL,
    score REAL NOT NULL,
    priority REAL NOT NULL,  -- the score, and a bonus for being recent
    words TEXT NOT NULL,  -- folded, for matching
    source TEXT NOT NULL,
    PRIMARY KEY (seq, ordinal)
) WITHOUT ROWID;
CREATE INDEX remarks_by_priority ON remarks (priority);

-- Candidates of memory.remember whose quote has not arrived yet.
CREATE TABLE unconfirmed (
    id INTEGER PRIMARY KEY,
    expires_at REAL NOT NULL,
    after_seq INTEGER NOT NULL,  -- turns up to this one were searched by the call
    found INTEGER NOT NULL,  -- in one of those
    runtime_id TEXT NOT NULL,
    worker_id TEXT,
    session_id TEXT,
    candidate TEXT NOT NULL
);

-- A model said that one record replaces another, and a guard doubted it. They become hints.
CREATE TABLE doubts (
    old_id INTEGER NOT NULL,
    old_revision INTEGER NOT NULL,
    new_id INTEGER NOT NULL,
    PRIMARY KEY (old_id, new_id)
) WITHOUT ROWID;
