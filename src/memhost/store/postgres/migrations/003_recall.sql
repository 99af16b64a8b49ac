ALTER TABLE all_state
    ADD parent text,
    ADD vector_epoch text NOT NULL DEFAULT '',
    ADD last_vector_id bigint NOT NULL DEFAULT 0;

CREATE TABLE all_turns (
    workspace bigint,
    seq bigint,
    previous bigint,
    session bigint NOT NULL,
    at float8 NOT NULL,
    length bigint NOT NULL,
    asks bigint NOT NULL,
    worker_id text NOT NULL,
    session_id text NOT NULL,
    authors text NOT NULL,
    PRIMARY KEY (workspace, seq)
);
CREATE INDEX turns_by_previous ON all_turns (workspace, previous);
CREATE INDEX turns_by_time ON all_turns (workspace, at, seq);
CREATE TABLE all_last_turns (
    workspace bigint, session bigint, seq bigint NOT NULL, PRIMARY KEY (workspace, session)
);

INSERT INTO all_turns
SELECT workspace, seq, lag(seq) OVER (who ORDER BY seq), min(seq) OVER who,
       extract(epoch FROM observed_at::timestamptz), size, 0, content ->> 'worker_id',
       content ->> 'session_id', coalesce(content::json #>> '{excerpts,0,author}', '')
FROM all_observations WHERE searchable = 1
WINDOW who AS (PARTITION BY
    workspace, content ->> 'runtime_id', content ->> 'worker_id', content ->> 'session_id');

CREATE TABLE all_facets (
    workspace bigint,
    record_id bigint,
    name text COLLATE "C",
    value text COLLATE "C",
    PRIMARY KEY (workspace, record_id, name, value)
);
CREATE INDEX facets_by_value ON all_facets (workspace, name, value);

CREATE TABLE all_vectors (
    workspace bigint,
    id bigint,
    document bigint NOT NULL,
    model bytea NOT NULL,
    vector bytea NOT NULL,
    PRIMARY KEY (workspace, id),
    UNIQUE (workspace, document, model)
);

CREATE TABLE all_readers (
    workspace bigint,
    key bytea,
    runtime_id text NOT NULL,
    worker_id text,
    session_id text,
    calls bigint NOT NULL,
    discovery_tokens bigint NOT NULL,
    read_tokens bigint NOT NULL,
    last_at float8 NOT NULL,
    PRIMARY KEY (workspace, key)
);
CREATE INDEX readers_by_time ON all_readers (workspace, last_at);
