-- An erase that has not finished. At most one row.
CREATE TABLE erasing (erase_id TEXT NOT NULL, expires_at REAL NOT NULL, job TEXT, counts TEXT);

CREATE INDEX promotions ON revisions (record_id) WHERE action = 'memory.promote';
