-- Who is extracting. At most one row.
CREATE TABLE claim (claim_id TEXT NOT NULL, expires_at REAL NOT NULL);

-- Entry ids come from here, so that they are never used twice, on any store.
ALTER TABLE state ADD COLUMN last_entry_id INTEGER NOT NULL DEFAULT 0;
UPDATE state SET last_entry_id = coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'staging'), 0);
