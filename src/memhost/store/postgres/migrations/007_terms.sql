ALTER TABLE all_state
    ADD outdated_record bigint NOT NULL DEFAULT 0,
    ADD outdated_seq bigint NOT NULL DEFAULT 0;
UPDATE all_state SET outdated_seq = last_seq, outdated_record =
    (SELECT coalesce(max(id), 0) FROM all_records WHERE workspace = all_state.workspace);
