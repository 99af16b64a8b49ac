-- The tables and columns are SQLite's, whose migrations explain them. Each table `all_NAME` holds
-- every workspace's rows, and schema.py gives it a view `NAME` of the transaction's own.

CREATE FUNCTION clock() RETURNS float8 LANGUAGE sql
    AS 'SELECT extract(epoch FROM clock_timestamp())::float8';

CREATE FUNCTION own_workspace() RETURNS bigint LANGUAGE sql STABLE
    AS $$SELECT current_setting('memhost.workspace')::bigint$$;

-- Two things that SQLite has, so that the service layer needs no second spelling.
CREATE FUNCTION instr(text, text) RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT strpos($1, $2)';
CREATE FUNCTION json_field(text, text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT $1::json ->> $2';
CREATE OPERATOR ->> (LEFTARG = text, RIGHTARG = text, FUNCTION = json_field);

CREATE TABLE workspaces (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text COLLATE "C" NOT NULL UNIQUE
);

CREATE TABLE tokens (
    token_id text PRIMARY KEY,
    hash bytea NOT NULL UNIQUE,
    terms text NOT NULL,
    created_at float8 NOT NULL,
    revoked_at float8
);

CREATE TABLE deletions (
    key bytea PRIMARY KEY,
    at float8 NOT NULL,
    workspace_id text NOT NULL,
    runtime_id text NOT NULL
);

CREATE TABLE all_state (
    workspace bigint PRIMARY KEY,
    last_seq bigint NOT NULL DEFAULT 0,
    observation_count bigint NOT NULL DEFAULT 0,
    observation_bytes bigint NOT NULL DEFAULT 0,
    pending_count bigint NOT NULL DEFAULT 0,
    backlog_marked bigint NOT NULL DEFAULT 0,
    prune_after float8 NOT NULL DEFAULT 0,
    fencing_token bigint NOT NULL DEFAULT 0,
    last_entry_id bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 20);  -- room for the update that each transaction makes
CREATE INDEX backlogs ON all_state (workspace) WHERE backlog_marked = 1;

CREATE TABLE all_observations (
    workspace bigint,
    seq bigint,
    key bytea NOT NULL,
    digest bytea NOT NULL,
    received_at float8 NOT NULL,
    observed_at text NOT NULL,
    searchable bigint NOT NULL,
    size bigint NOT NULL,
    content text NOT NULL,
    PRIMARY KEY (workspace, seq),
    UNIQUE (workspace, key)
) WITH (toast_tuple_target = 8160);  -- compressing an ordinary turn costs more than storing it

CREATE TABLE all_retired_keys (
    workspace bigint,
    seq bigint,
    key bytea NOT NULL,
    digest bytea NOT NULL,
    received_at float8 NOT NULL,
    PRIMARY KEY (workspace, seq),
    UNIQUE (workspace, key)
);
CREATE INDEX retired_keys_by_time ON all_retired_keys (workspace, received_at);

CREATE TABLE all_pending (
    workspace bigint, seq bigint, received_at float8 NOT NULL, PRIMARY KEY (workspace, seq)
);
CREATE TABLE all_set_aside (
    workspace bigint, seq bigint, received_at float8 NOT NULL, PRIMARY KEY (workspace, seq)
);

CREATE TABLE all_claim (
    workspace bigint PRIMARY KEY, claim_id text NOT NULL, expires_at float8 NOT NULL
);

CREATE TABLE all_extracted (
    workspace bigint,
    seq bigint,
    session bytea NOT NULL,
    turn bytea NOT NULL,
    recalled bigint NOT NULL,
    PRIMARY KEY (workspace, seq)
);
CREATE INDEX extracted_by_session ON all_extracted (workspace, session, seq);
CREATE INDEX recalls_by_session ON all_extracted (workspace, session, seq) WHERE recalled = 1;
CREATE INDEX extracted_by_turn ON all_extracted (workspace, turn, seq);

CREATE TABLE all_bookmarks (
    workspace bigint, key bytea, label text NOT NULL, PRIMARY KEY (workspace, key)
);

CREATE TABLE all_replies (
    workspace bigint,
    key bytea,
    digest bytea NOT NULL,
    at float8 NOT NULL,
    reply text NOT NULL,
    PRIMARY KEY (workspace, key)
);
CREATE INDEX replies_by_time ON all_replies (workspace, at);

CREATE TABLE all_staging (
    workspace bigint,
    id bigint,
    staged_at float8 NOT NULL,
    invalid bigint NOT NULL DEFAULT 0,
    size bigint NOT NULL,
    entry text NOT NULL,
    PRIMARY KEY (workspace, id)
);
CREATE INDEX staging_by_validity ON all_staging (workspace, invalid, id);

CREATE TABLE all_lease (
    workspace bigint PRIMARY KEY,
    lease_id text NOT NULL,
    fencing_token bigint NOT NULL,
    ttl_seconds float8 NOT NULL,
    expires_at float8 NOT NULL,
    last_entry_id bigint NOT NULL
);

CREATE TABLE all_records (
    workspace bigint,
    id bigint,
    kind text COLLATE "C" NOT NULL,
    slug text COLLATE "C" NOT NULL,
    revision bigint NOT NULL,
    life bigint NOT NULL,
    deleted bigint NOT NULL,
    title text NOT NULL,
    status text NOT NULL,
    replaced_by text,
    origin text NOT NULL,
    support bigint NOT NULL,
    created_at float8 NOT NULL,
    updated_at float8 NOT NULL,
    claimed_at float8 NOT NULL,
    claimed_offset bigint NOT NULL,
    digest bytea NOT NULL,
    content text NOT NULL,
    PRIMARY KEY (workspace, id),
    UNIQUE (workspace, kind, slug)
);
CREATE INDEX current_records ON all_records (workspace, kind, claimed_at, id)
    WHERE deleted = 0 AND status = 'open';
CREATE INDEX records_by_digest ON all_records (workspace, digest);

CREATE TABLE all_revisions (
    workspace bigint,
    record_id bigint,
    revision bigint,
    life bigint NOT NULL,
    at float8 NOT NULL,
    action text NOT NULL,
    deleted bigint NOT NULL,
    runtime_id text NOT NULL,
    worker_id text,
    run_id text,
    content text NOT NULL,
    PRIMARY KEY (workspace, record_id, revision)
);

CREATE TABLE all_sources (
    workspace bigint,
    id bigint,
    record_id bigint NOT NULL,
    life bigint NOT NULL,
    revision bigint NOT NULL,
    observation_id text COLLATE "C",
    claimed_at float8 NOT NULL,
    run_id text,
    source text NOT NULL,
    PRIMARY KEY (workspace, id),
    UNIQUE (workspace, observation_id, record_id, life)
);
CREATE INDEX sources_by_record ON all_sources (workspace, record_id, life, claimed_at);

CREATE TABLE all_audit (
    workspace bigint,
    id bigint,
    at float8 NOT NULL,
    action text NOT NULL,
    status text NOT NULL,
    reason text,
    subject text,
    runtime_id text,
    worker_id text,
    correlation_id text NOT NULL,
    run_id text,
    counts text,
    PRIMARY KEY (workspace, id)
);
CREATE INDEX audited_runs ON all_audit (workspace, id) WHERE action = 'consolidation';

-- As SQLite's rowid: each workspace counts for itself, without gaps, under its write lock.
CREATE FUNCTION next_audit_id() RETURNS bigint LANGUAGE plpgsql SET enable_sort = off AS $$
BEGIN
    RETURN 1 + coalesce(
        (SELECT id FROM all_audit WHERE workspace = own_workspace() ORDER BY id DESC LIMIT 1), 0
    );
END $$;
ALTER TABLE all_audit ALTER id SET DEFAULT next_audit_id();

-- full_text.py explains the rest. A term's key holds its workspace, so one index serves them all.
CREATE FUNCTION term_keys(workspace bigint, terms text) RETURNS bigint[]
    LANGUAGE plpgsql IMMUTABLE COST 10000 AS $$
BEGIN
    RETURN ARRAY(
        SELECT hashtextextended(term COLLATE "C", workspace)
        FROM unnest(string_to_array(terms, ' ', '')) AS term WHERE term IS NOT NULL
    );
END $$;

CREATE TABLE all_search_index (
    workspace bigint,
    rowid bigint,
    length integer NOT NULL,
    title text COLLATE "C" NOT NULL,
    body text COLLATE "C" NOT NULL,
    tools text COLLATE "C" NOT NULL,
    initials text COLLATE "C" NOT NULL,
    PRIMARY KEY (workspace, rowid)
) WITH (toast_tuple_target = 8160);
CREATE INDEX search_terms ON all_search_index
    USING gin (term_keys(workspace, title || body || tools || initials))
    WITH (gin_pending_list_limit = 512);  -- kilobytes, which every search reads through

CREATE TABLE all_claim_index (
    workspace bigint,
    rowid bigint,
    length integer NOT NULL,
    body text COLLATE "C" NOT NULL,
    initials text COLLATE "C" NOT NULL,
    PRIMARY KEY (workspace, rowid)
);
CREATE INDEX claim_terms ON all_claim_index
    USING gin (term_keys(workspace, body || initials)) WITH (fastupdate = off);

CREATE TABLE all_index_totals (
    workspace bigint,
    name text,
    documents bigint NOT NULL,
    length bigint NOT NULL,
    PRIMARY KEY (workspace, name)
) WITH (fillfactor = 20);
