-- Workspaces that may have unfinished work, so that a restart need not open them all.
CREATE TABLE backlog (workspace_id TEXT PRIMARY KEY) WITHOUT ROWID;

-- A token is 256 random bits, so a plain SHA-256 of it cannot be reversed by guessing.
CREATE TABLE tokens (
    token_id TEXT PRIMARY KEY,
    hash BLOB NOT NULL UNIQUE,
    terms TEXT NOT NULL,
    created_at REAL NOT NULL,
    revoked_at REAL
);
