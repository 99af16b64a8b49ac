CREATE TABLE all_ticket_claims (
    workspace bigint,
    claim_id text,
    record_id bigint NOT NULL,
    runtime_id text NOT NULL,
    worker_id text,
    session_id text,
    ttl_seconds float8 NOT NULL,
    expires_at float8 NOT NULL,
    PRIMARY KEY (workspace, claim_id)
);
CREATE INDEX claims_by_ticket ON all_ticket_claims (workspace, record_id);

CREATE TABLE all_ticket_mentions (
    workspace bigint, ticket text COLLATE "C", seq bigint, PRIMARY KEY (workspace, ticket, seq)
);
CREATE INDEX mentions_by_seq ON all_ticket_mentions (workspace, seq);

INSERT INTO all_ticket_mentions
SELECT DISTINCT workspace, lower(ticket), seq
FROM all_observations, json_array_elements_text(content::json -> 'tickets') AS ticket
WHERE searchable = 1;
