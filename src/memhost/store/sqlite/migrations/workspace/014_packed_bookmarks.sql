CREATE TABLE packed_bookmarks (bucket INTEGER PRIMARY KEY, digests BLOB NOT NULL);
