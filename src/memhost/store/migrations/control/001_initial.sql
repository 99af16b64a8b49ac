-- Workspaces that may have unfinished work, so that a restart need not open them all.
CREATE TABLE backlog (workspace_id TEXT PRIMARY KEY) WITHOUT ROWID;
