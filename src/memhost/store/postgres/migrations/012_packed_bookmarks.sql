CREATE TABLE all_packed_bookmarks (
    workspace bigint, bucket bigint, digests bytea NOT NULL, PRIMARY KEY (workspace, bucket)
);
