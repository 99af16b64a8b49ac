CREATE TABLE all_hosts (
    workspace bigint,
    host_id text,
    runtime_id text NOT NULL,
    number bigint NOT NULL,
    since float8 NOT NULL,
    expires_at float8 NOT NULL,
    PRIMARY KEY (workspace, host_id)
);

CREATE TABLE all_workers (
    workspace bigint,
    id bigint,
    host_id text NOT NULL,
    runtime_id text NOT NULL,
    worker_id text NOT NULL,
    session_id text,
    state text NOT NULL,
    restarts bigint NOT NULL,
    last_error text,
    since float8 NOT NULL,
    revivable bigint NOT NULL,
    trusted bigint NOT NULL,
    PRIMARY KEY (workspace, id)
);
CREATE INDEX workers_by_name ON all_workers (workspace, worker_id);

CREATE TABLE all_messages (
    workspace bigint,
    id bigint,
    host_id text NOT NULL,
    runtime_id text NOT NULL,
    worker_id text NOT NULL,
    kind text NOT NULL,
    ask_id text,
    reply_to text,
    taken bigint NOT NULL,
    at float8 NOT NULL,
    content text NOT NULL,
    PRIMARY KEY (workspace, id)
);
CREATE INDEX messages_by_host ON all_messages (workspace, host_id, id);
CREATE INDEX messages_by_receiver ON all_messages (workspace, worker_id, runtime_id);
ALTER TABLE all_state ADD last_message_id bigint NOT NULL DEFAULT 0;

ALTER TABLE all_ticket_claims ADD taken_in text;
