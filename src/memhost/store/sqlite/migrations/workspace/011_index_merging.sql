-- Every commit adds a segment to the index. Merging eight at a time, and not four, rewrites each
-- entry a third less often, and leaves a search only a few more segments to read.
INSERT INTO search_index (search_index, rank) VALUES ('automerge', 8);
