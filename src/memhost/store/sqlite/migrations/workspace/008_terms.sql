-- Search terms have changed. SQL cannot compute them, so the host reindexes, newest first.
-- These columns hold the highest record id and seq that it has yet to reach.
ALTER TABLE state ADD COLUMN outdated_record INTEGER NOT NULL DEFAULT 0;
ALTER TABLE state ADD COLUMN outdated_seq INTEGER NOT NULL DEFAULT 0;
UPDATE state SET outdated_seq = last_seq,
    outdated_record = (SELECT coalesce(max(id), 0) FROM records);
