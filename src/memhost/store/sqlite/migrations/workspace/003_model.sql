-- `engine` is 'model' from the first write by a host that has one, or 'rules' if someone said so.
ALTER TABLE state ADD COLUMN engine TEXT NOT NULL DEFAULT '';
ALTER TABLE state ADD COLUMN daily_tokens INTEGER NOT NULL DEFAULT 1000000;  -- as hosts have it
ALTER TABLE state ADD COLUMN own_daily_tokens INTEGER;  -- as set for this workspace, which wins
ALTER TABLE state ADD COLUMN model_trouble TEXT;
ALTER TABLE state ADD COLUMN tidy_after REAL NOT NULL DEFAULT 0;
ALTER TABLE state ADD COLUMN erasures INTEGER NOT NULL DEFAULT 0;

-- Attempts are counted before the work, so that one that ends in a crash counts too.
ALTER TABLE pending ADD COLUMN attempts INTEGER NOT NULL DEFAULT 0;
ALTER TABLE pending ADD COLUMN share INTEGER;  -- the most observations in its next batch
ALTER TABLE pending ADD COLUMN complaint TEXT;
ALTER TABLE set_aside ADD COLUMN complaint TEXT NOT NULL DEFAULT 'the engine failed on it';
ALTER TABLE staging ADD COLUMN attempts INTEGER NOT NULL DEFAULT 0;

-- What the rules extracted in the model's place, and the last staging entry that came of it.
CREATE TABLE deferred (seq INTEGER PRIMARY KEY, last_entry_id INTEGER NOT NULL);

CREATE TABLE spend (
    day INTEGER PRIMARY KEY,  -- since the epoch, in UTC
    tokens INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    refused_at_cap INTEGER NOT NULL  -- the cap that a call did not fit under, or -1
);

CREATE TABLE usage (
    record_id INTEGER PRIMARY KEY,
    reads INTEGER NOT NULL DEFAULT 0,
    last_read_at REAL NOT NULL DEFAULT 0,
    reviewed_revision INTEGER NOT NULL DEFAULT 0  -- the last that a model was asked to tidy
);

ALTER TABLE sources ADD COLUMN withdrawn_by TEXT;  -- a run's id
ALTER TABLE revisions ADD COLUMN origin TEXT NOT NULL DEFAULT 'direct';
UPDATE revisions SET origin = 'pipeline' WHERE run_id IS NOT NULL;
CREATE INDEX sources_by_run ON sources (run_id);
CREATE INDEX revisions_by_run ON revisions (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX replaced_records ON records (replaced_by) WHERE replaced_by IS NOT NULL;

-- Turns of a Worker that was undone. They can be searched for, but never enter a context.
CREATE TABLE muted (
    run_id TEXT PRIMARY KEY,
    runtime_id TEXT,
    worker_id TEXT NOT NULL,
    last_seq INTEGER NOT NULL
);

-- Digests of erased observations, which are never taken again.
CREATE TABLE erased (fingerprint BLOB PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;
