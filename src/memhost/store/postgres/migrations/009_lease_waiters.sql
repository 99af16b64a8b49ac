ALTER TABLE all_lease ADD request_id text NOT NULL DEFAULT '';

CREATE TABLE all_lease_waiters (
    workspace bigint,
    request_id text,
    since float8 NOT NULL,
    expires_at float8 NOT NULL,
    PRIMARY KEY (workspace, request_id)
);

-- Locks and chooses the workspace for a pipeline, whose later statements cannot wait for its answer.
-- If the workspace needs a whole transaction instead, it chooses none, and they do nothing.
CREATE FUNCTION begin_pipeline(workspace_name text, known_version integer) RETURNS boolean
    LANGUAGE plpgsql AS $$
DECLARE
    chosen bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('memhost ' || workspace_name, 0));
    SELECT id INTO chosen FROM workspaces JOIN all_state ON workspace = id
    WHERE name = workspace_name AND prune_after > clock()
      AND (SELECT number FROM version) = known_version;
    RETURN set_config('memhost.workspace', coalesce(chosen, 0)::text, true) <> '0';
END $$;

-- The next two do what store/sqlite/lease.py does. As functions, they keep their plans.

CREATE FUNCTION release_lease(moment float8, ended text, runtime text, worker text, correlation text)
    RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    own bigint := own_workspace();
    token bigint;
BEGIN
    IF own = 0 THEN
        RETURN NULL;
    END IF;
    moment := coalesce(moment, clock());
    -- Unlike deleting and inserting, updating the row leaves its index alone.
    UPDATE all_lease SET expires_at = 0
    WHERE workspace = own AND lease_id = ended AND expires_at > moment
    RETURNING fencing_token INTO token;
    IF FOUND THEN
        INSERT INTO all_audit (at, action, status, runtime_id, worker_id, correlation_id, run_id)
        VALUES (moment, 'staging.release', 'completed', runtime, worker, correlation, 'run_' || token);
        RETURN true;
    END IF;
    -- A pipeline is repeated if its connection is lost, which may be after its commit.
    RETURN EXISTS (
        SELECT 1 FROM all_audit
        WHERE workspace = own AND id > (SELECT next_audit_id()) - 4096
          AND action = 'staging.release' AND status = 'completed' AND correlation_id = correlation);
END $$;

CREATE FUNCTION acquire_lease(
    moment float8, granted text, request text, ttl float8, waited float8, place float8,
    most integer, with_entries boolean, runtime text, worker text, correlation text
) RETURNS json LANGUAGE plpgsql SET enable_sort = off AS $$
DECLARE
    own bigint := own_workspace();
    holder all_lease;
    is_refused boolean;
    staged bigint;
    last_staged bigint;
    unparsed bigint;
    token bigint;
    entries json := '[]';
BEGIN
    IF own = 0 THEN
        RETURN NULL;
    END IF;
    moment := coalesce(moment, clock());
    SELECT * INTO holder FROM all_lease WHERE workspace = own AND expires_at > moment;
    IF FOUND THEN
        is_refused := holder.request_id <> request;
    ELSE
        is_refused := EXISTS (
            SELECT 1 FROM all_lease_waiters
            WHERE workspace = own AND expires_at > moment AND request_id <> request
              AND since < least(moment - waited, (
                  SELECT since FROM all_lease_waiters
                  WHERE workspace = own AND request_id = request AND expires_at > moment)));
    END IF;
    IF is_refused THEN
        -- An upsert would lock the row, and so sync the log, even where it changes nothing.
        IF place > 0 AND NOT EXISTS (
            SELECT 1 FROM all_lease_waiters
            WHERE workspace = own AND request_id = request AND expires_at >= moment + place / 2
        ) THEN
            INSERT INTO all_lease_waiters AS kept VALUES (own, request, moment, moment + place)
            ON CONFLICT (workspace, request_id) DO UPDATE SET
                expires_at = excluded.expires_at,
                since = CASE WHEN kept.expires_at > moment THEN kept.since ELSE moment END;
        END IF;
        RETURN json_build_array(holder.request_id, coalesce(holder.expires_at - moment, 0));
    END IF;

    SELECT count(*), coalesce(max(id), 0),
           (SELECT count(*) FROM all_staging WHERE workspace = own AND invalid = 1)
    INTO staged, last_staged, unparsed
    FROM (SELECT id FROM all_staging WHERE workspace = own AND invalid = 0 ORDER BY id LIMIT most)
        AS oldest;
    IF holder.lease_id IS NULL THEN
        DELETE FROM all_lease_waiters
        WHERE workspace = own AND (request_id = request OR expires_at <= moment);
        UPDATE all_state SET fencing_token = fencing_token + 1 WHERE workspace = own
        RETURNING fencing_token INTO token;
        INSERT INTO all_lease
            (workspace, lease_id, request_id, fencing_token, ttl_seconds, expires_at, last_entry_id)
        VALUES (own, granted, request, token, ttl, moment + ttl, last_staged)
        ON CONFLICT (workspace) DO UPDATE SET
            (lease_id, request_id, fencing_token, ttl_seconds, expires_at, last_entry_id)
            = (granted, request, token, ttl, moment + ttl, last_staged)
        RETURNING * INTO holder;
        INSERT INTO all_audit
            (at, action, status, runtime_id, worker_id, correlation_id, run_id, counts)
        VALUES (moment, 'staging.acquire', 'completed', runtime, worker, correlation, 'run_' || token,
                format('{"entries": %s, "invalid": %s}', staged, unparsed));
    END IF;
    IF with_entries AND staged > 0 THEN
        entries := to_json(ARRAY(
            SELECT json_build_array(id, entry) FROM all_staging
            WHERE workspace = own AND invalid = 0 AND id <= holder.last_entry_id
            ORDER BY id LIMIT most));
    END IF;
    RETURN json_build_array(request, holder.expires_at - moment, holder.lease_id,
                            holder.fencing_token, holder.expires_at, unparsed, entries);
END $$;

-- The keys are the same as before, so the index stays. Two spaces always part the terms.
CREATE OR REPLACE FUNCTION term_keys(workspace bigint, terms text) RETURNS bigint[]
    LANGUAGE plpgsql IMMUTABLE COST 10000 AS $$
BEGIN
    RETURN ARRAY(
        SELECT hashtextextended(unnest(string_to_array(btrim(terms) COLLATE "C", '  ')), workspace)
    );
END $$;
