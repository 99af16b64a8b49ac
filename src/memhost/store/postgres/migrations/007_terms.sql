ALTER TABLE all_state ADD index_outdated bigint NOT NULL DEFAULT 0;
UPDATE all_state SET index_outdated = 1;
