CREATE TABLE all_erasing (
    workspace bigint PRIMARY KEY,
    erase_id text NOT NULL,
    expires_at float8 NOT NULL,
    job text,
    counts text
);

CREATE INDEX promotions ON all_revisions (workspace, record_id) WHERE action = 'memory.promote';
