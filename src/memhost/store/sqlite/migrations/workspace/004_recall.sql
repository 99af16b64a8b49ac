ALTER TABLE state ADD COLUMN parent TEXT;

-- What ranking and filters need of each searchable observation, in rows that are cheap to read.
CREATE TABLE turns (
    seq INTEGER PRIMARY KEY,
    previous INTEGER,  -- in its session. An index on the session would scatter each batch's writes
    session INTEGER NOT NULL,  -- a digest of Runtime, Worker and session
    at REAL NOT NULL,  -- as observed
    length INTEGER NOT NULL,
    asks INTEGER NOT NULL,  -- whether its last message has a question
    worker_id TEXT NOT NULL,
    session_id TEXT NOT NULL,
    authors TEXT NOT NULL
);
CREATE INDEX turns_by_previous ON turns (previous);
CREATE INDEX turns_by_time ON turns (at);
CREATE TABLE last_turns (session INTEGER PRIMARY KEY, seq INTEGER NOT NULL);

INSERT INTO turns
SELECT seq, lag(seq) OVER (PARTITION BY who ORDER BY seq), min(seq) OVER (PARTITION BY who),
       coalesce(unixepoch(observed_at), received_at), size, 0, content ->> 'worker_id',
       content ->> 'session_id', coalesce(content ->> '$.excerpts[0].author', '')
FROM (SELECT *, json_extract(content, '$.runtime_id', '$.worker_id', '$.session_id') AS who
      FROM observations WHERE searchable = 1 AND json_valid(content));

-- A live record's type, tags and front-matter values, folded.
CREATE TABLE facets (
    record_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (record_id, name, value)
) WITHOUT ROWID;
CREATE INDEX facets_by_value ON facets (name, value);

-- Ids only rise within an epoch, so a host that has them in memory reads just the new ones.
ALTER TABLE state ADD COLUMN vector_epoch TEXT NOT NULL DEFAULT '';
ALTER TABLE state ADD COLUMN last_vector_id INTEGER NOT NULL DEFAULT 0;
CREATE TABLE vectors (
    id INTEGER PRIMARY KEY,
    document INTEGER NOT NULL,  -- as in search_index
    model BLOB NOT NULL,  -- a digest of its settings
    vector BLOB NOT NULL,  -- of length one, as little-endian 16-bit floats
    UNIQUE (document, model)
);

-- The tokens that each session has been shown.
CREATE TABLE readers (
    key BLOB PRIMARY KEY,
    runtime_id TEXT NOT NULL,
    worker_id TEXT,
    session_id TEXT,
    calls INTEGER NOT NULL,
    discovery_tokens INTEGER NOT NULL,
    read_tokens INTEGER NOT NULL,
    last_at REAL NOT NULL
);
CREATE INDEX readers_by_time ON readers (last_at);
