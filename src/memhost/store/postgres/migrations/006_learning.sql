CREATE TABLE all_unread (
    workspace bigint, seq bigint, at float8 NOT NULL, PRIMARY KEY (workspace, seq)
);
CREATE INDEX unread_by_time ON all_unread (workspace, at, seq);
ALTER TABLE all_pending ADD reflected bigint NOT NULL DEFAULT 0;

INSERT INTO all_unread
SELECT workspace, seq, at
FROM all_turns JOIN all_extracted USING (workspace, seq) JOIN all_state USING (workspace)
WHERE engine <> 'model' OR (workspace, seq) IN (SELECT workspace, seq FROM all_deferred);

CREATE TABLE all_remarks (
    workspace bigint,
    seq bigint,
    ordinal bigint,
    score float8 NOT NULL,
    priority float8 NOT NULL,
    words text NOT NULL,
    source text NOT NULL,
    PRIMARY KEY (workspace, seq, ordinal)
);
CREATE INDEX remarks_by_priority ON all_remarks (workspace, priority);

CREATE TABLE all_unconfirmed (
    workspace bigint,
    id bigint,
    expires_at float8 NOT NULL,
    after_seq bigint NOT NULL,
    found bigint NOT NULL,
    runtime_id text NOT NULL,
    worker_id text,
    session_id text,
    candidate text NOT NULL,
    PRIMARY KEY (workspace, id)
);

CREATE TABLE all_doubts (
    workspace bigint,
    old_id bigint,
    old_revision bigint NOT NULL,
    new_id bigint,
    PRIMARY KEY (workspace, old_id, new_id)
);
