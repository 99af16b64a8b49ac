-- Whether all that is learned waits for approval.
ALTER TABLE state ADD COLUMN review INTEGER NOT NULL DEFAULT 0;
-- Hooks named no author up to this turn, so those without one may be anybody's in their Runtime.
ALTER TABLE state ADD COLUMN anonymous_seq INTEGER NOT NULL DEFAULT 0;
UPDATE state SET anonymous_seq = last_seq;

-- Whose a personal record is. Both are NULL for the team's, and the author is '' if unknown.
ALTER TABLE records ADD COLUMN owner_runtime TEXT;
ALTER TABLE records ADD COLUMN owner_author TEXT;
CREATE INDEX personal_records ON records (owner_author) WHERE owner_runtime IS NOT NULL;
CREATE INDEX proposals ON records (id) WHERE deleted = 0 AND status = 'proposed';

ALTER TABLE revisions ADD COLUMN author TEXT;
ALTER TABLE unconfirmed ADD COLUMN author TEXT;
ALTER TABLE unconfirmed ADD COLUMN trusted INTEGER NOT NULL DEFAULT 1;

ALTER TABLE turns ADD COLUMN runtime_id TEXT NOT NULL DEFAULT '';
-- Whether a personal record quotes it.
ALTER TABLE turns ADD COLUMN personal INTEGER NOT NULL DEFAULT 0;
-- Whether an untrusted agent has reflected on it. For all others it is then still unread.
ALTER TABLE turns ADD COLUMN skimmed INTEGER NOT NULL DEFAULT 0;
UPDATE turns SET runtime_id = coalesce(
    (SELECT content ->> 'runtime_id' FROM observations WHERE seq = turns.seq AND json_valid(content)),
    ''
);
