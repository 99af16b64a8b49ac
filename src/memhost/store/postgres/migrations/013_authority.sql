ALTER TABLE all_state
    ADD review bigint NOT NULL DEFAULT 0,
    ADD anonymous_seq bigint NOT NULL DEFAULT 0;
UPDATE all_state SET anonymous_seq = last_seq;

ALTER TABLE all_records ADD owner_runtime text, ADD owner_author text;
CREATE INDEX personal_records ON all_records (workspace, owner_author)
    WHERE owner_runtime IS NOT NULL;
CREATE INDEX proposals ON all_records (workspace, id) WHERE deleted = 0 AND status = 'proposed';

ALTER TABLE all_revisions ADD author text;
ALTER TABLE all_unconfirmed ADD author text, ADD trusted bigint NOT NULL DEFAULT 1;

ALTER TABLE all_turns
    ADD runtime_id text NOT NULL DEFAULT '',
    ADD personal bigint NOT NULL DEFAULT 0,
    ADD skimmed bigint NOT NULL DEFAULT 0;
-- A pattern, and not a cast to JSON, so that a damaged row cannot stop the upgrade.
UPDATE all_turns SET runtime_id = coalesce(
    substring(content FROM '"runtime_id":("(?:[^"\\]|\\["\\nrtbf]|\\u00[01][0-9a-f])*")')::json #>> '{}', '')
FROM all_observations AS stored
WHERE stored.workspace = all_turns.workspace AND stored.seq = all_turns.seq;
