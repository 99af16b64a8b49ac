-- The last turn before a transcript's bookmark. Null in an import's, which is never pruned.
ALTER TABLE bookmarks ADD COLUMN seq INTEGER;
CREATE INDEX labelled_bookmarks ON bookmarks (seq) WHERE label <> '';
