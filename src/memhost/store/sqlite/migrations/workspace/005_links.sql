-- A live record's relations. They are matched with the names in `facets` when they are read, so
-- writing, renaming or deleting a target changes no row here.
CREATE TABLE links (
    record_id INTEGER NOT NULL,
    ordinal INTEGER NOT NULL,
    type TEXT NOT NULL,
    target TEXT NOT NULL,
    target_key TEXT NOT NULL,
    PRIMARY KEY (record_id, ordinal)
) WITHOUT ROWID;
CREATE INDEX links_by_target ON links (target_key);
