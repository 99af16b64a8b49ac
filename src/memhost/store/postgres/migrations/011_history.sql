ALTER TABLE all_revisions
    ADD shared bigint NOT NULL DEFAULT 0,
    ADD pruned bigint NOT NULL DEFAULT 0;

ALTER TABLE all_state ADD record_bytes bigint NOT NULL DEFAULT 0;
UPDATE all_state SET record_bytes = (
    SELECT coalesce(sum(octet_length(content)), 0) FROM all_revisions
    WHERE all_revisions.workspace = all_state.workspace
);
