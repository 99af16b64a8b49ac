-- A deleted workspace has no audit log left, and no place for the key of the request.
CREATE TABLE deletions (
    key BLOB PRIMARY KEY,
    at REAL NOT NULL,
    workspace_id TEXT NOT NULL,
    runtime_id TEXT NOT NULL
);
