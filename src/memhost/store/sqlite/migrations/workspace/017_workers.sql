-- The processes that report Workers. `since` is when one's unbroken run of reports began.
CREATE TABLE hosts (
    host_id TEXT PRIMARY KEY,
    runtime_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    since REAL NOT NULL,
    expires_at REAL NOT NULL
) WITHOUT ROWID;

-- A row for each process, since one that was killed may look alive beside its successor.
CREATE TABLE workers (
    id INTEGER PRIMARY KEY,
    host_id TEXT NOT NULL,
    runtime_id TEXT NOT NULL,
    worker_id TEXT NOT NULL,
    session_id TEXT,
    state TEXT NOT NULL,
    restarts INTEGER NOT NULL,
    last_error TEXT,
    since REAL NOT NULL,
    revivable INTEGER NOT NULL,
    trusted INTEGER NOT NULL
);
CREATE INDEX workers_by_name ON workers (worker_id);

-- Messages, answers and orders. The names are the receiver's, and `content` has the sender's.
CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    host_id TEXT NOT NULL,
    runtime_id TEXT NOT NULL,
    worker_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    ask_id TEXT,
    reply_to TEXT,  -- the process that waits for the answer
    taken INTEGER NOT NULL,
    at REAL NOT NULL,
    content TEXT NOT NULL
);
CREATE INDEX messages_by_host ON messages (host_id, id);
CREATE INDEX messages_by_receiver ON messages (worker_id, runtime_id);
ALTER TABLE state ADD COLUMN last_message_id INTEGER NOT NULL DEFAULT 0;

-- The session that took the claim. `session_id` is set only where it binds the claim.
ALTER TABLE ticket_claims ADD COLUMN taken_in TEXT;
