-- Search terms have changed. SQL cannot compute them, so the host reindexes on first use.
ALTER TABLE state ADD COLUMN index_outdated INTEGER NOT NULL DEFAULT 0;
UPDATE state SET index_outdated = 1 WHERE last_seq > 0 OR EXISTS (SELECT 1 FROM records);
