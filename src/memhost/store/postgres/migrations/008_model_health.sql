ALTER TABLE all_state
    ADD extraction_trouble text,
    ADD extraction_failures bigint NOT NULL DEFAULT 0,
    ADD consolidation_trouble text,
    ADD consolidation_failures bigint NOT NULL DEFAULT 0;
