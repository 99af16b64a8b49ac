ALTER TABLE all_state
    ADD engine text NOT NULL DEFAULT '',
    ADD daily_tokens bigint NOT NULL DEFAULT 1000000,
    ADD own_daily_tokens bigint,
    ADD model_trouble text,
    ADD tidy_after float8 NOT NULL DEFAULT 0,
    ADD erasures bigint NOT NULL DEFAULT 0;

ALTER TABLE all_pending ADD attempts bigint NOT NULL DEFAULT 0, ADD share bigint, ADD complaint text;
ALTER TABLE all_set_aside ADD complaint text NOT NULL DEFAULT 'the engine failed on it';
ALTER TABLE all_staging ADD attempts bigint NOT NULL DEFAULT 0;

CREATE TABLE all_deferred (
    workspace bigint, seq bigint, last_entry_id bigint NOT NULL, PRIMARY KEY (workspace, seq)
);

CREATE TABLE all_spend (
    workspace bigint,
    day bigint,
    tokens bigint NOT NULL,
    calls bigint NOT NULL,
    refused_at_cap bigint NOT NULL,
    PRIMARY KEY (workspace, day)
);

CREATE TABLE all_usage (
    workspace bigint,
    record_id bigint,
    reads bigint NOT NULL DEFAULT 0,
    last_read_at float8 NOT NULL DEFAULT 0,
    reviewed_revision bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (workspace, record_id)
);

ALTER TABLE all_sources ADD withdrawn_by text;
ALTER TABLE all_revisions ADD origin text NOT NULL DEFAULT 'direct';
UPDATE all_revisions SET origin = 'pipeline' WHERE run_id IS NOT NULL;
CREATE INDEX sources_by_run ON all_sources (workspace, run_id);
CREATE INDEX revisions_by_run ON all_revisions (workspace, run_id) WHERE run_id IS NOT NULL;
CREATE INDEX replaced_records ON all_records (workspace, replaced_by) WHERE replaced_by IS NOT NULL;

CREATE TABLE all_muted (
    workspace bigint,
    run_id text,
    runtime_id text,
    worker_id text NOT NULL,
    last_seq bigint NOT NULL,
    PRIMARY KEY (workspace, run_id)
);

CREATE TABLE all_erased (
    workspace bigint, fingerprint bytea, seq bigint NOT NULL, PRIMARY KEY (workspace, fingerprint)
);
