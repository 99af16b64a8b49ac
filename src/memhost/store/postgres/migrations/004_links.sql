CREATE TABLE all_links (
    workspace bigint,
    record_id bigint,
    ordinal bigint,
    type text NOT NULL,
    target text NOT NULL,
    target_key text COLLATE "C" NOT NULL,
    PRIMARY KEY (workspace, record_id, ordinal)
);
CREATE INDEX links_by_target ON all_links (workspace, target_key, record_id, ordinal);

-- The notes of a type are paged by id, which SQLite's index holds without being told.
DROP INDEX facets_by_value;
CREATE INDEX facets_by_value ON all_facets (workspace, name, value, record_id);
