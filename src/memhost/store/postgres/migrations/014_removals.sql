CREATE TABLE all_removals (
    workspace bigint,
    name text,
    seq bigint,
    scope text,
    successor text NOT NULL,
    is_file bigint NOT NULL,
    at float8 NOT NULL,
    source text NOT NULL,
    PRIMARY KEY (workspace, name, seq, scope)
);
CREATE INDEX removals_by_time ON all_removals (workspace, is_file, at, seq);

ALTER TABLE all_usage
    ADD confirmed_at float8 NOT NULL DEFAULT 0,
    ADD confirmed_seq bigint NOT NULL DEFAULT 0;
