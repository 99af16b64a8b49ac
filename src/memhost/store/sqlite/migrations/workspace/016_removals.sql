-- What users said was dropped, and the files that tools moved or deleted.
CREATE TABLE removals (
    name TEXT NOT NULL,
    seq INTEGER NOT NULL,
    scope TEXT NOT NULL,
    successor TEXT NOT NULL,
    is_file INTEGER NOT NULL,
    at REAL NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (name, seq, scope)
) WITHOUT ROWID;
CREATE INDEX removals_by_time ON removals (is_file, at, seq);

-- The latest removal despite which a person confirmed the record.
ALTER TABLE usage ADD COLUMN confirmed_at REAL NOT NULL DEFAULT 0;
ALTER TABLE usage ADD COLUMN confirmed_seq INTEGER NOT NULL DEFAULT 0;
