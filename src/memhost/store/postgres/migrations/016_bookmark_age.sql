ALTER TABLE all_bookmarks ADD seq bigint;
CREATE INDEX labelled_bookmarks ON all_bookmarks (workspace, seq) WHERE label <> '';
